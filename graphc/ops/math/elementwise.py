"""Elementwise arithmetic, comparisons, logic and casts."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from graphc import ir
from graphc.graph.registry import OpDef, op
from graphc.graph.shapes import TensorShape
from graphc.graph.tensor import Operation
from graphc.ir import Value
from graphc.ir import complex as cx
from graphc.ops.host import strings
from graphc.ops.math.numerics import (
    in_float32,
    is_finite,
    is_infinite,
    uniform_value,
    with_slopes,
)

# Float powers up to this one are products, which are far cheaper and lose only a few ulp.
MAX_MULTIPLIED_POWER = 8
NUMBERS_AND_STRINGS = ir.NUMBERS | {ir.STRING}


def unary(
    name: str,
    allowed: frozenset[ir.DType],
    lower: Callable[[Value], Value],
    result: str = "T",
    **options: Any,
) -> OpDef:
    return op(name, f"T -> {result}", T=allowed, **options)(lambda x: lower(x))


def binary(
    name: str,
    allowed: frozenset[ir.DType],
    lower: Callable[[Value, Value], Value],
    result: str = "T",
    **options: Any,
) -> OpDef:
    return op(name, f"T, T -> {result}", T=allowed, **options)(lambda x, y: lower(x, y))


def _add(x: Value, y: Value) -> Value:
    return strings.join([x, y]) if x.dtype == ir.STRING else x + y


def _divisor(y: Value) -> Value:
    if y.dtype in ir.INTEGERS:
        ir.check(ir.not_equal(y, 0), "Integer division by zero")
    return y


def _floor_divide(x: Value, y: Value) -> Value:
    return x // _divisor(y) if x.dtype in ir.INTEGERS else ir.floor(x / y)


def _flooring_differs(x: Value, y: Value) -> Value:
    """Where the quotient is negative and inexact, so that flooring it is not truncating it."""
    return ir.not_equal(x % y, 0) & ((x < 0) ^ (y < 0))


def truncated_quotient(x: Value, y: Value) -> Value:
    if x.dtype in ir.INTEGERS:
        return x // y + ir.convert(_flooring_differs(x, y), x.dtype)
    quotient = x / y
    return ir.select(quotient < 0, ir.ceil(quotient), ir.floor(quotient))


def _truncated_remainder(x: Value, y: Value) -> Value:
    if x.dtype in ir.INTEGERS:
        return x % _divisor(y) - ir.select(_flooring_differs(x, y), y, 0)
    return cx.copy_sign(ir.abs(x) % ir.abs(y), x)


def _divide(x: Value, y: Value) -> Value:
    return truncated_quotient(x, _divisor(y)) if x.dtype in ir.INTEGERS else x / y


def _reciprocal(x: Value) -> Value:
    return _divide(ir.constant(1, x.dtype), x)


def div_no_nan(x: Value, y: Value) -> Value:
    is_zero = ir.equal(y, 0)
    return ir.select(is_zero, 0, x / ir.select(is_zero, 1, y))


def _mul_no_nan(x: Value, y: Value) -> Value:
    def rule(grads: list[Value], _: list[Value], inputs: list[Value]) -> list[Value]:
        return [_mul_no_nan(grads[0], inputs[1]), _mul_no_nan(inputs[0], grads[0])]

    pair = ir.elementwise.align([x, y])
    return ir.with_derivative([ir.select(ir.equal(y, 0), 0, x * y)], pair, rule)[0]


def _squared_difference(x: Value, y: Value) -> Value:
    difference = x - y
    return cx.conj(difference) * difference


def _sign(x: Value) -> Value:
    if x.dtype not in ir.COMPLEX:
        return ir.sign(x)
    return ir.stop_gradient(div_no_nan(x, ir.convert(cx.magnitude(x), x.dtype)))


def _repeated_product(x: Value, count: int) -> Value:
    """`x` to a positive power, by squaring."""
    result = x
    for bit in bin(count)[3:]:
        result = result * result * x if bit == "1" else result * result
    return result


def _constant_power(x: Value, exponent: Any) -> Value | None:
    """A cheaper form of `x ** exponent`, if there is one."""
    if exponent == 0:
        return ir.full(x.shape, 1, x.dtype)
    if x.dtype in ir.INTEGERS:
        return _repeated_product(x, exponent) if exponent > 0 else None
    if exponent in range(-MAX_MULTIPLIED_POWER, MAX_MULTIPLIED_POWER + 1):
        product = _repeated_product(x, int(abs(exponent)))
        return product if exponent.real > 0 else 1 / product
    # As in TensorFlow's optimiser, which also lets -0 and -inf follow the square root's rules.
    return ir.sqrt(x) if exponent == 0.5 else None


def _integer_power(x: Value, y: Value) -> Value:
    """Exact but for wrapping: one squaring for each bit of the largest exponent."""
    ir.check(y >= 0, "Integers to negative integer powers are not allowed")

    def step(result: Value, base: Value, bits: Value) -> list[Value]:
        return [ir.select(ir.equal(bits & 1, 1), result * base, result), base * base, bits >> 1]

    ones = ir.full(ir.broadcast_shapes(x.shape, y.shape), 1, x.dtype)
    return ir.while_loop(lambda _, base, bits: ir.reduce_max(bits > 0), step, [ones, x, y])[0]


@in_float32
def _power(x: Value, y: Value) -> Value:
    exponent = uniform_value(y)
    if exponent is not None and (cheap := _constant_power(x, exponent)) is not None:
        return ir.broadcast_to(cheap, ir.broadcast_shapes(x.shape, y.shape))
    return _integer_power(x, y) if x.dtype in ir.INTEGERS else ir.pow(x, y)


def _rounding(name: str, allowed: frozenset[ir.DType], lower: Callable[[Value], Value]) -> OpDef:
    return unary(
        name, allowed, lambda x: lower(x) if x.dtype in ir.FLOATS else x, differentiable=False
    )


Neg = unary("Neg", ir.NUMBERS, ir.neg)
Abs = unary("Abs", ir.REALS, ir.abs)
Sign = unary("Sign", ir.NUMBERS, _sign)
Square = unary("Square", ir.NUMBERS, lambda x: x * x)
Reciprocal = unary("Reciprocal", ir.NUMBERS, _reciprocal)
Inv = unary("Inv", ir.NUMBERS, _reciprocal)
Floor = _rounding("Floor", ir.FLOATS, ir.floor)
Ceil = _rounding("Ceil", ir.FLOATS, ir.ceil)
Rint = _rounding("Rint", ir.FLOATS, ir.round)
Round = _rounding("Round", ir.REALS, ir.round)
IsNan = unary("IsNan", ir.FLOATS, ir.is_nan, "bool")
IsInf = unary("IsInf", ir.FLOATS, is_infinite, "bool")
IsFinite = unary("IsFinite", ir.FLOATS, is_finite, "bool")

Add = binary("Add", NUMBERS_AND_STRINGS, _add)
AddV2 = binary("AddV2", ir.NUMBERS, ir.add)
Sub = binary("Sub", ir.NUMBERS, ir.sub)
Mul = binary("Mul", ir.NUMBERS, ir.mul)
MulNoNan = binary("MulNoNan", ir.INEXACT, _mul_no_nan)
Div = binary("Div", ir.NUMBERS, _divide)
RealDiv = binary("RealDiv", ir.NUMBERS, _divide)
DivNoNan = binary("DivNoNan", ir.INEXACT, div_no_nan)
FloorDiv = binary("FloorDiv", ir.REALS, _floor_divide, differentiable=False)
TruncateDiv = binary(
    "TruncateDiv", ir.REALS, lambda x, y: truncated_quotient(x, _divisor(y)), differentiable=False
)
FloorMod = binary("FloorMod", ir.REALS, lambda x, y: x % _divisor(y))
Mod = binary("Mod", ir.REALS, _truncated_remainder, differentiable=False)
TruncateMod = binary("TruncateMod", ir.REALS, _truncated_remainder, differentiable=False)
Pow = binary("Pow", ir.NUMBERS, _power)
Maximum = binary("Maximum", ir.REALS, ir.maximum)
Minimum = binary("Minimum", ir.REALS, ir.minimum)
SquaredDifference = binary("SquaredDifference", ir.NUMBERS, _squared_difference)

Less = binary("Less", ir.REALS, ir.less, "bool")
LessEqual = binary("LessEqual", ir.REALS, ir.less_equal, "bool")
Greater = binary("Greater", ir.REALS, lambda x, y: x > y, "bool")
GreaterEqual = binary("GreaterEqual", ir.REALS, lambda x, y: x >= y, "bool")

LogicalNot = op("LogicalNot", "bool -> bool")(lambda x: ~x)
LogicalAnd = op("LogicalAnd", "bool, bool -> bool")(lambda x, y: x & y)
LogicalOr = op("LogicalOr", "bool, bool -> bool")(lambda x, y: x | y)


def _equality(name: str, compare: ir.Elementwise) -> OpDef:
    def lower(x: Value, y: Value, *, incompatible_shape_error: bool = True) -> Value:
        try:
            return compare(x, y)
        except ir.ShapeError:
            if incompatible_shape_error:
                raise
            return ir.constant(compare is ir.not_equal)

    return op(name, "T, T -> bool")(lower)


Equal = _equality("Equal", ir.equal)
NotEqual = _equality("NotEqual", ir.not_equal)


@op("ApproximateEqual", "T, T -> bool", T=ir.NUMBERS)
def ApproximateEqual(x: Value, y: Value, *, tolerance: float = 1e-5) -> Value:
    return cx.magnitude(ir.sub(*ir.same_shape(x, y))) < tolerance


@op("NextAfter", "T, T -> T", T=ir.FLOATS)
def NextAfter(x1: Value, x2: Value) -> Value:
    bits = ir.bitcast(x1, np.dtype(f"i{x1.dtype.itemsize}"))
    stepped = ir.bitcast(ir.select((x1 < x2) ^ (x1 < 0), bits + 1, bits - 1), x1.dtype)
    smallest = cx.copy_sign(ir.bitcast(ir.constant(1, bits.dtype), x1.dtype), x2)
    result = ir.select(ir.equal(x1, x2), x2, ir.select(ir.equal(x1, 0), smallest, stepped))
    result = ir.select(ir.is_nan(x1) | ir.is_nan(x2), np.nan, result)
    return with_slopes(result, [x1, x2], lambda out, x1, x2: [1, 0])


@op("ClipByValue", "T, T, T -> T", T=ir.REALS)
def ClipByValue(t: Value, clip_value_min: Value, clip_value_max: Value) -> Value:
    low, high = (ir.broadcast_to(x, t.shape) for x in (clip_value_min, clip_value_max))
    return ir.maximum(ir.minimum(t, high), low)


def _merged_shapes(op: Operation) -> list[TensorShape]:
    declared = TensorShape(op.attributes.get("shape"))
    return [functools.reduce(TensorShape.merge_with, (x.shape for x in op.inputs), declared)]


def _add_all(inputs: list[Value]) -> Value:
    return functools.reduce(ir.add, ir.same_shape(*inputs))


AddN = op("AddN", "N*T -> T", T=ir.NUMBERS, shapes=_merged_shapes)(_add_all)


@op("AccumulateNV2", "N*T -> T", T=ir.NUMBERS, shapes=_merged_shapes)
def AccumulateNV2(inputs: list[Value], *, shape: TensorShape) -> Value:
    return _add_all(inputs)


def _drop_precision(x: Value, dtype: ir.DType) -> Value:
    """`x` with the mantissa bits that `dtype` lacks set to zero."""
    mantissa = {ir.BF16: 7, ir.F16: 10, ir.F32: 23, ir.F64: 52}
    dropped = mantissa[x.dtype] - mantissa[dtype]
    if dropped <= 0:
        return x
    bits = ir.bitcast(x, np.dtype(f"u{x.dtype.itemsize}"))
    kept = ir.bitcast(bits >> dropped << dropped, x.dtype)
    return ir.stand_in(ir.select(ir.is_nan(x), x, kept), x)


@op("Cast", "SrcT -> DstT")
def Cast(x: Value, *, DstT: ir.DType, Truncate: bool = False) -> Value:
    if Truncate and {x.dtype, DstT} <= ir.FLOATS:
        x = _drop_precision(x, DstT)
    return ir.convert(x, DstT)
