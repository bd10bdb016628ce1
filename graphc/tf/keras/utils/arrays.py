"""Preparing arrays and batches."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np


def to_categorical(y: Any, num_classes: int | None = None, dtype: Any = "float32") -> Any:
    labels = np.asarray(y).astype(int)
    if labels.ndim > 1 and labels.shape[-1] == 1:
        labels = labels[..., 0]
    rows = np.zeros((*labels.shape, num_classes or labels.max() + 1), dtype)
    np.put_along_axis(rows, labels[..., None], 1, -1)
    return rows


def normalize(x: Any, axis: int = -1, order: Any = 2) -> Any:
    norms = np.linalg.norm(x, order, axis, keepdims=True)
    return np.atleast_2d(x / np.where(norms == 0, 1, norms))


class Sequence:
    """Batches by index. A subclass defines `__len__` and `__getitem__`."""

    def __getitem__(self, index: int) -> Any:
        raise NotImplementedError(f"{type(self).__name__} does not define __getitem__")

    def __len__(self) -> int:
        raise NotImplementedError(f"{type(self).__name__} does not define __len__")

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(len(self)))

    def on_epoch_end(self) -> None:
        pass
