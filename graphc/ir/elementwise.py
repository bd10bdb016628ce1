"""Elementwise primitives. Their operands have one shape, or are scalars.

Every one is total: no input traps or is undefined, so a kernel may compute lanes that it then
discards. Ops that must fail (integer division by zero) say so with a `check`.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from graphc import ir
from graphc.ir import sizes, types
from graphc.ir.core import Operand, Primitive, Value, constant
from graphc.ir.errors import ShapeError
from graphc.ir.sizes import Expr, Shape, Size
from graphc.ir.types import (
    ANY,
    BITS,
    BOOL,
    FLOATS,
    INEXACT,
    INTEGERS,
    NUMBERS,
    REALS,
    Array,
    DType,
    TensorType,
)


@dataclass(eq=False, repr=False)
class Elementwise(Primitive):
    # Roughly the vector instructions that one application takes. Fusion weighs recomputing by it.
    cost: int = 1

    def __call__(self, *operands: Operand) -> Value:
        """Apply with NumPy's broadcasting. Python numbers and sizes take the tensors' dtype."""
        return self.emit(*align(_as_values(operands)))


def _as_values(operands: Sequence[Operand]) -> list[Value]:
    dtype = next(x.dtype for x in operands if isinstance(x, Value))
    return [as_value(x, dtype) for x in operands]


def as_value(operand: Operand, dtype: DType) -> Value:
    if isinstance(operand, Value):
        return operand
    return ir.from_size(operand, dtype) if isinstance(operand, Expr) else constant(operand, dtype)


def align(values: Sequence[Value]) -> Sequence[Value]:
    """Broadcast all but the scalars to one shape."""
    shapes = list(dict.fromkeys(x.shape for x in values if x.shape))
    if len(shapes) <= 1:
        return values
    shape = ir.broadcast_shapes(*shapes)
    return [ir.stretch_to(x, shape) if x.shape else x for x in values]


def _common_shape(operands: Sequence[TensorType]) -> Shape:
    shapes = {x.shape for x in operands if x.shape}
    if len(shapes) > 1:
        raise ShapeError(f"shapes differ: {', '.join(map(str, operands))}")
    return shapes.pop() if shapes else ()


def common_dtype(name: str, allowed: frozenset[DType], operands: Sequence[TensorType]) -> DType:
    dtype = operands[0].dtype
    if any(x.dtype != dtype for x in operands):
        raise TypeError(f"{name} needs one dtype, not {', '.join(map(str, operands))}")
    if dtype not in allowed:
        raise TypeError(f"{name} is not defined on {types.DTYPE_NAMES[dtype]}")
    return dtype


def _lift_to_sizes(function: Callable[..., Size]) -> Callable[..., Any]:
    def element(*items: Size | None) -> Size | None:
        return None if None in items else function(*items)

    return lambda *arrays: np.frompyfunc(element, len(arrays), 1)(*arrays)


def _define(
    name: str,
    allowed: frozenset[DType],
    numpy: Callable[..., Any],
    vjp: Callable[..., Sequence[Value | None]] | None = None,
    *,
    result: DType | None = None,
    cost: int = 1,
    on_sizes: Callable[..., Size] | None = None,
) -> Elementwise:
    def type_rule(*operands: TensorType) -> TensorType:
        dtype = common_dtype(name, allowed, operands)
        return TensorType(dtype if result is None else result, _common_shape(operands))

    lifted = _lift_to_sizes(on_sizes) if on_sizes else None
    return Elementwise(name, type_rule, numpy, vjp, on_sizes=lifted, cost=cost)


def _in_double(function: Callable[[float], float]) -> Callable[[Array], Any]:
    return np.vectorize(function, otypes=[np.float64])


def _shift(function: np.ufunc) -> Callable[[Array, Array], Any]:
    return lambda x, count: function(x, np.clip(count, 0, 8 * x.itemsize - 1))


def _choose_gradient(grad: Value, first: Value) -> list[Value]:
    return [select(first, grad, 0), select(first, 0, grad)]


def _pow_vjp(grad: Value, out: Value, x: Value, y: Value) -> list[Value]:
    defined = x > 0 if x.dtype in FLOATS else not_equal(x, 0)
    return [grad * y * pow(x, y - 1), grad * out * log(select(defined, x, 1))]


def _atan2_vjp(grad: Value, out: Value, y: Value, x: Value) -> list[Value]:
    scale = grad / (x * x + y * y)
    return [x * scale, -y * scale]


def _erf_slope(x: Value) -> Value:
    return exp(-(x * x)) * (2 / math.sqrt(math.pi))


_ORDERED = REALS | {BOOL}

neg = _define("neg", NUMBERS, np.negative, lambda g, out, x: [-g], on_sizes=lambda x: -x)
abs = _define("abs", REALS, np.abs, lambda g, out, x: [g * sign(x)])
floor = _define("floor", FLOATS, np.floor)
ceil = _define("ceil", FLOATS, np.ceil)
round = _define("round", FLOATS, np.rint)  # halves go to the even neighbour

add = _define("add", NUMBERS, np.add, lambda g, out, x, y: [g, g], on_sizes=lambda x, y: x + y)
sub = _define(
    "sub", NUMBERS, np.subtract, lambda g, out, x, y: [g, -g], on_sizes=lambda x, y: x - y
)
mul = _define(
    "mul", NUMBERS, np.multiply, lambda g, out, x, y: [g * y, g * x], on_sizes=lambda x, y: x * y
)
div = _define("div", INEXACT, np.divide, lambda g, out, x, y: [g / y, -g * out / y], cost=4)
# On integers, both give zero for a zero divisor.
floor_div = _define("floor_div", INTEGERS, np.floor_divide, cost=30, on_sizes=sizes.floor_div)
floor_mod = _define(
    "floor_mod",
    REALS,
    np.mod,
    lambda g, out, x, y: [g, -g * floor(x / y)],
    cost=30,
    on_sizes=sizes.floor_mod,
)
# NaN wins from either side. A tie sends the gradient to the first operand.
maximum = _define(
    "maximum",
    _ORDERED,
    np.maximum,
    lambda g, out, x, y: _choose_gradient(g, x >= y),
    on_sizes=sizes.maximum,
)
minimum = _define(
    "minimum",
    _ORDERED,
    np.minimum,
    lambda g, out, x, y: _choose_gradient(g, x <= y),
    on_sizes=sizes.minimum,
)

sqrt = _define("sqrt", INEXACT, np.sqrt, lambda g, out, x: [g * 0.5 / out], cost=4)
exp = _define("exp", INEXACT, np.exp, lambda g, out, x: [g * out], cost=12)
expm1 = _define("expm1", INEXACT, np.expm1, lambda g, out, x: [g * exp(x)], cost=16)
log = _define("log", INEXACT, np.log, lambda g, out, x: [g / x], cost=20)
log1p = _define("log1p", INEXACT, np.log1p, lambda g, out, x: [g / (1 + x)], cost=24)
tanh = _define("tanh", INEXACT, np.tanh, lambda g, out, x: [g * (1 - out * out)], cost=16)
logistic = _define(
    "logistic",
    INEXACT,
    lambda x: 1 / (1 + np.exp(-x)),
    lambda g, out, x: [g * out * (1 - out)],
    cost=16,
)
sin = _define("sin", INEXACT, np.sin, lambda g, out, x: [g * cos(x)], cost=24)
cos: Elementwise = _define("cos", INEXACT, np.cos, lambda g, out, x: [-g * sin(x)], cost=24)
atan2 = _define("atan2", FLOATS, np.arctan2, _atan2_vjp, cost=30)
erf = _define("erf", FLOATS, _in_double(math.erf), lambda g, out, x: [g * _erf_slope(x)], cost=24)
erfc = _define(
    "erfc", FLOATS, _in_double(math.erfc), lambda g, out, x: [-g * _erf_slope(x)], cost=36
)
pow = _define("pow", INEXACT, np.power, _pow_vjp, cost=60)

and_ = _define("and", BITS, np.bitwise_and)
or_ = _define("or", BITS, np.bitwise_or)
xor = _define("xor", BITS, np.bitwise_xor)
not_ = _define("not", BITS, np.invert)
# The count is clamped to the type's width. Signed types shift their sign in from the left.
shift_left = _define("shift_left", INTEGERS, _shift(np.left_shift))
shift_right = _define("shift_right", INTEGERS, _shift(np.right_shift))

equal = _define("equal", ANY, np.equal, result=BOOL)
not_equal = _define("not_equal", ANY, np.not_equal, result=BOOL)
less = _define("less", REALS, np.less, result=BOOL)
less_equal = _define("less_equal", REALS, np.less_equal, result=BOOL)

PHILOX_ROUNDS = 10
PHILOX_MULTIPLIERS = (0xD2511F53, 0xCD9E8D57)
PHILOX_KEY_STEPS = (0x9E3779B9, 0xBB67AE85)


def philox_words(position: Any, key: Any, stream: Any) -> list[Any]:
    """The four words of the Philox-4x32 block that holds word `position`, each in 64 bits.

    Written over operators alone, so that NumPy arrays and a kernel's vectors both run it.
    """
    low = 0xFFFFFFFF
    block = position >> 2
    words, keys = [block & low, block >> 32, stream & low, stream >> 32], [key & low, key >> 32]
    for _ in range(PHILOX_ROUNDS):
        a, b = words[0] * PHILOX_MULTIPLIERS[0], words[2] * PHILOX_MULTIPLIERS[1]
        words = [(b >> 32) ^ words[1] ^ keys[0], b & low, (a >> 32) ^ words[3] ^ keys[1], a & low]
        keys = [(part + step) & low for part, step in zip(keys, PHILOX_KEY_STEPS, strict=True)]
    return words


def _random_bits(position: Array, key: Array, stream: Array) -> Any:
    return np.choose((position & 3).astype(np.intp), philox_words(position, key, stream))


# Word `position` of the random stream that `key` and `stream` name, as TensorFlow numbers it.
random_bits = _define(
    "random_bits", frozenset({types.U64}), _random_bits, result=types.U32, cost=150
)


def _select_type(condition: TensorType, a: TensorType, b: TensorType) -> TensorType:
    common_dtype("select's condition", frozenset({BOOL}), [condition])
    return TensorType(common_dtype("select", ANY, [a, b]), _common_shape([condition, a, b]))


SELECT = Elementwise(
    "select", _select_type, np.where, lambda g, out, c, a, b: [None, *_choose_gradient(g, c)]
)


def select(condition: Value, if_true: Operand, if_false: Operand) -> Value:
    """At least one of the two choices is a tensor."""
    return SELECT.emit(*align([condition, *_as_values([if_true, if_false])]))


def _convert_type(x: TensorType, dtype: DType) -> TensorType:
    if types.STRING in (x.dtype, dtype):
        raise TypeError("strings cannot be cast")
    return TensorType(dtype, x.shape)


def _convert(x: Array, dtype: DType) -> Array:
    if x.dtype in types.COMPLEX and dtype not in types.COMPLEX:
        x = x.real
    if x.dtype in FLOATS and dtype in INTEGERS and dtype.itemsize < 4:
        x = x.astype(np.int32)
    return x.astype(dtype)


# Floats become integers by truncation; out of range, the result is some unspecified integer.
CONVERT = Elementwise(
    "convert",
    _convert_type,
    _convert,
    lambda g, out, x, dtype: [convert(g, x.dtype)],
    on_sizes=lambda x, dtype: x if dtype in (types.I32, types.I64) else None,
)


def convert(x: Value, dtype: DType) -> Value:
    return x if x.dtype == dtype else CONVERT.emit(x, dtype=dtype)


def _bitcast_type(x: TensorType, dtype: DType) -> TensorType:
    if x.dtype.itemsize != dtype.itemsize or not {x.dtype, dtype} <= REALS:
        raise TypeError(f"cannot reinterpret {x.dtype} as {dtype}")
    return TensorType(dtype, x.shape)


BITCAST = Elementwise("bitcast", _bitcast_type, lambda x, dtype: x.view(dtype))


def bitcast(x: Value, dtype: DType) -> Value:
    return x if x.dtype == dtype else BITCAST.emit(x, dtype=dtype)


def sign(x: Value) -> Value:
    """-1, 0 or 1, and NaN for NaN."""
    flat = ir.stop_gradient(x)
    return select(x > 0, 1, flat if x.dtype in types.UNSIGNED else select(x < 0, -1, flat))


def is_nan(x: Value) -> Value:
    return not_equal(x, x)
