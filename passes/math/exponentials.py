"""exp and its relatives. Each writes its argument as `n ln(2) + r`, with an integer n."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from graphc.ir.loops import Var
from graphc.ir.types import F32, F64
from graphc.passes.math.coefficients import EXP, EXPM1, LN2
from graphc.passes.math.floats import bits, clamp, mantissa_bits, pieces, polynomial, rounder

LN2_PIECES = {F32: pieces(LN2, 16, 2), F64: pieces(LN2, 42, 2)}
# The least argument whose exponential is a normal number, and the least for which it overflows.
_RANGES = {F32: (-87.33654, 88.72284), F64: (-708.3964185322641, 709.7827128933841)}


def _octaves(x: Var, rate: float = 1, offset: int = 0) -> tuple[Var, Var]:
    """The n of `rate * x`, and `n + offset` as an integer in the place of a float's exponent."""
    shift = rounder(x) + offset
    shifted = x.builder.fma(x, rate / math.log(2), shift)
    return shifted - shift, bits(shifted) << mantissa_bits(x)


def _reduce(x: Var, rate: float, ln2: Sequence[float], halvings: int = 0) -> tuple[Var, Var]:
    """`r / rate` and `2^(n - halvings)`, for `rate * x`. The caller keeps n in range."""
    n, exponent = _octaves(x, rate, np.finfo(x.dtype).maxexp - 1 - halvings)
    for piece in ln2:
        x = x.builder.fma(n, -piece / rate, x)
    return x, exponent.bitcast(x.dtype)


def _within_range(x: Var, pattern: Var) -> Var:
    """The float with these bits, or what exp gives where `x` is out of its range."""
    b, (low, high) = x.builder, _RANGES[x.dtype]
    return b.select(x < high, b.select(x < low, 0, pattern.bitcast(x.dtype)), x + math.inf)


def exp(x: Var) -> Var:
    b, (coarse, fine) = x.builder, LN2_PIECES[x.dtype]
    n, exponent = _octaves(x)
    r = b.fma(n, -fine, b.fma(n, -coarse, x))
    return _within_range(x, bits(polynomial(r, EXP[x.dtype])) + exponent)


def exp_of_sum(head: Var, tail: Var) -> Var:
    """`exp(head + tail)` for a small tail, with little error but that of the last rounding."""
    b, (coarse, fine) = head.builder, LN2_PIECES[head.dtype]
    x = head + tail
    n, exponent = _octaves(x)
    head, tail = b.fma(n, -coarse, head), b.fma(n, -fine, tail)
    r = head + tail
    mantissa = 1 + (head + b.fma(r * r, polynomial(r, EXPM1[x.dtype][1:]), tail))
    # At the very end of the range, x may have been rounded down from a sum that overflows.
    return _within_range(
        x, b.minimum(bits(mantissa) + exponent, bits(b.constant(math.inf, x.dtype)))
    )


def expm1(x: Var) -> Var:
    b = x.builder
    # Half of 2^n is a float even at the top of the range.
    r, half = _reduce(clamp(x, -40, _RANGES[x.dtype][1]), 1, LN2_PIECES[x.dtype], halvings=1)
    growth = r * polynomial(r, EXPM1[x.dtype])
    return b.select(abs(x) < 1e-20, x, b.fma(half, growth, half - 0.5) * 2)


def logistic(x: Var) -> Var:
    # At the lower limit 2^n is infinite, which gives the zero that the result is flushed to.
    r, power = _reduce(clamp(x, -_RANGES[x.dtype][1], 40), -1, LN2_PIECES[x.dtype])
    mantissa = polynomial(r, [c * (-1) ** k for k, c in enumerate(EXP[x.dtype])])
    return 1 / x.builder.fma(mantissa, power, 1)


def tanh(x: Var) -> Var:
    """`e / (e + 2)` with `e = expm1(2 x)`. It flattens so fast that a rounded ln(2) will do."""
    r, power = _reduce(clamp(x, -20, 20), 2, [math.log(2)])
    growth = r * polynomial(r, [c * 2 ** (k + 1) for k, c in enumerate(EXPM1[x.dtype])])
    e = x.builder.fma(power, growth, -(1 - power))  # `power - 1` would lose the sign of a zero.
    return e / (e + 2)
