"""Ops that choose elements by index or by condition."""

from __future__ import annotations

from graphc import ir
from graphc.graph.registry import INDICES, OpDef, op
from graphc.graph.sparse import shape_from_tensor
from graphc.ir import Value, sizes
from graphc.ops.arrays.shapes import expect_min_rank, to_axis
from graphc.ops.basic import first_input_shape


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


@op(
    "Select",
    "bool, T, T -> T",
    fallback_shapes=lambda op: [op.inputs[1].shape.merge_with(op.inputs[2].shape)],
)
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


def nd_places(x: Value, indices: Value) -> tuple[Value, list[Value]]:
    """`x`, and checked indices into its leading axes, from a tensor whose rows are positions.

    Rows of length zero name all of `x`, which gets a new leading axis to index.
    """
    if not isinstance(depth := expect_min_rank(indices, 1, "indices").shape[-1], int):
        raise ir.NotConstantError(indices)
    if depth > x.rank:
        raise ir.ShapeError(f"indices of length {depth} do not fit a tensor of rank {x.rank}")
    if depth == 0:
        return ir.expand_dims(x, 0), [ir.zeros(indices.shape[:-1], ir.I64)]
    places = [ir.index_axis(indices, -1, axis) for axis in range(depth)]
    for axis, place in enumerate(places):
        ir.check_indices(place, x.shape[axis], f"on axis {axis}, index")
    return x, places


@op("GatherNd", "Tparams, Tindices -> Tparams", Tindices=INDICES | {ir.I16})
def GatherNd(params: Value, indices: Value) -> Value:
    return ir.gather(*nd_places(params, indices))


def scatter_nd(x: Value, indices: Value, updates: Value, combine: str) -> Value:
    target, places = nd_places(x, indices)
    updates = ir.expect_shape(updates, places[0].shape + target.shape[len(places) :], "updates")
    if x.dtype == ir.BOOL and combine == "add":
        combine = "maximum"
    return ir.reshape(ir.scatter(target, places, updates, combine), x.shape)


@op(
    "ScatterNd",
    "Tindices, T, Tindices -> T",
    T=ir.NUMBERS | {ir.BOOL},
    Tindices=INDICES,
    fallback_shapes=lambda op: [shape_from_tensor(op.inputs[2])],
)
def ScatterNd(indices: Value, updates: Value, shape: Value) -> Value:
    return scatter_nd(ir.zeros(ir.to_shape(shape), updates.dtype), indices, updates, "add")


def _tensor_scatter(name: str, combine: str, negate: bool = False) -> OpDef:
    @op(name, "T, Tindices, T -> T", Tindices=INDICES, fallback_shapes=first_input_shape)
    def lower(tensor: Value, indices: Value, updates: Value) -> Value:
        if indices.rank == 1 and updates.rank == tensor.rank:  # A list of rows.
            indices = ir.expand_dims(indices, 1)
        return scatter_nd(tensor, indices, -updates if negate else updates, combine)

    return lower


TensorScatterUpdate: OpDef = _tensor_scatter("TensorScatterUpdate", "set")
TensorScatterAdd: OpDef = _tensor_scatter("TensorScatterAdd", "add")
TensorScatterSub: OpDef = _tensor_scatter("TensorScatterSub", "add", negate=True)
TensorScatterMax: OpDef = _tensor_scatter("TensorScatterMax", "maximum")
TensorScatterMin: OpDef = _tensor_scatter("TensorScatterMin", "minimum")


@op("ScatterNdNonAliasingAdd", "T, Tindices, T -> T", Tindices=INDICES)
def ScatterNdNonAliasingAdd(input: Value, indices: Value, updates: Value) -> Value:
    return scatter_nd(input, indices, updates, "add")


@op("InvertPermutation", "T -> T", T=INDICES, ranks={"x": 1})
def InvertPermutation(x: Value) -> Value:
    ir.check_indices(ir.expect_rank(x, 1, "a permutation"), x.size)
    inverse = ir.scatter(ir.full(x.shape, -1, x.dtype), [x], ir.iota(x.shape, dtype=x.dtype))
    ir.check(inverse >= 0, "an element of the permutation is duplicated")
    return inverse


def unravel(offsets: Value, shape: list[Value]) -> list[Value]:
    """The coordinates of row-major offsets."""
    coordinates = []
    for size in reversed(shape[1:]):
        coordinates.append(offsets % size)
        offsets //= size
    return [offsets, *reversed(coordinates)]


@op("UnravelIndex", "Tidx, Tidx -> Tidx", Tidx=INDICES)
def UnravelIndex(indices: Value, dims: Value) -> Value:
    if indices.rank > 1:
        raise ir.ShapeError("indices must be a scalar or a vector")
    shape = ir.to_shape(ir.expect_rank(dims, 1, "dims"))
    ir.check_indices(indices, sizes.product(shape))
    return ir.stack(unravel(indices, [ir.from_size(n, dims.dtype) for n in shape]), 0)
