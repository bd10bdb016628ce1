"""Where a TensorProto lists the values of each dtype."""

from __future__ import annotations

from typing import Any

import numpy as np

from graphc import ir

# The field, and the type of its items, which may be bits or parts.
_FIELDS: dict[ir.DType, tuple[str, ir.DType]] = {
    ir.F32: ("float_val", ir.F32),
    ir.F64: ("double_val", ir.F64),
    ir.F16: ("half_val", ir.U16),
    ir.BF16: ("half_val", ir.U16),
    ir.C64: ("scomplex_val", ir.F32),
    ir.C128: ("dcomplex_val", ir.F64),
    ir.I64: ("int64_val", ir.I64),
    ir.U32: ("uint32_val", ir.U32),
    ir.U64: ("uint64_val", ir.U64),
    ir.BOOL: ("bool_val", ir.BOOL),
    ir.STRING: ("string_val", ir.STRING),
    **{dtype: ("int_val", dtype) for dtype in (ir.I8, ir.I16, ir.I32, ir.U8, ir.U16)},
}


def listed_values(tensor: Any, dtype: ir.DType) -> ir.Array:
    field, item = _FIELDS[dtype]
    if dtype == ir.STRING:
        return np.array(list(tensor.string_val), dtype)
    values = np.array(getattr(tensor, field), item if item not in ir.BITS else None)
    return values.astype(item, copy=False).view(dtype)


def list_values(tensor: Any, values: ir.Array) -> None:
    field, item = _FIELDS[values.dtype]
    getattr(tensor, field).extend(values.ravel().view(item).tolist())
