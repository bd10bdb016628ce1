"""TFRecord files. A record is its length in 8 bytes, then its data, each followed by a checksum."""

from __future__ import annotations

import contextlib
import os
import struct
import threading
import weakref
import zlib
from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from graphc import ir
from graphc.formats.checksums import crc32c, mask, masked_crc32c
from graphc.formats.files import Draft
from graphc.formats.streams import (
    WINDOW_BITS,
    DamagedFileError,
    FilePath,
    check_compression,
    cut,
    read_pieces,
)
from graphc.ir.loop_builder import Builder
from graphc.ir.loops import Var
from graphc.runtime.routines import Cell, Memory, routine

_HEADER, _FOOTER = struct.Struct("<QI"), struct.Struct("<I")
OVERHEAD = _HEADER.size + _FOOTER.size


def _length_checksum(length: int) -> int:
    return masked_crc32c(length.to_bytes(8, "little"))


def frame(record: bytes) -> bytes:
    """A record as an uncompressed file holds it."""
    header = _HEADER.pack(len(record), _length_checksum(len(record)))
    return header + record + _FOOTER.pack(masked_crc32c(record))


def _finish(draft: Draft, compressor: Any, process: int) -> None:
    """A forked process that exits must not end its parent's file."""
    if os.getpid() == process and not draft.file.closed:
        with contextlib.closing(draft):
            draft.file.write(compressor.flush() if compressor else b"")
            draft.publish()


# By their files' real paths.
_writers: weakref.WeakValueDictionary[str, RecordWriter] = weakref.WeakValueDictionary()


class RecordWriter:
    """The file takes its name when it is first flushed or closed, or when this process reads it.

    So a program that dies while it converts a data set leaves no file that looks complete.
    `tuning` is for `zlib.compressobj`.
    """

    def __init__(self, path: FilePath, compression: str = "", **tuning: int) -> None:
        check_compression(compression)
        bits = WINDOW_BITS.get(compression)
        self._compressor = zlib.compressobj(**{"wbits": bits, **tuning}) if bits else None  # type: ignore[arg-type]
        self._draft, self._lock = Draft(path), threading.Lock()
        _writers[str(self._draft.target)] = self
        # Programs often leave their writers open.
        weakref.finalize(self, _finish, self._draft, self._compressor, os.getpid())

    def _put(self, data: bytes, publishes: bool = False) -> None:
        """After a failure the file has a gap, so it takes no more."""
        try:
            self._draft.file.write(data)
            if publishes:
                self._draft.publish()
        except OSError:
            self._draft.close()
            raise

    def write(self, record: bytes) -> None:
        data = frame(record)
        with self._lock:
            self._put(self._compressor.compress(data) if self._compressor else data)

    def flush(self) -> None:
        with self._lock:
            if not self.closed:
                rest = self._compressor.flush(zlib.Z_SYNC_FLUSH) if self._compressor else b""
                self._put(rest, publishes=True)

    @property
    def closed(self) -> bool:
        return self._draft.file.closed

    def close(self) -> None:
        with self._lock:
            _finish(self._draft, self._compressor, os.getpid())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


@routine(data=ir.U8, found=ir.I64)
def _find_records(b: Builder, data: Memory, size: Var, found: Memory) -> Var:
    """Counts the whole records. Each gets a row: its data's start and end, and its two checksums."""
    position, count = Cell(b), Cell(b)
    with b.repeat():
        at = position.value
        b.break_if(size - at < OVERHEAD)
        length = b.load(data.address(at), ir.I64)
        b.break_if((length < 0) | (length > size - at - OVERHEAD))
        start = at + _HEADER.size
        stored = [b.load(data.address(x), ir.U32).convert(ir.I64) for x in (at + 8, start + length)]
        for column, value in enumerate([start, start + length, *stored]):
            found[count.value * 4 + column] = value
        position.set(at + length + OVERHEAD)
        count.set(count.value + 1)
    return count.value


def _intact_records(data: bytes) -> tuple[ir.Array, int, bool]:
    """The records at the start of `data`, the bytes that they take, and whether a bad one follows."""
    octets = np.frombuffer(data, ir.U8)
    found = np.empty((len(data) // OVERHEAD, 4), ir.I64)
    found = found[: _find_records.call(octets, len(data), found)]
    records = cut(octets, found[:, :2])
    lengths, which = np.unique(found[:, 1] - found[:, 0], return_inverse=True)
    is_good = np.array(list(map(_length_checksum, lengths.tolist())), ir.I64)[which] == found[:, 2]
    is_good &= mask(np.fromiter(map(crc32c, records.tolist()), ir.U32)) == found[:, 3]
    count = len(found) if is_good.all() else int(is_good.argmin())
    used = int(found[count - 1, 1]) + _FOOTER.size if count else 0
    return records[:count], used, count < len(found)


def read_blocks(path: FilePath, compression: str = "") -> Iterator[ir.Array]:
    """Arrays of records. All those before a damaged one come out before the `DamagedFileError`."""
    if _writers and (writer := _writers.get(os.path.realpath(path))):
        writer.flush()
    pending: list[bytes] = []
    offset, held, needed = 0, 0, _HEADER.size
    for piece in read_pieces(path, compression):
        pending.append(piece)
        held += len(piece)
        if held < needed:
            continue
        data = b"".join(pending)
        records, used, is_damaged = _intact_records(data)
        if len(records):
            yield records
        pending, offset, held, needed = [data[used:]], offset + used, held - used, _HEADER.size
        if held >= _HEADER.size:
            length, checksum = _HEADER.unpack_from(data, used)
            if is_damaged or checksum != _length_checksum(length):
                is_gzip = not offset and data.startswith(b"\x1f\x8b")
                hint = '; it looks compressed, so pass the compression type "GZIP"' * is_gzip
                raise DamagedFileError(f"corrupted record at {offset} of {path}{hint}")
            needed = length + OVERHEAD
    if held:
        raise DamagedFileError(f"truncated record at {offset} of {path}")


def read_records(path: FilePath, compression: str = "") -> Iterator[bytes]:
    for block in read_blocks(path, compression):
        yield from block.tolist()
