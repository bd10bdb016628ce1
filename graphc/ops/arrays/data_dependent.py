"""Ops whose sizes depend on the data: a reduction counts, and the count becomes a symbol."""

from __future__ import annotations

from typing import Any

import numpy as np

from graphc import ir
from graphc.graph.registry import INDICES, op
from graphc.ir import Size, Value, sizes
from graphc.ops.arrays.creation import range_steps
from graphc.ops.arrays.indexing import unravel
from graphc.ops.arrays.shapes import expect_countable


def counted(count: Value) -> Size:
    """A count, which cannot be negative, as a size."""
    return sizes.maximum(ir.to_integer(count), 0)


def true_positions(mask: Value) -> Value:
    """Where a boolean vector is true, in order."""
    ones = ir.convert(mask, ir.I64)
    # A false element takes the place of the next true one, which overwrites it: nothing branches.
    places = ir.cumulative(ones, "add", 0) - ones
    return ir.scatter(
        ir.zeros([counted(ir.reduce_sum(ones))], ir.I64), [places], ir.iota(mask.shape)
    )


@op("Where", "T -> int64", T=ir.NUMBERS | {ir.BOOL}, fallback_shapes=lambda op: [(None, None)])
def Where(input: Value) -> Value:
    offsets = true_positions(
        ir.flatten(input if input.dtype == ir.BOOL else ir.not_equal(input, 0))
    )
    if input.rank == 0:
        return ir.zeros((offsets.size, 0), ir.I64)
    return ir.stack(unravel(offsets, [ir.from_size(size) for size in input.shape]), 1)


def size_to_hold(indices: Value) -> Size:
    """One more than the greatest index, and zero if there is none."""
    if ir.known.is_exact(indices):
        return int(ir.to_constant(indices).max(initial=-1)) + 1
    return counted(ir.maximum(ir.convert(ir.reduce_max(indices), ir.I64), -1) + 1)


def sortable(x: Value) -> Value:
    """Numbers that are equal just where the elements of a vector are."""
    if x.dtype != ir.STRING:
        return ir.convert(x, ir.U8) if x.dtype == ir.BOOL else x

    def number(strings: ir.Array) -> list[ir.Array]:
        seen: dict[bytes, int] = {}
        return [np.array([seen.setdefault(text, len(seen)) for text in strings])]

    return ir.host_call("number strings", number, [x], [(ir.I64, x.shape)])[0]


def previous(x: Value) -> Value:
    """Each element's predecessor in a vector, and zero for the first."""
    return ir.slice_axis(ir.pad_axis(x, 0, 1, 0), 0, 0, x.size)


def _first_equal(x: Value) -> Value:
    """For each element of a vector, the position of the first one that equals it."""
    keys = sortable(x)
    order = ir.argsort(keys)
    ordered = ir.take(keys, order)
    run_starts = ir.select(ir.not_equal(ordered, previous(ordered)), ir.iota(x.shape), 0)
    firsts = ir.take(order, ir.cumulative(run_starts, "maximum", 0))
    return ir.scatter(ir.zeros_like(order), [order], firsts)


def _unique(x: Value, dtype: ir.DType) -> list[Value]:
    first = _first_equal(ir.expect_rank(x, 1, "x"))
    expect_countable(x.shape, dtype)
    is_first = ir.equal(first, ir.iota(x.shape))
    numbers = ir.cumulative(ir.convert(is_first, dtype), "add", 0) - 1
    return [ir.take(x, true_positions(is_first)), ir.take(numbers, first)]


_COMPARABLE = ir.REALS | {ir.BOOL, ir.STRING}
_SET_OPTIONS: dict[str, Any] = {
    "T": _COMPARABLE,
    "out_idx": INDICES,
    "ranks": {"x": 1, "y": 1},
    "differentiable": False,
}


@op("Unique", "T -> T, out_idx", **_SET_OPTIONS)
def Unique(x: Value, *, out_idx: ir.DType = ir.I32) -> list[Value]:
    return _unique(x, out_idx)


@op("UniqueWithCounts", "T -> T, out_idx, out_idx", **_SET_OPTIONS)
def UniqueWithCounts(x: Value, *, out_idx: ir.DType = ir.I32) -> list[Value]:
    y, idx = _unique(x, out_idx)
    return [y, idx, ir.scatter(ir.zeros(y.shape, out_idx), [idx], ir.constant(1, out_idx), "add")]


@op("ListDiff", "T, T -> T, out_idx", **_SET_OPTIONS)
def ListDiff(x: Value, y: Value, *, out_idx: ir.DType = ir.I32) -> list[Value]:
    first = _first_equal(ir.concat([ir.expect_rank(y, 1, "y"), x], 0))
    kept = true_positions(ir.slice_axis(first, 0, y.size, x.size) >= y.size)
    expect_countable([x.size], out_idx)
    return [ir.take(x, kept), ir.convert(kept, out_idx)]


def as_rows(data: Value, labels: Value, what: str) -> tuple[Value, Value]:
    """`data` with a row for each element of `labels`, whose shape leads its own; and the labels."""
    row = data.shape[labels.rank :]
    data = ir.expect_shape(data, labels.shape + row, f"the data that goes with {what}")
    return ir.reshape(data, (labels.size, *row)), ir.flatten(labels)


@op("DynamicPartition", "T, int32 -> num_partitions*T")
def DynamicPartition(data: Value, partitions: Value, *, num_partitions: int) -> list[Value]:
    rows, labels = as_rows(data, partitions, "partitions")
    ir.check_indices(labels, num_partitions, "partition")
    return [ir.take(rows, true_positions(ir.equal(labels, n))) for n in range(num_partitions)]


def _stitch(indices: list[Value], data: list[Value]) -> Value:
    parts = [as_rows(x, places, "indices") for x, places in zip(data, indices, strict=True)]
    rows, places = (ir.concat(column, 0) for column in zip(*parts, strict=True))
    size = size_to_hold(places)
    ir.check_indices(places, size)
    return ir.scatter(ir.zeros((size, *rows.shape[1:]), rows.dtype), [places], rows)


DynamicStitch = op("DynamicStitch", "N*int32, N*T -> T")(_stitch)
ParallelDynamicStitch = op("ParallelDynamicStitch", "N*int32, N*T -> T")(_stitch)


@op("RaggedRange", "T, T, T -> Tsplits, T", T=ir.REALS, Tsplits=INDICES, differentiable=False)
def RaggedRange(
    starts: Value, limits: Value, deltas: Value, *, Tsplits: ir.DType = ir.I64
) -> list[Value]:
    vectors = ir.same_shape(*[x for x in (starts, limits, deltas) if x.rank] or [ir.constant([0])])
    shape = ir.expect_rank(vectors[0], 1, "each bound").shape
    starts, limits, deltas = (ir.broadcast_to(x, shape) for x in (starts, limits, deltas))
    ir.check(ir.not_equal(deltas, 0), "Requires delta != 0")
    ends = ir.cumulative(ir.maximum(range_steps(starts, limits, deltas), 0), "add", 0)
    splits = ir.pad_axis(ends, 0, 1, 0)
    total = size_to_hold(ends - 1)
    # An element's row is the number of rows that end at or before it.
    closing = ir.scatter(ir.zeros([total], ir.I64), [ends], ir.constant(1, ir.I64), "add")
    row = ir.cumulative(closing, "add", 0)
    steps = ir.convert(ir.iota([total]) - ir.take(splits, row), starts.dtype)
    return [ir.convert(splits, Tsplits), ir.take(starts, row) + steps * ir.take(deltas, row)]
