"""Complex numbers from their parts, and back. `passes.expand_complex` removes them all.

A gradient is a plain derivative: for z = x + iy and a real loss it is d/dx - i d/dy.
"""

from __future__ import annotations

import numpy as np

from graphc import ir
from graphc.ir.core import Value
from graphc.ir.elementwise import Elementwise, common_dtype
from graphc.ir.types import COMPLEX, PART_OF, Array, DType, TensorType

COMPLEX_OF: dict[DType, DType] = {part: whole for whole, part in PART_OF.items()}


def _complex_type(re: TensorType, im: TensorType) -> TensorType:
    dtype = COMPLEX_OF[common_dtype("complex", frozenset(COMPLEX_OF), [re, im])]
    assert ir.add.type_rule is not None
    return TensorType(dtype, ir.add.type_rule(re, im).shape)


def _complex(re: Array, im: Array) -> Array:
    """`re + 1j * im` would let an infinite part spoil the other."""
    result = np.empty(np.broadcast_shapes(re.shape, im.shape), COMPLEX_OF[re.dtype])
    result.real, result.imag = re, im
    return result


def _part_type(z: TensorType) -> TensorType:
    return TensorType(PART_OF[common_dtype("a complex number's part", COMPLEX, [z])], z.shape)


complex: Elementwise = Elementwise(
    "complex", _complex_type, _complex, lambda g, out, re, im: [real(g), -imag(g)]
)
real: Elementwise = Elementwise("real", _part_type, np.real, lambda g, out, z: [complex(g, 0)])
imag: Elementwise = Elementwise("imag", _part_type, np.imag, lambda g, out, z: [complex(0, -g)])


def conj(x: Value) -> Value:
    return complex(real(x), -imag(x)) if x.dtype in COMPLEX else x


def copy_sign(size: Value, sign: Value) -> Value:
    """`size`, which is not negative, with the sign bit of `sign`."""
    return ir.select(ir.bitcast(sign, np.dtype(f"i{sign.dtype.itemsize}")) < 0, -size, size)


def hypot(x: Value, y: Value) -> Value:
    """The length of (x, y), without the overflow of squaring."""
    x, y = ir.abs(x), ir.abs(y)
    large = ir.maximum(x, y)
    ratio = ir.select(ir.equal(x, y), 1, ir.minimum(x, y) / large)
    infinite = ir.equal(x, np.inf) | ir.equal(y, np.inf)
    return ir.select(infinite, np.inf, large * ir.sqrt(1 + ratio * ratio))


def magnitude(x: Value) -> Value:
    """The absolute value of a real or complex number. It is flat at zero."""
    if x.dtype not in COMPLEX:
        return ir.abs(x)

    def rule(grads: list[Value], outputs: list[Value], inputs: list[Value]) -> list[Value]:
        scale = ir.select(ir.equal(outputs[0], 0), 0, grads[0] / outputs[0])
        return [complex(scale * real(inputs[0]), -scale * imag(inputs[0]))]

    return ir.with_derivative([hypot(real(x), imag(x))], [x], rule)[0]
