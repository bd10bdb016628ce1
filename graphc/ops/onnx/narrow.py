"""Element types that the IR lacks: integers of 2 and 4 bits, and floats of 4 and 8.

A wider type carries their values exactly. Only a conversion to one of them has work to do.
"""

from __future__ import annotations

from typing import Any

import ml_dtypes
import numpy as np

from graphc import ir
from graphc.graph.dtypes import float_info
from graphc.ir import Value
from graphc.ops.precision import widen

_FLOATS = ("float4_e2m1fn", "float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz")
CARRIERS = {"int2": ir.I8, "int4": ir.I8, "uint2": ir.U8, "uint4": ir.U8} | dict.fromkeys(
    _FLOATS, ir.F32
)


def integer_limits(type: str) -> tuple[int, int]:
    info: Any = ml_dtypes.iinfo
    return info(type).min, info(type).max


def narrowed(x: Value, type: str, saturate: int) -> Value:
    """Integers wrap around. Floats round to the nearest even, and overflow unless they saturate."""
    if type not in _FLOATS:
        low, high = integer_limits(type)
        return ((ir.convert(x, ir.I64) - low) & (high - low)) + low
    x = widen(x) if x.dtype in ir.FLOATS else ir.convert(x, ir.F64)
    info, bits = float_info(np.dtype(type)), np.dtype(f"u{x.dtype.itemsize}")
    top = float(info.max)
    bounded = ir.minimum(ir.maximum(x, -2 * top), 2 * top)
    exponent = ir.bitcast(bounded, bits) & ir.bitcast(ir.constant(np.inf, x.dtype), bits)
    spacing = ir.maximum(ir.bitcast(exponent, x.dtype), float(info.tiny)) * float(info.eps)
    y = ir.round(bounded / spacing) * spacing
    # Only e5m2 has infinities, e2m1 has no NaN either, and "uz" means an unsigned zero.
    beyond = (
        top if saturate or type == "float4_e2m1fn" else np.inf if type == "float8_e5m2" else np.nan
    )
    y = ir.select(ir.abs(y) > top, ir.sign(y) * beyond, y)
    return ir.select(ir.equal(y, 0), 0, y) if type.endswith("uz") else y
