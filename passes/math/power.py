"""pow, as `exp(y log(x))` in more than the operands' precision: exp magnifies any error."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from graphc.ir.loops import Var
from graphc.ir.types import F32, F64
from graphc.passes.math.coefficients import LN2, LONG_ATANH
from graphc.passes.math.exponentials import exp, exp_of_sum
from graphc.passes.math.floats import clamp, pieces, polynomial, upper_half, with_sign_of
from graphc.passes.math.logarithms import log_of_normal, split_exponent

_TWO_THIRDS = (2 << 256) // 3


@dataclass
class _Long:
    """A number of about 75 bits: a head short enough to multiply exactly, and a small tail."""

    head: Var
    tail: Var

    @staticmethod
    def of(large: Var, small: Var | float = 0.0) -> _Long:
        head = upper_half(large + small)
        return _Long(head, (large - head) + small)

    @property
    def rounded(self) -> Var:
        return self.head + self.tail

    def __mul__(self, other: _Long) -> _Long:
        rest = self.head * other.tail + self.tail * other.rounded
        return _Long.of(self.head * other.head, rest)

    def added_to(self, head: Var | float, tail: Var | float = 0.0) -> _Long:
        """The other number's head is the larger one, or zero."""
        total = head + self.head
        return _Long.of(total, ((head - total) + self.head) + (self.tail + tail))


def _long_log(x: Var) -> _Long:
    """`n ln(2) + 2 atanh(s)`, where the series is `s (2 + z (2/3 + z ...))` for `z = s^2`."""
    n, f = split_exponent(x)
    divisor = _Long.of(x.builder.constant(2, F64), f)
    head = upper_half(f / (f + 2))
    s = _Long(head, (f - head * divisor.head - head * divisor.tail) / (f + 2))
    z = s * s
    rest = _Long.of(z.rounded * polynomial(z.rounded, LONG_ATANH[F64][2:]))
    series = s * (z * rest.added_to(*pieces(_TWO_THIRDS, 26, 2))).added_to(2.0)
    return series.added_to(*(n * piece for piece in pieces(LN2, 42, 2)))


def _power_of_normal(x: Var, y: Var) -> Var:
    y = clamp(y, -(2.0**70), 2.0**70)  # That is as good as infinite, and zero times it is zero.
    if x.dtype == F32:
        return exp(y.convert(F64) * log_of_normal(x.convert(F64))).convert(F32)
    product = _Long.of(y) * _long_log(x)
    return exp_of_sum(product.head, product.tail)


def pow(x: Var, y: Var) -> Var:
    b, base = x.builder, abs(x)
    is_normal = (base >= float(np.finfo(x.dtype).tiny)) & (base < math.inf)
    limit = b.select((base < 1) ^ (y < 0), 0, b.constant(math.inf, x.dtype))
    result = b.select(is_normal, _power_of_normal(base, y), limit)
    is_integer = b.apply("round", y).equals(y)
    is_odd = is_integer & b.apply("round", y * 0.5).differs(y * 0.5)
    result = b.select(is_odd, with_sign_of(x, result), result)
    is_undefined = (is_normal & (x < 0) & ~is_integer) | x.differs(x) | y.differs(y)
    return b.select(y.equals(0) | x.equals(1), 1, b.select(is_undefined, math.nan, result))
