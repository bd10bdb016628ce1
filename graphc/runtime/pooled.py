"""Arrays that each step makes anew. Large ones reuse the buffers of results."""

from __future__ import annotations

import math

import numpy as np

from graphc import ir
from graphc.runtime.buffers import ALIGNMENT, address, result_buffer

# From here on, the faults of fresh pages cost more than finding used ones.
_POOLED_BYTES = 1 << 18


def pooled_empty(shape: tuple[int, ...], dtype: ir.DType) -> ir.Array:
    size = math.prod(shape) * dtype.itemsize
    if size < _POOLED_BYTES or dtype.hasobject:
        return np.empty(shape, dtype)
    raw = result_buffer(size + ALIGNMENT)
    return np.ndarray(shape, dtype, raw, -address(raw) % ALIGNMENT)
