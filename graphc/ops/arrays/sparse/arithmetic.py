"""Arithmetic and reductions on sparse tensors."""

from __future__ import annotations

from collections.abc import Callable

from graphc import ir
from graphc.graph.registry import INDICES, OpDef, op
from graphc.ir import Value, sizes
from graphc.ir.complex import conj, magnitude
from graphc.ops.arrays.creation import scalar
from graphc.ops.arrays.data_dependent import true_positions
from graphc.ops.arrays.segments import count_labels, reduce_segments
from graphc.ops.arrays.sparse.entries import Entries, joined, require_same_shape, sparse_op
from graphc.ops.precision import widen


@op(
    "SparseTensorDenseMatMul",
    "Tindices, T, int64, T -> T",
    T=ir.NUMBERS,
    Tindices=INDICES,
    ranks={"a_indices": 2, "a_values": 1, "a_shape": 1, "b": 2},
)
def SparseTensorDenseMatMul(
    a_indices: Value,
    a_values: Value,
    a_shape: Value,
    b: Value,
    *,
    adjoint_a: bool = False,
    adjoint_b: bool = False,
) -> Value:
    a = Entries.of(a_indices, a_values, ir.expect_shape(a_shape, [2], "a_shape"))
    b = ir.expect_rank(b, 2, "b")
    if adjoint_a:
        a = a.along([1, 0])._replace(values=conj(a.values))
    if adjoint_b:
        b = conj(ir.transpose(b, [1, 0]))
    inner = a.shape[1], b.shape[0]
    ir.require_equal(*inner, "Cannot multiply A and B: their inner sizes are {} and {}", *inner)
    products = ir.expand_dims(widen(a.values), 1) * widen(ir.take(b, a.places[1]))
    return ir.convert(reduce_segments(products, a.places[0], a.shape[0], "Sum"), b.dtype)


@op(
    "SparseTensorDenseAdd",
    "Tindices, T, Tindices, T -> T",
    T=ir.NUMBERS,
    Tindices=INDICES,
    fallback_shapes=lambda op: [op.inputs[3].shape],
)
def SparseTensorDenseAdd(a_indices: Value, a_values: Value, a_shape: Value, b: Value) -> Value:
    a = Entries.of(a_indices, a_values, ir.expect_shape(a_shape, [b.rank], "a_shape"))
    require_same_shape(a.shape, b.shape)
    return a.scatter_into(b, "add")


def _with_dense(name: str, allowed: frozenset[ir.DType], combine: Callable[..., Value]) -> OpDef:
    @sparse_op(name, "int64, T, int64, T -> T", [1], T=allowed)
    def lower(sp_indices: Value, sp_values: Value, sp_shape: Value, dense: Value) -> Value:
        x = Entries.of(sp_indices, sp_values, sp_shape)
        # An axis of 1 is not stretched, or the gradient would be as large as the dense shape.
        sizes = [1] * (len(x.shape) - dense.rank) + [*dense.shape]
        if len(sizes) > len(x.shape):
            raise ir.ShapeError("the dense operand has more axes than the sparse one")
        kept = [1 if own == 1 else size for own, size in zip(sizes, x.shape, strict=True)]
        places = [ir.zeros_like(at) if n == 1 else at for at, n in zip(x.places, kept, strict=True)]
        stretched = ir.broadcast_to(dense, kept)
        return combine(x.values, ir.gather(stretched, places) if dense.rank else dense)

    return lower


SparseDenseCwiseAdd = _with_dense("SparseDenseCwiseAdd", ir.NUMBERS, ir.add)
SparseDenseCwiseMul = _with_dense("SparseDenseCwiseMul", ir.NUMBERS, ir.mul)
SparseDenseCwiseDiv = _with_dense("SparseDenseCwiseDiv", ir.INEXACT, ir.div)


def _union(a: Entries, b: Entries, combine: Callable[..., Value]) -> tuple[Entries, Value]:
    """`combine` wherever either has an entry, with zero for a missing one; and where both have."""
    require_same_shape(a.shape, b.shape)
    union, labels = joined([a, b], a.shape).groups()
    sides = zip((a, b), ir.split(labels, 0, [a.length, b.length]), strict=True)
    values = [reduce_segments(x.values, side, union.length, "Sum") for x, side in sides]
    return union._replace(values=combine(*values)), count_labels(labels, union.length) > 1


@sparse_op(
    "SparseAdd",
    "int64, T, int64, int64, T, int64, Treal -> int64, T, int64",
    [2, 1, 1],
    T=ir.NUMBERS,
    Treal=ir.REALS,
)
def SparseAdd(
    a_indices: Value,
    a_values: Value,
    a_shape: Value,
    b_indices: Value,
    b_values: Value,
    b_shape: Value,
    thresh: Value,
) -> list[Value]:
    """A sum of two entries is dropped if it is smaller than `thresh`."""
    a, b = Entries.of(a_indices, a_values, a_shape), Entries.of(b_indices, b_values, b_shape)
    total, is_sum = _union(a, b, ir.add)
    size = magnitude(total.values) if total.values.dtype in ir.COMPLEX else ir.abs(total.values)
    return total.take(true_positions(~(is_sum & (size < scalar(thresh, "thresh"))))).outputs()


def _with_sparse(name: str, combine: Callable[..., Value]) -> OpDef:
    @sparse_op(name, "int64, T, int64, int64, T, int64 -> int64, T", [2, 1], T=ir.REALS)
    def lower(
        a_indices: Value,
        a_values: Value,
        a_shape: Value,
        b_indices: Value,
        b_values: Value,
        b_shape: Value,
    ) -> list[Value]:
        a, b = Entries.of(a_indices, a_values, a_shape), Entries.of(b_indices, b_values, b_shape)
        return _union(a, b, combine)[0].outputs()[:2]

    return lower


SparseSparseMaximum = _with_sparse("SparseSparseMaximum", ir.maximum)
SparseSparseMinimum = _with_sparse("SparseSparseMinimum", ir.minimum)


def _collapsed(x: Entries, reduction_axes: Value, keep_dims: bool) -> Entries:
    """The entries, each at the place of the result that it goes into."""
    rank = len(x.shape)
    axes = {ir.normalize_axis(axis, rank) for axis in ir.to_constant(reduction_axes).flat}
    if not keep_dims:
        return x.along([axis for axis in range(rank) if axis not in axes])
    places = [ir.zeros_like(p) if axis in axes else p for axis, p in enumerate(x.places)]
    return Entries(places, x.values, tuple(1 if a in axes else n for a, n in enumerate(x.shape)))


def _reductions(kind: str, allowed: frozenset[ir.DType]) -> tuple[OpDef, OpDef]:
    """The op with a dense result, and the one with a sparse result. Only entries take part."""
    inputs = "int64, T, int64, int32"

    @op(f"SparseReduce{kind}", f"{inputs} -> T", T=allowed)
    def to_dense(
        input_indices: Value,
        input_values: Value,
        input_shape: Value,
        reduction_axes: Value,
        *,
        keep_dims: bool = False,
    ) -> Value:
        x = _collapsed(
            Entries.of(input_indices, input_values, input_shape), reduction_axes, keep_dims
        )
        return ir.reshape(
            reduce_segments(x.values, x.offsets(), sizes.product(x.shape), kind), x.shape
        )

    @sparse_op(f"SparseReduce{kind}Sparse", f"{inputs} -> int64, T, int64", [2, 1, 1], T=allowed)
    def to_sparse(
        input_indices: Value,
        input_values: Value,
        input_shape: Value,
        reduction_axes: Value,
        *,
        keep_dims: bool = False,
    ) -> list[Value]:
        x = _collapsed(
            Entries.of(input_indices, input_values, input_shape), reduction_axes, keep_dims
        )
        result, labels = x.groups()
        return result._replace(
            values=reduce_segments(x.values, labels, result.length, kind)
        ).outputs()

    return to_dense, to_sparse


SparseReduceSum, SparseReduceSumSparse = _reductions("Sum", ir.NUMBERS)
SparseReduceMax, SparseReduceMaxSparse = _reductions("Max", ir.REALS)


@sparse_op("SparseSoftmax", "int64, T, int64 -> T", [1], T=ir.FLOATS)
def SparseSoftmax(sp_indices: Value, sp_values: Value, sp_shape: Value) -> Value:
    x = Entries.of(sp_indices, sp_values, sp_shape)
    if len(x.shape) < 2:
        raise ir.ShapeError(f"Input should have rank >= 2, but has rank {len(x.shape)}")
    rows, labels = x.along(range(len(x.shape) - 1)).groups()

    def over_row(values: Value, kind: str) -> Value:
        return ir.take(reduce_segments(values, labels, rows.length, kind), labels)

    logits = widen(x.values)
    weights = ir.exp(logits - ir.stop_gradient(over_row(logits, "Max")))
    return ir.convert(weights / over_row(weights, "Sum"), x.values.dtype)
