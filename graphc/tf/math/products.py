"""Products of matrices and tensors."""

from __future__ import annotations

from typing import Any

from graphc.graph.graph import name_scope
from graphc.graph.tensor import Tensor
from graphc.ops.math import products
from graphc.tf.math.arguments import alike
from graphc.tf.math.casts import conj

__all__ = ["batch_matmul", "cross", "matmul"]


def matmul(
    a: Any,
    b: Any,
    transpose_a: bool = False,
    transpose_b: bool = False,
    adjoint_a: bool = False,
    adjoint_b: bool = False,
    a_is_sparse: bool = False,
    b_is_sparse: bool = False,
    name: str | None = None,
) -> Tensor:
    """The `is_sparse` arguments are hints that never change the result."""
    if (transpose_a and adjoint_a) or (transpose_b and adjoint_b):
        raise ValueError("An operand of matmul cannot be both transposed and adjoint.")
    swap_a, swap_b = bool(transpose_a or adjoint_a), bool(transpose_b or adjoint_b)
    with name_scope(name, "MatMul", [a, b]) as scope:
        a, b = alike(a=a, b=b)
        if all(x.shape.rank is not None and x.shape.rank <= 2 for x in (a, b)):
            a, b = conj(a) if adjoint_a else a, conj(b) if adjoint_b else b
            return products.MatMul(a, b, transpose_a=swap_a, transpose_b=swap_b, name=scope)
        a, b = conj(a) if transpose_a else a, conj(b) if transpose_b else b
        return products.BatchMatMulV2(a, b, adj_x=swap_a, adj_y=swap_b, name=scope)


def batch_matmul(
    x: Any, y: Any, adj_x: bool = False, adj_y: bool = False, name: str | None = None
) -> Tensor:
    return products.BatchMatMul(x, y, adj_x=adj_x, adj_y=adj_y, name=name)


def cross(a: Any, b: Any, name: str | None = None) -> Tensor:
    return products.Cross(a, b, name=name)
