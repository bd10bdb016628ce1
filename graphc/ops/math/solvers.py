"""Linear systems, inverses and determinants."""

from __future__ import annotations

import numpy as np

from graphc import ir
from graphc.graph.registry import op
from graphc.ir import Value
from graphc.ir import complex as cx
from graphc.ops.math import matrices
from graphc.ops.math.matrices import (
    SOLVABLE,
    adjoint_product,
    expect_square,
    lapack,
    main_diagonal,
    matrix_shape,
    triangle,
    with_adjoint_rule,
)

SINGULAR = "Input matrix is not invertible."


def _system(matrix: Value, rhs: Value) -> tuple[Value, Value]:
    """A square matrix and right-hand sides that fit it, with one batch shape."""
    matrix = expect_square(matrix)
    rhs_batch, _, count = matrix_shape(rhs)
    order = matrix.shape[-1]
    rhs = ir.expect_shape(rhs, (*rhs_batch, order, count), "rhs")
    batch = ir.broadcast_shapes(matrix.shape[:-2], rhs_batch)
    return (
        ir.views.stretch_to(matrix, (*batch, order, order)),
        ir.views.stretch_to(rhs, (*batch, order, count)),
    )


def solve_triangular(matrix: Value, rhs: Value, lower: bool = True, adjoint: bool = False) -> Value:
    """By substitution, a row at a time for the whole batch. The other triangle is not read."""
    matrix, rhs = _system(matrix, rhs)
    if adjoint:
        matrix, lower = matrices.adjoint(matrix), not lower
    order, diagonal = matrix.shape[-1], main_diagonal(matrix)
    ir.check(ir.not_equal(diagonal, 0), SINGULAR)
    coefficients = triangle(matrix, lower)
    batch = ir.reductions.LABELS[-1 : 1 - matrix.rank : -1]

    def substitute(trip: Value, solved: Value) -> list[Value]:
        row = trip if lower else order - 1 - trip
        # The rows still to be solved hold zeros.
        known = ir.dot(ir.take(coefficients, row, -2), solved, f"{batch}a,a{batch}b->{batch}b")
        pivot = ir.expand_dims(ir.take(diagonal, row, -1), -1)
        return [ir.scatter(solved, [row], (ir.take(rhs, row, -2) - known) / pivot)]

    def rule(grad: Value, x: Value, matrix: Value, rhs: Value) -> list[Value]:
        back = solve_triangular(matrix, grad, lower, adjoint=True)
        return [triangle(-adjoint_product(back, x, adj_y=True), lower), back]

    [solved] = ir.repeat(order, substitute, [ir.zeros_like(ir.move_axis(rhs, -2, 0))])
    return with_adjoint_rule([ir.move_axis(solved, 0, -2)], [matrix, rhs], rule)[0]


def solve(matrix: Value, rhs: Value) -> Value:
    def rule(grad: Value, x: Value, matrix: Value, rhs: Value) -> list[Value]:
        back = solve(matrices.adjoint(matrix), grad)
        return [-adjoint_product(back, x, adj_y=True), back]

    system = _system(matrix, rhs)
    return with_adjoint_rule(
        lapack(np.linalg.solve, system, [system[1].shape], SINGULAR), system, rule
    )[0]


def inverse(matrix: Value) -> Value:
    def rule(grad: Value, out: Value, matrix: Value) -> list[Value]:
        return [-adjoint_product(out, adjoint_product(grad, out, adj_y=True), adj_x=True)]

    matrix = expect_square(matrix)
    return with_adjoint_rule(
        lapack(np.linalg.inv, [matrix], [matrix.shape], SINGULAR), [matrix], rule
    )[0]


@op("MatrixTriangularSolve", "T, T -> T", T=SOLVABLE)
def MatrixTriangularSolve(
    matrix: Value, rhs: Value, *, lower: bool = True, adjoint: bool = False
) -> Value:
    return solve_triangular(matrix, rhs, lower, adjoint)


@op("MatrixSolve", "T, T -> T", T=SOLVABLE)
def MatrixSolve(matrix: Value, rhs: Value, *, adjoint: bool = False) -> Value:
    return solve(matrices.adjoint(expect_square(matrix)) if adjoint else matrix, rhs)


@op("MatrixInverse", "T -> T", T=SOLVABLE)
def MatrixInverse(input: Value, *, adjoint: bool = False) -> Value:
    return inverse(matrices.adjoint(expect_square(input)) if adjoint else input)


def _log_determinant_gradient(grad: Value, matrix: Value) -> list[Value]:
    return [ir.expand_dims(grad, -2, -1) * matrices.adjoint(inverse(matrix))]


@op("MatrixDeterminant", "T -> T", T=SOLVABLE)
def MatrixDeterminant(input: Value) -> Value:
    matrix = expect_square(input)
    return with_adjoint_rule(
        lapack(np.linalg.det, [matrix], [matrix.shape[:-2]], SINGULAR),
        [matrix],
        lambda grad, out, matrix: _log_determinant_gradient(grad * cx.conj(out), matrix),
    )[0]


@op("LogMatrixDeterminant", "T -> T, T", T=SOLVABLE)
def LogMatrixDeterminant(input: Value) -> list[Value]:
    def rule(sign_grad: Value, grad: Value, sign: Value, _: Value, matrix: Value) -> list[Value]:
        if grad.dtype in ir.COMPLEX:  # The sign holds the logarithm's imaginary part.
            grad = cx.complex(cx.real(grad), cx.imag(sign_grad * cx.conj(sign)))
        return _log_determinant_gradient(grad, matrix)

    matrix = expect_square(input)
    results = lapack(np.linalg.slogdet, [matrix], [matrix.shape[:-2]] * 2, SINGULAR)
    return with_adjoint_rule(results, [matrix], rule)
