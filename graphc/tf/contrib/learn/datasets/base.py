"""What the loaders of data sets share."""

from __future__ import annotations

import csv
import os
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from graphc.formats.files import replacing
from graphc.runtime import extras

_TIMEOUT_SECONDS = 60


class Dataset(NamedTuple):
    data: Any
    target: Any


class Datasets(NamedTuple):
    train: Any
    validation: Any
    test: Any


def _rows(filename: Any) -> list[list[str]]:
    with open(filename, newline="", encoding="utf-8-sig") as file:
        return [row for row in csv.reader(file) if row]


def _split(rows: list[list[str]], target_dtype: Any, features_dtype: Any, column: int) -> Dataset:
    table = np.array(rows)
    data = np.delete(table, column, 1).astype(features_dtype)
    return Dataset(data, table[:, column].astype(target_dtype))


def load_csv_with_header(
    filename: Any, target_dtype: Any, features_dtype: Any, target_column: int = -1
) -> Dataset:
    """The header starts with the numbers of examples and of features."""
    header, *rows = _rows(filename)
    found = _split(rows, target_dtype, features_dtype, target_column)
    if [x.strip() for x in header[:2]] != list(map(str, found.data.shape)):
        raise ValueError(
            f"{filename} has {found.data.shape} examples and features, but its header is {header}"
        )
    return found


def load_csv_without_header(
    filename: Any, target_dtype: Any, features_dtype: Any, target_column: int = -1
) -> Dataset:
    return _split(_rows(filename), target_dtype, features_dtype, target_column)


def load_iris(data_path: Any = None) -> Dataset:
    """Without a path, from scikit-learn's copy."""
    if data_path is not None:
        return load_csv_with_header(data_path, np.int64, np.float64)
    extras.require("examples", "load_iris without a path")
    from sklearn import datasets  # type: ignore[import-untyped,unused-ignore]

    return Dataset(*datasets.load_iris(return_X_y=True))


def maybe_download(filename: str, work_directory: Any, source_url: str) -> str:
    """The path of a file in `work_directory`, which is fetched first if it is not there."""
    path = os.path.join(work_directory, filename)
    if os.path.exists(path):
        return path
    import http.client
    import urllib.request

    Path(path).parent.mkdir(parents=True, exist_ok=True)
    try:
        with (
            urllib.request.urlopen(source_url, timeout=_TIMEOUT_SECONDS) as reply,
            replacing(path) as file,
        ):
            size = file.write(reply.read())
    except (OSError, http.client.HTTPException) as error:
        raise OSError(
            f"{path} is not there, and {source_url} could not be fetched: {error}"
        ) from None
    print("Downloaded", filename, size, "bytes.")
    return path
