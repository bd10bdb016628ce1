"""The 16-bit floats, between their bits in a u16 and float32. Narrowing rounds to nearest even."""

from __future__ import annotations

from graphc import ir
from graphc.ir.loops import Var

# float32's exponent, in its place, less float16's; and that of float16's least normal number.
_REBIAS, _LEAST_NORMAL = 112 << 23, 113 << 23
_INFINITY, _NAN, _SIGN = 0x7C00, 0x7E00, 0x8000


def _drop_bits(bits: Var, count: int) -> Var:
    return (bits + ((1 << count - 1) - 1) + ((bits >> count) & 1)) >> count


def _widen_bfloat(x: Var) -> Var:
    return (x.convert(ir.U32) << 16).bitcast(ir.F32)


def _narrow_bfloat(x: Var) -> Var:
    return x.builder.select(x.differs(x), 0x7FC0, _drop_bits(x.bitcast(ir.U32), 16)).convert(ir.U16)


def _widen_half(x: Var) -> Var:
    b, bits = x.builder, x.convert(ir.U32)
    if b.converts_float16:
        return x.bitcast(ir.F16).convert(ir.F32)
    exponent, shifted = bits & _INFINITY, (bits & 0x7FFF) << 13
    normal = shifted + b.select(
        exponent.equals(_INFINITY), 2 * _REBIAS, b.constant(_REBIAS, ir.U32)
    )
    tiny = ((shifted + _LEAST_NORMAL).bitcast(ir.F32) - 2.0**-14).bitcast(ir.U32)
    return (b.select(exponent.equals(0), tiny, normal) | ((bits & _SIGN) << 16)).bitcast(ir.F32)


def _narrow_half(x: Var) -> Var:
    b, size = x.builder, abs(x)
    if b.converts_float16:
        return x.convert(ir.F16).bitcast(ir.U16)
    # Beside 0.5, the last bit of a float32 is worth what that of a tiny float16 is.
    tiny = (size + 0.5).bitcast(ir.U32) - 0x3F000000
    normal = b.minimum(_drop_bits(size.bitcast(ir.U32) - _REBIAS, 13), _INFINITY)
    bits = b.select(x.differs(x), _NAN, b.select(size < 2.0**-14, tiny, normal))
    return (bits | ((x.bitcast(ir.U32) >> 16) & _SIGN)).convert(ir.U16)


WIDEN = {ir.F16: _widen_half, ir.BF16: _widen_bfloat}
NARROW = {ir.F16: _narrow_half, ir.BF16: _narrow_bfloat}
