"""Batches of matrices that know their structure."""

from __future__ import annotations

from typing import Any

from graphc.graph.conversion import convert_to_tensor
from graphc.graph.graph import name_scope
from graphc.graph.tensor import Tensor
from graphc.tf import arrays, linalg, math


class LinearOperatorFullMatrix:
    """A dense matrix. Subclasses replace the steps that their structure makes cheap."""

    def __init__(
        self,
        matrix: Any,
        is_non_singular: Any = None,
        is_self_adjoint: Any = None,
        is_positive_definite: Any = None,
        is_square: Any = None,
        name: str = "LinearOperatorFullMatrix",
    ) -> None:
        self._matrix = convert_to_tensor(matrix, name="matrix")
        self.shape, self.dtype = (
            self._matrix.shape.with_rank_at_least(2),
            self._matrix.dtype.base_dtype,
        )
        self.batch_shape, self.tensor_rank = self.shape[:-2], self.shape.ndims
        self.range_dimension, self.domain_dimension = self.shape[-2], self.shape[-1]
        self.is_non_singular, self.is_self_adjoint = is_non_singular, is_self_adjoint
        self.is_positive_definite, self.is_square, self.name = is_positive_definite, is_square, name

    def _matmul(self, x: Tensor, adjoint: bool) -> Tensor:
        return math.matmul(self._matrix, x, adjoint_a=adjoint)

    def _solve(self, rhs: Tensor, adjoint: bool) -> Tensor:
        return linalg.solve(*self._in_one_batch(rhs), adjoint=adjoint)

    def _in_one_batch(self, rhs: Tensor) -> tuple[Tensor, Tensor]:
        zeros = arrays.zeros_like(self._matrix[..., :1, :1] + rhs[..., :1, :1])
        return self._matrix + zeros, rhs + zeros

    def _operand(self, x: Any, adjoint: bool = False) -> Tensor:
        x = convert_to_tensor(
            x.to_dense() if isinstance(x, LinearOperatorFullMatrix) else x, self.dtype
        )
        return linalg.adjoint(x) if adjoint else x

    def to_dense(self, name: str = "to_dense") -> Tensor:
        return self._matrix

    def shape_tensor(self, name: str = "shape_tensor") -> Tensor:
        return arrays.shape(self._matrix, name)

    def batch_shape_tensor(self, name: str = "batch_shape_tensor") -> Tensor:
        return self.shape_tensor(name)[:-2]

    def matmul(
        self, x: Any, adjoint: bool = False, adjoint_arg: bool = False, name: str = "matmul"
    ) -> Any:
        with name_scope(name):
            product = self._matmul(self._operand(x, adjoint_arg), adjoint)
            return (
                LinearOperatorFullMatrix(product)
                if isinstance(x, LinearOperatorFullMatrix)
                else product
            )

    def matvec(self, x: Any, adjoint: bool = False, name: str = "matvec") -> Tensor:
        return self.matmul(self._operand(x)[..., None], adjoint, name=name)[..., 0]

    def solve(
        self, rhs: Any, adjoint: bool = False, adjoint_arg: bool = False, name: str = "solve"
    ) -> Any:
        with name_scope(name):
            solution = self._solve(self._operand(rhs, adjoint_arg), adjoint)
            return (
                LinearOperatorFullMatrix(solution)
                if isinstance(rhs, LinearOperatorFullMatrix)
                else solution
            )

    def solvevec(self, rhs: Any, adjoint: bool = False, name: str = "solve") -> Tensor:
        return self.solve(self._operand(rhs)[..., None], adjoint, name=name)[..., 0]

    def diag_part(self, name: str = "diag_part") -> Tensor:
        return linalg.diag_part(self._matrix, name=name)

    def trace(self, name: str = "trace") -> Tensor:
        return math.reduce_sum(self.diag_part(), -1, name=name)

    def determinant(self, name: str = "det") -> Tensor:
        return linalg.det(self._matrix, name)

    def log_abs_determinant(self, name: str = "log_abs_det") -> Tensor:
        return linalg.slogdet(self._matrix, name)[1]

    def add_to_tensor(self, x: Any, name: str = "add_to_tensor") -> Tensor:
        return math.add(self._matrix, x, name)


class LinearOperatorLowerTriangular(LinearOperatorFullMatrix):
    def __init__(
        self,
        tril: Any,
        is_non_singular: Any = None,
        is_self_adjoint: Any = None,
        is_positive_definite: Any = None,
        is_square: Any = None,
        name: str = "LinearOperatorLowerTriangular",
    ) -> None:
        super().__init__(
            linalg.band_part(tril, -1, 0),
            is_non_singular,
            is_self_adjoint,
            is_positive_definite,
            True,
            name,
        )

    def _solve(self, rhs: Tensor, adjoint: bool) -> Tensor:
        return linalg.triangular_solve(*self._in_one_batch(rhs), adjoint=adjoint)

    def determinant(self, name: str = "det") -> Tensor:
        return math.reduce_prod(self.diag_part(), -1, name=name)

    def log_abs_determinant(self, name: str = "log_abs_det") -> Tensor:
        return math.reduce_sum(math.log(math.abs(self.diag_part())), -1, name=name)


class LinearOperatorDiag(LinearOperatorLowerTriangular):
    def __init__(
        self,
        diag: Any,
        is_non_singular: Any = None,
        is_self_adjoint: Any = None,
        is_positive_definite: Any = None,
        is_square: Any = None,
        name: str = "LinearOperatorDiag",
    ) -> None:
        self.diag = convert_to_tensor(diag, name="diag")
        super().__init__(
            linalg.diag(self.diag),
            is_non_singular,
            is_self_adjoint,
            is_positive_definite,
            is_square,
            name,
        )

    def _column(self, adjoint: bool) -> Tensor:
        return (math.conj(self.diag) if adjoint else self.diag)[..., None]

    def _matmul(self, x: Tensor, adjoint: bool) -> Tensor:
        return x * self._column(adjoint)

    def _solve(self, rhs: Tensor, adjoint: bool) -> Tensor:
        return rhs / self._column(adjoint)

    def diag_part(self, name: str = "diag_part") -> Tensor:
        return self.diag
