"""Contrib's initialisers, whose scale follows from a weight's shape."""

from __future__ import annotations

from collections.abc import Callable
from math import sqrt
from typing import Any

from graphc.graph import dtypes
from graphc.graph.shapes import TensorShape
from graphc.graph.tensor import Tensor
from graphc.tf import random
from graphc.tf.initializers import fans

# Makes up for the variance that truncation takes away.
_TRUNCATION = 1.3


def variance_scaling_initializer(
    factor: float = 2.0,
    mode: str = "FAN_IN",
    uniform: bool = False,
    seed: int | None = None,
    dtype: Any = dtypes.float32,
) -> Callable[..., Tensor]:
    if mode not in ("FAN_IN", "FAN_OUT", "FAN_AVG"):
        raise TypeError(f"The mode must be FAN_IN, FAN_OUT or FAN_AVG, not {mode!r}")

    def initializer(shape: Any, dtype: Any = dtype, partition_info: Any = None) -> Tensor:
        if not dtypes.as_dtype(dtype).is_floating:
            raise TypeError(f"This initializer gives floating-point numbers, not {dtype!r}")
        sizes = TensorShape(shape).as_list()
        variance = factor / max(fans(sizes)[mode.lower()], 1)
        if uniform:
            return random.uniform(sizes, -sqrt(3 * variance), sqrt(3 * variance), dtype, seed)
        return random.truncated_normal(sizes, 0.0, sqrt(_TRUNCATION * variance), dtype, seed)

    return initializer


def xavier_initializer(
    uniform: bool = True, seed: int | None = None, dtype: Any = dtypes.float32
) -> Callable[..., Tensor]:
    return variance_scaling_initializer(1.0, "FAN_AVG", uniform, seed, dtype)
