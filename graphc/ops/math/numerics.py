"""Small pieces of floating-point arithmetic that many lowerings share."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from graphc import ir
from graphc.ir import Operand, Value
from graphc.ops.precision import HALVES

Lowering = Callable[..., Value]


def computed_in(dtype: ir.DType, narrow: frozenset[ir.DType]) -> Callable[[Lowering], Lowering]:
    """Make a lowering work in `dtype` when its first input is `narrow`, and round once at the end."""

    def decorate(lower: Lowering) -> Lowering:
        @functools.wraps(lower)
        def widened(*inputs: Value, **attributes: Any) -> Value:
            original = inputs[0].dtype
            if original not in narrow:
                return lower(*inputs, **attributes)
            wide = [ir.convert(x, dtype) if x.dtype == original else x for x in inputs]
            return ir.convert(lower(*wide, **attributes), original)

        return widened

    return decorate


in_float32 = computed_in(ir.F32, HALVES)
in_float64 = computed_in(ir.F64, HALVES | {ir.F32})


def with_slopes(
    result: Value, inputs: Sequence[Value], slopes: Callable[..., Sequence[Operand | None]]
) -> Value:
    """An elementwise `result`, whose partial derivatives are `slopes(result, *inputs)`."""

    def rule(grads: list[Value], outputs: list[Value], inputs: list[Value]) -> list[Value | None]:
        return [None if s is None else grads[0] * s for s in slopes(outputs[0], *inputs)]

    aligned = [ir.views.stretch_to(x, result.shape) if x.rank else x for x in inputs]
    return ir.with_derivative([result], aligned, rule)[0]


def uniform_value(x: Value) -> Any:
    """The one Python number that fills `x`, if building knows of one."""
    if ir.known.is_exact(x):
        values = np.unique(ir.to_constant(x))
        return values.item() if values.size == 1 else None
    splat = ir.splat_of(x)
    return None if splat is None else splat.item()


def is_finite(x: Value) -> Value:
    return ir.abs(x) < np.inf


def is_infinite(x: Value) -> Value:
    return ir.equal(ir.abs(x), np.inf)


def polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    """By Horner's rule. The highest power's coefficient comes first."""
    result = ir.constant(coefficients[0], x.dtype)
    for coefficient in coefficients[1:]:
        result = result * x + coefficient
    return result
