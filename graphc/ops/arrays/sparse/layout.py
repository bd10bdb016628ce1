"""Ops that move a sparse tensor's entries."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

from graphc import ir
from graphc.graph.registry import INDICES, op
from graphc.graph.sparse import shape_from_tensor
from graphc.ir import Size, Value, sizes
from graphc.ops.arrays.creation import scalar
from graphc.ops.arrays.data_dependent import true_positions
from graphc.ops.arrays.indexing import unravel
from graphc.ops.arrays.segments import count_labels
from graphc.ops.arrays.shapes import resolve_shape, to_axis
from graphc.ops.arrays.sparse.entries import Entries, joined, require_same_shape, sparse_op


@op(
    "SparseToDense",
    "Tindices, Tindices, T, T -> T",
    Tindices=INDICES,
    fallback_shapes=lambda op: [shape_from_tensor(op.inputs[1])],
)
def SparseToDense(
    sparse_indices: Value,
    output_shape: Value,
    sparse_values: Value,
    default_value: Value,
    *,
    validate_indices: bool = True,
) -> Value:
    indices = ir.expand_dims(sparse_indices, *range(sparse_indices.rank, 2))
    if sparse_values.rank == 0:
        sparse_values = ir.broadcast_to(sparse_values, indices.shape[:1])
    x = Entries.of(indices, sparse_values, output_shape)
    if validate_indices:
        ir.check(
            x.is_increasing(), "sparse indices are out of order or repeated; see tf.sparse.reorder"
        )
    return x.scatter_into(ir.broadcast_to(scalar(default_value, "default_value"), x.shape), "set")


@sparse_op("SparseReorder", "int64, T, int64 -> int64, T", [2, 1])
def SparseReorder(input_indices: Value, input_values: Value, input_shape: Value) -> list[Value]:
    return Entries.of(input_indices, input_values, input_shape).sorted().outputs()[:2]


@sparse_op("SparseReshape", "int64, int64, int64 -> int64, int64", [2, 1])
def SparseReshape(input_indices: Value, input_shape: Value, new_shape: Value) -> list[Value]:
    x = Entries.of(input_indices, None, input_shape)
    shape = resolve_shape(x.shape, ir.to_integers(ir.expect_rank(new_shape, 1, "new_shape")))
    places = unravel(x.offsets(), [ir.from_size(size) for size in shape]) if shape else []
    return Entries(places, x.values, tuple(shape)).outputs()[::2]


@sparse_op("SparseConcat", "N*int64, N*T, N*int64 -> int64, T, int64", [2, 1, 1])
def SparseConcat(
    indices: list[Value], values: list[Value], shapes: list[Value], *, concat_dim: int
) -> list[Value]:
    parts = list(map(Entries.of, indices, values, shapes))
    axis = ir.normalize_axis(concat_dim, len(parts[0].shape))
    end: Size = 0
    for part in parts:
        require_same_shape(ir.replaced(parts[0].shape, axis), ir.replaced(part.shape, axis))
        part.places[axis] += end
        end += part.shape[axis]
    return joined(parts, ir.replaced(parts[0].shape, axis, end)).sorted().outputs()


def _slice(x: Entries, starts: Sequence[Size], counts: Sequence[Size]) -> Entries:
    places = [place - start for place, start in zip(x.places, starts, strict=True)]
    shape = tuple(
        sizes.clamp(size - start, 0, count)
        for size, start, count in zip(x.shape, starts, counts, strict=True)
    )
    inside = ir.full([x.length], True, ir.BOOL)
    for place, size in zip(places, shape, strict=True):
        inside &= (place >= 0) & (place < size)
    return Entries(places, x.values, shape).take(true_positions(inside))


@sparse_op("SparseSlice", "int64, T, int64, int64, int64 -> int64, T, int64", [2, 1, 1])
def SparseSlice(
    indices: Value, values: Value, shape: Value, start: Value, size: Value
) -> list[Value]:
    x = Entries.of(indices, values, shape)
    starts, counts = (
        ir.to_shape(ir.expect_shape(v, [len(x.shape)], "each bound")) for v in (start, size)
    )
    return _slice(x, starts, counts).outputs()


@op("SparseSplit", "int64, int64, T, int64 -> num_split*int64, num_split*T, num_split*int64")
def SparseSplit(
    split_dim: Value, indices: Value, values: Value, shape: Value, *, num_split: int
) -> list[Value]:
    """The first parts take one more each, if the size does not divide evenly."""
    x = Entries.of(indices, values, shape)
    axis = to_axis(split_dim, len(x.shape))
    size = x.shape[axis]
    for low, high in [(1, num_split), (num_split, size)]:
        ir.require_at_most(low, high, "num_split must be between 1 and {}", size)
    ends = [
        n * (size // num_split) + sizes.minimum(n, size % num_split) for n in range(num_split + 1)
    ]
    parts = [
        _slice(
            x, ir.replaced([0] * len(x.shape), axis, start), ir.replaced(x.shape, axis, end - start)
        )
        for start, end in itertools.pairwise(ends)
    ]
    return [
        value
        for column in zip(*(part.outputs() for part in parts), strict=True)
        for value in column
    ]


@sparse_op("SparseFillEmptyRows", "int64, T, int64, T -> int64, T, bool, int64", [2, 1, 1, 1])
def SparseFillEmptyRows(
    indices: Value, values: Value, dense_shape: Value, default_value: Value
) -> list[Value]:
    x = Entries.of(indices, values, dense_shape)
    if not x.shape:
        raise ir.ShapeError("a scalar has no rows")
    is_empty = ir.equal(count_labels(x.places[0], x.shape[0]), 0)
    rows = true_positions(is_empty)
    fill = ir.broadcast_to(scalar(default_value, "default_value"), rows.shape)
    added = Entries([rows, *[ir.zeros_like(rows)] * len(x.shape[1:])], fill, x.shape)
    every = joined([x, added], x.shape)
    order = every.along([0]).order()
    moved_to = ir.scatter(ir.zeros_like(order), [order], ir.iota(order.shape))
    return [*every.take(order).outputs()[:2], is_empty, ir.slice_axis(moved_to, 0, 0, x.length)]
