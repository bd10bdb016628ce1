"""Memory that generated code works in."""

from __future__ import annotations

import ctypes
import math
import sys

import numpy as np

from graphc import ir
from graphc.backends.cpu.frame import ARRAY_DATA
from graphc.weights.copies import shared_copy

# A cache line, and the widest vector: an access that straddles two lines costs twice as much.
ALIGNMENT = 64
# Where a PyArrayObject keeps the address of its elements. NumPy's own ways to ask take a microsecond.
_DATA_OFFSET = 8 * ARRAY_DATA
_SHARED_BYTES = 1 << 14
_word_at = ctypes.c_int64.from_address


def address(array: ir.Array) -> int:
    assert isinstance(array, np.ndarray)
    return _word_at(id(array) + _DATA_OFFSET).value


def bytes_of(array: ir.Array) -> ir.Array:
    """A view, which can be written through, if the array is contiguous. Otherwise a copy."""
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8)


def _aligned_in(raw: ir.Array, shape: tuple[int, ...], dtype: ir.DType) -> ir.Array:
    return np.ndarray(shape, dtype, raw, -address(raw) % ALIGNMENT)


def aligned_empty(shape: tuple[int, ...], dtype: ir.DType) -> ir.Array:
    size = math.prod(shape) * dtype.itemsize
    return _aligned_in(np.empty(size + ALIGNMENT, np.uint8), shape, dtype)


def aligned_copy(array: ir.Array) -> ir.Array:
    if array.dtype == ir.STRING:
        return array.copy()
    copy = aligned_empty(array.shape, array.dtype)
    copy[...] = array
    return copy


def as_constant(array: ir.Array) -> ir.Array:
    """`array` itself if generated code can read it well; a second copy of a huge one costs more."""
    is_placed = address(array) % ALIGNMENT == 0 or (array.nbytes > 1 << 24 and array.flags.aligned)
    if is_placed and array.flags.c_contiguous:
        return array
    return shared_copy(array) if array.nbytes >= _SHARED_BYTES else aligned_copy(array)


# The buffers behind recent large results, oldest first.
_recent: list[ir.Array] = []
_RECENT_COUNT, _RECENT_BYTES = 16, 256 << 20
_POOLED_BYTES = 1 << 18


def result_buffer(size: int) -> ir.Array:
    """Bytes for a result: those of an earlier one that nothing refers to any more, if any fit."""
    for buffer in reversed(_recent):
        # The list, the variable and the call hold three references. A live result holds another.
        if size <= buffer.size <= 2 * size and sys.getrefcount(buffer) == 3:
            return buffer
    buffer = np.empty(size, np.uint8)
    kept = [*_recent[1 - _RECENT_COUNT :], buffer]
    while sum(x.size for x in kept) > _RECENT_BYTES:
        del kept[0]
    _recent[:] = kept
    return buffer


def pooled_empty(shape: tuple[int, ...], dtype: ir.DType) -> ir.Array:
    """For an array that each step makes anew. A large one is spared the faults of fresh pages."""
    size = math.prod(shape) * dtype.itemsize
    if size < _POOLED_BYTES or dtype.hasobject:
        return np.empty(shape, dtype)
    return _aligned_in(result_buffer(size + ALIGNMENT), shape, dtype)
