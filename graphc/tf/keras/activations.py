"""`tf.keras.activations`."""

from __future__ import annotations

from typing import Any

from graphc.graph.conversion import convert_to_tensor
from graphc.graph.tensor import Tensor
from graphc.tf import math, nn
from graphc.tf.keras.serialization import Catalog
from graphc.tf.nn import selu, sigmoid, softplus, softsign, tanh

__all__ = [
    "elu",
    "exponential",
    "hard_sigmoid",
    "linear",
    "relu",
    "selu",
    "sigmoid",
    "softmax",
    "softplus",
    "softsign",
    "tanh",
]


def linear(x: Any) -> Any:
    return x


def exponential(x: Any) -> Tensor:
    return math.exp(x)


def hard_sigmoid(x: Any) -> Tensor:
    return math.clip_by_value(convert_to_tensor(x) * 0.2 + 0.5, 0.0, 1.0)


def softmax(x: Any, axis: int = -1) -> Tensor:
    x = convert_to_tensor(x)
    if x.shape.rank == 1:
        raise ValueError(f"Cannot apply softmax to a tensor that is 1D: {x}")
    return nn.softmax(x, axis)


def elu(x: Any, alpha: float = 1.0) -> Tensor:
    y = nn.elu(x)
    return y if alpha == 1 else y - (1 - alpha) * y * math.cast(y <= 0, y.dtype)


def relu(x: Any, alpha: float = 0.0, max_value: Any = None, threshold: float = 0) -> Tensor:
    """`x` from `threshold` up to `max_value`, and a line of slope `alpha` below."""
    x = convert_to_tensor(x)
    y = x * math.cast(x > threshold, x.dtype) if threshold else nn.relu(x)
    if max_value is not None:
        y = math.clip_by_value(y, 0.0, max_value)
    return y - alpha * nn.relu(threshold - x) if alpha else y


_get, serialize, deserialize = Catalog.of_module("activation function", globals()).functions()


def get(identifier: Any) -> Any:
    return linear if identifier is None else _get(identifier)
