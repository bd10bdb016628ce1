"""Transcendental functions as branch-free arithmetic in the loop IR, for every target.

Each takes and returns `Var`s of float32 or float64, and is named as its primitive is.
"""

from __future__ import annotations

import math
from collections.abc import Callable

from graphc import ir
from graphc.ir.loops import Var


def exp(x: Var) -> Var:
    b = x.builder
    bits, whole, degree, top = (
        (23, ir.I32, 7, 89.0) if x.dtype == ir.F32 else (52, ir.I64, 13, 710.0)
    )
    x = b.minimum(top, b.maximum(-top * 1.2, x))
    n = b.apply("round", x * math.log2(math.e))
    r = b.fma(n, 0.693359375 - math.log(2), b.fma(n, -0.693359375, x))
    series = b.constant(1 / math.factorial(degree), x.dtype)
    for k in reversed(range(degree)):
        series = b.fma(series, r, 1 / math.factorial(k))
    power = n.convert(whole)
    bias = 127 if x.dtype == ir.F32 else 1023
    for part in (power >> 1, power - (power >> 1)):
        series *= ((part + bias) << bits).bitcast(x.dtype)
    return series


FUNCTIONS: dict[str, Callable[..., Var]] = {"exp": exp}
