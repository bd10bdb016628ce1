"""Matrix factorisations and least squares. LAPACK does the work, but for LU and all gradients."""

from __future__ import annotations

import numpy as np

from graphc import ir
from graphc.graph.registry import INDICES, op
from graphc.ir import Value, sizes
from graphc.ir import complex as cx
from graphc.ops.math.elementwise import div_no_nan
from graphc.ops.math.matrices import (
    SOLVABLE,
    adjoint,
    adjoint_product,
    diagonal_matrix,
    expect_square,
    lapack,
    main_diagonal,
    matrix_shape,
    on_diagonal,
    triangle,
    with_adjoint_rule,
)
from graphc.ops.math.reductions import position_of_extreme
from graphc.ops.math.solvers import SINGULAR, solve_triangular

NOT_POSITIVE = "Cholesky decomposition was not successful. The input might not be valid."
NOT_CONVERGED = "The decomposition did not converge. The input might not be valid."


def _half_triangle(x: Value) -> Value:
    """The lower triangle with its diagonal halved, which its own adjoint completes."""
    return on_diagonal(x * 0.5, triangle(x))


def _plus_adjoint(x: Value) -> Value:
    return x + adjoint(x)


def _real_part(x: Value) -> Value:
    return ir.convert(cx.real(x), x.dtype) if x.dtype in ir.COMPLEX else x


def _over_gaps(x: Value, values: Value) -> Value:
    """x[i, j] / (values[j] - values[i]), and zero where the values coincide."""
    return div_no_nan(x, ir.expand_dims(values, -2) - ir.expand_dims(values, -1))


def _split_columns(x: Value, count: ir.Size) -> list[Value]:
    return ir.split(x, -1, [count, sizes.maximum(x.shape[-1] - count, 0)])


def _cholesky_gradient(grad: Value, factor: Value) -> Value:
    inner = _half_triangle(adjoint_product(factor, grad, adj_x=True))
    halfway = adjoint(solve_triangular(factor, inner, adjoint=True))
    return _plus_adjoint(solve_triangular(factor, halfway, adjoint=True)) * 0.5


def cholesky(matrix: Value) -> Value:
    matrix = expect_square(matrix)
    factor = lapack(np.linalg.cholesky, [matrix], [matrix.shape], NOT_POSITIVE)
    return with_adjoint_rule(
        factor, [matrix], lambda grad, out, _: [_cholesky_gradient(grad, out)]
    )[0]


@op("Cholesky", "T -> T", T=SOLVABLE)
def Cholesky(input: Value) -> Value:
    return cholesky(input)


@op("CholeskyGrad", "T, T -> T", T=SOLVABLE)
def CholeskyGrad(l: Value, grad: Value) -> Value:  # noqa: E741
    factor, grad = ir.same_shape(expect_square(l), grad)
    return _cholesky_gradient(grad, triangle(factor))


@op("Lu", "T -> T, output_idx_type", T=SOLVABLE, output_idx_type=INDICES, differentiable=False)
def Lu(input: Value, *, output_idx_type: ir.DType = ir.I32) -> list[Value]:
    """Elimination with partial pivoting: both triangles in one matrix, and the order of the rows."""
    matrix = expect_square(input)
    rows = ir.iota(matrix.shape[:-1], -1)

    def eliminate(step: Value, x: Value, order: Value) -> list[Value]:
        candidates = ir.select(rows < step, -np.inf, cx.magnitude(ir.take(x, step, -1)))
        best = position_of_extreme(candidates, "maximum", -1, ir.I64)
        best = ir.expand_dims(ir.maximum(best, step), -1)  # All that are left may be NaN.
        swap = ir.select(ir.equal(rows, step), best, ir.select(ir.equal(rows, best), step, rows))
        x = ir.gather(x, [*(ir.iota(rows.shape, axis) for axis in range(rows.rank - 1)), swap])
        pivot_row = ir.expand_dims(ir.take(x, step, -2), -2)
        factors = ir.expand_dims(ir.take(x, step, -1) / ir.take(pivot_row, step, -1), -1)
        row, column = (ir.iota(x.shape[-2:], axis) for axis in range(2))
        below = ir.select(column > step, x - factors * pivot_row, factors)
        return [
            ir.select((row > step) & (column >= step), below, x),
            ir.take_along_last(order, swap),
        ]

    factors, order = ir.repeat(matrix.shape[-1], eliminate, [matrix, rows])
    ir.check(ir.not_equal(main_diagonal(factors), 0), SINGULAR)
    return [factors, ir.convert(order, output_idx_type)]


def _qr_gradient(q_grad: Value, r_grad: Value, q: Value, r: Value, matrix: Value) -> list[Value]:
    """A wide matrix's extra columns only pass through Q."""
    rank = q.shape[-1]
    ir.require_at_most(rank, r.shape[-1], "QR with full_matrices has no gradient for a tall matrix")
    (r, _), (r_grad, extra_grad) = (
        _split_columns(r, rank),
        _split_columns(triangle(r_grad, lower=False), rank),
    )
    q_grad += adjoint_product(_split_columns(matrix, rank)[1], extra_grad, adj_y=True)
    mixed = adjoint_product(r, r_grad, adj_y=True) - adjoint_product(q_grad, q, adj_x=True)
    top = q_grad + ir.matmul(q, _plus_adjoint(_half_triangle(mixed)))
    square = adjoint(solve_triangular(r, adjoint(top), lower=False))
    return [ir.assume_shape(ir.concat([square, ir.matmul(q, extra_grad)], -1), matrix.shape)]


@op("Qr", "T -> T, T", T=SOLVABLE)
def Qr(input: Value, *, full_matrices: bool = False) -> list[Value]:
    def qr(matrix: ir.Array) -> tuple[ir.Array, ir.Array]:
        return np.linalg.qr(matrix, "complete" if full_matrices else "reduced")

    batch, rows, columns = matrix_shape(input)
    rank = rows if full_matrices else sizes.minimum(rows, columns)
    factors = lapack(qr, [input], [(*batch, rows, rank), (*batch, rank, columns)], NOT_CONVERGED)
    return with_adjoint_rule(factors, [input], _qr_gradient)


def _scaled_product(u: Value, scales: Value, v: Value) -> Value:
    """U diag(scales) V^H."""
    return adjoint_product(u * ir.expand_dims(scales, -2), v, adj_y=True)


def _svd_gradient(
    s_grad: Value, u_grad: Value, v_grad: Value, s: Value, u: Value, v: Value, _: Value
) -> list[Value]:
    inverse_s = div_no_nan(ir.constant(1, s.dtype), s)

    def motions(basis: Value, grad: Value) -> tuple[Value, Value, Value]:
        """The singular vectors, and the gradient's parts that turn them within and out of their span."""
        thin, extra = _split_columns(basis, s.shape[-1])
        thin_grad, extra_grad = _split_columns(grad, s.shape[-1])
        within = adjoint_product(thin, thin_grad, adj_x=True)
        outward = thin_grad - ir.matmul(thin, within)
        outward -= ir.matmul(extra, adjoint_product(extra_grad, thin, adj_x=True))
        return thin, within - adjoint(within), outward

    (u, u_turn, u_outward), (v, v_turn, v_outward) = motions(u, u_grad), motions(v, v_grad)
    turns = u_turn * ir.expand_dims(s, -2) + ir.expand_dims(s, -1) * v_turn
    phases = main_diagonal(u_turn) * inverse_s * 0.5  # Zero for real matrices.
    core = _over_gaps(turns, s * s) + diagonal_matrix(_real_part(s_grad) + phases)
    inside = adjoint_product(ir.matmul(u, core), v, adj_y=True)
    return [
        inside + _scaled_product(u_outward, inverse_s, v) + _scaled_product(u, inverse_s, v_outward)
    ]


def singular_triplets(matrix: Value, full: bool = False) -> list[Value]:
    def svd(x: ir.Array) -> tuple[ir.Array, ...]:
        u, s, v_adjoint = np.linalg.svd(x, full)
        return s, u, v_adjoint.mT.conj()

    batch, rows, columns = matrix_shape(matrix)
    rank = sizes.minimum(rows, columns)
    shapes = [(*batch, rank), *((*batch, n, n if full else rank) for n in (rows, columns))]
    return with_adjoint_rule(lapack(svd, [matrix], shapes, NOT_CONVERGED), [matrix], _svd_gradient)


@op("Svd", "T -> T, T, T", T=SOLVABLE)
def Svd(input: Value, *, compute_uv: bool = True, full_matrices: bool = False) -> list[Value]:
    if compute_uv:
        return singular_triplets(input, full_matrices)

    def rule(grad: Value, _: Value, matrix: Value) -> list[Value]:
        _, u, v = singular_triplets(matrix)
        return [_scaled_product(u, _real_part(grad), v)]

    batch, rows, columns = matrix_shape(input)
    values = lapack(
        np.linalg.svdvals, [input], [(*batch, sizes.minimum(rows, columns))], NOT_CONVERGED
    )
    return [*with_adjoint_rule(values, [input], rule), *[ir.zeros([0], input.dtype)] * 2]


def _into_lower_triangle(grad: Value) -> list[Value]:
    """The gradient of a self-adjoint matrix of which only the lower triangle is read."""
    return [_half_triangle(_plus_adjoint(grad))]


def _eigenpairs(matrix: Value) -> list[Value]:
    def rule(e_grad: Value, v_grad: Value, e: Value, v: Value, _: Value) -> list[Value]:
        core = diagonal_matrix(e_grad) + _over_gaps(adjoint_product(v, v_grad, adj_x=True), e)
        return _into_lower_triangle(adjoint_product(ir.matmul(v, core), v, adj_y=True))

    pairs = lapack(np.linalg.eigh, [matrix], [matrix.shape[:-1], matrix.shape], NOT_CONVERGED)
    return with_adjoint_rule(pairs, [matrix], rule)


@op("SelfAdjointEigV2", "T -> T, T", T=SOLVABLE)
def SelfAdjointEigV2(input: Value, *, compute_v: bool = True) -> list[Value]:
    matrix = expect_square(input)
    if compute_v:
        return _eigenpairs(matrix)

    def rule(grad: Value, _: Value, matrix: Value) -> list[Value]:
        _, v = _eigenpairs(matrix)
        return _into_lower_triangle(_scaled_product(v, grad, v))

    values = lapack(np.linalg.eigvalsh, [matrix], [matrix.shape[:-1]], NOT_CONVERGED)
    return [*with_adjoint_rule(values, [matrix], rule), ir.zeros([0], input.dtype)]


def _solve_regularized(gram: Value, rhs: Value, regularizer: Value) -> Value:
    factor = cholesky(on_diagonal(gram + regularizer, gram))
    return solve_triangular(factor, solve_triangular(factor, rhs), adjoint=True)


@op("MatrixSolveLs", "T, T, float64 -> T", T=SOLVABLE)
def MatrixSolveLs(matrix: Value, rhs: Value, l2_regularizer: Value, *, fast: bool = True) -> Value:
    """`fast` solves the normal equations. Otherwise any rank will do, and there is no regulariser."""
    batch, rows, columns = matrix_shape(matrix)
    rhs = ir.expect_shape(rhs, (*batch, rows, matrix_shape(rhs)[2]), "rhs")
    if not fast:
        s, u, v = singular_triplets(matrix)
        size = cx.magnitude(s)
        noise = ir.reduce_max(size, [-1], keepdims=True) * s.shape[-1] * np.finfo(s.dtype).eps
        inverse_s = div_no_nan(ir.constant(1, s.dtype), ir.select(size > noise, s, 0))
        return ir.matmul(_scaled_product(v, inverse_s, u), rhs)
    weight = ir.convert(ir.expect_rank(l2_regularizer, 0, "l2_regularizer"), matrix.dtype)

    def overdetermined() -> list[Value]:
        gram, projected = (adjoint_product(matrix, x, adj_x=True) for x in (matrix, rhs))
        return [_solve_regularized(gram, projected, weight)]

    def underdetermined() -> list[Value]:
        gram = adjoint_product(matrix, matrix, adj_y=True)
        return [adjoint_product(matrix, _solve_regularized(gram, rhs, weight), adj_x=True)]

    return ir.cond(ir.from_size(rows - columns) >= 0, overdetermined, underdetermined)[0]
