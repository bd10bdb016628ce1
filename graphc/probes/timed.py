"""A function compiled a second time, with a clock round each kernel."""

from __future__ import annotations

import functools
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from graphc import compiler, ir
from graphc.backends.cpu import timing
from graphc.probes.profiles import Event, Kernel, Profile
from graphc.runtime.buffers import aligned_empty
from graphc.runtime.callbacks import Translate
from graphc.runtime.executable import Bound


class Timed:
    def __init__(
        self,
        function: ir.Function,
        threads: int,
        keys: Sequence[Any],
        state: Sequence[Any],
        translate: Translate,
        lock: threading.Lock | None = None,
    ) -> None:
        executable = compiler.compile_function(function, len(keys), threads, timed=True)
        self._nodes = timing.timed_nodes(function)
        self._log_words = timing.log_words(function)
        self._bind = functools.partial(executable.bind, keys, translate=translate, lock=lock)
        self._state = state
        # Each concurrent run has a log of its own.
        self._idle: list[tuple[Bound, ir.Array]] = []

    def run(self, feeds: Mapping[Any, ir.Array], profile: Profile) -> list[Any]:
        try:
            call, log = self._idle.pop()
        except IndexError:
            log = aligned_empty((self._log_words,), ir.I64)
            call = self._bind([*self._state, log])
        try:
            log[: timing.first_event(len(self._nodes))] = 0
            outputs = call.run(feeds)
            self._read(log, profile)
            return outputs
        finally:
            self._idle.append((call, log))

    def _read(self, log: ir.Array, profile: Profile) -> None:
        first, kernels = timing.first_event(len(self._nodes)), profile.kernels
        totals = log[1:first].reshape(-1, len(timing.TOTALS)).tolist()
        for node, amounts in zip(self._nodes, totals, strict=True):
            if node not in kernels:
                kernels[node] = Kernel.of(node, len(kernels))
            for name, amount in zip(timing.TOTALS, amounts, strict=True):
                setattr(kernels[node], name, getattr(kernels[node], name) + amount)
        count = min(log[0], timing.MAX_EVENTS - len(profile.events))
        epoch = time.time_ns() - time.clock_gettime_ns(time.CLOCK_MONOTONIC)
        events = log[first:].reshape(-1, len(timing.EVENT))[:count] + np.array([0, epoch, epoch])
        profile.events += [Event(kernels[self._nodes[at]], *span) for at, *span in events.tolist()]


def repeated(run: Callable[[Profile], object], threads: int, runs: int | None = None) -> Profile:
    """After one run to warm up, `runs` of them, or as many as take about half a second."""
    if runs is not None and runs < 1:
        raise ValueError(f"a profile needs at least one run, not {runs}")
    run(Profile())
    profile, deadline = Profile(0, threads), time.perf_counter() + 0.5
    while profile.runs < (runs or 100):
        run(profile)
        profile.runs += 1
        if runs is None and time.perf_counter() > deadline:
            break
    return profile
