"""The regularised incomplete gamma and beta functions.

Series and continued fractions are summed from their far end, from a depth that suits the largest
parameter. So all elements take the same steps, and the derivatives converge with the values.
"""

from __future__ import annotations

import math

from graphc import ir
from graphc.graph.registry import op
from graphc.ir import Value
from graphc.ir import complex as cx
from graphc.ops.math.gamma import lgamma
from graphc.ops.math.numerics import Lowering, in_float64, is_finite, polynomial, with_slopes
from graphc.ops.math.transcendental import xlog1py, xlogy

# Double precision takes at most this many terms, plus this many for each unit of sqrt(parameter).
BASE_DEPTH, DEPTH_PER_ROOT = 100, 9
# From here the leading terms of the uniform expansion in 1 / a are right to ten digits.
LARGE_GAMMA_PARAMETER = 1e5
# Past this the beta function's own logarithm has too few digits left to give an answer.
MAX_BETA_PARAMETER = 1e11


def _from_far_end(parameter: Value, step: Lowering) -> Value:
    """Apply `step(n, tail)` for n from a sufficient depth down to one, starting from a tail of one."""
    largest = ir.reduce_max(ir.select(parameter > 0, parameter, 0))
    depth = ir.convert(BASE_DEPTH + DEPTH_PER_ROOT * ir.sqrt(ir.maximum(largest, 0)), ir.I64)
    start = ir.full(parameter.shape, 1, parameter.dtype)
    return ir.repeat(
        depth, lambda trip, tail: [step(ir.convert(depth - trip, tail.dtype), tail)], [start]
    )[0]


def _broadcast(*values: Value) -> list[Value]:
    shape = ir.broadcast_shapes(*(x.shape for x in values))
    return [ir.views.stretch_to(x, shape) for x in values]


def _gamma_density(a: Value, x: Value) -> Value:
    return ir.exp(xlogy(a - 1, x) - x - lgamma(a))


def _moderate_tail(a: Value, x: Value, is_lower: Value) -> Value:
    """The power series of the lower function, or Legendre's fraction for the upper one."""

    def step(n: Value, tail: Value) -> Value:
        ratio = ir.select(is_lower, x * tail, n * (a - n)) / ir.select(is_lower, a + n, tail)
        return ir.select(is_lower, 1, x - a + (2 * n - 1)) + ratio

    total = _from_far_end(a, step)
    return ir.exp(a * ir.log(x) - x - lgamma(a)) * ir.select(is_lower, total / a, 1 / total)


def _large_tail(a: Value, x: Value, is_lower: Value) -> Value:
    """Temme's uniform expansion. Near x = a its terms cancel, so series stand in for them."""
    excess = (x - a) / a
    is_near = ir.abs(excess) < 1e-2
    near, far = ir.select(is_near, excess, 0), ir.select(is_near, 1, excess)
    eta_near = near * ir.sqrt(polynomial(-near, [2 / k for k in range(9, 1, -1)]))
    eta_far = cx.copy_sign(ir.sqrt(2 * (far - ir.log1p(ir.maximum(far, -1 + 1e-9)))), far)
    eta = ir.select(is_near, eta_near, eta_far)
    correction = ir.select(
        is_near, polynomial(eta_near, [-2 / 135, 1 / 12, -1 / 3]), 1 / far - 1 / eta_far
    )
    side = 1 - 2 * ir.convert(is_lower, a.dtype)
    rest = ir.exp(-0.5 * a * eta * eta) * correction / ir.sqrt(2 * math.pi * a)
    return 0.5 * ir.erfc(side * eta * ir.sqrt(a * 0.5)) + side * rest


def _incomplete_gamma(a: Value, x: Value, upper: bool) -> Value:
    """Each formula gets harmless inputs where it is not used, to keep NaN out of its gradient."""
    a, x = _broadcast(a, x)
    inside = (a > 0) & (x > 0) & is_finite(x)
    is_large, is_lower = inside & (a > LARGE_GAMMA_PARAMETER), ~inside | (x < a + 1)
    moderate, idle = inside & ~is_large, ir.select(is_lower, 1, ir.constant(2, a.dtype))
    tail = ir.select(
        is_large,
        _large_tail(ir.select(is_large, a, 1), ir.select(is_large, x, 1), is_lower),
        _moderate_tail(ir.select(moderate, a, 1), ir.select(moderate, x, idle), is_lower),
    )
    at_ends = ir.convert((x > 0) ^ upper, x.dtype)
    result = ir.select(inside, ir.select(is_lower ^ upper, tail, 1 - tail), at_ends)
    return ir.select(((a > 0) & (x >= 0)) | (ir.equal(x, 0) & (not upper)), result, math.nan)


@in_float64
def _lower_gamma_slope(a: Value, x: Value) -> Value:
    """The derivative in `a` has no closed form, so it comes from differentiating the sums."""
    a, x = (ir.stand_in(value, value) for value in _broadcast(a, x))  # They may be one value.
    result = _incomplete_gamma(a, x, upper=False)
    [slope] = ir.gradients([result], [ir.full(result.shape, 1, result.dtype)], [a])
    assert slope is not None
    return ir.select(ir.is_nan(result), math.nan, slope)


def _gamma_function(upper: bool) -> Lowering:
    sign = -1 if upper else 1

    @in_float64
    def lower(a: Value, x: Value) -> Value:
        return with_slopes(
            _incomplete_gamma(a, x, upper),
            [a, x],
            lambda out, a, x: [sign * _lower_gamma_slope(a, x), sign * _gamma_density(a, x)],
        )

    return lower


Igamma = op("Igamma", "T, T -> T", T=ir.FLOATS)(_gamma_function(upper=False))
Igammac = op("Igammac", "T, T -> T", T=ir.FLOATS)(_gamma_function(upper=True))
IgammaGradA = op("IgammaGradA", "T, T -> T", T=ir.FLOATS)(_lower_gamma_slope)


def _beta_term(a: Value, b: Value, x: Value, less: int) -> Value:
    """x^(a - less) (1 - x)^(b - less) / B(a, b)."""
    log_beta = lgamma(a) + lgamma(b) - lgamma(a + b)
    return ir.exp(xlogy(a - less, x) + xlog1py(b - less, -x) - log_beta)


@op("Betainc", "T, T, T -> T", T=ir.FLOATS)
@in_float64
def Betainc(a: Value, b: Value, x: Value) -> Value:
    a, b, x = _broadcast(a, b, x)
    valid = (ir.minimum(a, b) > 0) & (a + b < MAX_BETA_PARAMETER) & (x >= 0) & (x <= 1)
    # The fraction converges quickly below the mean, and I(a, b, x) is 1 - I(b, a, 1 - x).
    swap = x > (a + 1) / (a + b + 2)
    p, q, y = ir.select(swap, b, a), ir.select(swap, a, b), ir.select(swap, 1 - x, x)

    def step(n: Value, tail: Value) -> Value:
        m = n - 1
        even = n * (q - n) * y / ((p + 2 * n - 1) * (p + 2 * n))
        odd = (p + m) * (p + q + m) * y / ((p + 2 * m) * (p + 2 * m + 1))
        return 1 - odd / (1 + even / tail)

    part = _beta_term(a, b, x, 0) / (p * _from_far_end(ir.select(valid, a + b, 0), step))
    result = ir.select(valid, ir.select(swap, 1 - part, part), math.nan)
    return with_slopes(result, [a, b, x], lambda out, a, b, x: [None, None, _beta_term(a, b, x, 1)])
