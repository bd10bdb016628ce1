"""`tf.sets`: the last axis of an integer tensor, dense or sparse, holds a set."""

from __future__ import annotations

from typing import Any

from graphc.graph.conversion import convert_to_tensor
from graphc.graph.sparse import SparseTensor, SparseTensorValue
from graphc.graph.tensor import Tensor
from graphc.tf import arrays, math, sparse


def members(sets: Any) -> tuple[Tensor, Tensor]:
    """The sets as a dense tensor, and which of its entries are present."""
    if isinstance(sets, SparseTensor | SparseTensorValue):
        sets = SparseTensor.from_value(sets)
        flags = SparseTensor(sets.indices, arrays.ones_like(sets.values, "bool"), sets.dense_shape)
        return sparse.to_dense(sets), sparse.to_dense(flags, False)
    return convert_to_tensor(sets), arrays.ones_like(sets, "bool")


def is_among(items: Tensor, others: Tensor, is_present: Any = True) -> Tensor:
    return math.reduce_any(math.equal(items[..., None], others[..., None, :]) & is_present, -1)


def firsts(items: Tensor, is_present: Tensor) -> Tensor:
    """The entries that are present, less repeats."""
    places = arrays.range(arrays.shape(items)[-1])
    return is_present & ~is_among(
        items, items, is_present[..., None, :] & (places < places[:, None])
    )


def _as_sparse(items: Tensor, is_present: Tensor) -> SparseTensor:
    is_kept = firsts(items, is_present)
    places = math.reduce_sum(
        math.to_int64(is_kept[..., None, :] & (items[..., None, :] < items[..., None])), -1
    )
    at = arrays.where(is_kept)
    indices = arrays.concat([at[:, :-1], arrays.gather_nd(places, at)[:, None]], 1)
    longest = math.maximum(math.reduce_max(math.reduce_sum(math.to_int64(is_kept), -1)), 0)
    shape = arrays.concat([arrays.shape(items, out_type="int64")[:-1], [longest]], 0)
    return sparse.reorder(SparseTensor(indices, arrays.gather_nd(items, at), shape))


def size(a: Any, validate_indices: bool = True) -> Tensor:
    return math.reduce_sum(math.to_int32(firsts(*members(a))), -1)


def union(a: Any, b: Any, validate_indices: bool = True) -> SparseTensor:
    return _as_sparse(
        *(arrays.concat(list(pair), -1) for pair in zip(members(a), members(b), strict=True))
    )


def intersection(a: Any, b: Any, validate_indices: bool = True) -> SparseTensor:
    (items, is_present), (others, are_present) = members(a), members(b)
    return _as_sparse(items, is_present & is_among(items, others, are_present[..., None, :]))


def difference(a: Any, b: Any, aminusb: bool = True, validate_indices: bool = True) -> SparseTensor:
    (items, is_present), (others, are_present) = map(members, (a, b) if aminusb else (b, a))
    return _as_sparse(items, is_present & ~is_among(items, others, are_present[..., None, :]))


set_size, set_union, set_intersection, set_difference = size, union, intersection, difference
