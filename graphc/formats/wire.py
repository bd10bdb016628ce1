"""Parsing a large protocol buffer a field at a time, so that its file is never held beside it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, BinaryIO, NamedTuple

from google.protobuf import message as protobuf

_LARGE_BYTES = 1 << 16
# Protobuf's wire types.
_VARINT, _DELIMITED, _FIXED_WIDTHS = 0, 2, {1: 8, 5: 4}


class LargeField(NamedTuple):
    """The bytes of its tag begin at `start`, and those of its content at `offset`."""

    number: int
    start: int
    offset: int
    stop: int


def _varint(file: BinaryIO) -> int:
    number = 0
    for shift in range(0, 70, 7):
        if not (byte := file.read(1)):
            break
        number |= (byte[0] & 0x7F) << shift
        if byte[0] < 0x80:
            return number
    raise protobuf.DecodeError("a number is cut short")


def _next_field(file: BinaryIO) -> tuple[int, int]:
    """Its number, and how many of its bytes are still to be read."""
    number, wire_type = divmod(_varint(file), 8)
    if wire_type in _FIXED_WIDTHS:
        return number, _FIXED_WIDTHS[wire_type]
    if wire_type not in (_VARINT, _DELIMITED):
        raise protobuf.DecodeError(f"{wire_type} is not a wire type")
    value = _varint(file)
    return number, value if wire_type == _DELIMITED else 0


def merge_bytes(message: Any, file: BinaryIO, start: int, stop: int) -> None:
    file.seek(start)
    message.MergeFromString(file.read(stop - start))


def large_fields(message: Any, file: BinaryIO, start: int, end: int) -> Iterator[LargeField]:
    """Merges the small fields into `message`, and leaves each large one to the caller, in turn."""
    while file.seek(start) < end:
        number, length = _next_field(file)
        if (stop := file.tell() + length) > end:
            raise protobuf.DecodeError("a field is cut short")
        if length >= _LARGE_BYTES:
            yield LargeField(number, start, file.tell(), stop)
        else:
            merge_bytes(message, file, start, stop)
        start = stop


def merge(message: Any, file: BinaryIO, start: int, end: int) -> None:
    for field in large_fields(message, file, start, end):
        declared = message.DESCRIPTOR.fields_by_number.get(field.number)
        kind = declared and declared.message_type
        if kind is None or kind.GetOptions().map_entry:
            merge_bytes(message, file, field.start, field.stop)
        else:
            part = getattr(message, declared.name)
            part = part if isinstance(part, protobuf.Message) else part.add()
            merge(part, file, field.offset, field.stop)
