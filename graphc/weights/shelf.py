"""Keeps a model's weights out of memory, for the compilations that may still need them.

Code reads packed copies, so an original is read once for each compilation. In between it lies in a
temporary file that has no name, and that nothing else can therefore change. It is still an ordinary
read-only array: reading it brings its pages in, and `put_back` lets them go.
"""

from __future__ import annotations

import contextlib
import ctypes
import mmap
import os
import tempfile
from collections.abc import Iterable, Iterator
from typing import IO, Any, BinaryIO

import numpy as np

Array = np.ndarray[Any, Any]

# A smaller array is not worth a file.
_LEAST_BYTES = 1 << 17
# Linux caches what one call writes as a unit, and brings all of it in when any of it is read.
_CHUNK_BYTES = 1 << 16
_PIECE_BYTES = 1 << 22
_MAP_FIXED = 0x10

_libc = ctypes.CDLL(None, use_errno=True)
_libc.mmap.restype = ctypes.c_void_p
_libc.mmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t, *[ctypes.c_int] * 3, ctypes.c_long]


class _Mapping(mmap.mmap):
    @classmethod
    def of(cls, file: IO[bytes]) -> _Mapping:
        """Python's own mapping of a file keeps a descriptor open, and a process has few of those."""
        mapping = cls(-1, file.tell(), mmap.MAP_PRIVATE, mmap.PROT_READ)
        start, flags = np.frombuffer(mapping, np.uint8).ctypes.data, mmap.MAP_SHARED | _MAP_FIXED
        if _libc.mmap(start, len(mapping), mmap.PROT_READ, flags, file.fileno(), 0) != start:
            raise OSError(ctypes.get_errno(), "cannot map a temporary file")
        return mapping


def _mapping_behind(array: Any) -> _Mapping | None:
    while array is not None and not isinstance(array, _Mapping):
        array = getattr(array, "base", None)
    return array


def is_shelved(array: Array) -> bool:
    return _mapping_behind(array) is not None


def _stored(chunks: Iterable[bytes | memoryview]) -> _Mapping | None:
    """None if there is no folder to write to, or no room in it."""
    folder = os.environ.get("TMPDIR") or "/var/tmp"  # /tmp is often memory itself.
    with contextlib.suppress(OSError), tempfile.TemporaryFile(dir=folder) as file:
        file.writelines(chunks)
        file.flush()
        return _Mapping.of(file)
    return None


def shelve(array: Array) -> Array:
    """An equal array on the shelf. It stays as it is if it is small, or the disk will not take it."""
    is_broadcast = not all(array.squeeze().strides)
    if array.nbytes < _LEAST_BYTES or is_broadcast or array.dtype.hasobject or is_shelved(array):
        return array
    order = np.argsort(np.negative(array.strides), kind="stable")
    dense = np.ascontiguousarray(array.transpose(order))
    data = dense.reshape(-1).view(np.uint8).data
    mapping = _stored(data[at : at + _CHUNK_BYTES] for at in range(0, len(data), _CHUNK_BYTES))
    if mapping is None:
        return array
    return np.ndarray(dense.shape, dense.dtype, mapping).transpose(np.argsort(order))


def read(file: BinaryIO, offset: int, size: int) -> Array:
    """Shelves up to `size` bytes of a file, without holding them all on the way."""
    file.seek(offset)
    chunks = (file.read(min(left, _CHUNK_BYTES)) for left in range(size, 0, -_CHUNK_BYTES))
    if size >= _LEAST_BYTES and (mapping := _stored(chunks)) is not None:
        return np.ndarray(len(mapping), np.uint8, mapping)
    file.seek(offset)
    return np.fromfile(file, np.uint8, size)


def put_back(array: Array) -> None:
    if (mapping := _mapping_behind(array)) is not None:
        mapping.madvise(mmap.MADV_DONTNEED)


def derived(result: Array, *sources: Array) -> Array:
    """What has been computed from shelved arrays goes on the shelf with them."""
    for source in sources:
        put_back(source)
    return shelve(result) if any(map(is_shelved, sources)) else result


def pieces(array: Array) -> Iterator[tuple[slice, ...]]:
    """Indices that cover `array` in the order of its memory. Each is put back before the next."""
    spans = [
        abs(stride) * (size - 1) for stride, size in zip(array.strides, array.shape, strict=True)
    ]
    axis = spans.index(max(spans))
    step = max(1, _PIECE_BYTES // max(abs(array.strides[axis]), 1))
    for start in range(0, array.shape[axis], step):
        try:
            yield (*[slice(None)] * axis, slice(start, start + step))
        finally:
            put_back(array)


def copy_out(array: Array, out: Array) -> None:
    for index in pieces(array):
        out[index] = array[index]
