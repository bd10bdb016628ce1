"""Ops that block. They give up when their run's time is over, or when their session closes."""

from __future__ import annotations

import contextlib
import threading
import time
from collections.abc import Callable, Iterator

from graphc.graph import errors


class _Run(threading.local):
    deadline: float | None = None


_run = _Run()


@contextlib.contextmanager
def time_limit(milliseconds: int) -> Iterator[None]:
    """For this thread. Zero means none."""
    outer = _run.deadline
    _run.deadline = time.monotonic() + milliseconds / 1000 if milliseconds > 0 else None
    try:
        yield
    finally:
        _run.deadline = outer


class Monitor(threading.Condition):
    """A lock and a condition. Get one from `Store.monitor`, so that closing the session wakes it."""

    is_cancelled = False

    def cancel(self) -> None:
        with self:
            self.is_cancelled = True
            self.notify_all()

    def wait_until(self, is_ready: Callable[[], object]) -> None:
        while not is_ready():
            if self.is_cancelled:
                raise errors.CancelledError(None, None, "Session has been closed.")
            left = None if _run.deadline is None else _run.deadline - time.monotonic()
            if left is not None and left <= 0:
                raise errors.DeadlineExceededError(None, None, "Timed out waiting for notification")
            self.wait(left)
