"""The functions that are one elementwise op each."""

from __future__ import annotations

from typing import Any

from graphc.graph.tensor import Tensor
from graphc.ops.math import elementwise, transcendental
from graphc.tf.math.arguments import binary, sparse_too, unary

__all__ = [
    "acos",
    "acosh",
    "add",
    "asin",
    "asinh",
    "atan",
    "atan2",
    "atanh",
    "ceil",
    "cos",
    "cosh",
    "div_no_nan",
    "divide_no_nan",
    "equal",
    "erf",
    "erfc",
    "exp",
    "expm1",
    "floor",
    "floor_div",
    "floordiv",
    "floormod",
    "greater",
    "greater_equal",
    "is_finite",
    "is_inf",
    "is_nan",
    "less",
    "less_equal",
    "log",
    "log1p",
    "logical_and",
    "logical_not",
    "logical_or",
    "maximum",
    "minimum",
    "mod",
    "multiply",
    "multiply_no_nan",
    "negative",
    "nextafter",
    "not_equal",
    "pow",
    "realdiv",
    "reciprocal",
    "rint",
    "round",
    "rsqrt",
    "sigmoid",
    "sign",
    "sin",
    "sinh",
    "sqrt",
    "square",
    "squared_difference",
    "subtract",
    "tan",
    "tanh",
    "truncatediv",
    "truncatemod",
    "xdivy",
    "xlog1py",
    "xlogy",
]

negative = sparse_too(unary(elementwise.Neg))
sign = sparse_too(unary(elementwise.Sign))
square = sparse_too(unary(elementwise.Square))
reciprocal = unary(elementwise.Reciprocal)
floor = unary(elementwise.Floor)
ceil = unary(elementwise.Ceil)
rint = unary(elementwise.Rint)
round = unary(elementwise.Round)
is_nan = unary(elementwise.IsNan)
is_inf = unary(elementwise.IsInf)
is_finite = unary(elementwise.IsFinite)

add = binary(elementwise.Add)
subtract = binary(elementwise.Sub)
multiply = binary(elementwise.Mul)
multiply_no_nan = binary(elementwise.MulNoNan, "multiply_no_nan")
realdiv = binary(elementwise.RealDiv)
div_no_nan = divide_no_nan = binary(elementwise.DivNoNan, "div_no_nan")
floordiv = binary(elementwise.FloorDiv, "floordiv")
floor_div = binary(elementwise.FloorDiv)
truncatediv = binary(elementwise.TruncateDiv)
floormod = mod = binary(elementwise.FloorMod)
truncatemod = binary(elementwise.TruncateMod)
pow = binary(elementwise.Pow)
maximum = binary(elementwise.Maximum)
minimum = binary(elementwise.Minimum)
squared_difference = binary(elementwise.SquaredDifference)

equal = binary(elementwise.Equal)
not_equal = binary(elementwise.NotEqual)
less = binary(elementwise.Less)
less_equal = binary(elementwise.LessEqual)
greater = binary(elementwise.Greater)
greater_equal = binary(elementwise.GreaterEqual)
logical_not = unary(elementwise.LogicalNot)
logical_and = binary(elementwise.LogicalAnd)
logical_or = binary(elementwise.LogicalOr)

sqrt = sparse_too(unary(transcendental.Sqrt))
rsqrt = unary(transcendental.Rsqrt)
exp = unary(transcendental.Exp)
expm1 = unary(transcendental.Expm1)
log = unary(transcendental.Log)
log1p = unary(transcendental.Log1p)
sigmoid = unary(transcendental.Sigmoid)
erf = sparse_too(unary(transcendental.Erf))
erfc = unary(transcendental.Erfc)
sin = unary(transcendental.Sin)
cos = unary(transcendental.Cos)
tan = unary(transcendental.Tan)
asin = unary(transcendental.Asin)
acos = unary(transcendental.Acos)
atan = unary(transcendental.Atan)
sinh = unary(transcendental.Sinh)
cosh = unary(transcendental.Cosh)
tanh = sparse_too(unary(transcendental.Tanh))
asinh = unary(transcendental.Asinh)
acosh = unary(transcendental.Acosh)
atanh = unary(transcendental.Atanh)
xlogy = binary(transcendental.Xlogy)
xlog1py = binary(transcendental.Xlog1py)
xdivy = binary(transcendental.Xdivy)


def atan2(y: Any, x: Any, name: str | None = None) -> Tensor:
    return transcendental.Atan2(y, x, name=name)


def nextafter(x1: Any, x2: Any, name: str | None = None) -> Tensor:
    return elementwise.NextAfter(x1, x2, name=name)
