"""Boxes within a tensor, as partitioned variables are saved."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from graphc import ir

# For each axis, a start and a length. As in the files, the whole axis is (0, -1).
Region = tuple[tuple[int, int], ...]
WHOLE_AXIS = (0, -1)


class Part(NamedTuple):
    """What to save: `values` are `region` of the tensor `name`, which has the shape `shape`."""

    name: str
    values: ir.Array
    shape: tuple[int, ...]
    region: Region

    @classmethod
    def of(cls, name: str, values: ir.Array, spec: str = "") -> Part:
        shape, region = parse_spec(spec) if spec else (values.shape, whole(values.ndim))
        if sizes(box(region, shape)) != values.shape:
            raise ValueError(f"'{spec}' is not a slice of shape {list(values.shape)}, as {name} is")
        return cls(name, values, shape, region)


def whole(rank: int) -> Region:
    return (WHOLE_AXIS,) * rank


def parse_spec(spec: str) -> tuple[tuple[int, ...], Region]:
    """ "4 6 0,2:-" is the first two rows of a tensor of shape [4, 6]."""
    try:
        *shape, extents = spec.split()
        pairs = (WHOLE_AXIS if x == "-" else x.split(",") for x in extents.split(":"))
        return tuple(map(int, shape)), tuple((int(start), int(length)) for start, length in pairs)
    except ValueError:
        raise ValueError(f"'{spec}' is not a shape and a slice, such as '4 6 0,2:-'") from None


def box(region: Region, shape: Sequence[int]) -> tuple[range, ...]:
    ranges = tuple(
        range(start, size if length == -1 else start + length)
        for (start, length), size in zip(region, shape, strict=False)
    )
    fits = (0 <= x.start <= x.stop <= size for x, size in zip(ranges, shape, strict=False))
    if len(region) != len(shape) or not all(fits):
        raise ValueError(f"the slice {list(region)} is not within the shape {list(shape)}")
    return ranges


def sizes(ranges: Sequence[range]) -> tuple[int, ...]:
    return tuple(map(len, ranges))


def intersect(a: Sequence[range], b: Sequence[range]) -> list[range]:
    return [range(max(x.start, y.start), min(x.stop, y.stop)) for x, y in zip(a, b, strict=True)]


def within(inner: Sequence[range], outer: Sequence[range]) -> tuple[slice, ...]:
    """The subscript of `inner` in an array that holds `outer`."""
    pairs = zip(inner, outer, strict=True)
    return tuple(slice(x.start - y.start, x.stop - y.start) for x, y in pairs)


def to_message(region: Region) -> dict[str, Any]:
    return {"extent": [{} if n == -1 else {"start": at, "length": n} for at, n in region]}


def from_message(message: Any) -> Region:
    return tuple((x.start, x.length if x.HasField("length") else -1) for x in message.extent)


def _ordered(number: int) -> bytes:
    """It starts with as many ones as it has bytes, so that bytes sort as numbers do."""
    count = max(number, ~number).bit_length() // 7 + 1
    ones = ((1 << count) - 1) << (7 * count)
    return (number % (1 << 8 * count) ^ ones).to_bytes(count)


def slice_key(name: str, region: Region) -> bytes:
    """The key of a slice's entry. UTF-8 lacks 0xff, the other byte that the format escapes."""
    rank = bytes([1, len(region)]) if region else b"\0"
    extents = b"".join(_ordered(number) for extent in region for number in extent)
    return b"\0" + name.encode().replace(b"\0", b"\0\xff") + b"\0\1" + rank + extents
