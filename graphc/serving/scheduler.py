"""Runs that are too long for the network's thread: a bounded queue, and batches from it.

No request waits for others to arrive. A batch is whatever has queued up while the function's
threads were busy.
"""

from __future__ import annotations

import asyncio
import itertools
from collections import deque
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from graphc.backends.cpu.host import usable_cores
from graphc.graph import errors
from graphc.serving.failures import failure
from graphc.serving.functions import Feeds, Function, Outputs
from graphc.serving.options import Options


@dataclass(eq=False)
class _Job:
    feeds: Feeds
    # See `Function.batch_key`.
    key: tuple[Any, ...] | None
    size: int
    answer: asyncio.Future[Outputs]

    @property
    def rows(self) -> int:
        return len(next(iter(self.feeds.values())))


@dataclass
class _Queue:
    jobs: deque[_Job] = field(default_factory=deque)
    # Each takes batches to a thread until no job is left.
    lanes: set[asyncio.Task[None]] = field(default_factory=set)


def _bytes_in(feeds: Feeds) -> int:
    return sum(
        x.nbytes + (sum(map(len, x.flat)) if x.dtype == object else 0) for x in feeds.values()
    )


def _run_batch(function: Function, jobs: Sequence[_Job]) -> list[Outputs | Exception]:
    """A batch that fails is halved, until each bad request is alone."""
    try:
        if len(jobs) == 1:
            return [function.run(jobs[0].feeds)]
        feeds = {x: np.concatenate([job.feeds[x] for job in jobs]) for x in jobs[0].feeds}
        outputs = function.run(feeds)
    except Exception as error:
        if len(jobs) == 1:
            return [error]
        half = len(jobs) // 2
        return _run_batch(function, jobs[:half]) + _run_batch(function, jobs[half:])
    bounds = itertools.pairwise([0, *itertools.accumulate(job.rows for job in jobs)])
    return [{key: x[start:end] for key, x in outputs.items()} for start, end in bounds]


class Scheduler:
    """Only the event loop's thread uses it."""

    def __init__(self, options: Options) -> None:
        self._options = options
        self._lanes = max(usable_cores(), 2)
        # More than one function can take, so that a slow model does not hold up the others.
        self._threads = ThreadPoolExecutor(4 * self._lanes, "graphc-run")
        self._queues: dict[Function, _Queue] = {}
        # Of the requests that are waiting or running.
        self.queued = self._queued_bytes = 0
        # The runs on threads so far, and the requests that they answered.
        self.runs = self.answered = 0

    def submit(self, function: Function, feeds: Feeds) -> asyncio.Future[Outputs]:
        """A request whose future is cancelled before its turn is not run."""
        options, size = self._options, _bytes_in(feeds)
        if (
            self.queued >= options.max_queued_requests
            or self._queued_bytes >= options.max_queued_bytes
        ):
            raise failure(errors.UNAVAILABLE, "the server's queue is full")
        self.queued += 1
        self._queued_bytes += size
        key = function.batch_key(feeds) if options.enable_batching else None
        job = _Job(feeds, key, size, asyncio.get_running_loop().create_future())
        queue = self._queues.setdefault(function, _Queue())
        queue.jobs.append(job)
        lanes = self._lanes if key is None else options.num_batch_threads
        if len(queue.lanes) < (1 if function.updates_variables else lanes):
            queue.lanes.add(asyncio.create_task(self._drain(function, queue)))
        return job.answer

    async def run(self, function: Function, feeds: Feeds) -> Outputs:
        return function.run_if_quick(feeds) or await self.submit(function, feeds)

    async def _drain(self, function: Function, queue: _Queue) -> None:
        loop = asyncio.get_running_loop()
        while queue.jobs:
            taken = self._take_batch(queue.jobs)
            if jobs := [job for job in taken if not job.answer.done()]:
                results = await loop.run_in_executor(self._threads, _run_batch, function, jobs)
                self.runs += 1
                self.answered += len(jobs)
                for job, result in zip(jobs, results, strict=True):
                    _settle(job.answer, result)
            self.queued -= len(taken)
            self._queued_bytes -= sum(job.size for job in taken)
        queue.lanes.discard(asyncio.current_task())
        if not queue.lanes:
            del self._queues[function]

    def _take_batch(self, jobs: deque[_Job]) -> list[_Job]:
        """The oldest job, and the others that fit in a batch with it."""
        batch = [first := jobs.popleft()]
        if first.key is not None:
            room = self._options.max_batch_size - first.rows
            for _ in range(len(jobs)):
                job = jobs.popleft()
                if job.key == first.key and job.rows <= room:
                    batch.append(job)
                    room -= job.rows
                else:
                    jobs.append(job)
        return batch

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)


def _settle(answer: asyncio.Future[Outputs], result: Outputs | Exception) -> None:
    if answer.done():
        return
    if isinstance(result, Exception):
        answer.set_exception(result)
    else:
        answer.set_result(result)
