"""log and log1p. Each writes its argument as `2^n (1 + f)`, with an integer n and a small f."""

from __future__ import annotations

import math

import numpy as np

from graphc.ir.loops import Var
from graphc.ir.types import F32, I32
from graphc.passes.math.coefficients import ATANH, LOG1P
from graphc.passes.math.floats import bits, mantissa_bits, polynomial


def split_exponent(x: Var) -> tuple[Var, Var]:
    """n and f of a positive `x`, with `1 + f` between the roots of 1/2 and 2."""
    pattern, width = bits(x), mantissa_bits(x)
    least = int(np.asarray(math.sqrt(0.5), x.dtype).view(pattern.dtype))
    above = pattern - least
    mantissa = ((above & ((1 << width) - 1)) + least).bitcast(x.dtype)
    return (above >> width).convert(I32).convert(x.dtype), mantissa - 1


def log_of_normal(x: Var) -> Var:
    b = x.builder
    n, f = split_exponent(x)
    if x.dtype == F32:
        near_one = b.fma(f * f, polynomial(f, LOG1P[x.dtype][1:]), f)
    else:  # log1p(f) is 2 atanh(s), whose first term 2 s is f - s f.
        s = f / (f + 2)
        near_one = b.fma(s, b.fma(s * s, polynomial(s * s, ATANH[x.dtype][1:]), -f), f)
    return b.fma(n, math.log(2), near_one)


def _with_limits(x: Var, logarithm: Var) -> Var:
    b = x.builder
    logarithm = b.select(x < math.inf, logarithm, x)
    is_zero = x < float(np.finfo(x.dtype).tiny)  # A GPU cannot flush float64's denormals.
    return b.select(x < 0, math.nan, b.select(is_zero, -math.inf, logarithm))


def log(x: Var) -> Var:
    return _with_limits(x, log_of_normal(x))


def log1p(x: Var) -> Var:
    rounded = 1 + x
    lost = x - (rounded - 1)
    result = _with_limits(rounded, log_of_normal(rounded) + lost / rounded)
    return x.builder.select(x.equals(0), x, result)
