"""Tensors as the short texts that TensorFlow prints for them."""

from __future__ import annotations

from typing import Any

import numpy as np

from graphc import ir

_ESCAPES = {code: f"\\{code:03o}" for code in (*range(32), 127)}
_ESCAPES |= {ord(x): f"\\{name}" for x, name in zip("\n\r\t\"'\\", "nrt\"'\\", strict=True)}
# The digits to try first, and those that always suffice to read a number back.
_DIGITS = {ir.F64: (15, 17), ir.F32: (6, 9)}


def _element(x: Any, dtype: ir.DType) -> str:
    if dtype == ir.STRING:
        return str(x.decode(errors="replace").translate(_ESCAPES))
    if dtype in ir.COMPLEX:
        return f"({_element(x.real, x.real.dtype)},{_element(x.imag, x.imag.dtype)})"
    if dtype not in ir.FLOATS:
        return str(int(x))
    wide = dtype if dtype in _DIGITS else ir.F32
    short, full = (f"{float(x):.{digits}g}" for digits in _DIGITS[wide])
    with np.errstate(over="ignore"):
        return short if wide.type(short) == wide.type(x) else full


def first_elements(array: ir.Array, limit: int) -> str:
    """As `Assert` and `Print` show it: "[1 2][3...]...". A negative limit shows all."""
    count = array.size if limit < 0 else min(limit, array.size)
    words = [_element(x, array.dtype) for x in array.flat[:count]]
    gap = " "
    if array.ndim > 1 and words:
        words[-1] += "..." * bool(count % array.shape[-1])
        for size in reversed(array.shape[1:]):
            words = [f"[{gap.join(words[at : at + size])}]" for at in range(0, len(words), size)]
            gap = ""
    return gap.join(words) + "..." * (count < array.size)


def edge_elements(array: ir.Array, limit: int) -> str:
    """As `tf.print` shows it: the first and last `limit` along each axis. Negative shows all."""
    quote = '"' * (array.dtype == ir.STRING)

    def show(part: Any, axis: int) -> str:
        if axis == array.ndim:
            return quote + _element(part, array.dtype) + quote
        is_cut = 0 <= 2 * limit < len(part)
        head, tail = (part[:limit], part[len(part) - limit :]) if is_cut else (part, [])
        items = [
            *(show(x, axis + 1) for x in head),
            *["..."] * is_cut,
            *(show(x, axis + 1) for x in tail),
        ]
        lines = array.ndim - axis - 1
        return "[" + ("\n" * lines + " " * (axis + 1) if lines else " ").join(items) + "]"

    return show(array[()], 0) if array.size else "[]"
