"""erf and erfc."""

from __future__ import annotations

from graphc.ir.loops import Var
from graphc.ir.types import F32
from graphc.passes.math.coefficients import ERF, ERF_DENOMINATOR, ERF_NUMERATOR, ERFC
from graphc.passes.math.exponentials import exp_of_sum
from graphc.passes.math.floats import clamp, polynomial, upper_half, with_sign_of


def _upper_tail(x: Var) -> Var:
    """erfc of an `x` that is not negative."""
    b = x.builder
    x = b.minimum(28, x)
    head = upper_half(x)  # Rounding x^2 would cost as many ulps as x^2 is large.
    bell = exp_of_sum(-head * head, (head - x) * (head + x))
    t = x / (x + 3)
    return bell * (b.fma(t, polynomial(t - 0.5, ERFC[x.dtype]), 1) / b.fma(x, 2, 1))


def erfc(x: Var) -> Var:
    tail = _upper_tail(abs(x))
    return x.builder.select(x < 0, 2 - tail, tail)


def erf(x: Var) -> Var:
    if x.dtype == F32:  # Activations use this one, so it is a single ratio.
        x = clamp(x, -4.5, 4.5)  # By there the ratio is safely past 1.
        ratio = x * polynomial(x * x, ERF_NUMERATOR[F32]) / polynomial(x * x, ERF_DENOMINATOR[F32])
        return clamp(ratio, -1, 1)
    outer = with_sign_of(x, 1 - _upper_tail(abs(x)))
    return x.builder.select(abs(x) < 1, x * polynomial(x * x, ERF[x.dtype]), outer)
