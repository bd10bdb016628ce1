"""Bitwise logic, shifts and reinterpreting bytes."""

from __future__ import annotations

import numpy as np

from graphc import ir
from graphc.graph.registry import op
from graphc.ir import Value
from graphc.ir import complex as cx
from graphc.ops.math.elementwise import binary, unary


def _as_unsigned(x: Value) -> Value:
    return ir.bitcast(x, np.dtype(f"u{x.dtype.itemsize}"))


def _population_count(x: Value) -> Value:
    """Sum the bits in pairs, then nibbles, then bytes; a product gathers the bytes at the top."""
    bits, width = _as_unsigned(x), x.dtype.itemsize
    each_byte = int.from_bytes(b"\x01" * width)
    for shift, mask in [(1, 0x55), (2, 0x33), (4, 0x0F)]:
        bits = (bits & mask * each_byte) + (bits >> shift & mask * each_byte)
    return ir.convert(bits * each_byte >> 8 * (width - 1), ir.U8)


BitwiseAnd = binary("BitwiseAnd", ir.INTEGERS, ir.and_)
BitwiseOr = binary("BitwiseOr", ir.INTEGERS, ir.or_)
BitwiseXor = binary("BitwiseXor", ir.INTEGERS, ir.xor)
Invert = unary("Invert", ir.INTEGERS, ir.not_)
LeftShift = binary("LeftShift", ir.INTEGERS, ir.shift_left)
RightShift = binary("RightShift", ir.INTEGERS, ir.shift_right)
PopulationCount = unary("PopulationCount", ir.INTEGERS, _population_count, "uint8")


def _reinterpret(x: Value, dtype: ir.DType, shape: ir.Shape) -> Value:
    """The little-endian bytes of a real tensor, as another of the same total size."""
    old, new = x.dtype.itemsize, dtype.itemsize
    bits, unsigned = _as_unsigned(x), np.dtype(f"u{new}")
    shifts = np.arange(0, 8 * max(old, new), 8 * min(old, new))
    if old > new:
        bits = ir.convert(ir.expand_dims(bits, -1) >> ir.constant(shifts, bits.dtype), unsigned)
    elif old < new:
        pieces = ir.convert(ir.reshape(bits, (*shape, new // old)), unsigned)
        bits = ir.reduce_sum(pieces << ir.constant(shifts, unsigned), [-1])
    return ir.bitcast(ir.reshape(bits, shape), dtype)


@op("Bitcast", "T -> type", T=ir.NUMBERS, type=ir.NUMBERS, differentiable=False)
def Bitcast(input: Value, *, type: ir.DType) -> Value:
    """A narrower type adds a last axis, and a wider one uses the last axis up."""
    old, new, shape = input.dtype.itemsize, type.itemsize, input.shape
    if old > new:
        shape = (*shape, old // new)
    elif old < new:
        shape = shape[:-1]
        input = ir.expect_shape(input, (*shape, new // old), f"a bitcast's input of {input.dtype}")
    if input.dtype in ir.COMPLEX:
        input = ir.stack([cx.real(input), cx.imag(input)], -1)
    if type not in ir.COMPLEX:
        return _reinterpret(input, type, shape)
    parts = _reinterpret(input, ir.types.PART_OF[type], (*shape, 2))
    return cx.complex(ir.index_axis(parts, -1, 0), ir.index_axis(parts, -1, 1))
