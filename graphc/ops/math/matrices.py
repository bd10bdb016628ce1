"""What the linear algebra ops share. A matrix is the last two axes of a tensor."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from graphc import ir
from graphc.ir import Shape, Size, Value
from graphc.ir import complex as cx

# The element types that LAPACK has.
SOLVABLE = frozenset({ir.F32, ir.F64}) | ir.COMPLEX


def matrix_shape(x: Value) -> tuple[Shape, Size, Size]:
    """The batch's shape, the rows and the columns."""
    if x.rank < 2:
        raise ir.ShapeError(f"a matrix must have rank 2 or more, but has rank {x.rank}")
    return x.shape[:-2], x.shape[-2], x.shape[-1]


def expect_square(x: Value) -> Value:
    batch, rows, columns = matrix_shape(x)
    order = columns if isinstance(columns, int) else rows
    return ir.expect_shape(x, (*batch, order, order), "a square matrix")


def adjoint(x: Value) -> Value:
    return cx.conj(ir.move_axis(x, -1, -2))


def adjoint_product(x: Value, y: Value, adj_x: bool = False, adj_y: bool = False) -> Value:
    return ir.matmul(cx.conj(x) if adj_x else x, cx.conj(y) if adj_y else y, adj_x, adj_y)


def diagonal_numbers(shape: Shape) -> Value:
    """Which diagonal each element of a matrix is on: zero for the main one, positive above it."""
    return ir.iota(shape[-2:], 1) - ir.iota(shape[-2:], 0)


def triangle(x: Value, lower: bool = True) -> Value:
    numbers = diagonal_numbers(x.shape)
    return ir.select(numbers <= 0 if lower else numbers >= 0, x, 0)


def on_diagonal(x: Value, elsewhere: ir.Operand) -> Value:
    """The main diagonal of `x` among the other elements of `elsewhere`."""
    return ir.select(ir.equal(diagonal_numbers(x.shape), 0), x, elsewhere)


def diagonal_matrix(diagonal: Value) -> Value:
    square = ir.views.stretch_to(
        ir.expand_dims(diagonal, -2), (*diagonal.shape, diagonal.shape[-1])
    )
    return on_diagonal(square, ir.zeros((), diagonal.dtype))


def main_diagonal(x: Value) -> Value:
    batch, rows, columns = matrix_shape(x)
    length = ir.sizes.minimum(rows, columns)
    return ir.diagonal(ir.slice(x, [0] * x.rank, (*batch, length, length)), x.rank - 2, x.rank - 1)


def lapack(
    function: Callable[..., Any], operands: Sequence[Value], shapes: Sequence[Shape], failure: str
) -> list[Value]:
    """Call one of `np.linalg`'s functions, which gives results of these shapes or else fails."""
    origin = ir.core.cursor.origin

    def call(*arrays: ir.Array) -> Sequence[ir.Array]:
        try:
            with np.errstate(all="ignore"):
                results = function(*arrays)
        except np.linalg.LinAlgError:
            raise ir.CheckError("INVALID_ARGUMENT", failure, origin) from None
        return results if isinstance(results, tuple) else [results]

    results = [(operands[0].dtype, shape) for shape in shapes]
    return ir.host_call(function.__name__.lstrip("_"), call, operands, results)


def with_adjoint_rule(
    outputs: Sequence[Value], inputs: Sequence[Value], rule: Callable[..., Sequence[Value]]
) -> list[Value]:
    """Differentiate by `rule(*grads, *outputs, *inputs)`, written with adjoints as in the literature.

    There a complex gradient is the conjugate of the IR's.
    """

    def plain(grads: list[Value], outputs: list[Value], inputs: list[Value]) -> list[Value]:
        return [cx.conj(x) for x in rule(*map(cx.conj, grads), *outputs, *inputs)]

    return ir.with_derivative(outputs, inputs, plain)
