"""Ordering, searching, and vectors as sets."""

from __future__ import annotations

from typing import Any, NamedTuple

from graphc.graph import dtypes
from graphc.graph.conversion import constant_value, convert_to_tensor
from graphc.graph.graph import name_scope
from graphc.graph.registry import OPS
from graphc.graph.tensor import Tensor
from graphc.ops.arrays import data_dependent, indexing, sorting
from graphc.tf.arrays.shapes import reshape, shape, transpose

__all__ = [
    "argsort",
    "invert_permutation",
    "searchsorted",
    "setdiff1d",
    "sort",
    "unique",
    "unique_with_counts",
]


class TopKV2(NamedTuple):
    values: Tensor
    indices: Tensor


class Unique(NamedTuple):
    y: Tensor
    idx: Tensor


class UniqueWithCounts(NamedTuple):
    y: Tensor
    idx: Tensor
    count: Tensor  # type: ignore[assignment]


class ListDiff(NamedTuple):
    out: Tensor
    idx: Tensor


def top_k(input: Any, k: Any = 1, sorted: bool = True, name: str | None = None) -> TopKV2:
    return TopKV2(*sorting.TopKV2(input, k, sorted=sorted, name=name))


def nth_element(input: Any, n: Any, reverse: bool = False, name: str | None = None) -> Tensor:
    return sorting.NthElement(input, n, reverse=reverse, name=name)


def _in_reverse_order(x: Tensor) -> Tensor:
    """Its own inverse, and free of overflow."""
    return -x if x.dtype.is_floating else (x.dtype.max if x.dtype.is_unsigned else -1) - x


def _swap_with_last(x: Tensor, axis: int) -> Any:
    """The permutation that exchanges `axis` with the last axis."""
    if x.shape.rank is None:
        axes = OPS["Range"](0, OPS["Rank"](x), 1)
        chosen, last = axes[axis], axes[-1]
        others = OPS["SelectV2"](OPS["Equal"](axes, last), chosen, axes)
        return OPS["SelectV2"](OPS["Equal"](axes, chosen), last, others)
    swap = list(range(x.shape.rank))
    if not -len(swap) <= axis < len(swap):
        raise ValueError(f"axis {axis} is out of range for shape {x.shape}")
    swap[axis], swap[-1] = swap[-1], swap[axis]
    return swap


def _sorted(values: Any, axis: Any, direction: str, part: str) -> Tensor:
    if direction not in ("ASCENDING", "DESCENDING"):
        raise ValueError(f"{direction} should be one of ASCENDING, DESCENDING")
    values, given = convert_to_tensor(values, name="values"), constant_value(axis)
    if given is None or given.ndim:
        raise ValueError("axis must be a constant scalar")
    swap = None if given == -1 else _swap_with_last(values, int(given))
    rows = values if swap is None else transpose(values, swap)
    is_ascending = direction == "ASCENDING"
    result = getattr(
        top_k(_in_reverse_order(rows) if is_ascending else rows, shape(rows)[-1]), part
    )
    if is_ascending and part == "values":
        result = _in_reverse_order(result)
    result = result if swap is None else transpose(result, swap)
    result.set_shape(values.shape)
    return result


def sort(
    values: Any, axis: Any = -1, direction: str = "ASCENDING", name: str | None = None
) -> Tensor:
    with name_scope(name, "sort", [values]):
        return _sorted(values, axis, direction, "values")


def argsort(
    values: Any,
    axis: Any = -1,
    direction: str = "ASCENDING",
    stable: bool = False,
    name: str | None = None,
) -> Tensor:
    """The sort is always stable."""
    with name_scope(name, "argsort", [values]):
        return _sorted(values, axis, direction, "indices")


def searchsorted(
    sorted_sequence: Any,
    values: Any,
    side: str = "left",
    out_type: Any = dtypes.int32,
    name: str | None = None,
) -> Tensor:
    if side not in ("left", "right"):
        raise ValueError(f"side must be either 'right' or 'left'.  Saw: {side}.")

    def as_matrix(x: Tensor) -> Tensor:
        return reshape(x, [OPS["Prod"](shape(x)[:-1], 0), shape(x)[-1]])

    with name_scope(name, "searchsorted", [sorted_sequence, values]):
        ordered = convert_to_tensor(sorted_sequence)
        values = convert_to_tensor(values, preferred_dtype=ordered.dtype)
        search = sorting.LowerBound if side == "left" else sorting.UpperBound
        found = search(as_matrix(ordered), as_matrix(values), out_type=out_type)
        return reshape(found, shape(values))


def invert_permutation(x: Any, name: str | None = None) -> Tensor:
    return indexing.InvertPermutation(x, name=name)


def unique(x: Any, out_idx: Any = dtypes.int32, name: str | None = None) -> Unique:
    return Unique(*data_dependent.Unique(x, out_idx=out_idx, name=name))


def unique_with_counts(
    x: Any, out_idx: Any = dtypes.int32, name: str | None = None
) -> UniqueWithCounts:
    return UniqueWithCounts(*data_dependent.UniqueWithCounts(x, out_idx=out_idx, name=name))


def setdiff1d(x: Any, y: Any, index_dtype: Any = dtypes.int32, name: str | None = None) -> ListDiff:
    return ListDiff(*data_dependent.ListDiff(x, y, out_idx=index_dtype, name=name))
