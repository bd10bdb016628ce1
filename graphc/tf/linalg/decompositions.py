"""Factorisations, and the solvers and matrix functions that rest on them."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from graphc.graph import dtypes
from graphc.graph.conversion import convert_to_tensor
from graphc.graph.graph import name_scope
from graphc.graph.shapes import TensorShape
from graphc.graph.tensor import Tensor
from graphc.ops.math import factorizations, roots, solvers
from graphc.tf import arrays, basic, control, math
from graphc.tf.linalg.matrices import diag_part, eye

__all__ = [
    "cholesky",
    "cholesky_solve",
    "det",
    "eigh",
    "eigvalsh",
    "expm",
    "inv",
    "logdet",
    "logm",
    "lstsq",
    "lu",
    "matrix_rank",
    "pinv",
    "qr",
    "slogdet",
    "solve",
    "sqrtm",
    "svd",
    "triangular_solve",
]


class Lu(NamedTuple):
    lu: Tensor
    p: Tensor


class Qr(NamedTuple):
    q: Tensor
    r: Tensor


class LogMatrixDeterminant(NamedTuple):
    sign: Tensor
    log_abs_determinant: Tensor


def cholesky(input: Any, name: str | None = None) -> Tensor:
    return factorizations.Cholesky(input, name=name)


def lu(input: Any, output_idx_type: Any = dtypes.int32, name: str | None = None) -> Lu:
    return Lu(*factorizations.Lu(input, output_idx_type=output_idx_type, name=name))


def qr(input: Any, full_matrices: bool = False, name: str | None = None) -> Qr:
    return Qr(*factorizations.Qr(input, full_matrices=full_matrices, name=name))


def svd(
    tensor: Any, full_matrices: bool = False, compute_uv: bool = True, name: str | None = None
) -> Any:
    """The singular values, and with `compute_uv` the left and right vectors too."""
    s, u, v = factorizations.Svd(
        tensor, compute_uv=compute_uv, full_matrices=full_matrices, name=name
    )
    return (math.real(s), u, v) if compute_uv else math.real(s)


def eigh(tensor: Any, name: str | None = None) -> tuple[Tensor, Tensor]:
    values, vectors = factorizations.SelfAdjointEigV2(tensor, name=name)
    return values, vectors


def eigvalsh(tensor: Any, name: str | None = None) -> Tensor:
    return factorizations.SelfAdjointEigV2(tensor, compute_v=False, name=name)[0]


def inv(input: Any, adjoint: bool = False, name: str | None = None) -> Tensor:
    return solvers.MatrixInverse(input, adjoint=adjoint, name=name)


def solve(matrix: Any, rhs: Any, adjoint: bool = False, name: str | None = None) -> Tensor:
    return solvers.MatrixSolve(matrix, rhs, adjoint=adjoint, name=name)


def triangular_solve(
    matrix: Any, rhs: Any, lower: bool = True, adjoint: bool = False, name: str | None = None
) -> Tensor:
    return solvers.MatrixTriangularSolve(matrix, rhs, lower=lower, adjoint=adjoint, name=name)


def cholesky_solve(chol: Any, rhs: Any, name: str | None = None) -> Tensor:
    with name_scope(name, "cholesky_solve", [chol, rhs]):
        return triangular_solve(chol, triangular_solve(chol, rhs), adjoint=True)


def lstsq(
    matrix: Any, rhs: Any, l2_regularizer: Any = 0.0, fast: bool = True, name: str | None = None
) -> Tensor:
    with name_scope(name, "matrix_solve_ls", [matrix, rhs]) as scope:
        weight = math.to_double(convert_to_tensor(l2_regularizer, preferred_dtype=dtypes.float64))
        return factorizations.MatrixSolveLs(matrix, rhs, weight, fast=fast, name=scope)


def det(input: Any, name: str | None = None) -> Tensor:
    return solvers.MatrixDeterminant(input, name=name)


def slogdet(input: Any, name: str | None = None) -> LogMatrixDeterminant:
    return LogMatrixDeterminant(*solvers.LogMatrixDeterminant(input, name=name))


def logdet(matrix: Any, name: str | None = None) -> Tensor:
    """Of a self-adjoint, positive definite matrix."""
    with name_scope(name, "logdet", [matrix]):
        return 2 * math.reduce_sum(math.log(math.real(diag_part(cholesky(matrix)))), -1)


def sqrtm(input: Any, name: str | None = None) -> Tensor:
    return roots.MatrixSquareRoot(input, name=name)


def logm(input: Any, name: str | None = None) -> Tensor:
    return roots.MatrixLogarithm(input, name=name)


def _significant(singular_values: Tensor, share: Any) -> Tensor:
    return singular_values > math.reduce_max(singular_values, -1, keepdims=True) * share


def _rounding_error(a: Tensor) -> Tensor:
    longer_side = math.cast(math.reduce_max(arrays.shape(a)[-2:]), a.dtype.real_dtype)
    return longer_side * np.finfo(a.dtype.numpy).eps


def matrix_rank(
    a: Any, tol: Any = None, validate_args: bool = False, name: str | None = None
) -> Tensor:
    """Arguments are always validated."""
    with name_scope(name, "matrix_rank", [a, tol]):
        a = convert_to_tensor(a, name="a")
        s = svd(a, compute_uv=False)
        counted = _significant(s, _rounding_error(a)) if tol is None else s > tol
        return math.reduce_sum(math.to_int32(counted), -1)


def pinv(a: Any, rcond: Any = None, validate_args: bool = False, name: str | None = None) -> Tensor:
    """Singular values below `rcond` times the largest count as zero."""
    with name_scope(name, "pinv", [a, rcond]):
        a = convert_to_tensor(a, name="a")
        s, u, v = svd(a)
        share = 10 * _rounding_error(a) if rcond is None else convert_to_tensor(rcond, s.dtype)
        kept = s * math.cast(_significant(s, arrays.expand_dims(share, -1)), s.dtype)
        scales = math.cast(math.reciprocal_no_nan(kept), a.dtype)
        return math.matmul(v * arrays.expand_dims(scales, -2), u, adjoint_b=True)


# For a matrix of norm one, the next term of the exponential's series is below 1e-17.
_TAYLOR_TERMS = 18


def expm(input: Any, name: str | None = None) -> Tensor:
    """The power series of each matrix, halved until it is small, and then squared back."""
    with name_scope(name, "matrix_exponential", [input]):
        a = convert_to_tensor(input, name="input")
        size = math.reduce_max(math.reduce_sum(math.abs(a), -2, keepdims=True), -1, keepdims=True)
        needs_halving = (size > 1) & math.is_finite(size)
        halvings = arrays.where_v2(needs_halving, math.ceil(math.log(size) / np.log(2)), 0)
        halvings = basic.stop_gradient(halvings)
        small = a * math.cast(0.5**halvings, a.dtype)
        identity = eye(arrays.shape(a)[-1], dtype=a.dtype)
        series = identity + small / _TAYLOR_TERMS
        for term in range(_TAYLOR_TERMS - 1, 0, -1):
            series = identity + math.matmul(small, series) / term
        _, result = control.while_loop(
            lambda done, _: math.reduce_any(done < halvings),
            lambda done, x: (done + 1, arrays.where_v2(done < halvings, math.matmul(x, x), x)),
            (arrays.zeros([], size.dtype), series),
            (TensorShape(()), TensorShape(None)),
        )
        result.set_shape(a.shape)
        return result
