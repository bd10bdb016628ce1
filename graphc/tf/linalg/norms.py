"""Norms of vectors and matrices."""

from __future__ import annotations

from typing import Any

import numpy as np

from graphc.graph.conversion import convert_to_tensor
from graphc.graph.graph import name_scope
from graphc.graph.tensor import Tensor
from graphc.tf import arrays, math
from graphc.tf.arrays.arguments import is_integer, renamed
from graphc.tf.linalg.decompositions import svd

__all__ = ["norm", "normalize"]


def _vector_norm(x: Tensor, ord: Any, axes: Any) -> Tensor:
    """The reduced axes stay, here and for matrices."""
    if ord in ("euclidean", 2):
        return math.sqrt(math.reduce_sum(math.real(x * math.conj(x)), axes, keepdims=True))
    if isinstance(ord, str) or ord <= 0:
        raise ValueError(f"'ord' must be a supported vector norm, got {ord}")
    if ord == np.inf:
        return math.reduce_max(math.abs(x), axes, keepdims=True)
    return math.reduce_sum(math.abs(x) ** ord, axes, keepdims=True) ** (1 / ord)


def _largest_singular_value(x: Tensor, axes: list[int]) -> Tensor:
    every = arrays.range(arrays.rank(x))
    chosen = arrays.gather(every, axes % arrays.rank(x))
    rest = (
        arrays.setdiff1d(every, chosen)[0]
        if x.shape.rank is None
        else sorted(set(range(x.shape.rank)) - {axis % x.shape.rank for axis in axes})
    )
    singular_values = svd(arrays.transpose(x, arrays.concat([rest, chosen], 0)), compute_uv=False)
    kept_shape = arrays.shape(math.reduce_sum(x, axes, keepdims=True))
    return arrays.reshape(math.reduce_max(singular_values, -1), kept_shape)


def _matrix_norm(x: Tensor, ord: Any, axes: list[int]) -> Tensor:
    if ord in ("euclidean", "fro"):
        return _vector_norm(x, 2, axes)
    if ord == 2:
        return _largest_singular_value(x, axes)
    if ord not in (1, np.inf):
        raise ValueError(f"'ord' must be a supported matrix norm, got {ord}")
    summed, compared = axes if ord == 1 else axes[::-1]
    return math.reduce_max(_vector_norm(x, 1, summed), compared, keepdims=True)


def norm(
    tensor: Any,
    ord: Any = "euclidean",
    axis: Any = None,
    keepdims: bool | None = None,
    name: str | None = None,
    keep_dims: bool | None = None,
) -> Tensor:
    """Of matrices if `axis` is a pair, and otherwise of vectors."""
    is_pair = isinstance(axis, list | tuple) and len(set(axis)) == len(axis) == 2
    if not (axis is None or all(map(is_integer, axis if is_pair else [axis]))):
        raise ValueError("'axis' must be None, an integer, or a tuple of 2 unique integers")
    with name_scope(name, "norm", [tensor]):
        x = convert_to_tensor(tensor)
        result = _matrix_norm(x, ord, list(axis)) if is_pair else _vector_norm(x, ord, axis)
        if not renamed("keepdims", keepdims, "keep_dims", keep_dims):
            result = arrays.reshape(result, []) if axis is None else arrays.squeeze(result, axis)
        return math.cast(result, x.dtype)


def normalize(
    tensor: Any, ord: Any = "euclidean", axis: Any = None, name: str | None = None
) -> tuple[Tensor, Tensor]:
    """The tensor over its norm, and the norm."""
    with name_scope(name, "normalize", [tensor]):
        tensor = convert_to_tensor(tensor)
        size = norm(tensor, ord, axis, keepdims=True)
        return tensor / size, size
