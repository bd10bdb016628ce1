"""Updates of a part of a variable. They cost what they touch, and check all indices first."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from graphc import ir
from graphc.graph.registry import INDICES, OpDef, op
from graphc.graph.slots import Slot
from graphc.ir import Value, sizes
from graphc.ops.arrays.indexing import nd_places
from graphc.ops.arrays.shapes import expect_min_rank
from graphc.ops.arrays.slicing import Masks, strided_slice
from graphc.ops.math.elementwise import Div

Scatter = Callable[[Value, Sequence[Value], Value], Value]


def one_row_at_a_time(
    update: Callable[[Sequence[Value], Value, Value], Sequence[Value]],
    tables: Sequence[Value],
    indices: Value,
    rows: Value,
) -> list[Value]:
    """Apply `update(tables, indices, rows)` in order, so that a repeated index compounds."""

    def step(trip: Value, *current: Value) -> Sequence[Value]:
        position = sizes.maximum(ir.to_integer(trip), 0)
        return update(current, *(ir.slice_axis(x, 0, position, 1) for x in (indices, rows)))

    return ir.repeat(indices.shape[0], step, tables)


def _divide(table: Value, indices: Sequence[Value], divisors: Value) -> Value:
    def update(tables: Sequence[Value], at: Value, rows: Value) -> list[Value]:
        return [ir.scatter(tables[0], [at], Div.lower(ir.gather(tables[0], [at]), rows))]

    (index,) = indices
    if table.dtype in ir.INTEGERS:
        ir.check(ir.not_equal(divisors, 0), "updates must not contain 0")
    divisors = ir.broadcast_to(divisors, index.shape + table.shape[1:])
    rows = ir.reshape(divisors, (index.size, *table.shape[1:]))
    return one_row_at_a_time(update, [table], ir.flatten(index), rows)[0]


def _combining(combine: str) -> Scatter:
    return lambda table, indices, updates: ir.scatter(table, indices, updates, combine)


_KINDS: dict[str, tuple[frozenset[ir.DType], Scatter]] = {
    "Update": (ir.ANY, ir.scatter),
    "Add": (ir.NUMBERS, _combining("add")),
    "Sub": (ir.NUMBERS, lambda table, at, updates: ir.scatter(table, at, -updates, "add")),
    "Mul": (ir.NUMBERS, _combining("mul")),
    "Div": (ir.NUMBERS, _divide),
    "Min": (ir.REALS, _combining("minimum")),
    "Max": (ir.REALS, _combining("maximum")),
}


def _rows(table: Value, indices: Value, updates: Value, scatter: Scatter) -> Value:
    ir.check_indices(indices, expect_min_rank(table, 1, "the variable").shape[0])
    if updates.rank:
        updates = ir.expect_shape(updates, indices.shape + table.shape[1:], "updates")
    return scatter(table, [indices], updates)


def _points(table: Value, indices: Value, updates: Value, scatter: Scatter) -> Value:
    target, places = nd_places(table, indices)
    updates = ir.expect_shape(updates, places[0].shape + target.shape[len(places) :], "updates")
    return ir.reshape(scatter(target, places, updates), table.shape)


def _define(
    prefix: str, kind: str, place: Callable[[Value, Value, Value, Scatter], Value]
) -> OpDef:
    allowed, scatter = _KINDS[kind]

    @op(prefix + kind, "&T, Tindices, T -> &T", T=allowed, Tindices=INDICES, differentiable=False)
    def update(ref: Slot, indices: Value, updates: Value, *, use_locking: bool = False) -> Value:
        new = place(ref.read(), indices, updates, scatter)
        ref.write(new)
        return new

    return update


SCATTER: dict[str, OpDef] = {kind: _define("Scatter", kind, _rows) for kind in _KINDS}
SCATTER_ND: dict[str, OpDef] = {
    kind: _define("ScatterNd", kind, _points) for kind in ("Update", "Add", "Sub", "Min", "Max")
}


@op("StridedSliceAssign", "&T, Index, Index, Index, T -> &T", Index=INDICES, differentiable=False)
def StridedSliceAssign(
    ref: Slot,
    begin: Value,
    end: Value,
    strides: Value,
    value: Value,
    *,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
) -> Value:
    masks = Masks(begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask)
    old = ref.read()
    table = old if old.rank else ir.flatten(old)
    places = [
        strided_slice(ir.reshape(ir.iota(table.shape, axis), old.shape), begin, end, strides, masks)
        for axis in range(table.rank)
    ]
    updates = ir.expect_shape(value, places[0].shape, "the assigned value")
    new = ir.reshape(ir.scatter(table, places, updates), old.shape)
    ref.write(new)
    return new
