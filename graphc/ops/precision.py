"""Multi-step arithmetic on 16-bit floats runs in float32, and rounds once at the end."""

from __future__ import annotations

from graphc import ir
from graphc.ir import Value

HALVES = frozenset({ir.F16, ir.BF16})


def working_dtype(dtype: ir.DType) -> ir.DType:
    return ir.F32 if dtype in HALVES else dtype


def widen(x: Value) -> Value:
    return ir.convert(x, working_dtype(x.dtype))
