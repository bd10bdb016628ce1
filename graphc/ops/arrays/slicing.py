"""Slices. Their bounds are sizes, so one computed at run time is still a view."""

from __future__ import annotations

from typing import NamedTuple

from graphc import ir
from graphc.graph.registry import INDICES, op
from graphc.graph.sparse import shape_from_tensor
from graphc.ir import Size, Value, sizes
from graphc.ops.arrays.shapes import per_axis


@op(
    "Slice",
    "T, Index, Index -> T",
    Index=INDICES,
    fallback_shapes=lambda op: [shape_from_tensor(op.inputs[2])],
)
def Slice(input: Value, begin: Value, size: Value) -> Value:
    starts, counts = per_axis(begin, input.rank, "begin"), per_axis(size, input.rank, "size")
    shape = []
    for axis, (start, count, limit) in enumerate(zip(starts, counts, input.shape, strict=True)):
        message = f"a slice of size {{}} from {{}} is outside axis {axis}, of size {{}}"
        taken = sizes.maximum(count, 0) + sizes.is_negative(count) * sizes.maximum(limit - start, 0)
        for low, high in [(0, start), (-1, count), (start + taken, limit)]:
            ir.require_at_most(low, high, message, count, start, limit)
        shape.append(taken)
    return ir.slice(input, starts, shape)


class Masks(NamedTuple):
    """Bit i of each says how to read position i of a strided slice's bounds."""

    begin: int
    end: int
    ellipsis: int
    new_axis: int
    shrink_axis: int


class Run(NamedTuple):
    """The elements that a slice takes along one axis."""

    start: Size
    length: Size
    step: Size = 1


def _from_front(position: Size, size: Size) -> Size:
    return position + size * sizes.is_negative(position)


def _single(position: Size, size: Size, axis: int) -> Run:
    message = f"slice index {{}} of dimension {axis} out of bounds."
    ir.require_at_most(-size, position, message, position)
    ir.require_at_most(position + 1, size, message, position)
    return Run(_from_front(position, size), 1)


def python_range(begin: Size | None, end: Size | None, step: Size, size: Size) -> Run:
    """Python's `begin:end:step`."""
    back = sizes.is_negative(step)
    direction = 1 - 2 * back

    def bound(position: Size | None, default: Size) -> Size:
        if position is None:
            return default
        return sizes.clamp(_from_front(position, size), -back, size - back)

    ir.require_at_most(1, step * direction, "strides must be non-zero")
    start, stop = bound(begin, back * (size - 1)), bound(end, size - back * (size + 1))
    span = sizes.maximum((stop - start) * direction, 0)
    head, tail = 0 if begin is None else begin, end
    if step == 1 and sizes.at_most(0, head) and (tail is None or sizes.at_most(tail, -1)):
        # One spelling for all that trim as much, so x[1:-1] and x[2:] are seen to be of one size.
        span = sizes.maximum(size - head + (tail or 0), 0)
    return Run(start, sizes.ceil_div(span, sizes.maximum(step * direction, 1)), step)


def strided_slice(x: Value, begin: Value, end: Value, strides: Value, masks: Masks) -> Value:
    vectors = ir.same_shape(ir.expect_rank(begin, 1, "begin"), end, strides)
    bounds = list(zip(*map(ir.to_integers, vectors), strict=True))
    if masks.ellipsis.bit_count() > 1:
        raise ir.ShapeError("Multiple ellipses in slice spec not allowed")
    unindexed = masks.ellipsis | masks.new_axis
    skipped = x.rank - sum(not unindexed >> at & 1 for at in range(len(bounds)))
    if skipped < 0:
        raise ir.ShapeError(f"Index out of range: the input has only {x.rank} dimensions")
    runs: list[Run] = []
    shape: list[Size] = []

    def keep(count: int) -> None:
        whole = x.shape[len(runs) : len(runs) + count]
        runs.extend(Run(0, size) for size in whole)
        shape.extend(whole)

    for at, (start, stop, step) in enumerate(bounds):
        flags = Masks(*(mask >> at & 1 for mask in masks))
        if flags.ellipsis:
            keep(skipped)
        elif flags.new_axis:
            shape.append(1)
        elif flags.shrink_axis:
            ir.require_at_most(1, step, "only stride 1 allowed on non-range indexing.")
            runs.append(_single(start, x.shape[len(runs)], len(runs)))
        else:
            size = x.shape[len(runs)]
            runs.append(
                python_range(
                    None if flags.begin else start, None if flags.end else stop, step, size
                )
            )
            shape.append(runs[-1].length)
    keep(x.rank)
    return ir.reshape(take_runs(x, runs), shape)


def take_runs(x: Value, runs: list[Run]) -> Value:
    starts, steps = [], []
    for axis, (start, length, step) in enumerate(runs):
        if not isinstance(step, int):  # The step of a view is a constant.
            x, start, step = ir.take(x, ir.iota([length]) * step + start, axis), 0, 1
        starts.append(start)
        steps.append(step)
    return ir.slice(x, starts, [run.length for run in runs], steps)


@op("StridedSlice", "T, Index, Index, Index -> T", Index=INDICES)
def StridedSlice(
    input: Value,
    begin: Value,
    end: Value,
    strides: Value,
    *,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
) -> Value:
    masks = Masks(begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask)
    return strided_slice(input, begin, end, strides, masks)
