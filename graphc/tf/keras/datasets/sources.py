"""Where the data sets come from, and the formats that they share."""

from __future__ import annotations

import json
import os
import pickle
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from graphc.tf.keras.backend import image_data_format
from graphc.tf.keras.utils.downloads import get_file

Split = tuple[tuple[Any, Any], tuple[Any, Any]]
KERAS = "https://storage.googleapis.com/tensorflow/tf-keras-datasets"
CIFAR = "https://www.cs.toronto.edu/~kriz"
_ARRAY_PARTS = {
    "_reconstruct": np.empty(0).__reduce__()[0],
    "ndarray": np.ndarray,
    "dtype": np.dtype,
}


def fetch(path: Any, name: str, **options: Any) -> Path:
    return Path(get_file(os.fspath(path), f"{KERAS}/{name}", **options))


class _DataUnpickler(pickle.Unpickler):
    """It makes arrays and plain values, and so runs no code from the file."""

    def find_class(self, module: str, name: str) -> Any:
        if module.partition(".")[0] != "numpy" or name not in _ARRAY_PARTS:
            raise pickle.UnpicklingError(f"A data set may hold arrays, but not {module}.{name}")
        return _ARRAY_PARTS[name]


def _unpickled(file: BinaryIO) -> Any:
    return _DataUnpickler(file, encoding="latin1").load()


def cifar(archive: str, folder: str, parts: list[list[str]], labels: str) -> Split:
    """`parts` are the files to train on, and those to test on."""
    root = Path(get_file(folder, f"{CIFAR}/{archive}", untar=True))

    def read(names: list[str]) -> tuple[Any, Any]:
        batches = []
        for name in names:
            with (root / name).open("rb") as file:
                batches.append(_unpickled(file))
        x = np.concatenate([each["data"] for each in batches]).reshape(-1, 3, 32, 32)
        y = np.concatenate([each[labels] for each in batches])[:, None]
        return (x.transpose(0, 2, 3, 1) if image_data_format() == "channels_last" else x), y

    return read(parts[0]), read(parts[1])


def ragged_arrays(path: Path, *names: str) -> list[Any]:
    """From an npz file whose arrays may hold lists."""

    def read(archive: Any, name: str) -> Any:
        with archive.zip.open(f"{name}.npy") as file:
            np.lib.format.read_magic(file)
            if np.lib.format.read_array_header_1_0(file)[2].hasobject:
                return _unpickled(file)
        return archive[name]

    with np.load(path) as archive:
        return [read(archive, name) for name in names]


def encoded_texts(
    texts: Any,
    labels: Any,
    num_words: Any,
    skip_top: int,
    maxlen: int | None,
    start_char: int | None,
    oov_char: int | None,
    index_from: int,
) -> tuple[Any, Any]:
    """Words are numbered by frequency. Those outside the range become `oov_char`, or go."""
    start = [] if start_char is None else [start_char]
    texts = [[*start, *(word + index_from for word in text)] for text in texts]
    kept = [at for at, text in enumerate(texts) if not maxlen or len(text) < maxlen]
    if not kept:
        raise ValueError(f"No text is shorter than maxlen={maxlen}.")
    end = num_words or max(max(texts[at]) for at in kept)
    rows = ([x if skip_top <= x < end else oov_char for x in texts[at]] for at in kept)
    return np.fromiter(([x for x in row if x is not None] for row in rows), object), labels[kept]


def split(x: Any, y: Any, count: int) -> Split:
    return (x[:count], y[:count]), (x[count:], y[count:])


def word_index(path: Any, name: str) -> dict[str, int]:
    return json.loads(fetch(path, name).read_text("utf-8"))
