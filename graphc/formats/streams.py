"""Files that may be compressed, read a piece at a time, and cut into strings."""

from __future__ import annotations

import itertools
import os
import zlib
from collections.abc import Iterator, Sequence

import numpy as np

from graphc import ir
from graphc.ir.loop_builder import Builder
from graphc.ir.loops import POINTER, Var
from graphc.runtime.routines import Memory, counting, routine

FilePath = str | os.PathLike[str]

# Pieces stay in the second-level cache while they are checked, cut up and parsed.
PIECE_BYTES = 1 << 18
# What zlib calls each container.
WINDOW_BITS = {"ZLIB": zlib.MAX_WBITS, "GZIP": 16 + zlib.MAX_WBITS}


class DamagedFileError(Exception):
    """A file is truncated, or fails its checksum."""


def check_compression(compression: str) -> None:
    if compression and compression not in WINDOW_BITS:
        raise ValueError(f'compression_type must be "", "GZIP" or "ZLIB", not {compression!r}')


def read_pieces(path: FilePath, compression: str = "") -> Iterator[bytes]:
    check_compression(compression)
    with open(path, "rb", buffering=0) as file:
        pieces = iter(lambda: file.read(PIECE_BYTES), b"")
        yield from _inflated(pieces, path, compression) if compression else pieces


def _inflated(pieces: Iterator[bytes], path: FilePath, compression: str) -> Iterator[bytes]:
    """Files joined by `cat` hold one stream after another."""
    stream = None
    for piece in pieces:
        while piece or stream:
            stream = stream or zlib.decompressobj(WINDOW_BITS[compression])
            try:
                inflated = stream.decompress(piece, PIECE_BYTES)
            except zlib.error as error:
                raise DamagedFileError(f"{path} is not valid {compression} data: {error}") from None
            if inflated:
                yield inflated
            if stream.eof:
                piece, stream = stream.unused_data, None
            elif not (piece := stream.unconsumed_tail) and not inflated:
                break
    if stream:
        raise DamagedFileError(f"{path} is truncated: its {compression} stream does not end")


def bounds_of(strings: Sequence[bytes]) -> ir.Array:
    """Where each would start if they were joined, and where the last would end."""
    return np.fromiter(itertools.accumulate(map(len, strings), initial=0), ir.I64, len(strings) + 1)


@routine(data=ir.U8, spans=ir.I64, strings=POINTER)
def _cut(b: Builder, data: Memory, spans: Memory, count: Var, strings: Memory) -> int:
    with counting(b, count) as at:
        start, end = spans[at * 2], spans[at * 2 + 1]
        string = b.call("PyBytes_FromStringAndSize", POINTER, data.address(start), end - start)
        with b.when(string.equals(0)):
            b.leave(0)  # ctypes raises the MemoryError.
        b.call("Py_DecRef", None, strings[at])
        strings[at] = string
    return 0


def cut(data: ir.Array, spans: ir.Array) -> ir.Array:
    """A string for each row of `spans`, which is a start and an end within the bytes `data`."""
    strings = np.empty(len(spans), object)
    _cut.call(data, np.ascontiguousarray(spans, ir.I64), len(spans), strings)
    return strings
