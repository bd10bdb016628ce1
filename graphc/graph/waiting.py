"""Ops that block. They give up when their run's time is over, or when their session closes."""

from __future__ import annotations

import contextlib
import math
import os
import threading
import time
from collections.abc import Callable, Iterator

from graphc.graph import errors


class _Run(threading.local):
    deadline = math.inf
    # On a server, this raises an error once there is no point in waiting.
    check: Callable[[], None] | None = None


_run = _Run()
_POLLING_SECONDS = 0.25


@contextlib.contextmanager
def time_limit(milliseconds: int) -> Iterator[None]:
    """For this thread. Zero means none."""
    outer = _run.deadline
    _run.deadline = time.monotonic() + milliseconds / 1000 if milliseconds > 0 else math.inf
    try:
        yield
    finally:
        _run.deadline = outer


@contextlib.contextmanager
def watched(check: Callable[[], None], seconds: float) -> Iterator[None]:
    """For a thread that runs a step on behalf of a client, which has that much time left."""
    _run.check, _run.deadline = check, time.monotonic() + seconds
    try:
        yield
    finally:
        _run.check, _run.deadline = None, math.inf


def seconds_left() -> float:
    return _run.deadline - time.monotonic()


def patience() -> float:
    """The seconds to wait for another task of a cluster to start, or to come back."""
    return float(os.environ.get("GRAPHC_CLUSTER_WAIT_SECS", 300))


class Monitor(threading.Condition):
    """A lock and a condition. Get one from `Store.monitor`, so that closing the session wakes it."""

    is_cancelled = False

    def cancel(self) -> None:
        with self:
            self.is_cancelled = True
            self.notify_all()

    def wait_until(self, is_ready: Callable[[], object], polling: bool = False) -> None:
        """With `polling`, `is_ready` is asked now and then even if nothing notifies."""
        while not is_ready():
            if self.is_cancelled:
                raise errors.CancelledError(None, None, "Session has been closed.")
            if (left := seconds_left()) <= 0:
                raise errors.DeadlineExceededError(None, None, "Timed out waiting for notification")
            self.wait(
                min(left, _POLLING_SECONDS if polling or _run.check else threading.TIMEOUT_MAX)
            )
            if _run.check:
                _run.check()
