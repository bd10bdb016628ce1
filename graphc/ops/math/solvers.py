"""Linear systems, inverses and determinants."""

from __future__ import annotations

import numpy as np

from graphc import ir
from graphc.graph.registry import op
from graphc.ir import Value, sizes
from graphc.ir import complex as cx
from graphc.ops.math import matrices
from graphc.ops.math.matrices import (
    SOLVABLE,
    adjoint_product,
    expect_square,
    lapack,
    main_diagonal,
    matrix_shape,
    on_diagonal,
    triangle,
    with_adjoint_rule,
)

SINGULAR = "Input matrix is not invertible."
_BAND = 24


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


def _batch_labels(matrix: Value) -> str:
    return ir.reductions.LABELS[-1 : 1 - matrix.rank : -1]


def _substitute_rows(matrix: Value, rhs: Value, lower: bool) -> Value:
    """A row at a time for the whole batch. `matrix` has zeros in its other triangle."""
    order, diagonal, batch = matrix.shape[-1], main_diagonal(matrix), _batch_labels(matrix)

    def substitute(trip: Value, solved: Value) -> list[Value]:
        row = trip if lower else order - 1 - trip
        # The rows still to be solved hold zeros.
        known = ir.dot(ir.take(matrix, row, -2), solved, f"{batch}a,a{batch}b->{batch}b")
        pivot = ir.expand_dims(ir.take(diagonal, row, -1), -1)
        return [ir.scatter(solved, [row], (ir.take(rhs, row, -2) - known) / pivot)]

    [solved] = ir.repeat(order, substitute, [ir.zeros_like(ir.move_axis(rhs, -2, 0))])
    return ir.move_axis(solved, 0, -2)


def _substitute(matrix: Value, rhs: Value, lower: bool) -> Value:
    """With many right-hand sides, a band of rows at a time: most work is then in whole products."""
    order, batch = matrix.shape[-1], matrix.shape[:-2]
    if not (sizes.at_most(3 * _BAND, order) and sizes.at_most(_BAND, rhs.shape[-1])):
        return _substitute_rows(matrix, rhs, lower)
    bands, labels = sizes.ceil_div(order, _BAND), _batch_labels(matrix)
    extra = bands * _BAND - order
    matrix = ir.pad_axis(ir.pad_axis(matrix, -1, 0, extra), -2, 0, extra)
    is_added = ir.iota(matrix.shape[-2:], 0) >= order
    matrix = on_diagonal(ir.select(is_added, 1, matrix), matrix)
    matrix = ir.reshape(matrix, (*batch, bands, _BAND, bands, _BAND))
    wanted = ir.reshape(ir.pad_axis(rhs, -2, 0, extra), (*batch, bands, _BAND, rhs.shape[-1]))

    def substitute(trip: Value, solved: Value) -> list[Value]:
        at = trip if lower else bands - 1 - trip
        band = ir.take(matrix, at, -4)
        known = ir.dot(band, solved, f"{labels}abc,b{labels}cd->{labels}ad")
        found = _substitute_rows(ir.take(band, at, -2), ir.take(wanted, at, -3) - known, lower)
        return [ir.scatter(solved, [at], found)]

    [solved] = ir.repeat(bands, substitute, [ir.zeros_like(ir.move_axis(wanted, -3, 0))])
    whole = ir.reshape(ir.move_axis(solved, 0, -3), (*batch, bands * _BAND, rhs.shape[-1]))
    return ir.slice_axis(whole, -2, 0, order)


def solve_triangular(matrix: Value, rhs: Value, lower: bool = True, adjoint: bool = False) -> Value:
    """The other triangle is not read."""
    matrix, rhs = _system(matrix, rhs)
    if adjoint:
        matrix, lower = matrices.adjoint(matrix), not lower
    ir.check(ir.not_equal(main_diagonal(matrix), 0), SINGULAR)

    def rule(grad: Value, x: Value, matrix: Value, rhs: Value) -> list[Value]:
        back = solve_triangular(matrix, grad, lower, adjoint=True)
        return [triangle(-adjoint_product(back, x, adj_y=True), lower), back]

    solved = _substitute(triangle(matrix, lower), rhs, lower)
    return with_adjoint_rule([solved], [matrix, rhs], rule)[0]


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
