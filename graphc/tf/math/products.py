"""Products of matrices and tensors."""

from __future__ import annotations

import itertools
import math
from typing import Any

import numpy as np

from graphc.graph.conversion import constant_value
from graphc.graph.graph import name_scope
from graphc.graph.tensor import Tensor
from graphc.ops.math import einsum as einsum_ops
from graphc.ops.math import products
from graphc.ops.math.einsum import ELLIPSIS, labels_of
from graphc.tf.math.arguments import alike
from graphc.tf.math.casts import conj

__all__ = ["batch_matmul", "cross", "einsum", "matmul", "sparse_matmul", "tensordot"]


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


def tensordot(a: Any, b: Any, axes: Any, name: str | None = None) -> Tensor:
    """`axes` counts a's last axes and b's first ones, or names the axes of each."""
    with name_scope(name, "Tensordot", [a, b]) as scope:
        a, b = alike(a=a, b=b)
        if isinstance(axes, int | np.integer):
            if axes < 0:
                raise ValueError(f"'axes' must be at least 0, but is {axes}")
            axes = [np.arange(-axes, 0), np.arange(axes)]
        if not isinstance(axes, Tensor) and len(axes) != 2:
            raise ValueError("'axes' must be an integer or have length 2")
        ranks, known = [a.shape.rank, b.shape.rank], [constant_value(axes[i]) for i in range(2)]
        if any(x is None for x in (*ranks, *known)):
            return einsum_ops.Tensordot(a, b, axes[0], axes[1], name=scope)
        equation = einsum_ops.tensordot_equation(
            [len(a.shape), len(b.shape)], *(x.ravel().tolist() for x in known)
        )
        return einsum_ops.Einsum([a, b], equation=equation, name=scope)


# What the order of an einsum's products is planned for, where a size is unknown.
_SUPPOSED_SIZE = 64


def _label_sizes(terms: list[str], operands: list[Tensor]) -> dict[str, int]:
    sizes = {}
    for term, x in zip(terms, operands, strict=True):
        head, _, tail = term.partition(ELLIPSIS)
        shape = x.shape.sizes or ()
        pairs = [*zip(head, shape, strict=False), *zip(tail[::-1], shape[::-1], strict=False)]
        sizes.update({label: size for label, size in pairs if size is not None})
    return sizes


def _cheapest_pair(terms: list[str], sizes: dict[str, int]) -> tuple[int, int]:
    def work(pair: tuple[int, int]) -> int:
        labels = set(labels_of(terms[pair[0]]) + labels_of(terms[pair[1]]))
        return math.prod(sizes.get(label, _SUPPOSED_SIZE) for label in labels)

    return min(itertools.combinations(range(len(terms)), 2), key=work)


def einsum(equation: str, *inputs: Any, name: str | None = None) -> Tensor:
    """More than two operands are multiplied in pairs, the cheapest first."""
    terms, result = einsum_ops.parse_equation(equation, len(inputs))
    with name_scope(name, "einsum", inputs):
        operands = alike(**{f"input_{position}": x for position, x in enumerate(inputs)})
        sizes = _label_sizes(terms, operands)
        while len(operands) > 2:
            first, second = _cheapest_pair(terms, sizes)
            pair = f"{terms.pop(second)},{terms.pop(first)}"
            needed = labels_of("".join(terms) + result)
            kept = "".join(dict.fromkeys(label for label in pair if label in needed))
            terms.append(ELLIPSIS * (ELLIPSIS in pair) + kept)
            factors = [operands.pop(second), operands.pop(first)]
            operands.append(einsum_ops.Einsum(factors, equation=f"{pair}->{terms[-1]}"))
        return einsum_ops.Einsum(operands, equation=f"{','.join(terms)}->{result}")


def sparse_matmul(
    a: Any,
    b: Any,
    transpose_a: bool = False,
    transpose_b: bool = False,
    a_is_sparse: bool = False,
    b_is_sparse: bool = False,
    name: str | None = None,
) -> Tensor:
    hints = {"a_is_sparse": a_is_sparse, "b_is_sparse": b_is_sparse}
    return products.SparseMatMul(
        a, b, transpose_a=transpose_a, transpose_b=transpose_b, name=name, **hints
    )
