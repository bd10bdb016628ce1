"""`slim.prefetch_queue`."""

from __future__ import annotations

from typing import Any

from graphc.graph.graph import name_scope
from graphc.tf import train
from graphc.tf.queue import FIFOQueue, PaddingFIFOQueue, QueueBase
from graphc.tf.train.producers import summarize_fullness


def prefetch_queue(
    tensors: Any,
    capacity: int = 8,
    num_threads: int = 1,
    dynamic_pad: bool = False,
    shared_name: str | None = None,
    name: str | None = None,
) -> QueueBase:
    """A queue that threads keep filled with `tensors`, a list or a dict."""
    names = list(tensors) if isinstance(tensors, dict) else None
    values = list(tensors.values() if names else tensors)
    with name_scope(name, "prefetch_queue", values):
        kind = PaddingFIFOQueue if dynamic_pad else FIFOQueue
        queue = kind(
            capacity, [x.dtype for x in values], [x.shape for x in values], names, shared_name
        )
        train.add_queue_runner(train.QueueRunner(queue, [queue.enqueue(tensors)] * num_threads))
        summarize_fullness(queue, f"fraction_of_{capacity}_full", capacity)
        return queue
