"""Neural networks, images and random numbers."""

from graphc.ops.nn import (
    activations,
    candidates,
    color,
    convolution_ops,
    ctc,
    normalization,
    pooling,
    quantization,
    random,
    recurrent,
    rejection,
    resize,
    softmax,
    suppression,
)
