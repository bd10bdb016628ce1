"""Threads that stop together, and report the first exception among them."""

from __future__ import annotations

import contextlib
import logging
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from graphc.graph import errors


class Coordinator:
    def __init__(self, clean_stop_exception_types: Sequence[type] | None = None) -> None:
        clean = clean_stop_exception_types
        self._clean_stops = (errors.OutOfRangeError,) if clean is None else tuple(clean)
        self._lock = threading.Lock()
        self._stop = threading.Event()
        self._exception: BaseException | None = None
        self._threads: set[threading.Thread] = set()
        self.joined = False

    def request_stop(self, ex: Any = None) -> None:
        """`ex` is an exception or what `sys.exc_info` gives. `join` raises the first one."""
        exception = ex[1] if isinstance(ex, tuple) else ex
        if isinstance(exception, self._clean_stops):
            exception = None
        with self._lock:
            if self.joined and exception is not None:
                raise exception  # Nobody is left to report it to.
            if not self._stop.is_set():
                self._exception = exception
                self._stop.set()

    def clear_stop(self) -> None:
        with self._lock:
            self.joined, self._exception = False, None
            self._stop.clear()

    def should_stop(self) -> bool:
        return self._stop.is_set()

    def wait_for_stop(self, timeout: float | None = None) -> bool:
        return self._stop.wait(timeout)

    @contextlib.contextmanager
    def stop_on_exception(self) -> Iterator[None]:
        try:
            yield
        except BaseException as exception:
            self.request_stop(exception)

    def register_thread(self, thread: threading.Thread) -> None:
        with self._lock:
            self._threads.add(thread)

    def join(
        self,
        threads: Iterable[threading.Thread] | None = None,
        stop_grace_period_secs: float = 120,
        ignore_live_threads: bool = False,
    ) -> None:
        """Wait for the threads to end. After a request to stop, they have the grace period."""
        with self._lock:
            waited_for = self._threads.union(threads or ())
        for thread in waited_for:
            while thread.is_alive() and not self.should_stop():
                thread.join(0.05)
        deadline = time.monotonic() + stop_grace_period_secs
        for thread in filter(threading.Thread.is_alive, waited_for):
            thread.join(max(deadline - time.monotonic(), 0))
        with self._lock:
            self.joined, self._threads = True, set()
        self.raise_requested_exception()
        if alive := " ".join(thread.name for thread in waited_for if thread.is_alive()):
            message = f"Coordinator stopped with threads still running: {alive}"
            if not ignore_live_threads:
                raise RuntimeError(message)
            logging.getLogger("tensorflow").info(message)

    def raise_requested_exception(self) -> None:
        if self._exception is not None:
            raise self._exception


class LooperThread(threading.Thread):
    """Calls `target`, or a subclass's `run_loop`, at intervals until its coordinator stops."""

    def __init__(
        self,
        coord: Coordinator,
        timer_interval_secs: float | None,
        target: Callable[..., Any] | None = None,
        args: Sequence[Any] | None = None,
        kwargs: Mapping[str, Any] | None = None,
    ) -> None:
        if not isinstance(coord, Coordinator):
            raise ValueError(f"'coord' must be a Coordinator, not {coord!r}")
        if target is None and (args or kwargs):
            raise ValueError("'args' and 'kwargs' need a 'target'")
        super().__init__(daemon=True)
        self._coord, self._timer_interval_secs = coord, timer_interval_secs
        self._call = target, args or (), kwargs or {}
        coord.register_thread(self)

    @staticmethod
    def loop(
        coord: Coordinator,
        timer_interval_secs: float | None,
        target: Callable[..., Any],
        args: Sequence[Any] | None = None,
        kwargs: Mapping[str, Any] | None = None,
    ) -> LooperThread:
        looper = LooperThread(coord, timer_interval_secs, target, args, kwargs)
        looper.start()
        return looper

    def run(self) -> None:
        with self._coord.stop_on_exception():
            self.start_loop()
            due = time.monotonic()
            while not self._coord.wait_for_stop(due - time.monotonic()):
                due += self._timer_interval_secs or 0
                self.run_loop()
            self.stop_loop()

    def start_loop(self) -> None:
        pass

    def stop_loop(self) -> None:
        pass

    def run_loop(self) -> None:
        target, args, kwargs = self._call
        if target:
            target(*args, **kwargs)
