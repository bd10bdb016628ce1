"""Ops whose sizes depend on the data: a reduction counts, and the count becomes a symbol."""

from __future__ import annotations

from graphc import ir
from graphc.graph.registry import op
from graphc.ir import Size, Value, sizes


def counted(count: Value) -> Size:
    """A count, which cannot be negative, as a size."""
    return sizes.maximum(ir.to_integer(count), 0)


def true_positions(mask: Value) -> Value:
    """Where a boolean vector is true, in order."""
    ones = ir.convert(mask, ir.I64)
    places = ir.select(mask, ir.cumulative(ones, "add", 0) - 1, -1)
    return ir.scatter(
        ir.zeros([counted(ir.reduce_sum(ones))], ir.I64), [places], ir.iota(mask.shape)
    )


def unravel(offsets: Value, shape: list[Value]) -> list[Value]:
    """The coordinates of row-major offsets."""
    coordinates = []
    for size in reversed(shape[1:]):
        coordinates.append(offsets % size)
        offsets //= size
    return [offsets, *reversed(coordinates)]


@op("Where", "T -> int64", T=ir.NUMBERS | {ir.BOOL})
def Where(input: Value) -> Value:
    offsets = true_positions(
        ir.flatten(input if input.dtype == ir.BOOL else ir.not_equal(input, 0))
    )
    if input.rank == 0:
        return ir.zeros((offsets.size, 0), ir.I64)
    return ir.stack(unravel(offsets, [ir.from_size(size) for size in input.shape]), 1)
