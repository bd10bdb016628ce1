"""Comma-separated values, as RFC 4180 describes them."""

from __future__ import annotations

import contextlib
import functools
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from graphc import ir
from graphc.formats import plain_csv
from graphc.formats.lines import read_lines
from graphc.formats.streams import FilePath


class RowError(ValueError):
    """`row` is the place of the bad row among those that were given."""

    def __init__(self, row: int, message: str) -> None:
        super().__init__(message)
        self.row = row


@dataclass(frozen=True)
class Dialect:
    delimiter: bytes = b","
    has_quotes: bool = True
    missing: bytes = b""

    def __post_init__(self) -> None:
        if len(self.delimiter) != 1:
            raise ValueError(f"field_delim must be one character, not {self.delimiter!r}")

    @functools.cached_property
    def _field(self) -> re.Pattern[bytes]:
        between = re.escape(self.delimiter)
        return re.compile(rb'(?:"((?:[^"]++|"")*+)"|([^"\r\n%s]*+))(%s|\Z)' % (between, between))

    def split(self, row: bytes) -> list[bytes]:
        if not (self.has_quotes and b'"' in row):
            return row.split(self.delimiter)
        fields: list[bytes] = []
        position = 0
        while match := self._field.match(row, position):
            fields.append(match[2] if match[1] is None else match[1].replace(b'""', b'"'))
            if not match[3]:
                return fields
            position = match.end()
        raise ValueError(
            f"field {len(fields)} has a stray quote: quotes go round a whole field, and double inside"
        )

    def read_rows(self, path: FilePath, compression: str) -> Iterator[list[tuple[int, bytes]]]:
        """Lists of rows, each with its line's number. A quoted field may go on over several lines."""
        number, first = 0, 0
        unfinished: list[bytes] = []
        for lines in read_lines(path, compression):
            rows = []
            for number, line in enumerate(lines, number + 1):  # noqa: B020
                toggles = self.has_quotes and line.count(b'"') % 2
                if not (unfinished or toggles):
                    rows.append((number, line))
                elif unfinished and toggles:
                    rows.append((first, b"\n".join([*unfinished, line])))
                    unfinished = []
                else:
                    first = first if unfinished else number
                    unfinished.append(line)
            yield rows
        if unfinished:
            raise ValueError(f"{path}, line {first}: a quote is never closed")

    def _columns(self, rows: Sequence[bytes], width: int | None) -> Sequence[Sequence[bytes]]:
        joined = self.delimiter.join(rows)
        if width and not (self.has_quotes and b'"' in joined):
            counts = set(map(bytes.count, rows, [self.delimiter] * len(rows)))
            if counts == {width - 1}:
                fields = joined.split(self.delimiter)
                return [fields[at::width] for at in range(width)]
        split = []
        for at, row in enumerate(rows):
            try:
                split.append(fields := self.split(row))
            except ValueError as error:
                raise RowError(at, str(error)) from None
            if width and len(fields) != width:
                found = f"have {len(fields)}" if row else "the line is blank"
                raise RowError(at, f"Expect {width} fields but {found}")
        return list(zip(*split, strict=False))

    def decode(
        self,
        rows: Sequence[bytes],
        defaults: Sequence[ir.Array],
        selected: Sequence[int],
        parse: Callable[[bytes, ir.DType], int | float],
    ) -> list[ir.Array]:
        """An array for each of `defaults`. An empty default makes its field required."""
        if not rows:
            return [np.empty(0, x.dtype) for x in defaults]
        is_plain = not (selected or self.missing)
        if is_plain and (
            found := plain_csv.decode(rows, defaults, self.delimiter, self.has_quotes)
        ):
            return found
        columns = self._columns(rows, None if selected else len(defaults))
        if selected and len(columns) <= selected[-1]:
            short = next(at for at, x in enumerate(rows) if len(self.split(x)) <= selected[-1])
            raise RowError(short, f"Expect at least {selected[-1] + 1} fields")
        return [
            self._convert(columns[at], at, default, parse)
            for at, default in zip(selected or range(len(defaults)), defaults, strict=True)
        ]

    def _convert(
        self,
        fields: Sequence[bytes],
        column: int,
        default: ir.Array,
        parse: Callable[[bytes, ir.DType], int | float],
    ) -> ir.Array:
        dtype = default.dtype
        if b"" not in fields and self.missing not in fields:
            if dtype == ir.STRING:
                return np.array(fields, object)
            # Python's own parsers are far quicker, and differ only in allowing underscores.
            with contextlib.suppress(ValueError, OverflowError), np.errstate(over="ignore"):
                if b"_" not in b"".join(fields):
                    return np.fromiter(map(float if dtype in ir.FLOATS else int, fields), dtype)
        values = []
        for at, field in enumerate(fields):
            if field in (b"", self.missing):
                if not default.size:
                    raise RowError(at, f"Field {column} is required but missing")
                values.append(default.item())
                continue
            try:
                values.append(field if dtype == ir.STRING else parse(field, dtype))
            except ValueError:
                raise RowError(at, f"Field {column} is not a valid {dtype}: {field!r}") from None
        return np.array(values, dtype)
