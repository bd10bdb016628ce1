"""The copies of large constants that generated code reads.

A model is compiled again for other shapes, and all its versions share these.
"""

from __future__ import annotations

import contextlib
import mmap
import weakref
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from graphc.weights import shelf
from graphc.weights.shelf import Array

# By type and a sample of their elements.
_copies: weakref.WeakValueDictionary[Any, Array] = weakref.WeakValueDictionary()
_SAMPLES = 64


def _allocate(shape: Sequence[int], dtype: np.dtype[Any]) -> Array:
    """Whole pages, which go back to the system with the array."""
    pages = mmap.mmap(-1, int(np.prod(shape)) * dtype.itemsize, mmap.MAP_PRIVATE)
    with contextlib.suppress(AttributeError, OSError):
        pages.madvise(mmap.MADV_HUGEPAGE)
    return np.ndarray(shape, dtype, pages)


def _side_by_side(copy: Array, parts: Sequence[Array], axis: int) -> Iterator[tuple[Array, Array]]:
    """Each piece of the parts, with its place in the copy."""
    places = np.split(copy, np.cumsum([x.shape[axis] for x in parts[:-1]], dtype=int), axis)
    for place, part in zip(places, parts, strict=True):
        for index in shelf.pieces(part):
            yield place[index], part[index]


def _have_same_bits(a: Array, b: Array) -> bool:
    size = a.dtype.itemsize
    bits = f"u{size}" if size <= 8 else f"V{size}"
    return np.array_equal(a.view(bits), b.view(bits))


def shared_copy(*parts: Array, axis: int = 0) -> Array:
    """The parts joined along `axis`, contiguous and aligned. Nothing may write to it."""
    shape = list(parts[0].shape)
    shape[axis] = sum(x.shape[axis] for x in parts)
    # Samples from all over a shelved array would bring all of it in.
    first = parts[0][next(shelf.pieces(parts[0]))]
    key = first.dtype, *shape, first.flat[:: first.size // _SAMPLES + 1].tobytes()
    copy = _copies.get(key)
    if copy is None or not all(_have_same_bits(*x) for x in _side_by_side(copy, parts, axis)):
        copy = _allocate(shape, first.dtype)
        for place, piece in _side_by_side(copy, parts, axis):
            place[...] = piece
        _copies[key] = copy
    return copy
