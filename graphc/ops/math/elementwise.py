"""Elementwise arithmetic, comparisons and logic."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from graphc import ir
from graphc.graph.registry import INDICES, OpDef, op
from graphc.ir import Value


def unary(
    name: str,
    allowed: frozenset[ir.DType],
    lower: Callable[[Value], Value],
    result: str = "T",
    **options: Any,
) -> OpDef:
    return op(name, f"T -> {result}", T=allowed, **options)(lambda x: lower(x))


def binary(
    name: str,
    allowed: frozenset[ir.DType],
    lower: Callable[[Value, Value], Value],
    result: str = "T",
    **options: Any,
) -> OpDef:
    return op(name, f"T, T -> {result}", T=allowed, **options)(lambda x, y: lower(x, y))


Neg = unary("Neg", ir.NUMBERS, ir.neg)
Tanh = unary("Tanh", ir.INEXACT, ir.tanh)
Add = binary("Add", ir.NUMBERS, ir.add)
Sub = binary("Sub", ir.NUMBERS, ir.sub)
Mul = binary("Mul", ir.NUMBERS, ir.mul)
Less = binary("Less", ir.REALS, ir.less, "bool")


@op("Sum", "T, Tidx -> T", T=ir.NUMBERS, Tidx=INDICES)
def Sum(input: Value, reduction_indices: Value, *, keep_dims: bool = False) -> Value:
    return ir.reduce_sum(input, ir.to_constant(reduction_indices).flat, keep_dims)


@op("MatMul", "T, T -> T", T=ir.NUMBERS, ranks={"a": 2, "b": 2})
def MatMul(a: Value, b: Value, *, transpose_a: bool = False, transpose_b: bool = False) -> Value:
    return ir.matmul(ir.expect_rank(a, 2, "a"), ir.expect_rank(b, 2, "b"), transpose_a, transpose_b)
