"""`slim.queues`."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

from graphc.tf import train


@contextlib.contextmanager
def QueueRunners(session: Any) -> Iterator[None]:
    """The graph's queue runners work for the length of the block."""
    coordinator = train.Coordinator()
    threads = train.start_queue_runners(session, coordinator)
    try:
        yield
    finally:
        coordinator.request_stop()
        coordinator.join(threads)
