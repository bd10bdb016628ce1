"""`slim.dataset_data_provider`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from graphc.tf.contrib.slim.parallel_reader import parallel_read


class DatasetDataProvider:
    """The decoded items of one record of a `slim.dataset.Dataset` at a time."""

    def __init__(
        self,
        dataset: Any,
        num_readers: int = 1,
        reader_kwargs: Any = None,
        shuffle: bool = True,
        num_epochs: int | None = None,
        common_queue_capacity: int = 256,
        common_queue_min: int = 128,
        record_key: str = "record_key",
        seed: int | None = None,
        scope: str | None = None,
    ) -> None:
        names = dataset.decoder.list_items()
        if record_key in names:
            raise ValueError(f"The record_key {record_key!r} is also the name of an item.")
        reading = dataset.data_sources, dataset.reader, num_epochs, num_readers, reader_kwargs
        key, record = parallel_read(
            *reading, shuffle, None, common_queue_capacity, common_queue_min, seed, scope
        )
        self._items = dict(zip(names, dataset.decoder.decode(record, names), strict=True))
        self._items[record_key], self._count = key, dataset.num_samples

    def get(self, items: Sequence[str]) -> list[Any]:
        if not isinstance(items, list | tuple) or not self._items.keys() >= set(items):
            raise ValueError(f"items must be a list of some of {self.list_items()}, not {items!r}")
        return [self._items[name] for name in items]

    def list_items(self) -> list[str]:
        return list(self._items)

    def num_samples(self) -> Any:
        return self._count
