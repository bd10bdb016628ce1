"""Layers, activations and losses of neural networks."""

from graphc.tf.math import sigmoid, tanh
from graphc.tf.nn.activations import *
from graphc.tf.nn.convolutions import *
from graphc.tf.nn.embeddings import *
from graphc.tf.nn.losses import *
from graphc.tf.nn.normalization import *
from graphc.tf.nn.pooling import *
