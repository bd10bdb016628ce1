"""Text files as lines, and binary files as records of one length."""

from __future__ import annotations

import codecs
import itertools
from collections.abc import Iterator

import numpy as np

from graphc import ir
from graphc.formats.streams import FilePath, cut, read_pieces


def read_lines(path: FilePath, compression: str = "") -> Iterator[list[bytes]]:
    """Lists of lines, without their ends or a byte-order mark. Lines end in LF or CRLF."""
    pieces = read_pieces(path, compression)
    first = next(pieces, b"")
    if first.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)):
        raise ValueError(f"{path}, line 1: the file is in UTF-16 or UTF-32; save it as UTF-8")
    unfinished: list[bytes] = []
    is_first = True
    for piece in itertools.chain([first.removeprefix(codecs.BOM_UTF8)], pieces):
        unfinished.append(piece)
        if b"\n" in piece:
            *lines, rest = b"".join(unfinished).replace(b"\r\n", b"\n").split(b"\n")
            unfinished, is_first = [rest], False
            yield lines
    if last := b"".join(unfinished):
        # Excel for the Mac still saves a file with nothing but CR between its lines.
        yield last.removesuffix(b"\r").split(b"\r") if is_first else [last.removesuffix(b"\r")]


def read_fixed_records(
    path: FilePath, compression: str, header: int, length: int, footer: int, hop: int = 0
) -> Iterator[ir.Array]:
    """Arrays of records that start `hop` apart. With a `hop`, a part of one may be left over."""
    if length <= 0 or min(header, footer, hop) < 0:
        raise ValueError("record_bytes must be positive, and the other sizes not negative")
    pending, start = bytearray(), header
    for piece in read_pieces(path, compression):
        pending += piece
        starts = np.arange(start, len(pending) - footer - length + 1, hop or length)
        if len(starts):
            yield cut(np.frombuffer(bytes(pending), ir.U8), np.stack([starts, starts + length], 1))
            start = int(starts[-1]) + (hop or length)
        dropped = min(start, len(pending))
        del pending[:dropped]
        start -= dropped
    if not hop and len(pending) - start != footer:
        raise ValueError(
            f"{path} is not a header of {header} bytes, whole records of {length} bytes "
            f"and a footer of {footer} bytes"
        )
