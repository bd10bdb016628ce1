"""Readers: they take the names of files from a queue, and give their records with a key for each."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from graphc import ir
from graphc.ops.host.calls import HostError
from graphc.ops.input.csv import note_text_file
from graphc.ops.input.files import path_of
from graphc.ops.input.hosting import Site, handle_op, handle_ops, host_ops

Records = Iterator[tuple[bytes, bytes]]


class Reader:
    def __init__(self, site: Site, read: Callable[[bytes], Records]) -> None:
        self._read = read
        self._monitor = site.store.monitor()
        self._is_busy = False
        self.reset()

    def reset(self) -> None:
        self._records: Records | None = None
        self.records_produced = self.files_completed = 0

    def _extend(self, found: list[tuple[bytes, bytes]], count: int) -> None:
        """The records before a damaged one come out first, and the failure with the next call."""
        before = len(found)
        try:
            found.extend(itertools.islice(self._records or (), count - before))
        except Exception as error:
            if not found:
                raise
            self._records = _failing(error)
        else:
            if len(found) < count:
                self._records = None
                self.files_completed += 1
        self.records_produced += len(found) - before

    def take_block(self, queue: Any, count: int, goes_on: bool = True) -> list[ir.Array]:
        """Keys and records. With some in hand, it waits for no file, and opens one if it `goes_on`."""
        if [x.hasobject for x in queue.types] != [True]:
            raise HostError("INVALID_ARGUMENT", f"{queue.name} must hold single strings")
        with self._monitor:
            self._monitor.wait_until(lambda: not self._is_busy)
            self._is_busy = True
        found: list[tuple[bytes, bytes]] = []
        try:
            while count and not (found and (self._records or not goes_on)):
                if self._records is None:
                    if not (names := queue.take(1, needed := int(not found), needed)):
                        break
                    self._records = self._open(names[0][0])
                self._extend(found, count)
        finally:
            with self._monitor:
                self._is_busy = False
                self._monitor.notify()
        return list(np.array(found, object).reshape(-1, 2).T)

    def _open(self, name: Any) -> Records:
        yield from self._read(name if isinstance(name, bytes) else name.item())


def _failing(error: Exception) -> Records:
    yield from ()
    raise error


def _numbered(name: bytes, blocks: Iterable[Iterable[bytes]], first: int) -> Records:
    records = enumerate(itertools.chain.from_iterable(blocks), first)
    return ((b"%s:%d" % (name, number), record) for number, record in records)


@handle_ops(touches_files=True)
def WholeFileReaderV2(site: Site) -> Reader:
    return Reader(site, lambda name: iter([(name, Path(path_of(name)).read_bytes())]))


@handle_ops()
def IdentityReaderV2(site: Site) -> Reader:
    return Reader(site, lambda name: iter([(name, name)]))


@handle_ops(touches_files=True)
def TextLineReaderV2(site: Site, *, skip_header_lines: int = 0) -> Reader:
    from graphc.formats.lines import read_lines

    def read(name: bytes) -> Records:
        note_text_file(site.store, path := path_of(name))
        return itertools.islice(_numbered(name, read_lines(path), 1), skip_header_lines, None)

    return Reader(site, read)


@handle_op("FixedLengthRecordReaderV2", touches_files=True)
def FixedLengthRecordReaderV2(
    site: Site,
    *,
    record_bytes: int,
    header_bytes: int = 0,
    footer_bytes: int = 0,
    hop_bytes: int = 0,
    encoding: str = "",
) -> Reader:
    return _of_fixed_length(encoding, header_bytes, record_bytes, footer_bytes, hop_bytes, site)


@handle_op("FixedLengthRecordReader", "string", touches_files=True)
def FixedLengthRecordReader(
    site: Site,
    *,
    record_bytes: int,
    header_bytes: int = 0,
    footer_bytes: int = 0,
    hop_bytes: int = 0,
) -> Reader:
    return _of_fixed_length("", header_bytes, record_bytes, footer_bytes, hop_bytes, site)


def _of_fixed_length(
    encoding: str, header: int, length: int, footer: int, hop: int, site: Site
) -> Reader:
    from graphc.formats.lines import read_fixed_records

    layout = encoding, header, length, footer, hop or length
    return Reader(site, lambda name: _numbered(name, read_fixed_records(path_of(name), *layout), 0))


@handle_ops(touches_files=True)
def TFRecordReaderV2(site: Site, *, compression_type: str = "") -> Reader:
    from graphc.formats.records import OVERHEAD, read_records

    def read(name: bytes) -> Records:
        offset = 0
        for record in read_records(path_of(name), compression_type):
            yield b"%s:%d" % (name, offset), record
            offset += len(record) + OVERHEAD

    return Reader(site, read)


@host_ops("handle, handle -> string, string")
def ReaderReadV2(site: Site, reader_handle: Any, queue_handle: Any) -> Any:
    return [x[0] for x in site.resource(reader_handle).take_block(site.resource(queue_handle), 1)]


@host_ops("handle, handle, int64 -> string, string", lambda op: [[None], [None]])
def ReaderReadUpToV2(site: Site, reader_handle: Any, queue_handle: Any, num_records: Any) -> Any:
    reader, names = site.resource(reader_handle), site.resource(queue_handle)
    return reader.take_block(names, int(num_records), goes_on=False)


@host_ops("handle -> int64")
def ReaderNumRecordsProducedV2(site: Site, reader_handle: Any) -> list[int]:
    return [site.resource(reader_handle).records_produced]


@host_ops("handle -> int64")
def ReaderNumWorkUnitsCompletedV2(site: Site, reader_handle: Any) -> list[int]:
    return [site.resource(reader_handle).files_completed]


@host_ops("handle ->")
def ReaderResetV2(site: Site, reader_handle: Any) -> None:
    site.resource(reader_handle).reset()
