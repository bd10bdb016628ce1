"""Object files that hold data, and static libraries, written with no tools."""

from __future__ import annotations

import itertools
import shutil
import struct
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import IO

from graphc.backends.cpu.codegen import to_llvm, to_object
from graphc.backends.llvm import Data
from graphc.ir.target import Target

Writer = Callable[[IO[bytes]], None]

_MARKER = b"graphc: the data starts here"
_ELF64 = b"\x7fELF\x02"
# In an ELF64 header, where the section table is, and how many sections there are.
_TABLE, _COUNT = struct.Struct("<40xQ"), struct.Struct("<60xH")
# In a section's header, where its contents are, and how long.
_EXTENT, _EXTENT_AT, _SECTION_BYTES = struct.Struct("<QQ"), 24, 64


def write_data_object(path: Path, name: str, size: int, write: Writer, target: Target) -> None:
    """An object that defines `name` as the `size` bytes which `write` gives.

    LLVM makes one with a marker in their place. It would hold several copies of large data, so
    in ELF the marker's section is pointed at the end of the file, and the data goes there.
    """

    def placeholder(length: int) -> bytearray:
        data = Data(name, _MARKER, length - len(_MARKER), exported=True)
        return bytearray(to_object(to_llvm([], target, [data]), target))

    code = placeholder(len(_MARKER))
    if code.startswith(_ELF64):
        (table,), (count,) = _TABLE.unpack_from(code), _COUNT.unpack_from(code)
        extents = range(table + _EXTENT_AT, table + count * _SECTION_BYTES, _SECTION_BYTES)
        marked = code.index(_MARKER), len(_MARKER)
        (extent,) = (at for at in extents if _EXTENT.unpack_from(code, at) == marked)
        start = len(code) + -len(code) % 64
        _EXTENT.pack_into(code, extent, start, size)
    else:
        code = placeholder(size)
        start = code.index(_MARKER)
    with path.open("wb") as file:
        file.write(code)
        file.seek(start)
        write(file)


def _member_header(name: str, size: int, is_bsd: bool) -> bytes:
    """Without dates and owners, so that the same objects give the same bytes."""
    # BSD puts the name after the header. At this length the contents start on a word.
    after = name.encode().ljust(20, b"\0") if is_bsd else b""
    title = f"#1/{len(after)}" if is_bsd else f"{name}/"
    return f"{title:<16}{0:<12}{0:<6}{0:<6}{644:<8}{size + len(after):<10}`\n".encode() + after


def _symbol_table(symbols: Mapping[str, int], is_bsd: bool) -> bytes:
    """`symbols` gives the offset of the member that defines each."""
    names = [b"_" * is_bsd + name.encode() + b"\0" for name in symbols]
    text = b"".join(names)
    if is_bsd:
        text += bytes(-len(text) % 8)
        pairs = zip(
            itertools.accumulate(map(len, names), initial=0), symbols.values(), strict=False
        )
        numbers = [8 * len(names), *itertools.chain(*pairs), len(text)]
        table = struct.pack(f"<{len(numbers)}I", *numbers) + text
    else:
        table = struct.pack(f">{len(names) + 1}I", len(names), *symbols.values()) + text
        table += bytes(len(table) % 2)
    return _member_header("__.SYMDEF" if is_bsd else "", len(table), is_bsd) + table


def write_archive(path: Path, members: Mapping[Path, Sequence[str]], is_bsd: bool) -> None:
    """`members` are object files, with the symbols that each defines. Apple's tools read BSD's."""
    magic = b"!<arch>\n"
    symbols = dict.fromkeys(itertools.chain(*members.values()), 0)
    with path.open("wb") as file:
        file.write(magic + _symbol_table(symbols, is_bsd))
        for member, names in members.items():
            symbols |= dict.fromkeys(names, file.tell())
            size = member.stat().st_size
            padding = -size % (8 if is_bsd else 2)
            file.write(_member_header(member.name, size + padding * is_bsd, is_bsd))
            with member.open("rb") as source:
                shutil.copyfileobj(source, file, 1 << 20)
            file.write(b"\n" * padding)
        file.seek(len(magic))
        file.write(_symbol_table(symbols, is_bsd))
