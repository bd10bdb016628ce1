"""The V2 format: PREFIX.index is a table of entries, which point into PREFIX.data-* files."""

from __future__ import annotations

import contextlib
import copy
import functools
import itertools
import math
import os
import struct
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError

from graphc import ir
from graphc.formats.checkpoints import messages, slices
from graphc.formats.checkpoints.messages import BundleEntry, BundleHeader
from graphc.formats.checkpoints.reader import Reader, Stored, allocate
from graphc.formats.checkpoints.slices import Part
from graphc.formats.checksums import crc32c, mask
from graphc.formats.files import Draft, replacing, sync
from graphc.formats.large_files import Streaming
from graphc.formats.streams import DamagedFileError
from graphc.formats.tables import Table, read_varints, varint, write_table
from graphc.runtime.buffers import bytes_of

# Data passes in pieces that stay in cache between the copy and the checksum.
_CHUNK_BYTES = 1 << 19
# How the entry of a whole tensor ends: field 6, of 32 bits.
_CHECKSUM, _CHECKSUM_TAG = struct.Struct("<BI"), 6 << 3 | 5


def _data_path(prefix: str, shard: int = 0, shards: int = 1) -> str:
    return f"{prefix}.data-{shard:05}-of-{shards:05}"


def _staged_index(prefix: str, data: os.stat_result) -> str:
    """Where a new index waits while its data takes the old data's place.

    It is named after that data. So if a save is killed between the two renames, a reader finds it.
    """
    return f"{prefix}.index.tmp{data.st_size}-{data.st_mtime_ns}"


def _sum_lengths(lengths: Sequence[int]) -> tuple[bytes, int]:
    """The checksum that follows the strings' lengths, and the running one after it."""
    crc = crc32c(np.array(lengths, np.uint64).astype("<u4"))
    stored = struct.pack("<I", mask(crc))
    return stored, crc32c(stored, crc)


def _check(entry: Any, size: int, crc: int) -> None:
    if (size, mask(crc)) != (entry.size, entry.crc32c):
        raise DamagedFileError("its checksum does not match")


def _stored(name: str, entries: Mapping[bytes, Any]) -> Stored:
    entry = entries[name.encode()]
    shape = messages.shape_of(entry)
    keys = {x: slices.slice_key(name, x) for x in map(slices.from_message, entry.slices)}
    places = {region: entries[key] for region, key in keys.items() if key in entries}
    return Stored(entry.dtype, shape, places if keys else {slices.whole(len(shape)): entry})


@functools.lru_cache(1 << 14)
def _small_layout(fields: bytes) -> tuple[Any, ...] | None:
    """From an entry without its checksum, which is all that changes from one save to the next."""
    with contextlib.suppress(DecodeError, DamagedFileError):
        entry = BundleEntry.FromString(fields)
        dtype = messages.DTYPES.get(entry.dtype, ir.STRING)
        is_small = entry.size <= _CHUNK_BYTES and 0 <= entry.offset < 2**62
        if is_small and dtype != ir.STRING and not entry.slices:
            return (dtype, messages.shape_of(entry), entry.size), entry.shard_id, entry.offset
    return None


class _Index:
    def __init__(self, data: bytes) -> None:
        self.table = dict(Table(lambda count, at: data[at : at + count], len(data)).items())
        self.header = BundleHeader.FromString(self.table.pop(b"", b""))

    @functools.cached_property
    def entries(self) -> dict[bytes, Any]:
        return {key: BundleEntry.FromString(value) for key, value in self.table.items()}

    @functools.cached_property
    def tensors(self) -> dict[str, Stored]:
        names = [key.decode() for key in self.entries if not key.startswith(b"\0")]
        return {name: _stored(name, self.entries) for name in names}


# Many graphs open the checkpoint once for each variable.
_parsed = functools.lru_cache(maxsize=1)(_Index)


class BundleReader(Reader):
    def __init__(self, prefix: str) -> None:
        super().__init__(prefix)
        index = f"{prefix}.index"
        # For each shard's number and the number of shards, its descriptor and its size.
        self._shards: dict[tuple[int, ...], tuple[int, int]] = {}
        with contextlib.suppress(FileNotFoundError):
            staged = _staged_index(prefix, os.fstat(self._shard(0, 1)[0]))
            index = staged if os.path.exists(staged) else index
        with self._blaming(index):
            self._index = _parsed(Path(index).read_bytes())
        header = self._index.header
        if header.is_big_endian or header.version.min_consumer > 1:
            raise NotImplementedError(f"{index} is big-endian, or in a later version of the format")
        self.shard_count = header.num_shards

    @property
    def entries(self) -> dict[bytes, Any]:
        with self._blaming(f"{self.prefix}.index"):
            return self._index.entries

    @functools.cached_property
    def tensors(self) -> dict[str, Stored]:  # type: ignore[override]
        with self._blaming(f"{self.prefix}.index"):
            return self._index.tensors

    def _shard(self, *which: int) -> tuple[int, int]:
        if which not in self._shards:
            descriptor = self._open(_data_path(self.prefix, *which))
            self._shards[which] = descriptor, os.fstat(descriptor).st_size
        return self._shards[which]

    def _descriptor(self, entry: Any, least_bytes: int) -> int:
        descriptor, size = self._shard(entry.shard_id, self.shard_count)
        if entry.size < least_bytes or not 0 <= entry.offset <= size - entry.size:
            raise DamagedFileError("its data file is too short")
        return descriptor

    def _stream(self, entry: Any, size: int, room: Callable[[int, int], ir.Array]) -> None:
        """Read and check an entry of `size` bytes. `room(start, count)` takes each piece."""
        descriptor, crc, done = self._descriptor(entry, size), 0, 0
        while done < size:
            piece = room(done, min(_CHUNK_BYTES, size - done))
            if not (count := os.preadv(descriptor, [piece.data], entry.offset + done)):
                break
            crc, done = crc32c(piece[:count], crc), done + count
        _check(entry, done, crc)

    def _fill(self, entry: Any, out: ir.Array) -> ir.Array:
        data = bytes_of(out)
        self._stream(entry, data.size, lambda start, count: data[start : start + count])
        return out

    def _load(self, place: Any, shape: tuple[int, ...], dtype: ir.DType) -> ir.Array:
        count = math.prod(shape)
        if dtype != ir.STRING:
            self._descriptor(place, count * dtype.itemsize)
            return self._fill(place, allocate(shape, dtype))
        data = os.pread(self._descriptor(place, count), place.size, place.offset)
        lengths, at = read_varints(data, 0, count)
        stored, crc = _sum_lengths([min(x, len(data)) for x in lengths])
        if data[at : at + 4] != stored or mask(crc32c(data[at + 4 :], crc)) != place.crc32c:
            raise DamagedFileError("its checksum does not match")
        ends = itertools.accumulate(lengths, initial=at + 4)
        return np.array([data[a:b] for a, b in itertools.pairwise(ends)], dtype).reshape(shape)

    def read_small(self, name: str, like: ir.Array) -> ir.Array | None:
        entry = self._index.table.get(name.encode(errors="surrogateescape"), b"")
        layout = _small_layout(entry[: -_CHECKSUM.size])
        if layout is None or layout[0] != (like.dtype, like.shape, like.nbytes):
            return None
        (dtype, shape, size), shard, offset = layout
        data = os.pread(self._shard(shard, self.shard_count)[0], size, offset)
        checksum = _CHECKSUM.pack(_CHECKSUM_TAG, mask(crc32c(data)))
        is_whole = len(data) == size and entry.endswith(checksum)
        return np.ndarray(shape, dtype, data) if is_whole else None

    def _verified_loader(self, place: Any, out: ir.Array) -> Callable[[], object]:
        """Reading twice from the system's cache costs less than fresh memory does."""
        if out.dtype == ir.STRING:
            return super()._verified_loader(place, out)
        scratch = np.empty(_CHUNK_BYTES, np.uint8)
        self._stream(place, out.nbytes, lambda _, count: scratch[:count])
        return lambda: self._fill(place, out)


def _write_values(file: Streaming, values: ir.Array) -> int:
    """Gives the checksum of what it wrote."""
    if values.dtype == ir.STRING:
        strings = values.ravel().tolist()
        lengths, text = list(map(len, strings)), b"".join(strings)
        stored, crc = _sum_lengths(lengths)
        for field in b"".join(map(varint, lengths)), stored, text:
            file.write(field)
        return mask(crc32c(text, crc))
    data, crc = bytes_of(values), 0
    scratch = np.empty(min(data.size, _CHUNK_BYTES), np.uint8)
    for start in range(0, data.size, _CHUNK_BYTES):
        # Another thread may be training. A copy keeps the checksum true to the bytes written.
        piece = scratch[: data.size - start]
        piece[:] = data[start : start + _CHUNK_BYTES]
        crc = crc32c(piece, crc)
        file.write(piece.data)
    return mask(crc)


def _add_entry(entries: dict[bytes, Any], key: bytes, entry: Any) -> None:
    """The entries that list one tensor's slices join."""
    first = entries.setdefault(key, entry)
    if first is not entry:
        is_alike = (first.dtype, first.shape) == (entry.dtype, entry.shape)
        if not (key and first.slices and entry.slices and is_alike):
            raise ValueError(f"Two tensors are to be saved under the key {key!r}")
        first.slices.extend(entry.slices)


def _publish(prefix: str, data_files: Sequence[str], entries: Mapping[bytes, Any]) -> None:
    """Give complete data files an index and their final names."""
    header = BundleHeader(num_shards=len(data_files), version=messages.VERSION)
    for path in data_files:
        sync(path)
    staged = _staged_index(prefix, os.stat(data_files[0]))
    with replacing(staged, durable=True) as file:
        items = sorted({b"": header, **entries}.items())
        write_table(file, ((key, message.SerializeToString()) for key, message in items))
    for shard, path in enumerate(data_files):
        os.replace(path, _data_path(prefix, shard, len(data_files)))
    os.replace(staged, f"{prefix}.index")
    sync(Path(staged).parent)


def _write_parts(file: Streaming, parts: Iterable[Part]) -> dict[bytes, Any]:
    entries: dict[bytes, Any] = {}
    for name, values, shape, region in parts:
        if not (key := name.encode()):
            raise ValueError("A tensor cannot be saved under an empty name")
        if shape != values.shape:
            listing = BundleEntry(**messages.describe(values.dtype, shape))
            listing.slices.add(**slices.to_message(region))
            _add_entry(entries, key, listing)
            key = slices.slice_key(name, region)
        entry = BundleEntry(**messages.describe(values.dtype, values.shape))
        entry.offset, entry.crc32c = file.written, _write_values(file, values)
        entry.size = file.written - entry.offset
        _add_entry(entries, key, entry)
    return entries


def write_bundle(prefix: str, parts: Iterable[Part]) -> None:
    Path(_data_path(prefix)).parent.mkdir(parents=True, exist_ok=True)
    parts = list(parts)
    size = sum(x.values.nbytes for x in parts if x.values.dtype != ir.STRING)
    with contextlib.closing(Draft(_data_path(prefix))) as draft:
        with Streaming(draft.file, size) as file:
            entries = _write_parts(file, parts)
        _publish(prefix, [str(draft.path)], entries)


def merge_bundles(prefixes: Sequence[str], merged: str) -> None:
    """Make one bundle of several, by renaming their data files."""
    entries: dict[bytes, Any] = {}
    data_files: list[str] = []
    for prefix in prefixes:
        reader = BundleReader(prefix)
        for key, entry in copy.deepcopy(reader.entries).items():
            entry.shard_id += 0 if entry.slices else len(data_files)
            _add_entry(entries, key, entry)
        for shard in range(reader.shard_count):
            data_files.append(_data_path(prefix, shard, reader.shard_count))
            os.stat(data_files[-1])
    if not data_files:
        raise ValueError(f"There is no checkpoint to merge into {merged}")
    Path(merged).parent.mkdir(parents=True, exist_ok=True)
    _publish(merged, data_files, entries)
    for prefix in set(prefixes) - {merged}:
        os.remove(f"{prefix}.index")
