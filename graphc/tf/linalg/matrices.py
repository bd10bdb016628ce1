"""Making and rearranging matrices."""

from __future__ import annotations

from typing import Any

from graphc.graph import dtypes
from graphc.graph.conversion import convert_to_tensor
from graphc.graph.graph import name_scope
from graphc.graph.tensor import Tensor
from graphc.ops.math import diagonals
from graphc.tf import arrays, math
from graphc.tf.math.arguments import alike

__all__ = [
    "adjoint",
    "band_part",
    "diag",
    "diag_part",
    "eye",
    "matrix_transpose",
    "matvec",
    "set_diag",
    "tensor_diag",
    "tensor_diag_part",
    "trace",
    "transpose",
]


def _is(value: Any, default: int) -> bool:
    return isinstance(value, int) and value == default


def diag(
    diagonal: Any,
    name: str | None = "diag",
    k: Any = 0,
    num_rows: Any = -1,
    num_cols: Any = -1,
    padding_value: Any = 0,
    align: str = "LEFT_LEFT",
) -> Tensor:
    if _is(k, 0) and _is(num_rows, -1) and _is(num_cols, -1) and _is(padding_value, 0):
        return diagonals.MatrixDiag(diagonal, name=name)
    return diagonals.MatrixDiagV3(
        diagonal, k, num_rows, num_cols, padding_value, align=align, name=name
    )


def diag_part(
    input: Any,
    name: str | None = "diag_part",
    k: Any = 0,
    padding_value: Any = 0,
    align: str = "LEFT_LEFT",
) -> Tensor:
    if _is(k, 0):
        return diagonals.MatrixDiagPart(input, name=name)
    return diagonals.MatrixDiagPartV3(input, k, padding_value, align=align, name=name)


def set_diag(
    input: Any, diagonal: Any, name: str | None = "set_diag", k: Any = 0, align: str = "LEFT_LEFT"
) -> Tensor:
    if _is(k, 0):
        return diagonals.MatrixSetDiag(input, diagonal, name=name)
    return diagonals.MatrixSetDiagV3(input, diagonal, k, align=align, name=name)


def band_part(input: Any, num_lower: Any, num_upper: Any, name: str | None = None) -> Tensor:
    return diagonals.MatrixBandPart(input, num_lower, num_upper, name=name)


def tensor_diag(diagonal: Any, name: str | None = None) -> Tensor:
    return diagonals.Diag(diagonal, name=name)


def tensor_diag_part(input: Any, name: str | None = None) -> Tensor:
    return diagonals.DiagPart(input, name=name)


def eye(
    num_rows: Any,
    num_columns: Any = None,
    batch_shape: Any = None,
    dtype: Any = dtypes.float32,
    name: str | None = None,
) -> Tensor:
    with name_scope(name, "eye", [num_rows, num_columns, batch_shape]):
        shape: Any = [num_rows, num_rows if num_columns is None else num_columns]
        if batch_shape is not None:
            batch = convert_to_tensor(batch_shape, preferred_dtype=dtypes.int32)
            shape = arrays.concat([batch, math.cast(shape, batch.dtype)], 0)
        return band_part(arrays.ones(shape, dtype), 0, 0)


def trace(x: Any, name: str | None = None) -> Tensor:
    with name_scope(name, "Trace", [x]) as scope:
        return math.reduce_sum(diag_part(x), -1, name=scope)


def matrix_transpose(
    a: Any, name: str | None = "matrix_transpose", conjugate: bool = False
) -> Tensor:
    with name_scope(name, "matrix_transpose", [a]):
        a = convert_to_tensor(a, name="a")
        rank = a.shape.with_rank_at_least(2).rank
        if rank is None:
            return math.einsum("...ij->...ji", math.conj(a) if conjugate else a)
        return arrays.transpose(a, [*range(rank - 2), rank - 1, rank - 2], conjugate=conjugate)


transpose = matrix_transpose


def adjoint(matrix: Any, name: str | None = None) -> Tensor:
    return matrix_transpose(matrix, name or "adjoint", conjugate=True)


def matvec(
    a: Any,
    b: Any,
    transpose_a: bool = False,
    adjoint_a: bool = False,
    a_is_sparse: bool = False,
    b_is_sparse: bool = False,
    name: str | None = None,
) -> Tensor:
    with name_scope(name, "MatVec", [a, b]):
        a, b = alike(a=a, b=b)
        column = math.matmul(a, arrays.expand_dims(b, -1), transpose_a, adjoint_a=adjoint_a)
        return arrays.squeeze(column, [-1])
