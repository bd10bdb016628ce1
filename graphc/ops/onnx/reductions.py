"""Reductions, running totals and products of matrices."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from graphc import ir
from graphc.graph.registry import OPS
from graphc.ir import Value
from graphc.ops.arrays.shapes import expect_min_rank
from graphc.ops.math.numerics import is_finite
from graphc.ops.onnx import rule
from graphc.ops.onnx.sizes import integers, scalar
from graphc.ops.precision import widen

Reducer = Callable[[Value, list[int], bool], Value]


def _through(type: str) -> Reducer:
    lower: Callable[..., Value] = OPS[type].lower
    return lambda x, axes, keep: lower(x, ir.constant(axes, ir.I64), keep_dims=keep)


def _inexact(x: Value) -> Value:
    return x if x.dtype in ir.FLOATS else ir.convert(x, ir.F64)


def log_sum_parts(x: Value, axes: list[int]) -> tuple[Value, Value]:
    """The maximum, and what log(sum(exp(x))) exceeds it by, which is accurate even if tiny."""
    top = ir.stop_gradient(ir.reduce_max(x, axes, True))
    top = ir.select(is_finite(top), top, 0)
    ones = ir.convert(ir.equal(x, top), x.dtype)
    rest = ir.reduce_sum(ir.exp(x - top) - ones, axes, True)
    return top, ir.log1p(rest + (ir.reduce_sum(ones, axes, True) - 1))


def _log_sum_exp(x: Value, axes: list[int], keep: bool) -> Value:
    total = ir.add(*log_sum_parts(_inexact(x), axes))
    return total if keep else ir.reshape(total, [n for a, n in enumerate(x.shape) if a not in axes])


_REDUCERS: dict[str, Reducer] = {
    "L1": lambda x, axes, keep: ir.reduce_sum(ir.abs(x), axes, keep),
    "L2": _through("EuclideanNorm"),
    "LogSum": lambda x, axes, keep: ir.log(ir.reduce_sum(_inexact(x), axes, keep)),
    "LogSumExp": _log_sum_exp,
    "Max": _through("Max"),
    "Mean": _through("Mean"),
    "Min": _through("Min"),
    "Prod": _through("Prod"),
    "Sum": _through("Sum"),
    "SumSquare": lambda x, axes, keep: ir.reduce_sum(x * x, axes, keep),
}


def _reduction(reducer: Reducer) -> Callable[..., Value]:
    def lower(
        x: Value, axes: Value | None = None, *, keepdims: int = 1, noop_with_empty_axes: int = 0
    ) -> Value:
        given = [] if axes is None else integers(axes)
        chosen = given if given or noop_with_empty_axes else range(x.rank)
        distinct = sorted({ir.normalize_axis(axis, x.rank) for axis in chosen})
        return reducer(widen(x), distinct, bool(keepdims))

    return lower


def _position(type: str) -> Callable[..., Value]:
    def lower(x: Value, *, axis: int = 0, keepdims: int = 1, select_last_index: int = 0) -> Value:
        axis = ir.normalize_axis(axis, x.rank)
        found = OPS[type].lower(
            ir.reverse(x, [axis]) if select_last_index else x, ir.constant(axis)
        )
        position: Value = -found + (x.shape[axis] - 1) if select_last_index else found
        return ir.expand_dims(position, axis) if keepdims else position

    return lower


def _running(type: str) -> Callable[..., Any]:
    def lower(x: Value, axis: Value, *, exclusive: int = 0, reverse: int = 0) -> Any:
        return OPS[type].lower(x, scalar(axis), exclusive=bool(exclusive), reverse=bool(reverse))

    return lower


for _name, _reducer in _REDUCERS.items():
    rule(f"Reduce{_name}")(_reduction(_reducer))
for _name in ("ArgMax", "ArgMin"):
    rule(_name)(_position(_name))
for _name in ("CumSum", "CumProd"):
    rule(_name)(_running(_name.capitalize()))


@rule("MatMul")
def matmul(a: Value, b: Value, transpose_a: bool = False, transpose_b: bool = False) -> Value:
    """A vector is a row on the left and a column on the right, and loses that axis again."""
    left = ir.expand_dims(a, 0) if expect_min_rank(a, 1, "A").rank == 1 else a
    right = ir.expand_dims(b, 1) if expect_min_rank(b, 1, "B").rank == 1 else b
    product = ir.matmul(left, right, transpose_a and a.rank > 1, transpose_b)
    *batch, rows, columns = product.shape
    return ir.reshape(product, batch + [rows] * (a.rank > 1) + [columns] * (b.rank > 1))


@rule("Gemm")
def gemm(
    a: Value,
    b: Value,
    c: Value | None = None,
    *,
    alpha: float = 1.0,
    beta: float = 1.0,
    transA: int = 0,
    transB: int = 0,
) -> Value:
    def scaled(x: Value, factor: float) -> Value:
        return x if factor == 1 else ir.convert(_inexact(x) * factor, x.dtype)

    product = matmul(a, ir.expect_rank(b, 2, "B"), bool(transA), bool(transB))
    if c is None or beta == 0:
        return scaled(product, alpha)
    return scaled(product, alpha) + ir.broadcast_to(scaled(c, beta), product.shape)


@rule("Einsum")
def einsum(*inputs: Value, equation: str) -> Any:
    return OPS["Einsum"].lower(list(inputs), equation=equation.replace(" ", ""))


@rule("Det")
def determinant(x: Value) -> Any:
    return OPS["MatrixDeterminant"].lower(widen(x))
