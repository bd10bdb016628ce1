"""Making complex numbers and taking them apart."""

from __future__ import annotations

from graphc import ir
from graphc.graph.registry import INDICES, OpDef, op
from graphc.ir import Value
from graphc.ir import complex as cx
from graphc.ops.arrays.shapes import Transpose
from graphc.ops.math.numerics import Lowering

PARTS = frozenset(cx.COMPLEX_OF)


def _of_type(x: Value, dtype: ir.DType) -> Value:
    if x.dtype != dtype:
        raise TypeError(f"the result is {x.dtype}, but Tout is {dtype}")
    return x


@op("Complex", "T, T -> Tout", T=PARTS, Tout=ir.COMPLEX)
def Complex(real: Value, imag: Value, *, Tout: ir.DType = ir.C64) -> Value:
    return _of_type(cx.complex(real, imag), Tout)


@op("Conj", "T -> T", T=ir.COMPLEX)
def Conj(input: Value) -> Value:
    return cx.conj(input)


@op("ConjugateTranspose", "T, Tperm -> T", Tperm=INDICES)
def ConjugateTranspose(x: Value, perm: Value) -> Value:
    return cx.conj(Transpose.lower(x, perm))


@op("ComplexAbs", "T -> Tout", T=ir.COMPLEX, Tout=PARTS)
def ComplexAbs(x: Value, *, Tout: ir.DType = ir.F32) -> Value:
    return _of_type(cx.magnitude(x), Tout)


def _real_valued(name: str, function: Lowering) -> OpDef:
    def lower(input: Value, *, Tout: ir.DType = ir.F32) -> Value:
        return _of_type(function(input), Tout)

    return op(name, "T -> Tout", T=ir.COMPLEX, Tout=PARTS)(lower)


Real = _real_valued("Real", cx.real)
Imag = _real_valued("Imag", cx.imag)
Angle = _real_valued("Angle", lambda z: ir.atan2(cx.imag(z), cx.real(z)))
