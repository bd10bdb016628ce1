"""The MNIST loader of TensorFlow's tutorials."""

from __future__ import annotations

import gzip
import math
import os
import zlib
from typing import IO, Any

import numpy as np

from graphc.graph import dtypes
from graphc.tf.contrib.learn.datasets.base import Datasets, maybe_download
from graphc.tf.random import get_seed

DEFAULT_SOURCE_URL = "https://storage.googleapis.com/cvdf-datasets/mnist/"


def _read_idx(file: IO[bytes], rank: int) -> Any:
    """An IDX file of bytes. Browsers often unpack these as they save them, so gzip is optional."""
    data = file.read()
    try:
        data = gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data
        magic, *shape = np.frombuffer(data, ">u4", rank + 1).tolist()
        if magic != 0x800 + rank or len(data) != 4 * (rank + 1) + math.prod(shape):
            raise ValueError("its header does not fit")
    except (ValueError, EOFError, zlib.error, gzip.BadGzipFile) as error:
        name = getattr(file, "name", "the file")
        raise ValueError(f"{name} is truncated, or is not an MNIST file: {error}") from None
    return np.frombuffer(data, np.uint8, offset=4 * (rank + 1)).reshape(shape)


def dense_to_one_hot(labels_dense: Any, num_classes: int) -> Any:
    return np.eye(num_classes)[np.ravel(labels_dense)]


def extract_images(f: IO[bytes]) -> Any:
    return _read_idx(f, 3)[..., None]


def extract_labels(f: IO[bytes], one_hot: bool = False, num_classes: int = 10) -> Any:
    labels = _read_idx(f, 1)
    return dense_to_one_hot(labels, num_classes) if one_hot else labels


class DataSet:
    """Batches that run through the examples, in a new order each epoch.

    Programs assign to `_images` and its kin, so the private names are TensorFlow's too.
    """

    images = property(lambda self: self._images)
    labels = property(lambda self: self._labels)
    num_examples = property(lambda self: self._num_examples)
    epochs_completed = property(lambda self: self._epochs_completed)

    def __init__(
        self,
        images: Any,
        labels: Any,
        fake_data: bool = False,
        one_hot: bool = False,
        dtype: Any = dtypes.float32,
        reshape: bool = True,
        seed: int | None = None,
    ) -> None:
        # TensorFlow reseeds NumPy here, and seeded programs draw their later numbers from that.
        graph_seed, op_seed = get_seed(seed)
        np.random.seed(graph_seed if seed is None else op_seed)
        dtype = dtypes.as_dtype(dtype).base_dtype
        if dtype not in (dtypes.uint8, dtypes.float32):
            raise TypeError(f"Invalid image dtype {dtype!r}, expected uint8 or float32")
        if len(images) != len(labels):
            raise ValueError(f"there are {len(images)} images, but {len(labels)} labels")
        if reshape and not fake_data:
            images = images.reshape(len(images), math.prod(images.shape[1:]))
        if dtype is dtypes.float32 and not fake_data:
            images = np.multiply(images, 1 / 255, dtype=np.float32)
        self.one_hot = one_hot
        self._images, self._labels = images, labels
        self._num_examples = 10000 if fake_data else len(images)
        self._epochs_completed = self._index_in_epoch = 0

    def _shuffle(self) -> None:
        order = np.random.permutation(self._num_examples)
        self._images, self._labels = self._images[order], self._labels[order]

    def _take(self, count: int) -> tuple[Any, Any]:
        part = slice(self._index_in_epoch, self._index_in_epoch + count)
        self._index_in_epoch += count
        return self._images[part], self._labels[part]

    def next_batch(
        self, batch_size: int, fake_data: bool = False, shuffle: bool = True
    ) -> tuple[Any, Any]:
        if fake_data:
            return [[1] * 784] * batch_size, [[1] + [0] * 9 if self.one_hot else 0] * batch_size
        if shuffle and self._epochs_completed == self._index_in_epoch == 0:
            self._shuffle()
        images, labels = self._take(batch_size)
        if self._index_in_epoch <= self._num_examples:
            return images, labels
        self._epochs_completed += 1
        self._index_in_epoch = 0
        if shuffle:
            self._shuffle()
        more_images, more_labels = self._take(batch_size - len(images))
        return np.concatenate([images, more_images]), np.concatenate([labels, more_labels])


def read_data_sets(
    train_dir: Any,
    fake_data: bool = False,
    one_hot: bool = False,
    dtype: Any = dtypes.float32,
    reshape: bool = True,
    validation_size: int = 5000,
    seed: int | None = None,
    source_url: str = DEFAULT_SOURCE_URL,
) -> Datasets:
    if fake_data:
        return Datasets(*(DataSet([], [], True, one_hot, dtype, seed=seed) for _ in range(3)))

    def read(name: str, extract: Any, *options: Any) -> Any:
        path = os.path.join(train_dir, name)
        if not os.path.exists(path):
            url = f"{source_url or DEFAULT_SOURCE_URL}{name}.gz"
            path = maybe_download(f"{name}.gz", train_dir, url)
        with open(path, "rb") as file:
            return extract(file, *options)

    (images, labels), test = (
        (
            read(f"{part}-images-idx3-ubyte", extract_images),
            read(f"{part}-labels-idx1-ubyte", extract_labels, one_hot),
        )
        for part in ("train", "t10k")
    )
    if not 0 <= validation_size <= len(images):
        raise ValueError(f"validation_size must be from 0 to {len(images)}, not {validation_size}")
    train = images[validation_size:], labels[validation_size:]
    validation = images[:validation_size], labels[:validation_size]
    return Datasets(
        *(
            DataSet(*part, dtype=dtype, reshape=reshape, seed=seed)
            for part in (train, validation, test)
        )
    )


def load_mnist(train_dir: Any = "MNIST-data") -> Datasets:
    return read_data_sets(train_dir)
