"""sin, cos and atan2.

In float32, sin and cos are accurate for every argument. In float64 they are up to 2^46, or 7e13.
Beyond that the error grows as if the argument were off by a unit in its last place, and the
results stay within [-1, 1].
"""

from __future__ import annotations

import math

from graphc.ir.loops import Var
from graphc.ir.types import F32, F64
from graphc.passes.math.coefficients import (
    ATAN,
    COS,
    QUARTER_PI,
    SIN,
    SIN_OF_TURNS,
    TURNS_PER_RADIAN,
)
from graphc.passes.math.floats import bits, clamp, pieces, polynomial, rounder, with_sign_of


def _turns(x: Var) -> Var:
    """A float32 angle as a float64 number of turns, less the nearest whole number."""
    b, wide = x.builder, x.convert(F64)
    first, *others = pieces(TURNS_PER_RADIAN, 28, 6)
    turns = wide * first
    for piece in others:  # Each product is exact, so dropping its whole turns loses nothing.
        turns = b.fma(wide, piece, turns - b.apply("round", turns))
    return turns


def _sin_of_turns(turns: Var) -> Var:
    """For at most a quarter of a turn either way."""
    return (turns * polynomial(turns * turns, SIN_OF_TURNS[F64])).convert(F32)


def _sin_by_quadrants(x: Var, quadrants_ahead: int) -> Var:
    """In float64, from `x = n pi/2 + r`."""
    b = x.builder
    shifted = b.fma(x, 2 / math.pi, rounder(x))
    n, r = shifted - rounder(x), x
    # Both parts of n are short enough to multiply each piece of pi/2 exactly.
    upper = b.apply("round", n * 2.0**-25) * 2.0**25
    *leading, last = pieces(QUARTER_PI, 25, 5)
    for piece in leading:
        r = b.fma(n - upper, -2 * piece, b.fma(upper, -2 * piece, r))
    r = clamp(b.fma(n, -2 * last, r), -0.8, 0.8)
    sine = b.fma(r * (r * r), polynomial(r * r, SIN[F64][1:]), r)
    quadrant = bits(shifted) + quadrants_ahead
    result = b.select((quadrant & 1).equals(0), sine, polynomial(r * r, COS[F64]))
    return with_sign_of((quadrant << 62).bitcast(F64), result)


def sin(x: Var) -> Var:
    if x.dtype == F64:
        return with_sign_of(x, _sin_by_quadrants(abs(x), 0))
    turns = _turns(abs(x))
    folded = x.builder.minimum(abs(turns), 0.5 - abs(turns))
    return with_sign_of(x, _sin_of_turns(with_sign_of(turns, folded)))


def cos(x: Var) -> Var:
    if x.dtype == F64:
        return _sin_by_quadrants(abs(x), 1)
    return _sin_of_turns(0.25 - abs(_turns(abs(x))))


def atan2(y: Var, x: Var) -> Var:
    b, rise, run = x.builder, abs(y), abs(x)
    is_steep = run < rise
    t = b.select(is_steep, run, rise) / b.select(is_steep, rise, run)
    t = b.select(rise.equals(run), (rise > 0).convert(x.dtype), t)  # Two zeros or two infinities.
    angle = b.fma(t * (t * t), polynomial(t * t, ATAN[x.dtype][1:]), t)
    angle = b.select(is_steep, math.pi / 2 - angle, angle)
    return with_sign_of(y, b.select(bits(x) < 0, math.pi - angle, angle))
