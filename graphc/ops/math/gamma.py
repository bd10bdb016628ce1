"""The gamma function's logarithm, its derivatives, and the Hurwitz zeta function.

Each moves its argument up to where an asymptotic series has double precision. The way back down
cancels digits, so narrower floats are computed in double precision too.
"""

from __future__ import annotations

import functools
import math

from graphc import ir
from graphc.graph.registry import op
from graphc.ir import Value
from graphc.ops.math.elementwise import unary
from graphc.ops.math.numerics import in_float64, is_infinite, polynomial, with_slopes

SHIFT = 10
# The Bernoulli numbers by their index, highest first. At SHIFT the next term is below 1e-16.
BERNOULLI = {
    18: 43867 / 798,
    16: -3617 / 510,
    14: 7 / 6,
    12: -691 / 2730,
    10: 5 / 66,
    8: -1 / 30,
    6: 1 / 42,
    4: -1 / 30,
    2: 1 / 6,
}


def _is_integer(x: Value) -> Value:
    return ir.equal(x, ir.floor(x))


def _is_pole(x: Value) -> Value:
    return (x <= 0) & _is_integer(x)


def _half_turns(x: Value) -> Value:
    """pi * x, less a whole multiple of pi. Subtracting first is exact."""
    return (x - ir.round(x)) * math.pi


def _parity_sign(n: Value) -> Value:
    return 1 - 2 * (n % 2)


@in_float64
def lgamma(x: Value) -> Value:
    positive = ir.select(x < 0, 1 - x, x)
    is_small = positive < SHIFT
    z = ir.select(is_small, positive + SHIFT, positive)
    series = polynomial(1 / (z * z), [b / (n * (n - 1)) for n, b in BERNOULLI.items()]) / z
    stirling = (z - 0.5) * (ir.log(z) - 1) + (math.log(2 * math.pi) - 1) / 2 + series
    steps = functools.reduce(ir.mul, [positive + k for k in range(SHIFT)])
    result = stirling - ir.log(ir.select(is_small, steps, 1))
    reflected = math.log(math.pi) - ir.log(ir.abs(ir.sin(_half_turns(x)))) - result
    result = ir.select(ir.equal(x, 1) | ir.equal(x, 2), 0, ir.select(x < 0, reflected, result))
    result = ir.select(is_infinite(x) | _is_pole(x), math.inf, result)
    return with_slopes(result, [x], lambda out, x: [digamma(x)])


@in_float64
def digamma(x: Value) -> Value:
    positive = ir.select(x < 0, 1 - x, x)
    z = positive + SHIFT
    inverse_square = 1 / (z * z)
    series = polynomial(inverse_square, [b / n for n, b in BERNOULLI.items()]) * inverse_square
    steps = functools.reduce(ir.add, [1 / (positive + k) for k in range(SHIFT)])
    result = ir.log(z) - 0.5 / z - series - steps
    angle = _half_turns(x)
    result = ir.select(x < 0, result - math.pi * ir.cos(angle) / ir.sin(angle), result)
    result = ir.select((x < 0) & _is_integer(x), math.nan, result)
    return with_slopes(result, [x], lambda out, x: [zeta(ir.constant(2, x.dtype), x)])


def _positive_zeta(s: Value, q: Value) -> Value:
    """The first terms, and the Euler-Maclaurin formula for the rest."""
    bases = ir.expand_dims(q, -1) + ir.iota([SHIFT], 0, q.dtype)
    head = ir.reduce_sum(ir.pow(bases, ir.expand_dims(-s, -1)), [-1])
    z = q + SHIFT
    inverse_square, series = 1 / (z * z), ir.constant(0, q.dtype)
    for n, b in BERNOULLI.items():
        series = b / math.factorial(n) + series * (s + (n - 1)) * (s + n) * inverse_square
    scale = ir.pow(z, 1 - s)
    tail = scale * (1 / (s - 1) + 0.5 / z + series * s * inverse_square)
    return head + ir.select(ir.equal(scale, 0), 0, tail)


@in_float64
def zeta(s: Value, q: Value) -> Value:
    """The sum of (q + k)^-s over all k from zero."""

    def with_negatives() -> list[Value]:
        # The terms below zero mirror a stretch of another zeta sum.
        fraction = ir.select(q < 0, q % 1, q)
        mirrored = _positive_zeta(s, 1 - fraction) - _positive_zeta(s, 1 - q)
        return [_positive_zeta(s, fraction) + ir.select(q < 0, _parity_sign(s) * mirrored, 0)]

    [result] = ir.cond(ir.reduce_max(q < 0), with_negatives, lambda: [_positive_zeta(s, q)])
    at_pole = ir.select(ir.equal(s % 2, 0), math.inf, ir.constant(math.nan, s.dtype))
    result = ir.select(
        (q <= 0) & ~_is_integer(s), math.nan, ir.select(_is_pole(q), at_pole, result)
    )
    result = ir.select(ir.equal(s, 1), math.inf, ir.select(s < 1, math.nan, result))
    return with_slopes(result, [s, q], lambda out, s, q: [None, -s * zeta(s + 1, q)])


@in_float64
def polygamma(n: Value, x: Value) -> Value:
    higher = -_parity_sign(n) * ir.exp(lgamma(n + 1)) * zeta(n + 1, x)
    result = ir.select(_is_integer(n), ir.select(ir.equal(n, 0), digamma(x), higher), math.nan)
    return with_slopes(result, [n, x], lambda out, n, x: [None, polygamma(n + 1, x)])


Lgamma = unary("Lgamma", ir.FLOATS, lgamma)
Digamma = unary("Digamma", ir.FLOATS, digamma)
Zeta = op("Zeta", "T, T -> T", T=ir.FLOATS)(lambda x, q: zeta(x, q))
Polygamma = op("Polygamma", "T, T -> T", T=ir.FLOATS)(lambda a, x: polygamma(a, x))
