"""Making the batches of a `Sequence` ahead of their use, in threads or in forked processes."""

from __future__ import annotations

import collections
import itertools
import multiprocessing
import random
from collections.abc import Iterable, Iterator
from concurrent import futures
from typing import Any, NamedTuple

import numpy as np

# In a forked worker, the sequence that it has inherited.
_inherited: Any = None


def _adopt(sequence: Any) -> None:
    """Workers that kept their parent's random state would all augment their batches alike."""
    global _inherited
    _inherited = sequence
    random.seed()
    np.random.seed()


def _inherited_item(index: int) -> Any:
    return _inherited[index]


class Workers(NamedTuple):
    """The options of `fit`, `evaluate` and `predict`. A lone worker is the calling thread."""

    max_queue_size: int = 10
    workers: int = 1
    use_multiprocessing: bool = False

    def items(self, sequence: Any, indices: Iterable[int]) -> Iterator[Any]:
        """In order. Each pass starts its own workers, which see what `on_epoch_end` has changed."""
        if self.workers <= 1:
            yield from map(sequence.__getitem__, indices)
            return
        pool: futures.Executor
        if self.use_multiprocessing:
            context = multiprocessing.get_context("fork")
            pool = futures.ProcessPoolExecutor(self.workers, context, _adopt, (sequence,))
            make = _inherited_item
        else:
            pool, make = futures.ThreadPoolExecutor(self.workers), sequence.__getitem__
        try:
            started = (pool.submit(make, index) for index in indices)
            queue = collections.deque(itertools.islice(started, max(self.max_queue_size, 1)))
            while queue:
                queue.extend(itertools.islice(started, 1))
                yield queue.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)
