"""Functions that shape a distribution's parameters, or describe its samples."""

from __future__ import annotations

from math import isqrt
from typing import Any

import numpy as np

from graphc.graph.conversion import convert_to_tensor
from graphc.graph.graph import name_scope
from graphc.graph.tensor import Tensor
from graphc.tf import arrays, linalg, math
from graphc.tf.distributions.base import checked


def softplus_inverse(x: Any, name: str | None = None) -> Tensor:
    with name_scope(name, "softplus_inverse", [x]):
        x = convert_to_tensor(x)
        return x + math.log(-math.expm1(-x))


def matrix_diag_transform(matrix: Any, transform: Any = None, name: str | None = None) -> Tensor:
    with name_scope(name, "matrix_diag_transform", [matrix]):
        x = convert_to_tensor(matrix)
        return x if transform is None else linalg.set_diag(x, transform(linalg.diag_part(x)))


def fill_triangular(x: Any, upper: bool = False, name: str | None = None) -> Tensor:
    """The last axis fills a triangle in a clockwise spiral."""
    with name_scope(name, "fill_triangular", [x]):
        x = convert_to_tensor(x)
        count = x.shape[-1].value or 0
        order = isqrt(2 * count)
        if not count or order * (order + 1) != 2 * count:
            raise ValueError(f"The last axis of {x} must have a known, triangular size.")
        places = np.arange(count, dtype=np.int32)
        spiral = (places, places[order:][::-1]) if upper else (places[order:], places[::-1])
        square = arrays.gather(x, np.concatenate(spiral).reshape(order, order), axis=-1)
        return linalg.band_part(square, *((0, -1) if upper else (-1, 0)))


def percentile(
    x: Any,
    q: Any,
    axis: Any = None,
    interpolation: str | None = None,
    keep_dims: bool = False,
    validate_args: bool = False,
    name: str | None = None,
) -> Tensor:
    # Places are counted from the greatest value, which decides ties in rounding.
    roundings = {"lower": math.ceil, "higher": math.floor, "nearest": math.round}
    if (interpolation := interpolation or "nearest") not in roundings:
        raise ValueError(f"interpolation must be one of {list(roundings)}, not {interpolation!r}")
    with name_scope(name, "percentile", [x, q]):
        x, q = convert_to_tensor(x), math.to_double(q)
        q.shape.assert_has_rank(0)
        q = checked(validate_args, (q >= 0) & (q <= 100), "q must lie between 0 and 100", q)
        rank = len(x.shape)
        axes = list(range(rank)) if axis is None else sorted(int(i) % rank for i in np.ravel(axis))
        kept = [i for i in range(rank) if i not in axes]
        moved = arrays.transpose(x, kept + axes)
        rows = arrays.reshape(moved, arrays.concat([arrays.shape(moved)[: len(kept)], [-1]], 0))
        place = roundings[interpolation](math.to_double(arrays.shape(rows)[-1] - 1) * (1 - q / 100))
        result = arrays.sort(rows, direction="DESCENDING")[..., math.to_int32(place)]
        for i in axes if keep_dims else ():
            result = arrays.expand_dims(result, i)
        return result
