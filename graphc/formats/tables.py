"""LevelDB's sorted tables, in which checkpoints keep their entries."""

from __future__ import annotations

import bisect
import itertools
import struct
from collections.abc import Callable, Iterable, Iterator
from typing import BinaryIO

from graphc.formats.checksums import crc32c, mask, masked_crc32c
from graphc.formats.streams import DamagedFileError

_MAGIC = struct.pack("<Q", 0xDB4775248B80FB57)
_FOOTER_BYTES = 48
# After each block: how it is compressed, and a checksum.
_TRAILER = struct.Struct("<BI")
_PLAIN, _SNAPPY = range(2)
_BLOCK_BYTES = 1 << 18
# Snappy packs at most 22 bytes in one, and writers spell out every 16th key.
_MAX_EXPANSION = 64


def varint(number: int) -> bytes:
    digits = bytearray()
    while number > 127:
        digits.append(number & 127 | 128)
        number >>= 7
    return bytes([*digits, number])


def read_varints(data: bytes, at: int, count: int) -> tuple[list[int], int]:
    """`count` numbers, and the position after them."""
    numbers = []
    for _ in range(count):
        number = 0
        for shift in itertools.count(0, 7):
            if at >= len(data) or shift > 63:
                raise DamagedFileError("a number is cut short")
            number |= (data[at] & 127) << shift
            at += 1
            if data[at - 1] < 128:
                break
        numbers.append(number)
    return numbers, at


def _entries(block: bytes) -> Iterator[tuple[bytes, bytes]]:
    """Each key is stored as what it adds to a prefix of the one before."""
    end = len(block) - 4 * (1 + int.from_bytes(block[-4:], "little"))
    key, at, allowance = b"", 0, _MAX_EXPANSION * len(block)
    while at < end:
        if (head := block[at : at + 3]).isascii():  # Each of the three numbers is one byte.
            (shared, added, size), at = head, at + 3
        else:
            (shared, added, size), at = read_varints(block, at, 3)
        allowance -= shared
        if shared > len(key) or at + added + size > end or allowance < 0:
            raise DamagedFileError("an entry does not fit its block")
        key = key[:shared] + block[at : at + added]
        at += added + size
        yield key, block[at - size : at]


class Table:
    """Reads blocks as they are needed, through `read(count, offset)`."""

    def __init__(self, read: Callable[[int, int], bytes], size: int) -> None:
        self._read, self._end = read, size - _FOOTER_BYTES
        footer = read(_FOOTER_BYTES, max(self._end, 0))
        if self._end < 0 or not footer.endswith(_MAGIC):
            raise DamagedFileError("it is truncated, or is no checkpoint (bad magic number)")
        index = list(_entries(self._block(*read_varints(footer, 0, 4)[0][2:])))
        self._last_keys = [key for key, _ in index]
        self._blocks = [read_varints(handle, 0, 2)[0] for _, handle in index]
        if any(sum(a) > b[0] for a, b in itertools.pairwise(self._blocks)):
            raise DamagedFileError("its blocks overlap")
        self._recent: tuple[int, dict[bytes, bytes]] = -1, {}

    def _block(self, offset: int, size: int) -> bytes:
        if offset + size + _TRAILER.size > self._end:
            raise DamagedFileError("a block lies past its end")
        block = self._read(size, offset)
        trailer = self._read(_TRAILER.size, offset + size)
        compression, checksum = _TRAILER.unpack(trailer)
        if mask(crc32c(trailer[:1], crc32c(block))) != checksum:
            raise DamagedFileError("a block's checksum does not match")
        return block if compression == _PLAIN else _decompressed(block, compression)

    def items(self) -> Iterator[tuple[bytes, bytes]]:
        for handle in self._blocks:
            yield from _entries(self._block(*handle))

    def get(self, key: bytes) -> bytes | None:
        number, recent = bisect.bisect_left(self._last_keys, key), self._recent
        if number == len(self._blocks):
            return None
        if recent[0] != number:
            recent = self._recent = number, dict(_entries(self._block(*self._blocks[number])))
        return recent[1].get(key)


def _decompressed(block: bytes, compression: int) -> bytes:
    import cramjam

    if compression != _SNAPPY or read_varints(block, 0, 1)[0][0] > _MAX_EXPANSION * len(block):
        raise DamagedFileError("a block is not compressed with Snappy")
    try:
        return bytes(cramjam.snappy.decompress_raw(block))
    except cramjam.DecompressionError as error:
        raise DamagedFileError(str(error)) from None


def _write_block(file: BinaryIO, entries: Iterable[tuple[bytes, bytes]]) -> bytes:
    """Gives its handle. Every key is spelled out, so a search can start at any."""
    block, starts = bytearray(), []
    for key, value in entries:
        starts.append(len(block))
        block += b"".join([b"\0", varint(len(key)), varint(len(value)), key, value])
    starts = starts or [0]
    block += struct.pack(f"<{len(starts)}IIB", *starts, len(starts), _PLAIN)
    handle = varint(file.tell()) + varint(len(block) - 1)
    file.write(block)
    file.write(struct.pack("<I", masked_crc32c(block)))
    return handle


def write_table(file: BinaryIO, entries: Iterable[tuple[bytes, bytes]]) -> None:
    """`entries` are in the order of their keys."""
    index: list[tuple[bytes, bytes]] = []
    pending: list[tuple[bytes, bytes]] = []
    size = 0
    for key, value in entries:
        size += len(key) + len(value)
        if pending and size > _BLOCK_BYTES:
            index.append((pending[-1][0], _write_block(file, pending)))
            pending, size = [], len(key) + len(value)
        pending.append((key, value))
    index.append((pending[-1][0], _write_block(file, pending)))
    handles = _write_block(file, []) + _write_block(file, index)
    file.write(handles.ljust(_FOOTER_BYTES - len(_MAGIC), b"\0") + _MAGIC)
