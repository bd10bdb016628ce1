"""CSV files as datasets, and whole pipelines from files to batches of features."""

from __future__ import annotations

import collections
import contextlib
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from graphc import ir
from graphc.formats.csv import Dialect
from graphc.graph import dtypes, file_errors, structure
from graphc.ops.data import files
from graphc.ops.host.calls import as_bytes, as_text
from graphc.ops.host.encodings import parse_number
from graphc.tf.data import specs
from graphc.tf.data.dataset import Dataset, int64
from graphc.tf.data.experimental import transformations
from graphc.tf.data.readers import TFRecordDataset, as_names, or_else
from graphc.tf.gfile.paths import glob
from graphc.tf.input.parsing import as_csv_defaults, parse_example


class CsvDataset(Dataset):
    def __init__(
        self,
        filenames: Any,
        record_defaults: Sequence[Any],
        compression_type: Any = None,
        buffer_size: Any = None,
        header: Any = False,
        field_delim: Any = ",",
        use_quote_delim: Any = True,
        na_value: Any = "",
        select_cols: Any = None,
    ) -> None:
        defaults = as_csv_defaults(record_defaults)
        spec = tuple(specs.TensorSpec((), x.dtype) for x in defaults)
        handle = files.CSVDataset(
            as_names(filenames),
            or_else(compression_type, ""),
            int64(or_else(buffer_size, 1 << 22)),
            *(header, field_delim, use_quote_delim, na_value),
            int64(or_else(select_cols, [])),
            defaults,
            output_shapes=[x.shape for x in spec],
        )
        super().__init__(handle, spec)


def _matching(file_pattern: Any) -> list[str]:
    if not (names := glob(structure.as_list(file_pattern))):
        raise ValueError(f"No files match {file_pattern}.")
    return names


def _rows(path: str, dialect: Dialect, compression: str) -> Iterator[list[bytes]]:
    with file_errors.reporting():
        for number, row in itertools.chain.from_iterable(dialect.read_rows(path, compression)):
            try:
                yield from [dialect.split(row)] if row else []
            except ValueError as error:
                raise ValueError(f"{path}, line {number}: {error}") from None


def _default_for(fields: Sequence[bytes]) -> Any:
    """A zero of the narrowest type that holds all of `fields`."""
    for dtype in (ir.I32, ir.I64, ir.F32, ir.F64) if fields else ():
        with contextlib.suppress(ValueError):
            numbers = [abs(parse_number(x, dtype)) for x in fields]
            if dtype != ir.F32 or not any(3.4e38 < x < float("inf") for x in numbers):
                return [dtype.type()]
    return [""]


def _batches(
    names: list[str], read: Callable[[Any], Dataset], cycle: int | None, shuffling: Any, epochs: Any
) -> Dataset:
    """Records ready for batching. `shuffling` is a buffer's size and a seed, or None."""
    dataset = Dataset.from_tensor_slices(names)
    if shuffling:
        dataset = dataset.shuffle(len(names), shuffling[1])
    dataset = dataset.interleave(read, cycle or 1)
    if shuffling:
        dataset = dataset.shuffle(*shuffling)
    return dataset if epochs == 1 else dataset.repeat(epochs)


def _labelled(features: Any, label: str | None) -> Any:
    return features if label is None else (features, features.pop(label))


def make_csv_dataset(
    file_pattern: Any,
    batch_size: int,
    column_names: Sequence[str] | None = None,
    column_defaults: Sequence[Any] | None = None,
    label_name: str | None = None,
    select_columns: Sequence[str | int] | None = None,
    field_delim: str = ",",
    use_quote_delim: bool = True,
    na_value: str = "",
    header: bool = True,
    num_epochs: int | None = None,
    shuffle: bool = True,
    shuffle_buffer_size: int = 10000,
    shuffle_seed: int | None = None,
    prefetch_buffer_size: int | None = None,
    num_parallel_reads: int | None = None,
    sloppy: bool = False,
    num_rows_for_inference: int | None = 100,
    compression_type: str | None = None,
    ignore_errors: bool = False,
) -> Dataset:
    paths = _matching(file_pattern)
    dialect = Dialect(as_bytes(field_delim), use_quote_delim, as_bytes(na_value))
    tables = [_rows(path, dialect, compression_type or "") for path in paths]
    headers = {tuple(map(as_text, next(rows, ()))) for rows in tables} if header else set()
    if column_names is None and len(headers) != 1:
        raise ValueError("Pass `column_names`, or files that all have the same header.")
    names = list(headers.pop() if column_names is None else column_names)
    if len(set(names)) != len(names):
        raise ValueError("Cannot have duplicate column names.")
    if unknown := [x for x in select_columns or () if x not in [*names, *range(len(names))]]:
        raise ValueError(f"The selected columns {unknown} are not among {names}.")
    chosen = sorted(names.index(x) if isinstance(x, str) else x for x in select_columns or names)
    if column_defaults is None:
        sample = list(itertools.islice(itertools.chain(*tables), num_rows_for_inference))
        columns = [[row[at] for row in sample if len(row) == len(names)] for at in chosen]
        present = [[x for x in column if x not in (b"", dialect.missing)] for column in columns]
        column_defaults = [np.array(_default_for(x)) for x in present]
    names = [names[at] for at in chosen]
    if len(column_defaults) != len(names) or label_name not in (None, *names):
        raise ValueError(f"`column_defaults` and `label_name` must fit the columns {names}.")

    def read(path: Any) -> Dataset:
        layout = header, field_delim, use_quote_delim, na_value, chosen if select_columns else None
        rows = CsvDataset(path, column_defaults, compression_type, None, *layout)
        return rows.apply(transformations.ignore_errors()) if ignore_errors else rows

    def name(*columns: Any) -> Any:
        return _labelled(collections.OrderedDict(zip(names, columns, strict=True)), label_name)

    shuffling = shuffle and (shuffle_buffer_size, shuffle_seed)
    dataset = _batches(paths, read, num_parallel_reads, shuffling, num_epochs)
    return dataset.batch(batch_size, num_epochs is None).map(name).prefetch(prefetch_buffer_size)


def make_batched_features_dataset(
    file_pattern: Any,
    batch_size: int,
    features: Any,
    reader: Callable[..., Dataset] = TFRecordDataset,
    label_key: str | None = None,
    reader_args: Sequence[Any] | None = None,
    num_epochs: int | None = None,
    shuffle: bool = True,
    shuffle_buffer_size: int = 10000,
    shuffle_seed: int | None = None,
    prefetch_buffer_size: int | None = None,
    reader_num_threads: int | None = None,
    parser_num_threads: int | None = None,
    sloppy_ordering: bool = False,
    drop_final_batch: bool = False,
) -> Dataset:
    if label_key is not None and label_key not in features:
        raise ValueError(f"The `label_key` provided ({label_key!r}) must be one of the `features`.")

    def read(path: Any) -> Dataset:
        records = reader(path, *(reader_args or ()))
        is_keyed = records.output_types == (dtypes.string, dtypes.string)
        return records.map(lambda key, value: value) if is_keyed else records

    shuffling = shuffle and (shuffle_buffer_size, shuffle_seed)
    dataset = _batches(_matching(file_pattern), read, reader_num_threads, shuffling, num_epochs)
    dataset = dataset.batch(batch_size, drop_final_batch or num_epochs is None)
    parsed = dataset.map(lambda records: _labelled(parse_example(records, features), label_key))
    return parsed.prefetch(prefetch_buffer_size)
