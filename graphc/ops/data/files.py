"""Datasets of what files hold. After a failure they go on with the next file."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from graphc import ir
from graphc.ops.data.blocks import Dataset, Stream
from graphc.ops.data.definition import SHAPES, dataset_op, guarded
from graphc.ops.host.encodings import parse_number
from graphc.ops.input.csv import check_columns, note_text_file
from graphc.ops.input.files import path_of
from graphc.ops.input.hosting import Site


def _of_files(
    site: Site, filenames: ir.Array, compression: bytes, read: Callable[[str, str], Stream]
) -> Dataset:
    from graphc.formats.streams import check_compression

    check_compression(compression.decode())
    paths = list(map(path_of, filenames.ravel().tolist()))
    return Dataset(
        lambda: (x for path in paths for x in guarded(site, read(path, compression.decode())))
    )


@dataset_op("string, string, int64", touches_files=True)
def TFRecordDataset(
    site: Site, filenames: Any, compression_type: bytes, buffer_size: int
) -> Dataset:
    from graphc.formats.records import read_blocks

    return _of_files(site, filenames, compression_type, lambda *x: ([y] for y in read_blocks(*x)))


@dataset_op("string, string, int64", touches_files=True)
def TextLineDataset(
    site: Site, filenames: Any, compression_type: bytes, buffer_size: int
) -> Dataset:
    from graphc.formats.lines import read_lines

    def read(path: str, compression: str) -> Stream:
        note_text_file(site.store, path, compression)
        return ([np.array(lines, object)] for lines in read_lines(path, compression))

    return _of_files(site, filenames, compression_type, read)


@dataset_op("string, int64, int64, int64, int64, string", touches_files=True)
def FixedLengthRecordDatasetV2(
    site: Site,
    filenames: Any,
    header_bytes: int,
    record_bytes: int,
    footer_bytes: int,
    buffer_size: int,
    compression_type: bytes,
) -> Dataset:
    from graphc.formats.lines import read_fixed_records

    def read(*file: Any) -> Stream:
        return ([x] for x in read_fixed_records(*file, header_bytes, record_bytes, footer_bytes))  # type: ignore[call-arg]

    return _of_files(site, filenames, compression_type, read)


@dataset_op(
    "string, string, int64, bool, string, bool, string, int64, *output_types",
    SHAPES,
    also="ExperimentalCSVDataset",
    touches_files=True,
)
def CSVDataset(
    site: Site,
    filenames: Any,
    compression_type: bytes,
    buffer_size: int,
    header: bool,
    field_delim: bytes,
    use_quote_delim: bool,
    na_value: bytes,
    select_cols: Any,
    record_defaults: Any,
) -> Dataset:
    from graphc.formats.csv import Dialect, RowError

    dialect, selected = Dialect(field_delim, use_quote_delim, na_value), select_cols.tolist()
    check_columns(record_defaults, selected)
    # In a file of one column, a blank line is a missing value.
    skips_blanks = len(record_defaults) > 1 or bool(selected)

    def decode(path: str, rows: list[tuple[int, bytes]]) -> Stream:
        try:
            yield dialect.decode([x for _, x in rows], record_defaults, selected, parse_number)
        except RowError as error:
            if len(rows) == 1:
                yield site.failure(ValueError(f"{path}, line {rows[0][0]}: {error}"))
            else:
                yield from decode(path, rows[: len(rows) // 2])
                yield from decode(path, rows[len(rows) // 2 :])

    def read(path: str, compression: str) -> Stream:
        to_skip = int(header)
        for rows in dialect.read_rows(path, compression):
            rows = [row for row in rows if row[1] or not skips_blanks]
            if len(rows) > to_skip:
                yield from decode(path, rows[to_skip:])
            to_skip = 0 if rows else to_skip

    return _of_files(site, filenames, compression_type, read)
