"""What the math functions share: polynomials, long constants, and the bits of a float."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from graphc.ir.loops import Var
from graphc.ir.types import F32, I32, I64


def polynomial(x: Var, coefficients: Sequence[float]) -> Var:
    """The lowest power comes first."""
    total = x.builder.constant(coefficients[-1], x.dtype)
    for coefficient in reversed(coefficients[:-1]):
        total = x.builder.fma(total, x, coefficient)
    return total


def pieces(fraction: int, width: int, count: int) -> list[float]:
    """Floats that add up to a fraction of 256 bits. All but the last hold only `width` bits.

    So their products with short enough numbers are exact, even without a fused `fma`.
    """
    parts = []
    for position in range(1, count):
        rest = fraction % (1 << (256 - position * width))
        parts.append(fraction - rest)
        fraction = rest
    return [math.ldexp(part, -256) for part in (*parts, fraction)]


def clamp(x: Var, low: float, high: float) -> Var:
    """NaN stays NaN."""
    return x.builder.minimum(high, x.builder.maximum(low, x))


def mantissa_bits(x: Var) -> int:
    return np.finfo(x.dtype).nmant


def bits(x: Var) -> Var:
    return x.bitcast(I32 if x.dtype == F32 else I64)


def rounder(x: Var) -> float:
    """Adding this to a moderate `x` leaves the nearest integer in the sum's lowest bits."""
    return math.ldexp(1.5, mantissa_bits(x))


def upper_half(x: Var) -> Var:
    """`x` with only the first half of its significant bits, so that two such multiply exactly."""
    return (bits(x) & (-1 << (mantissa_bits(x) // 2 + 1))).bitcast(x.dtype)


def with_sign_of(source: Var, x: Var) -> Var:
    """`x`, negated where the sign bit of `source` is set."""
    sign = bits(source) & (-1 << (8 * x.dtype.itemsize - 1))
    return (bits(x) ^ sign).bitcast(x.dtype)
