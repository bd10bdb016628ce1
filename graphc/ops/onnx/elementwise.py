"""Arithmetic, comparisons, casts and activations."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from graphc import ir
from graphc.graph.registry import OPS
from graphc.ir import Value
from graphc.ops.math.numerics import in_float32
from graphc.ops.onnx import rule
from graphc.ops.onnx.narrow import narrowed
from graphc.ops.onnx.sizes import aligned, broadcasting, decided, is_natural, known_sizes, scalar
from graphc.ops.precision import widen

_COMBINING = {
    "Add": "AddV2",
    "And": "LogicalAnd",
    "BitwiseAnd": "BitwiseAnd",
    "BitwiseOr": "BitwiseOr",
    "BitwiseXor": "BitwiseXor",
    "Max": "Maximum",
    "Min": "Minimum",
    "Mul": "Mul",
    "Or": "LogicalOr",
    "StringConcat": "Add",
    "Sub": "Sub",
    "Sum": "AddV2",
    "Xor": "NotEqual",
}
_COMPARING = {
    "Equal": "Equal",
    "Greater": "Greater",
    "GreaterOrEqual": "GreaterEqual",
    "Less": "Less",
    "LessOrEqual": "LessEqual",
}
for _operator, _type in _COMBINING.items():
    rule(_operator)(broadcasting(OPS[_type].lower))
for _operator, _type in _COMPARING.items():
    rule(_operator)(broadcasting(functools.partial(decided, OPS[_type].lower)))


@rule("Mean")
def mean(*inputs: Value) -> Value:
    return broadcasting(ir.add)(*map(widen, inputs)) / len(inputs)


@rule("Div")
def divide(x: Value, y: Value) -> Any:
    return OPS["FloorDiv" if is_natural(x) and is_natural(y) else "Div"].lower(*aligned(x, y))


@rule("Mod")
def remainder(x: Value, y: Value, *, fmod: int = 0) -> Any:
    truncates = fmod and not (is_natural(x) and is_natural(y))
    return OPS["TruncateMod" if truncates else "FloorMod"].lower(*aligned(x, y))


@rule("Pow")
def power(x: Value, y: Value) -> Any:
    dtype = ir.F64 if x.dtype in ir.INTEGERS and y.dtype in ir.FLOATS else widen(x).dtype
    return OPS["Pow"].lower(*aligned(ir.convert(x, dtype), ir.convert(y, dtype)))


@rule("BitShift")
def shift(x: Value, count: Value, *, direction: str) -> Value:
    """A count outside the type's width shifts every bit out."""
    is_inside = (count >= 0) & (count < 8 * x.dtype.itemsize)
    if one_of(direction, "direction", "LEFT", "RIGHT") == "LEFT":
        return ir.select(is_inside, x << count, 0)
    return ir.select(is_inside, x >> count, -ir.convert(x < 0, x.dtype))


def one_of(given: str, attribute: str, *supported: str) -> str:
    if given not in supported:
        raise NotImplementedError(f"the {attribute} {given!r} is not supported")
    return given


@rule("Where")
def where(condition: Value, x: Value, y: Value) -> Value:
    if ir.known.is_exact(condition) and known_sizes(x) is not None and known_sizes(y) is not None:
        chosen = ir.convert(condition, x.dtype)  # Sizes are followed through arithmetic.
        return x * chosen + y * (1 - chosen)
    return ir.select(*aligned(condition, x, y))


@rule("Cast", "CastLike")
def cast(
    x: Value,
    like: Value | None = None,
    *,
    to: int = 0,
    saturate: int = 1,
    round_mode: str = "up",
    narrow: str = "",
    types: Sequence[ir.DType],
) -> Value:
    """`round_mode` applies only to float8e8m0, which is refused."""
    if x.dtype != types[0] and ir.STRING in (x.dtype, types[0]):
        raise NotImplementedError("casts to and from strings are not supported")
    return narrowed(x, narrow, saturate) if narrow else x


@rule("BitCast")
def bitcast(x: Value, *, to: int, types: Sequence[ir.DType]) -> Value:
    x = ir.convert(x, ir.U8) if x.dtype == ir.BOOL else x
    return ir.bitcast(x, ir.U8 if types[0] == ir.BOOL else types[0])


@rule("IsInf")
def is_infinite(x: Value, *, detect_negative: int = 1, detect_positive: int = 1) -> Value:
    below, above = ir.equal(x, -np.inf), ir.equal(x, np.inf)
    return below & bool(detect_negative) | above & bool(detect_positive)


@rule("Clip")
def clip(x: Value, min: Value | None = None, max: Value | None = None) -> Value:
    for bound, limit in [(min, ir.maximum), (max, ir.minimum)]:
        x = x if bound is None else limit(x, ir.convert(scalar(bound), x.dtype))
    return x


@rule("PRelu")
def parametric_relu(x: Value, slope: Value) -> Value:
    return ir.select(x < 0, x * slope, x)


def _activation(operator: str) -> Callable[[Callable[..., Value]], Callable[..., Any]]:
    return lambda lower: rule(operator)(in_float32(lower))


@_activation("LeakyRelu")
def leaky_relu(x: Value, *, alpha: float = 0.01) -> Value:
    return ir.select(x < 0, x * alpha, x)


@_activation("ThresholdedRelu")
def thresholded_relu(x: Value, *, alpha: float = 1.0) -> Value:
    return ir.select(x > alpha, x, 0)


@_activation("Elu")
def elu(x: Value, *, alpha: float = 1.0) -> Value:
    return ir.select(x < 0, ir.expm1(ir.minimum(x, 0)) * alpha, x)


@_activation("Selu")
def selu(x: Value, *, alpha: float = 1.6732632, gamma: float = 1.050701) -> Any:
    return elu(x, alpha=alpha) * gamma


@_activation("HardSigmoid")
def hard_sigmoid(x: Value, *, alpha: float = 0.2, beta: float = 0.5) -> Value:
    return ir.minimum(ir.maximum(x * alpha + beta, 0), 1)


@_activation("HardSwish")
def hard_swish(x: Value) -> Any:
    return x * hard_sigmoid(x, alpha=1 / 6)


@_activation("Gelu")
def gelu(x: Value, *, approximate: str = "none") -> Value:
    """Spelt without `1 + erf` or `1 + tanh`, which would cancel for negative inputs."""
    if one_of(approximate, "approximation", "none", "tanh") == "none":
        return x * 0.5 * ir.erfc(x * -math.sqrt(0.5))
    return x * ir.logistic((x + x * x * x * 0.044715) * math.sqrt(8 / math.pi))
