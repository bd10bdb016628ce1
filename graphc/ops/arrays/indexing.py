"""Ops that choose elements by index or by condition."""

from __future__ import annotations

from graphc import ir
from graphc.graph.registry import INDICES, op
from graphc.ir import Value, sizes
from graphc.ops.arrays.shapes import expect_min_rank, to_axis


def gather(params: Value, indices: Value, axis: int = 0, batch_dims: int = 0) -> Value:
    """The first `batch_dims` axes of `indices` pair up with those of `params`."""
    limit = expect_min_rank(params, axis + 1, "params").shape[axis]
    if not 0 <= batch_dims <= min(axis, indices.rank):
        raise ir.ShapeError(f"batch_dims ({batch_dims}) exceeds the axis or the rank of indices")
    position = indices.known.item() if indices.rank == 0 and indices.known is not None else None
    if position is not None and sizes.at_most(0, position) and sizes.at_most(position + 1, limit):
        return ir.index_axis(params, axis, position)
    ir.check_indices(indices, limit)
    picked = indices.shape[batch_dims:]
    indices = ir.expect_shape(indices, params.shape[:batch_dims] + picked, "indices")
    leading = params.shape[:axis] + picked
    places = [ir.iota(leading, a) for a in range(axis)]
    return ir.gather(params, [*places, ir.expand_dims(indices, *range(batch_dims, axis))])


@op("Gather", "Tparams, Tindices -> Tparams", Tindices=INDICES)
def Gather(params: Value, indices: Value, *, validate_indices: bool = True) -> Value:
    return gather(params, indices)


@op("GatherV2", "Tparams, Tindices, Taxis -> Tparams", Tindices=INDICES | {ir.I16}, Taxis=INDICES)
def GatherV2(params: Value, indices: Value, axis: Value, *, batch_dims: int = 0) -> Value:
    batch_dims += indices.rank if batch_dims < 0 else 0
    return gather(params, indices, to_axis(axis, params.rank), batch_dims)


@op("Select", "bool, T, T -> T")
def Select(condition: Value, t: Value, e: Value) -> Value:
    """A condition is a scalar, picks whole rows, or has the shape of the choices."""
    t, e = ir.same_shape(t, e)
    if condition.rank == 1 and t.rank > 1:
        rows = ir.expect_shape(condition, t.shape[:1], "a condition that picks rows")
        condition = ir.expand_dims(rows, *range(1, t.rank))
    elif condition.rank:
        t, e, condition = ir.same_shape(t, e, condition)
    return ir.select(condition, t, e)


@op("SelectV2", "bool, T, T -> T")
def SelectV2(condition: Value, t: Value, e: Value) -> Value:
    return ir.select(condition, t, e)
