"""Neural networks, images and random numbers."""

from graphc.ops.nn import (
    activations,
    convolution_ops,
    normalization,
    pooling,
    quantization,
    random,
    recurrent,
    softmax,
)
