"""Neural networks, images and random numbers."""

from graphc.ops.nn import activations, random, softmax
