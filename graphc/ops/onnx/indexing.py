"""Operators that choose elements by position. A negative position counts from the end."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from graphc import ir
from graphc.graph.registry import OPS
from graphc.ir import Size, Value, sizes
from graphc.ops.arrays import indexing, sorting
from graphc.ops.arrays.shapes import expect_min_rank
from graphc.ops.onnx import rule
from graphc.ops.onnx.elementwise import one_of
from graphc.ops.onnx.sizes import known_sizes, scalar

_REDUCTIONS = {"none": "set", "add": "add", "mul": "mul", "max": "maximum", "min": "minimum"}


def _from_front(indices: Value, size: Size) -> Value:
    indices = ir.convert(indices, ir.I64)
    if known_sizes(indices) is not None:  # Sizes are followed through arithmetic.
        return indices + ir.minimum(ir.maximum(-indices, 0), 1) * size
    return ir.select(indices < 0, indices + size, indices)


def _checked(indices: Value, size: Size) -> Value:
    ir.check_indices(positions := _from_front(indices, size), size)
    return positions


@rule("Gather")
def gather(x: Value, indices: Value, *, axis: int = 0) -> Value:
    axis = ir.normalize_axis(axis, x.rank)
    return indexing.gather(x, _from_front(indices, x.shape[axis]), axis)


def _element_places(x: Value, indices: Value, axis: int) -> list[Value]:
    axis = ir.normalize_axis(axis, ir.expect_rank(indices, x.rank, "indices").rank)
    places = [ir.iota(indices.shape, other) for other in range(x.rank)]
    for other in set(range(x.rank)) - {axis}:
        message = f"the indices are longer than the input along axis {other}"
        ir.require_at_most(indices.shape[other], x.shape[other], message)
    places[axis] = _checked(indices, x.shape[axis])
    return places


@rule("GatherElements")
def gather_elements(x: Value, indices: Value, *, axis: int = 0) -> Value:
    return ir.gather(x, _element_places(x, indices, axis))


def _scatter(x: Value, places: list[Value], updates: Value, reduction: str) -> Value:
    if one_of(reduction, "reduction", "mean", *_REDUCTIONS) != "mean":
        return ir.scatter(x, places, updates, _REDUCTIONS[reduction])
    dtype = ir.F64 if x.dtype in ir.FLOATS else ir.U64 if x.dtype in ir.UNSIGNED else ir.I64
    total = ir.scatter(ir.convert(x, dtype), places, ir.convert(updates, dtype), "add")
    count = ir.scatter(ir.full(x.shape, 1, dtype), places, ir.constant(1, dtype), "add")
    return total / count if x.dtype in ir.FLOATS else total // count


@rule("ScatterElements", "Scatter")
def scatter_elements(
    x: Value, indices: Value, updates: Value, *, axis: int = 0, reduction: str = "none"
) -> Value:
    updates = ir.expect_shape(updates, indices.shape, "updates")
    return _scatter(x, _element_places(x, indices, axis), updates, reduction)


def _row_places(x: Value, indices: Value, batch_dims: int = 0) -> list[Value]:
    """Indices into the leading axes of `x`, from a tensor whose rows are positions."""
    *rows, depth = expect_min_rank(indices, batch_dims + 1, "indices").shape
    if not isinstance(depth, int):
        raise ir.NotConstantError(indices)
    if batch_dims < 0 or not 1 <= depth <= x.rank - batch_dims:
        raise ir.ShapeError(f"indices of length {depth} do not fit a tensor of rank {x.rank}")
    for ours, theirs in zip(rows[:batch_dims], x.shape, strict=False):
        ir.require_equal(ours, theirs, "the batch sizes {} and {} differ", ours, theirs)
    return [ir.iota(rows, axis) for axis in range(batch_dims)] + [
        _checked(ir.index_axis(indices, -1, at), x.shape[batch_dims + at]) for at in range(depth)
    ]


@rule("GatherND")
def gather_rows(x: Value, indices: Value, *, batch_dims: int = 0) -> Value:
    return ir.gather(x, _row_places(x, indices, batch_dims))


@rule("ScatterND")
def scatter_rows(x: Value, indices: Value, updates: Value, *, reduction: str = "none") -> Value:
    places = _row_places(x, indices)
    updates = ir.expect_shape(updates, places[0].shape + x.shape[len(places) :], "updates")
    return _scatter(x, places, updates, reduction)


@rule("TensorScatter")
def update_cache(
    cache: Value,
    update: Value,
    starts: Value | None = None,
    *,
    axis: int = -2,
    mode: str = "linear",
) -> Value:
    axis = ir.normalize_axis(axis, ir.expect_rank(update, cache.rank, "the update").rank)
    update = ir.expect_shape(update, ir.replaced(cache.shape, axis, update.shape[axis]), "update")
    places = [ir.iota(update.shape[: axis + 1], at) for at in range(axis + 1)]
    if starts is not None:
        starts = ir.expect_shape(starts, cache.shape[:1], "write_indices")
        places[axis] += ir.expand_dims(starts, *range(1, axis + 1))
    if one_of(mode, "mode", "linear", "circular") == "circular":
        places[axis] %= cache.shape[axis]
    ir.check_indices(places[axis], cache.shape[axis])
    return ir.scatter(cache, places, update)


@rule("OneHot")
def one_hot(indices: Value, depth: Value, values: Value, *, axis: int = -1, opset: int) -> Any:
    depth, indices = ir.convert(scalar(depth), ir.I64), ir.convert(indices, ir.I64)
    indices = _from_front(indices, ir.to_integer(depth)) if opset >= 11 else indices
    off, on = (ir.index_axis(ir.expect_shape(values, [2], "values"), 0, at) for at in (0, 1))
    return OPS["OneHot"].lower(indices, depth, on, off, axis=axis)


@rule("NonZero")
def non_zero(x: Value) -> Value:
    found = OPS["Where"].lower(ir.not_equal(x, ir.zeros((), x.dtype)))
    return ir.transpose(found, [1, 0])


@rule("Compress")
def compress(x: Value, condition: Value, *, axis: int | None = None) -> Value:
    x = ir.flatten(x) if axis is None else x
    kept = ir.flatten(OPS["Where"].lower(ir.expect_rank(condition, 1, "the condition")))
    return indexing.gather(x, kept, ir.normalize_axis(axis or 0, x.rank))


@rule("TopK")
def top_k(x: Value, k: Value, *, axis: int = -1, largest: int = 1, sorted: int = 1) -> list[Value]:
    """`sorted=0` allows any order, so the result is sorted regardless."""
    rows = ir.move_axis(x, axis, -1)
    keys = rows if largest else -rows if x.dtype in ir.FLOATS else ~rows
    _, positions = sorting.top_k(keys, ir.to_size(k, "k"))
    return [ir.move_axis(y, -1, axis) for y in (ir.take_along_last(rows, positions), positions)]


@rule("Unique")
def unique(x: Value, *, axis: int | None = None, sorted: int = 1) -> Sequence[Value]:
    """The distinct slices, where each first occurs, which of them each slice is, and their counts."""
    x = ir.flatten(x) if axis is None else x
    axis = ir.normalize_axis(axis or 0, x.rank)
    count = x.shape[axis]
    width = sizes.product(ir.replaced(x.shape, axis))
    rows = ir.reshape(ir.move_axis(x, axis, 0), [count, width])

    def by_column(column: Value, order: Value) -> list[Value]:
        keys = ir.gather(rows, [order, ir.full([count], column, ir.I64)])
        return [column - 1, ir.take(order, ir.argsort(keys), 0)]

    # Sorting is stable, so sorting by each column from the last orders whole rows.
    start = [ir.from_size(width - 1), ir.iota([count])]
    order = ir.while_loop(lambda column, _: column >= 0, by_column, start)[1]
    order = ir.assume_shape(order, [count])
    ranked, place = ir.take(rows, order, 0), ir.iota([count])
    previous = ir.take(ranked, ir.maximum(place - 1, 0), 0)
    is_new = ir.equal(place, 0) | ir.reduce_max(ir.not_equal(ranked, previous), [1])
    first = ir.take(order, ir.flatten(OPS["Where"].lower(is_new)), 0)
    groups = ir.cumulative(ir.convert(is_new, ir.I64), "add", 0, False, False) - 1
    if not sorted:
        by_position = ir.convert(ir.argsort(first), ir.I64)
        first = ir.take(first, by_position, 0)
        groups = ir.take(ir.convert(ir.argsort(by_position), ir.I64), groups, 0)
    inverse = ir.scatter(ir.zeros([count], ir.I64), [order], groups)
    counts = ir.scatter(ir.zeros_like(first), [groups], ir.full([count], 1, ir.I64), "add")
    return [ir.take(x, first, axis), first, inverse, counts]
