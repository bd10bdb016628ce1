"""Pooling by a ratio that need not be whole (Graham, 2014)."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

from graphc.graph import dtypes
from graphc.graph.graph import name_scope
from graphc.graph.tensor import Tensor
from graphc.tf import arrays, math, random


def _boundaries(
    size: Tensor, ratio: float, pseudo_random: bool, noise: Callable[[Any], Tensor]
) -> Tensor:
    """From 0 to `size`, in steps that differ by at most one."""
    count = math.maximum(math.to_int64(math.to_double(size) / ratio), 1)
    places = arrays.range(count + 1)
    if pseudo_random:
        return (places * size + math.to_int64(noise([]) * math.to_double(count))) // count
    is_longer = math.to_int64(arrays.argsort(noise([count]))) < size % count
    return places * (size // count) + arrays.pad(math.cumsum(math.to_int64(is_longer)), [[1, 0]])


def _pool_axis(x: Tensor, axis: int, bounds: Tensor, overlapping: bool, is_max: bool) -> Tensor:
    starts, ends = bounds[:-1, None], math.minimum(bounds[1:, None] + int(overlapping), bounds[-1])
    places = starts + arrays.range(math.reduce_max(ends - starts))
    windows = arrays.gather(x, math.minimum(places, ends - 1), axis=axis)
    if is_max:
        return math.reduce_max(windows, axis + 1)
    shares = math.cast(places < ends, x.dtype) / math.cast(ends - starts, x.dtype)
    return math.reduce_sum(windows * shares[(..., *[None] * (3 - axis))], axis + 1)


def _fractional(is_max: bool, default_name: str) -> Callable[..., tuple[Tensor, ...]]:
    def pool(
        value: Any,
        pooling_ratio: Sequence[float],
        pseudo_random: bool = False,
        overlapping: bool = False,
        deterministic: bool = False,
        seed: int = 0,
        seed2: int = 0,
        name: str | None = None,
    ) -> tuple[Tensor, ...]:
        """The result, and the boundaries of its rows and of its columns."""
        if (
            len(pooling_ratio) != 4
            or min(pooling_ratio) < 1
            or pooling_ratio[0] * pooling_ratio[3] != 1
        ):
            raise ValueError(
                f"pooling_ratio must be [1, rows, columns, 1], each at least 1, not {pooling_ratio}"
            )
        with name_scope(name, default_name, [value]):
            x, sequences = arrays.ensure_shape(value, [None] * 4), []
            for axis in (1, 2):
                if deterministic or seed or seed2:
                    noise = functools.partial(
                        random.stateless_uniform,
                        seed=[seed, 2 * seed2 + axis],
                        dtype=dtypes.float64,
                    )
                else:
                    noise = functools.partial(random.uniform, dtype=dtypes.float64)
                size, known = arrays.shape(x, out_type=dtypes.int64)[axis], x.shape.as_list()
                sequences.append(_boundaries(size, pooling_ratio[axis], pseudo_random, noise))
                x = _pool_axis(x, axis, sequences[-1], overlapping, is_max)
                known[axis] = known[axis] and max(int(known[axis] / pooling_ratio[axis]), 1)
                x.set_shape(known)
            return x, *sequences

    return pool


fractional_max_pool = _fractional(True, "FractionalMaxPool")
fractional_avg_pool = _fractional(False, "FractionalAvgPool")
