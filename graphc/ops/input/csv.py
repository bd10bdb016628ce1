"""`DecodeCSV`."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Sequence
from typing import Any

from graphc import ir
from graphc.graph.lowering import Context
from graphc.graph.registry import op
from graphc.graph.store import Store
from graphc.ir import Value
from graphc.ops.host.calls import as_bytes, call
from graphc.ops.host.encodings import parse_number

# A search reads the files again, so a program that skips bad rows gets only the first few located.
_MAX_SEARCHES = 8


class _TextFiles:
    """Those that a session has read. A line does not carry its place, so an error looks for it."""

    def __init__(self) -> None:
        self.opened: dict[tuple[str, str], None] = {}
        self._found: dict[bytes, str] = {}

    def place_of(self, line: bytes) -> str:
        if line not in self._found and len(self._found) < _MAX_SEARCHES:
            self._found[line] = self._search(line)
        return self._found.get(line, "")

    def _search(self, line: bytes) -> str:
        from graphc.formats.lines import read_lines
        from graphc.formats.streams import DamagedFileError

        for path, compression in reversed(list(self.opened)):
            with contextlib.suppress(OSError, ValueError, DamagedFileError):
                lines = itertools.chain.from_iterable(read_lines(path, compression))
                for number, other in enumerate(lines, 1):
                    if other == line:
                        return f"{path}, line {number}: "
        return ""


def note_text_file(store: Store, path: str, compression: str = "") -> None:
    store.shared_object(_TextFiles, _TextFiles).opened[path, compression] = None


def check_columns(defaults: Sequence[Any], selected: Sequence[int]) -> None:
    if selected and (len(selected) != len(defaults) or list(selected) != sorted(set(selected))):
        raise ValueError("select_cols must rise strictly, and be as long as record_defaults")
    if selected and selected[0] < 0:
        raise ValueError("select_cols must not be negative")


@op(
    "DecodeCSV",
    "string, *OUT_TYPE -> *OUT_TYPE",
    shapes=lambda op: [op.inputs[0].shape] * len(op.outputs),
    differentiable=False,
)
def DecodeCSV(
    records: Value,
    record_defaults: list[Value],
    *,
    context: Context,
    field_delim: str = ",",
    use_quote_delim: bool = True,
    na_value: str = "",
    select_cols: Sequence[int] = (),
) -> list[Value]:
    from graphc.formats.csv import Dialect, RowError

    files = context.store.shared_object(_TextFiles, _TextFiles)
    dialect = Dialect(as_bytes(field_delim), use_quote_delim, as_bytes(na_value))
    for default in record_defaults:
        ir.require_at_most(default.size, 1, "a field can have one default, not {}", default.size)

    def decode(texts: ir.Array, *defaults: ir.Array) -> list[ir.Array]:
        rows = texts.ravel().tolist()
        try:
            columns = dialect.decode(rows, defaults, select_cols, parse_number)
        except RowError as error:
            row = rows[error.row]
            raise ValueError(f"{files.place_of(row)}{error} in the record {row[:200]!r}") from None
        return [x.reshape(texts.shape) for x in columns]

    results = [(x.dtype, records.shape) for x in record_defaults]
    return call("decode_csv", decode, [records, *record_defaults], results)
