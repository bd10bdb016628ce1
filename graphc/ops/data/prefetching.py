"""Reading ahead in a thread."""

from __future__ import annotations

import collections
import threading
from typing import Any, NamedTuple

from graphc.graph.errors import OpError
from graphc.ops.data.blocks import Dataset, Stream
from graphc.ops.data.definition import SHAPES, TYPES, dataset_op, tuning
from graphc.ops.input.hosting import Site

# What AUTOTUNE asks for.
_USUAL_PREFETCH = 2
# A waiting thread keeps its session alive, even one that the program has dropped without closing.
_IDLE_SECONDS = 1.0


class _Ending(NamedTuple):
    error: BaseException


class Prefetcher:
    """A thread that stays `size` elements, or one block, ahead of `blocks`. Left idle, it ends."""

    def __init__(self, site: Site, stream: Stream, size: int) -> None:
        self._stream, self._size, self._site = stream, size, site
        self._monitor = site.store.monitor()
        self._ready: collections.deque[Any] = collections.deque()
        self._count = 0
        self._has_ended = False
        self._thread: threading.Thread | None = None

    def _put(self, item: Any) -> bool:
        """Whether to go on."""
        monitor = self._monitor
        with monitor:
            self._ready.append(item)
            self._count += len(item[0]) if isinstance(item, list) else 1
            monitor.notify_all()
            monitor.wait_for(
                lambda: self._count < self._size or monitor.is_cancelled, _IDLE_SECONDS
            )
            if self._count >= self._size or monitor.is_cancelled:
                self._thread = None
            return self._thread is not None

    def _produce(self) -> None:
        ending: BaseException = StopIteration()
        try:
            for block in self._stream:
                if not self._put(block):
                    return
        except BaseException as error:
            ending = error
        with self._monitor:
            self._ready.append(_Ending(ending))
            self._has_ended = True
            self._monitor.notify_all()

    def _get(self) -> Any:
        with self._monitor:
            # After a fork too, the thread is gone.
            is_running = self._thread is not None and self._thread.is_alive()
            if not (is_running or self._has_ended or self._monitor.is_cancelled):
                self._thread = threading.Thread(target=self._produce, name="prefetch", daemon=True)
                self._thread.start()
            try:
                self._monitor.wait_until(lambda: self._ready)
            except OpError as error:
                return self._site.failure(error)
            item = self._ready.popleft()
            self._count -= len(item[0]) if isinstance(item, list) else 1
            self._monitor.notify_all()
            return item

    def blocks(self) -> Stream:
        try:
            while not isinstance(item := self._get(), _Ending):
                yield item
            if not isinstance(item.error, StopIteration):
                raise item.error
        finally:
            self._monitor.cancel()


def prefetched(site: Site, source: Dataset, size: int) -> Dataset:
    if not size or source.table is not None:  # Rows in memory are no wait to hide.
        return source
    return Dataset(lambda: Prefetcher(site, source.open(), size).blocks(), length=source.length)


@dataset_op("variant, int64", TYPES, SHAPES, *tuning(slack_period=0, legacy_autotune=True))
def PrefetchDataset(site: Site, input_dataset: Dataset, buffer_size: int) -> Dataset:
    if buffer_size < -1:
        raise ValueError(f"buffer_size must not be negative, but is {buffer_size}")
    return prefetched(site, input_dataset, _USUAL_PREFETCH if buffer_size < 0 else buffer_size)
