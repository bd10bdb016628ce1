"""Activations, biases and dropout."""

from __future__ import annotations

import numbers
from typing import Any

from graphc.graph import dtypes
from graphc.graph.conversion import convert_to_tensor
from graphc.graph.graph import name_scope
from graphc.graph.registry import OpDef
from graphc.graph.tensor import Tensor
from graphc.ops.nn import activations
from graphc.ops.nn.softmax import LogSoftmax, Softmax
from graphc.tf import arrays, math, random
from graphc.tf.nn.arguments import either

__all__ = [
    "bias_add",
    "crelu",
    "dropout",
    "elu",
    "leaky_relu",
    "log_softmax",
    "relu",
    "relu6",
    "relu_layer",
    "selu",
    "softmax",
    "softplus",
    "softsign",
    "swish",
    "xw_plus_b",
]


def relu(features: Any, name: str | None = None) -> Tensor:
    return activations.Relu(features, name=name)


def relu6(features: Any, name: str | None = None) -> Tensor:
    return activations.Relu6(features, name=name)


def elu(features: Any, name: str | None = None) -> Tensor:
    return activations.Elu(features, name=name)


def selu(features: Any, name: str | None = None) -> Tensor:
    return activations.Selu(features, name=name)


def softplus(features: Any, name: str | None = None) -> Tensor:
    return activations.Softplus(features, name=name)


def softsign(features: Any, name: str | None = None) -> Tensor:
    return activations.Softsign(features, name=name)


def leaky_relu(features: Any, alpha: Any = 0.2, name: str | None = None) -> Tensor:
    with name_scope(name, "LeakyRelu", [features, alpha]) as scope:
        features = convert_to_tensor(features, name="features")
        if features.dtype.is_integer:
            features = math.cast(features, dtypes.float32)
        if isinstance(alpha, numbers.Real):
            return activations.LeakyRelu(features, alpha=float(alpha), name=scope)
        alpha = convert_to_tensor(alpha, features.dtype, "alpha")
        return math.maximum(alpha * features, features, name=scope)


def crelu(features: Any, name: str | None = None, axis: int = -1) -> Tensor:
    with name_scope(name, "CRelu", [features]) as scope:
        features = convert_to_tensor(features, name="features")
        return relu(arrays.concat([features, -features], axis, name=scope))


def swish(features: Any) -> Tensor:
    features = convert_to_tensor(features, name="features")
    return features * math.sigmoid(features)


def swap_with_last(x: Tensor, axis: Any, name: str | None = None) -> Tensor:
    rank = arrays.rank(x)
    if (
        isinstance(axis, int)
        and x.shape.ndims is not None
        and not -x.shape.ndims <= axis < x.shape.ndims
    ):
        raise ValueError(f"axis {axis} is out of range for {x!r}")
    axis, last, axes = math.cast(axis, dtypes.int32) % rank, rank - 1, arrays.range(rank)
    is_axis, is_last = (math.cast(math.equal(axes, a), dtypes.int32) for a in (axis, last))
    return arrays.transpose(x, axes + (is_axis - is_last) * (last - axis), name=name)


def is_last_axis(x: Tensor, axis: Any) -> bool:
    return isinstance(axis, int) and axis in (-1, (x.shape.ndims or 0) - 1)


def _along(op: OpDef, logits: Any, axis: Any, name: str | None) -> Tensor:
    logits = convert_to_tensor(logits)
    if is_last_axis(logits, axis):
        return op(logits, name=name)
    return swap_with_last(op(swap_with_last(logits, axis)), axis, name)


def softmax(logits: Any, axis: Any = None, name: str | None = None, dim: Any = None) -> Tensor:
    return _along(Softmax, logits, either(-1, axis=axis, dim=dim), name)


def log_softmax(logits: Any, axis: Any = None, name: str | None = None, dim: Any = None) -> Tensor:
    return _along(LogSoftmax, logits, either(-1, axis=axis, dim=dim), name)


def bias_add(
    value: Any, bias: Any, data_format: str | None = None, name: str | None = None
) -> Tensor:
    data_format = data_format or "NHWC"
    channels_first = data_format.startswith("NC")
    if not channels_first and not (data_format.startswith("N") and data_format.endswith("C")):
        raise ValueError("data_format must be of the form `N...C` or `NC...`")
    layout = "NCHW" if channels_first else "NHWC"
    with name_scope(name, "BiasAdd", [value, bias]) as scope:
        value = convert_to_tensor(value, name="input")
        bias = convert_to_tensor(bias, value.dtype.base_dtype, name="bias")
        return activations.BiasAdd(value, bias, data_format=layout, name=scope)


def xw_plus_b(x: Any, weights: Any, biases: Any, name: str | None = None) -> Tensor:
    with name_scope(name, "xw_plus_b", [x, weights, biases]) as scope:
        return bias_add(math.matmul(x, weights), biases, name=scope)


def relu_layer(x: Any, weights: Any, biases: Any, name: str | None = None) -> Tensor:
    with name_scope(name, "relu_layer", [x, weights, biases]) as scope:
        return relu(bias_add(math.matmul(x, weights), biases), name=scope)


def _noise_shape(x: Tensor, noise_shape: Any) -> Any:
    """A size of None stands for that of `x`."""
    if noise_shape is None:
        return arrays.shape(x)
    if not isinstance(noise_shape, list | tuple):
        return noise_shape
    return [
        arrays.shape(x)[axis] if size is None else size
        for axis, size in enumerate(noise_shape, -len(noise_shape))
    ]


def dropout(
    x: Any,
    keep_prob: Any = None,
    noise_shape: Any = None,
    seed: int | None = None,
    name: str | None = None,
    rate: Any = None,
) -> Tensor:
    rate = either(keep_prob=None if keep_prob is None else 1.0 - keep_prob, rate=rate)
    if rate is None:
        raise ValueError("You must provide a rate to dropout.")
    with name_scope(name, "dropout", [x]):
        x = convert_to_tensor(x, name="x")
        if not x.dtype.is_floating:
            raise ValueError(f"x has to be a floating point tensor, but is {x.dtype.name}")
        if isinstance(rate, numbers.Real):
            if not 0 <= float(rate) < 1:
                raise ValueError(f"rate must be in the range [0, 1), got {rate}")
            if rate == 0:
                return x
        rate = convert_to_tensor(rate, x.dtype, "rate")
        rate.shape.assert_has_rank(0)
        noise = random.uniform(_noise_shape(x, noise_shape), seed=seed, dtype=x.dtype)
        result = x * (1 / (1 - rate)) * math.cast(noise >= rate, x.dtype)
        result.set_shape(x.shape)
        return result
