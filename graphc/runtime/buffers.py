"""Memory that generated code works in."""

from __future__ import annotations

import math

import numpy as np

from graphc import ir

# A cache line, and the widest vector: an access that straddles two lines costs twice as much.
ALIGNMENT = 64


def address(array: ir.Array) -> int:
    return int(array.__array_interface__["data"][0])


def aligned_empty(shape: tuple[int, ...], dtype: ir.DType) -> ir.Array:
    size = math.prod(shape) * dtype.itemsize
    raw = np.empty(size + ALIGNMENT, np.uint8)
    return np.ndarray(shape, dtype, raw, -address(raw) % ALIGNMENT)


def aligned_copy(array: ir.Array) -> ir.Array:
    if array.dtype == ir.STRING:
        return array.copy()
    copy = aligned_empty(array.shape, array.dtype)
    copy[...] = array
    return copy
