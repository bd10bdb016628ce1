"""How one element of a constant is spelled in the IR's text. Every bit survives the trip."""

from __future__ import annotations

import json
from typing import Any

import numpy as np

from graphc.ir.types import BOOL, COMPLEX, FLOATS, INTEGERS, PART_OF, STRING, DType


def show_element(element: Any, dtype: DType) -> str:
    if dtype in FLOATS:
        return _show_float(element, dtype)
    if dtype in COMPLEX:
        part = PART_OF[dtype]
        return f"({_show_float(element.real, part)}, {_show_float(element.imag, part)})"
    if dtype == STRING:
        return json.dumps(element.decode("latin-1"))
    return str(element).lower()


def _show_float(x: Any, dtype: DType) -> str:
    """The first spelling that reads back as the same bits. A NaN with a payload is its bits."""
    with np.errstate(all="ignore"):
        for text in (repr(float(str(x))), repr(float(x)), "-nan"):
            if dtype.type(float(text)).tobytes() == x.tobytes():
                return text
    return hex(np.asarray(x).view(f"u{dtype.itemsize}").item())


def read_element(text: str, dtype: DType) -> Any:
    """An element of any type but a complex one. Raises ValueError or OverflowError."""
    if dtype == STRING and text.startswith('"'):
        return json.loads(text).encode("latin-1")
    if dtype == BOOL and text in ("true", "false"):
        return text == "true"
    if dtype in INTEGERS:
        return dtype.type(int(text))
    if dtype in FLOATS and text.startswith("0x"):
        return np.asarray(int(text, 16), f"u{dtype.itemsize}").view(dtype)[()]
    if dtype in FLOATS:
        with np.errstate(over="ignore"):
            return dtype.type(float(text))
    raise ValueError(text)
