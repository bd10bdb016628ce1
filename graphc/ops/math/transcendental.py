"""Roots, exponentials, logarithms, and the trigonometric and hyperbolic functions."""

from __future__ import annotations

import math
from collections.abc import Callable

from graphc import ir
from graphc.graph.registry import OpDef, op
from graphc.ir import Value
from graphc.ir import complex as cx
from graphc.ops.math.elementwise import binary, unary
from graphc.ops.math.numerics import Lowering, in_float32, with_slopes

# Beyond these, the lesser term of a sum is lost to rounding even in double precision.
_EXP_DOMINATES = 20
_SQUARE_DOMINATES = 1e8


def _function(
    real: Lowering, complex: Lowering, slope: Callable[[Value, Value], Value]
) -> Lowering:
    """A function from its formulas for real and complex numbers, and `slope(x, result)`."""

    @in_float32
    def lower(x: Value) -> Value:
        result = complex(x) if x.dtype in ir.COMPLEX else real(x)
        return with_slopes(result, [x], lambda out, x: [slope(x, out)])

    return lower


def _rotated(hyperbolic: Lowering) -> Lowering:
    """The trigonometric counterpart of an odd hyperbolic function f: -i f(iz)."""

    def lower(z: Value) -> Value:
        w = hyperbolic(cx.complex(-cx.imag(z), cx.real(z)))
        return cx.complex(cx.imag(w), -cx.real(w))

    return lower


def _half_exp(x: Value) -> Value:
    """exp(x) / 2, which is finite a little further than exp(x)."""
    root = ir.exp(x * 0.5)
    return root * 0.5 * root


def _real_sinh(x: Value) -> Value:
    size = ir.abs(x)
    grown = ir.expm1(size)
    near = (grown + grown / (grown + 1)) * 0.5
    return cx.copy_sign(ir.select(size < _EXP_DOMINATES, near, _half_exp(size)), x)


def _real_cosh(x: Value) -> Value:
    half = _half_exp(ir.abs(x))
    return half + 0.25 / half


def _real_asinh(x: Value) -> Value:
    size, square = ir.abs(x), x * x
    near = ir.log1p(size + square / (1 + ir.sqrt(1 + square)))
    return cx.copy_sign(ir.select(size < _SQUARE_DOMINATES, near, ir.log(size) + math.log(2)), x)


def _real_acosh(x: Value) -> Value:
    near = ir.log1p(x - 1 + ir.sqrt(x - 1) * ir.sqrt(x + 1))
    return ir.select(x < _SQUARE_DOMINATES, near, ir.log(x) + math.log(2))


def _real_atanh(x: Value) -> Value:
    size = ir.abs(x)
    return cx.copy_sign(ir.log1p(2 * size / (1 - size)) * 0.5, x)


def _complex_asinh(z: Value) -> Value:
    flip = cx.real(z) < 0  # The function is odd, and on the right its sum cannot cancel.
    z = ir.select(flip, -z, z)
    result = ir.log1p(z + z * z / (1 + ir.sqrt(1 + z * z)))
    return ir.select(flip, -result, result)


def _complex_atanh(z: Value) -> Value:
    return (ir.log1p(z) - ir.log1p(-z)) * 0.5


def _other_leg(x: Value) -> Value:
    """sqrt(1 - x^2), accurate near one."""
    return ir.sqrt((1 - x) * (1 + x))


def _inverse_root(x: Value) -> Value:
    return 1 / ir.sqrt(x)


rsqrt = _function(_inverse_root, _inverse_root, lambda x, y: y * y * y * -0.5)
tan = _function(lambda x: ir.sin(x) / ir.cos(x), _rotated(ir.tanh), lambda x, y: 1 + y * y)
sinh: Lowering = _function(
    _real_sinh, lambda z: (ir.expm1(z) - ir.expm1(-z)) * 0.5, lambda x, y: cosh(x)
)
cosh: Lowering = _function(
    _real_cosh, lambda z: (ir.exp(z) + ir.exp(-z)) * 0.5, lambda x, y: sinh(x)
)
asinh = _function(_real_asinh, _complex_asinh, lambda x, y: 1 / cosh(y))
acosh = _function(
    _real_acosh, lambda z: ir.log(z + ir.sqrt(z + 1) * ir.sqrt(z - 1)), lambda x, y: 1 / sinh(y)
)
atanh = _function(_real_atanh, _complex_atanh, lambda x, y: 1 / ((1 - x) * (1 + x)))
asin = _function(
    lambda x: ir.atan2(x, _other_leg(x)), _rotated(_complex_asinh), lambda x, y: 1 / _other_leg(x)
)
acos = _function(
    lambda x: ir.atan2(_other_leg(x), x),
    lambda z: math.pi / 2 - asin(z),
    lambda x, y: -1 / _other_leg(x),
)
atan = _function(lambda x: ir.atan2(x, 1), _rotated(_complex_atanh), lambda x, y: 1 / (1 + x * x))

Sqrt = unary("Sqrt", ir.INEXACT, ir.sqrt)
Rsqrt = unary("Rsqrt", ir.INEXACT, rsqrt)
Exp = unary("Exp", ir.INEXACT, ir.exp)
Expm1 = unary("Expm1", ir.INEXACT, ir.expm1)
Log = unary("Log", ir.INEXACT, ir.log)
Log1p = unary("Log1p", ir.INEXACT, ir.log1p)
Sigmoid = unary("Sigmoid", ir.INEXACT, ir.logistic)
Erf = unary("Erf", ir.FLOATS, ir.erf)
Erfc = unary("Erfc", ir.FLOATS, ir.erfc)
Sin = unary("Sin", ir.INEXACT, ir.sin)
Cos = unary("Cos", ir.INEXACT, ir.cos)
Tan = unary("Tan", ir.INEXACT, tan)
Asin = unary("Asin", ir.INEXACT, asin)
Acos = unary("Acos", ir.INEXACT, acos)
Atan = unary("Atan", ir.INEXACT, atan)
Sinh = unary("Sinh", ir.INEXACT, sinh)
Cosh = unary("Cosh", ir.INEXACT, cosh)
Tanh = unary("Tanh", ir.INEXACT, ir.tanh)
Asinh = unary("Asinh", ir.INEXACT, asinh)
Acosh = unary("Acosh", ir.INEXACT, acosh)
Atanh = unary("Atanh", ir.INEXACT, atanh)
Atan2 = op("Atan2", "T, T -> T", T=ir.FLOATS)(lambda y, x: ir.atan2(y, x))


def _scaled(function: Lowering, slope: Lowering) -> Lowering:
    """x * function(y), which is zero wherever x is, whatever y may be."""

    def lower(x: Value, y: Value) -> Value:
        result = ir.select(ir.equal(x, 0), 0, x * function(y))
        return with_slopes(
            result,
            [x, y],
            lambda out, x, y: [
                lower(ir.convert(ir.not_equal(x, 0), x.dtype), y),
                ir.select(ir.equal(x, 0), 0, x * slope(y)),
            ],
        )

    return in_float32(lower)


xlogy = _scaled(ir.log, lambda y: 1 / y)
xlog1py = _scaled(ir.log1p, lambda y: 1 / (1 + y))
Xlogy = binary("Xlogy", ir.INEXACT, xlogy)
Xlog1py = binary("Xlog1py", ir.INEXACT, xlog1py)
Xdivy = binary("Xdivy", ir.INEXACT, _scaled(lambda y: 1 / y, lambda y: -1 / (y * y)))


def _gradient_from_result(name: str, slope: Lowering) -> OpDef:
    """TensorFlow hands these the forward op's result, not its input."""

    def lower(y: Value, dy: Value) -> Value:
        y, dy = ir.same_shape(y, dy)
        return dy * cx.conj(slope(y))

    return op(name, "T, T -> T", T=ir.INEXACT)(lower)


TanhGrad = _gradient_from_result("TanhGrad", lambda y: 1 - y * y)
SigmoidGrad = _gradient_from_result("SigmoidGrad", lambda y: y * (1 - y))
SqrtGrad = _gradient_from_result("SqrtGrad", lambda y: 0.5 / y)
RsqrtGrad = _gradient_from_result("RsqrtGrad", lambda y: y * y * y * -0.5)
ReciprocalGrad = _gradient_from_result("ReciprocalGrad", lambda y: -(y * y))
InvGrad = _gradient_from_result("InvGrad", lambda y: -(y * y))
