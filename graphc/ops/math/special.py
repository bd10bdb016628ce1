"""Modified Bessel functions and the inverses of the error function."""

from __future__ import annotations

import math

from graphc import ir
from graphc.ir import Value
from graphc.ir import complex as cx
from graphc.ops.math.elementwise import unary
from graphc.ops.math.numerics import in_float64, polynomial, with_slopes

# Where the power series gives way to the asymptotic one, and the terms each needs up to there.
BESSEL_SWITCH, POWER_TERMS, ASYMPTOTIC_TERMS = 20, 36, 24


def _scaled_bessel(order: int, x: Value) -> Value:
    """I(order, |x|) / exp(|x|)."""
    size = ir.abs(x)
    power = [1 / (math.factorial(k) * math.factorial(k + order)) for k in range(POWER_TERMS)]
    near = polynomial(x * x * 0.25, power[::-1]) * ir.exp(-size) * (size * 0.5 if order else 1)
    asymptotic = [1.0]
    for k in range(1, ASYMPTOTIC_TERMS):
        asymptotic.append(asymptotic[-1] * ((2 * k - 1) ** 2 - 4 * order**2) / (8 * k))
    far = polynomial(1 / size, asymptotic[::-1]) / (ir.sqrt(size) * math.sqrt(2 * math.pi))
    return ir.select(size < BESSEL_SWITCH, near, far)


@in_float64
def bessel_i0e(x: Value) -> Value:
    return with_slopes(_scaled_bessel(0, x), [x], lambda out, x: [bessel_i1e(x) - ir.sign(x) * out])


@in_float64
def bessel_i1e(x: Value) -> Value:
    def slopes(out: Value, x: Value) -> list[Value]:
        is_zero = ir.equal(x, 0)
        ratio = ir.select(is_zero, 0.5, out / ir.select(is_zero, 1, x))
        return [bessel_i0e(x) - ir.sign(x) * out - ratio]

    return with_slopes(cx.copy_sign(_scaled_bessel(1, x), x), [x], slopes)


def _inverse_erf_slope(y: Value) -> Value:
    return ir.exp(y * y) * (math.sqrt(math.pi) / 2)


def _inverse_erf(x: Value, complement: Value) -> Value:
    """For x >= 0, given also 1 - x, which in the tail has more digits than x does."""
    is_central = x < 0.5
    log = ir.select(is_central, ir.log1p(-x * x), ir.log(complement * (2 - complement)))
    # Winitzki's approximation has three digits, and each of Halley's steps triples them.
    shape = 0.147
    offset = 2 / (math.pi * shape) + log * 0.5
    y = ir.sqrt(ir.maximum(ir.sqrt(offset * offset - log / shape) - offset, 0))
    for _ in range(3):
        error = ir.select(is_central, ir.erf(y) - x, complement - ir.erfc(y))
        step = error * _inverse_erf_slope(y)
        y = y - step / (1 + y * step)
    return ir.select(ir.equal(complement, 0), math.inf, y)


@in_float64
def erfinv(x: Value) -> Value:
    result = cx.copy_sign(_inverse_erf(ir.abs(x), 1 - ir.abs(x)), x)
    return with_slopes(result, [x], lambda out, x: [_inverse_erf_slope(out)])


@in_float64
def ndtri(p: Value) -> Value:
    """The quantile of the standard normal distribution."""
    x = 2 * p - 1
    result = cx.copy_sign(_inverse_erf(ir.abs(x), 2 * ir.minimum(p, 1 - p)), x) * math.sqrt(2)
    return with_slopes(
        result, [p], lambda out, p: [ir.exp(out * out * 0.5) * math.sqrt(2 * math.pi)]
    )


BesselI0e = unary("BesselI0e", ir.FLOATS, bessel_i0e)
BesselI1e = unary("BesselI1e", ir.FLOATS, bessel_i1e)
BesselI0 = unary("BesselI0", ir.FLOATS, in_float64(lambda x: bessel_i0e(x) * ir.exp(ir.abs(x))))
BesselI1 = unary("BesselI1", ir.FLOATS, in_float64(lambda x: bessel_i1e(x) * ir.exp(ir.abs(x))))
Erfinv = unary("Erfinv", ir.FLOATS, erfinv)
Ndtri = unary("Ndtri", ir.FLOATS, ndtri)
