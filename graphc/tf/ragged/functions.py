"""Functions that make ragged tensors of others."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from graphc.graph import dtypes, structure
from graphc.graph.conversion import convert_to_tensor
from graphc.graph.graph import name_scope
from graphc.tf import arrays, math
from graphc.tf.ragged import rows
from graphc.tf.ragged.slicing import gathered
from graphc.tf.ragged.tensor import RaggedTensor, as_rows


def common_splits(tensors: Sequence[RaggedTensor], depth: int | None = None) -> list[Any]:
    """The first `depth` levels of row splits, which must be the same in all."""
    common = list(tensors[0].nested_row_splits[:depth])
    for other in tensors[1:]:
        if len(other.nested_row_splits[:depth]) != len(common):
            raise ValueError("Inputs must have identical ragged splits, but their ranks differ")
        for level, splits in enumerate(other.nested_row_splits[:depth]):
            if splits is not common[level]:
                is_same = math.equal(math.cast(splits, common[level].dtype), common[level])
                message = "Inputs must have identical ragged splits"
                common[level] = rows.require(common[level], message, is_same)
    return common


def map_flat_values(op: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    ragged = [x for x in structure.flatten([args, kwargs]) if isinstance(x, RaggedTensor)]
    args, kwargs = structure.map_structure(lambda x: getattr(x, "flat_values", x), (args, kwargs))
    result = op(*args, **kwargs)
    return RaggedTensor(result, *common_splits(ragged)) if ragged else result


def range(
    starts: Any,
    limits: Any = None,
    deltas: Any = 1,
    dtype: Any = None,
    name: str | None = None,
    row_splits_dtype: Any = dtypes.int64,
) -> RaggedTensor:
    with name_scope(name, "RaggedRange", [starts, limits, deltas]):
        given = (0, starts, deltas) if limits is None else (starts, limits, deltas)
        parts = [convert_to_tensor(x, dtype) for x in given]
        widest = max((x.dtype for x in parts), key=lambda x: (x.is_floating, x.size))
        parts = [math.cast(x, widest) for x in parts]
        zeros = arrays.reshape(arrays.zeros_like(parts[0] + parts[1] + parts[2]), [-1])
        starts, limits, deltas = (x + zeros for x in parts)
        deltas = rows.require(deltas, "Requires delta != 0", math.not_equal(deltas, 0))
        lengths = math.cast(
            math.maximum(math.ceil((limits - starts) / deltas), 0), row_splits_dtype
        )
        return RaggedTensor(*rows.runs(starts, lengths, deltas))


def _with_ragged_rank(x: Any, rank: int, splits_dtype: Any = dtypes.int64) -> Any:
    if not rank:
        return x
    if not isinstance(x, RaggedTensor):
        return RaggedTensor.from_tensor(x, ragged_rank=rank, row_splits_dtype=splits_dtype)
    return x.with_values(_with_ragged_rank(x.values, rank - 1, x.row_splits.dtype))


def _alike(values: Sequence[Any], least_rank: int) -> list[Any]:
    rank = max(least_rank, *(getattr(x, "ragged_rank", 0) for x in values))
    return [_with_ragged_rank(x, rank) for x in values]


def concatenated(values: Sequence[Any], axis: int) -> Any:
    if not any(isinstance(x, RaggedTensor) for x in values):
        return arrays.concat(values, axis)
    parts = _alike(values, 1)
    if axis > 1:
        inner = concatenated([x.values for x in parts], axis - 1)
        return RaggedTensor(inner, *common_splits(parts, 1))
    lengths = [math.cast(x.row_lengths(), parts[0].row_splits.dtype) for x in parts]
    flat = concatenated([x.values for x in parts], 0)
    below = RaggedTensor(flat, rows.splits_of(arrays.concat(lengths, 0)))
    if not axis:
        return below
    # Each row is then the first of every part, the second of every part, and so on.
    table = arrays.stack(lengths)
    order = arrays.transpose(arrays.reshape(arrays.range(arrays.size(table)), arrays.shape(table)))
    mixed = gathered(below, arrays.reshape(order, [-1]))
    return RaggedTensor(mixed.values, rows.splits_of(math.reduce_sum(table, 0)))


def _expanded(x: Any, axis: int) -> Any:
    if axis > 1:
        x = _with_ragged_rank(x, 1)
        return x.with_values(_expanded(x.values, axis - 1))
    count = rows.count(x, getattr(x, "row_splits", convert_to_tensor(0, dtypes.int64)))
    return RaggedTensor(x, rows.numbers(count + 1) if axis else count * [0, 1])


def stack(values: Any, axis: int = 0, name: str | None = None) -> Any:
    with name_scope(name, "RaggedStack"):
        parts = list(map(as_rows, structure.as_list(values)))
        rank = len(parts[0].shape)
        axis += rank + 1 if axis < 0 else 0
        if rank > 1:
            parts = _alike(parts, 1)
        return concatenated([_expanded(x, axis) for x in parts], axis)


def boolean_mask(data: Any, mask: Any, name: str | None = None) -> Any:
    """Drops elements along the mask's last axis, and keeps the axes before it."""
    with name_scope(name, "RaggedMask"):
        data, mask = as_rows(data), as_rows(mask)
        if len(mask.shape) == 1:
            is_whole = math.equal(rows.count(data, size := arrays.size(mask)), size)
            mask = rows.require(mask, "The mask must have an element for each row", is_whole)
            return gathered(data, arrays.where(mask)[:, 0])
        data, mask = _with_ragged_rank(data, 1), _with_ragged_rank(mask, 1)
        (splits,) = common_splits([data, mask], 1)
        if len(mask.shape) == 2:
            splits = arrays.gather(rows.splits_of(math.cast(mask.values, splits.dtype)), splits)
        return RaggedTensor(boolean_mask(data.values, mask.values), splits)
