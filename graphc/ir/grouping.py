"""Primitives that only passes make, to say how a function is to run."""

from __future__ import annotations

import numpy as np

from graphc.ir.core import Primitive
from graphc.ir.reductions import identity_of
from graphc.ir.types import Array, TensorType

# One loop nest: only its results reach memory.
FUSED = Primitive("fused")
# `fused` nodes that run together, `tile` of their `rows` at a time.
TILED = Primitive("tiled")
# Its operand, laid out in memory here: fusion does not look through it.
STORE = Primitive("store", lambda x: x, lambda x: x, lambda g, out, x: [g])


def _partials(x: Array, combine: str, count: int) -> Array:
    parts = np.full((count, *x.shape), identity_of(combine, x.dtype), x.dtype)
    parts[0] = x
    return parts


# Any `count` tensors that combine to the operand, a reduction: one from each task of a `tiled`.
PARTIALS = Primitive(
    "partials", lambda x, combine, count: TensorType(x.dtype, (count, *x.shape)), _partials
)
