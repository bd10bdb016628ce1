"""Dense layers and convolutions, with contrib's arguments."""

from __future__ import annotations

import functools
from typing import Any

from graphc.graph.tensor import Tensor
from graphc.tf import arrays, initializers, nn
from graphc.tf.contrib.layers.definition import (
    VARIABLES,
    collect_variables,
    in_this_scope,
    keras_format,
    layer,
)
from graphc.tf.contrib.layers.initializers import xavier_initializer
from graphc.tf.contrib.layers.utils import last_dimension, two_element_tuple
from graphc.tf.keras.backend import windows
from graphc.tf.keras.engine.options import REQUIRED
from graphc.tf.layers import classes
from graphc.tf.variables import get_variable

_WINDOW = {"kernel_size": REQUIRED, "stride": 1, "padding": "SAME"}
_FILTERS = {"num_outputs": REQUIRED, **_WINDOW}
_AFTER = {"activation_fn": nn.relu, "normalizer_fn": None, "normalizer_params": None}
_INITIALIZER = {"weights_initializer": xavier_initializer()}
_REST = {
    "weights_regularizer": None,
    "biases_initializer": initializers.zeros(),
    "biases_regularizer": None,
    **VARIABLES,
    "scope": None,
}
_COMMON = {**_AFTER, **_INITIALIZER, **_REST}
_CONVOLUTION = {**_FILTERS, "data_format": None, "rate": 1, **_COMMON}


def _has_biases(given: Any) -> bool:
    return not given.normalizer_fn and given.biases_initializer is not None


def _apply(kind: Any, x: Tensor, given: Any, *args: Any, **options: Any) -> Tensor:
    """`options` override what follows from `given`."""
    kernels = [
        x for x in ("kernel", "depthwise", "pointwise") if f"{x}_initializer" in kind._options
    ]
    for kernel in kernels:
        options.setdefault(f"{kernel}_initializer", given.weights_initializer)
        options[f"{kernel}_regularizer"] = given.weights_regularizer
    if "strides" in kind._options:
        options.update(kernel_size=given.kernel_size, strides=given.stride, padding=given.padding)
        options["data_format"] = keras_format(given.data_format)
    if "dilation_rate" in kind._options:
        options["dilation_rate"] = given.rate
    options.update(
        bias_initializer=given.biases_initializer, bias_regularizer=given.biases_regularizer
    )
    inner = in_this_scope(kind, given, *args, use_bias=_has_biases(given), **options)
    y = inner(x)
    for kernel in kernels:
        collect_variables(
            given, weights=getattr(inner, kernel if kernel == "kernel" else f"{kernel}_kernel")
        )
    collect_variables(given, biases=inner.bias)
    return y


def _of_kind(kind: Any) -> Any:
    return lambda x, given: _apply(kind, x, given, given.num_outputs)


def _convolution(x: Tensor, given: Any) -> Tensor:
    rank = given.conv_dims or len(x.shape) - 2
    if not 1 <= rank <= 3:
        raise ValueError(f"A convolution takes an input of rank 3, 4 or 5, not {x}")
    return _apply(getattr(classes, f"Conv{rank}D"), x, given, given.num_outputs)


def _separable(x: Tensor, given: Any) -> Tensor:
    """Without `num_outputs` it is the depthwise part alone."""
    options = {"depth_multiplier": given.depth_multiplier}
    if given.num_outputs is None:
        return _apply(classes.DepthwiseConv2D, x, given, **options)
    options["pointwise_initializer"] = given.pointwise_initializer or given.weights_initializer
    return _apply(classes.SeparableConv2D, x, given, given.num_outputs, **options)


def _weight(
    x: Tensor, given: Any, role: str, shape: list[int], initializer: Any, regularizer: Any
) -> Any:
    weight = get_variable(
        role, shape, x.dtype.base_dtype, initializer, regularizer, given.trainable
    )
    collect_variables(given, **{role: weight})
    return weight


def _in_plane(x: Tensor, given: Any) -> Tensor:
    """One window of weights serves every channel."""
    channels, shape = last_dimension(x.shape, 4), [*two_element_tuple(given.kernel_size), 1, 1]
    window = _weight(
        x, given, "weights", shape, given.weights_initializer, given.weights_regularizer
    )
    y = nn.depthwise_conv2d(
        x, arrays.tile(window, [1, 1, channels, 1]), given.stride, given.padding
    )
    if not _has_biases(given):
        return y
    biases = _weight(
        x, given, "biases", [channels], given.biases_initializer, given.biases_regularizer
    )
    return nn.bias_add(y, biases)


def _bias_add(x: Tensor, given: Any) -> Tensor:
    data_format = keras_format(given.data_format)
    channels = last_dimension(x.shape[:2] if data_format == "channels_first" else x.shape)
    biases = _weight(x, given, "biases", [channels], given.initializer, given.regularizer)
    return windows.bias_add(x, biases, data_format)


fully_connected = layer(
    "fully_connected",
    "fully_connected",
    {"num_outputs": REQUIRED, **_COMMON},
    _of_kind(classes.Dense),
)
linear, relu, relu6, elu = (
    functools.partial(fully_connected, activation_fn=x) for x in (None, nn.relu, nn.relu6, nn.elu)
)
convolution = layer("convolution", "Conv", {**_CONVOLUTION, "conv_dims": None}, _convolution)
convolution1d = layer("convolution1d", "Conv", _CONVOLUTION, _of_kind(classes.Conv1D))
convolution2d = layer("convolution2d", "Conv", _CONVOLUTION, _of_kind(classes.Conv2D))
convolution3d = layer("convolution3d", "Conv", _CONVOLUTION, _of_kind(classes.Conv3D))
convolution2d_transpose = layer(
    "convolution2d_transpose",
    "Conv2d_transpose",
    {**_FILTERS, "data_format": "NHWC", **_COMMON},
    _of_kind(classes.Conv2DTranspose),
)
convolution3d_transpose = layer(
    "convolution3d_transpose",
    "Conv3d_transpose",
    {**_FILTERS, "data_format": "NDHWC", **_COMMON},
    _of_kind(classes.Conv3DTranspose),
)
convolution2d_in_plane = layer(
    "convolution2d_in_plane", "ConvInPlane", {**_WINDOW, **_COMMON}, _in_plane
)
separable_convolution2d = layer(
    "separable_convolution2d",
    "SeparableConv2d",
    {
        "num_outputs": REQUIRED,
        "kernel_size": REQUIRED,
        "depth_multiplier": 1,
        **_WINDOW,
        "data_format": "NHWC",
        "rate": 1,
        **_AFTER,
        **_INITIALIZER,
        "pointwise_initializer": None,
        **_REST,
    },
    _separable,
)
bias_add = layer(
    "bias_add",
    "BiasAdd",
    {
        "activation_fn": None,
        "initializer": initializers.zeros(),
        "regularizer": None,
        **VARIABLES,
        "data_format": "NHWC",
        "scope": None,
    },
    _bias_add,
)
