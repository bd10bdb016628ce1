"""Matrix products and the cross product."""

from __future__ import annotations

from graphc import ir
from graphc.graph.registry import op
from graphc.ir import Value
from graphc.ops.math.matrices import adjoint_product


@op("MatMul", "T, T -> T", T=ir.NUMBERS, ranks={"a": 2, "b": 2})
def MatMul(a: Value, b: Value, *, transpose_a: bool = False, transpose_b: bool = False) -> Value:
    return ir.matmul(ir.expect_rank(a, 2, "a"), ir.expect_rank(b, 2, "b"), transpose_a, transpose_b)


@op("SparseMatMul", "Ta, Tb -> float32", Ta=ir.FLOATS, Tb=ir.FLOATS, ranks={"a": 2, "b": 2})
def SparseMatMul(
    a: Value,
    b: Value,
    *,
    transpose_a: bool = False,
    transpose_b: bool = False,
    a_is_sparse: bool = False,
    b_is_sparse: bool = False,
) -> Value:
    """Both operands are dense tensors; that they hold many zeros is only a hint."""
    a, b = (ir.convert(ir.expect_rank(x, 2, "each operand"), ir.F32) for x in (a, b))
    return ir.matmul(a, b, transpose_a, transpose_b)


@op("BatchMatMul", "T, T -> T", T=ir.NUMBERS)
def BatchMatMul(x: Value, y: Value, *, adj_x: bool = False, adj_y: bool = False) -> Value:
    y = ir.expect_shape(y, x.shape[:-2] + y.shape[-2:], "y")
    return adjoint_product(x, y, adj_x, adj_y)


@op("BatchMatMulV2", "T, T -> T", T=ir.NUMBERS)
def BatchMatMulV2(x: Value, y: Value, *, adj_x: bool = False, adj_y: bool = False) -> Value:
    return adjoint_product(x, y, adj_x, adj_y)


@op("BatchMatMulV3", "Ta, Tb -> Tout", Ta=ir.NUMBERS, Tb=ir.NUMBERS, Tout=ir.NUMBERS)
def BatchMatMulV3(
    x: Value, y: Value, *, Tout: ir.DType, adj_x: bool = False, adj_y: bool = False
) -> Value:
    return adjoint_product(ir.convert(x, Tout), ir.convert(y, Tout), adj_x, adj_y)


@op("Cross", "T, T -> T", T=ir.REALS)
def Cross(a: Value, b: Value) -> Value:
    a, b = ir.same_shape(a, b)
    u, v = (
        [
            ir.index_axis(ir.expect_shape(x, (*x.shape[:-1], 3), "each input"), -1, i)
            for i in range(3)
        ]
        for x in (a, b)
    )
    return ir.stack([u[i - 2] * v[i - 1] - u[i - 1] * v[i - 2] for i in range(3)], -1)
