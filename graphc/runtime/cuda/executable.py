"""A function on GPUs: the code of each of its parts, run in waves. Most functions have one part."""

from __future__ import annotations

import contextlib
import itertools
import threading
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from graphc import ir
from graphc.ir import Symbol, Value
from graphc.ir.host import HostCaller
from graphc.passes.split_devices import Part
from graphc.runtime.callbacks import Translate, out_of_memory
from graphc.runtime.cuda.launcher import Argument, GpuCode, Launcher, sizes_of
from graphc.runtime.cuda.memory import DeviceArray, Gpu, Mirror


class GpuExecutable:
    """The last part gives the outputs and updates the variables, which live on its GPU."""

    def __init__(
        self,
        parameters: Sequence[Value],
        shapes: Sequence[ir.Shape],
        updated: Sequence[int],
        parts: Sequence[tuple[Part, GpuCode]],
    ) -> None:
        self.parameters = parameters
        self.shapes = shapes
        self.updated = updated
        self.parts, self.codes = zip(*parts, strict=True)

    def bind(
        self,
        keys: Sequence[Any],
        state: Sequence[Mirror],
        translate: Translate,
        lock: threading.Lock | None = None,
    ) -> GpuBound:
        return GpuBound(self, keys, state, translate, lock)


class GpuBound:
    """A function with its variables. Threads may share it: each concurrent run has its launchers."""

    try_run = None

    def __init__(
        self,
        executable: GpuExecutable,
        keys: Sequence[Any],
        state: Sequence[Mirror],
        translate: Translate,
        lock: threading.Lock | None,
    ) -> None:
        self._executable = executable
        self._keys, self._state, self._translate, self._lock = keys, state, translate, lock
        self._idle: list[list[Launcher]] = []

    def run(self, feeds: Mapping[Any, Argument], out: Sequence[DeviceArray] = ()) -> list[Any]:
        """The first outputs are copied to `out`, and those take their places."""
        given: list[Any] = [*(feeds[key] for key in self._keys), *self._state]
        updated = self._executable.updated
        fed_variables = {at: Mirror(given[at]) for at in updated if at < len(self._keys)}
        given = [fed_variables.get(at, x) for at, x in enumerate(given)]
        try:
            with self._borrowed_launchers() as launchers, self._lock or contextlib.nullcontext():
                arguments = [_argument(x, launchers[-1].gpu) for x in given]
                try:
                    return self._run_parts(launchers, arguments, out)
                finally:
                    for at in updated:
                        given[at].changed(on_host=False)
                    for mirror in fed_variables.values():
                        mirror.on_host()
        except MemoryError:
            raise self._translate(out_of_memory("the GPU has too little memory")) from None

    @contextlib.contextmanager
    def _borrowed_launchers(self) -> Iterator[list[Launcher]]:
        try:
            launchers = self._idle.pop()
        except IndexError:
            launchers = [Launcher(x, self._translate, self._lock) for x in self._executable.codes]
        try:
            yield launchers
        except BaseException:
            # Copies that are still queued would read the next run's pinned memory.
            for launcher in launchers:
                with launcher.gpu:
                    launcher.gpu.wait()
            raise
        finally:
            self._idle.append(launchers)

    def _run_parts(
        self, launchers: list[Launcher], arguments: Sequence[Argument], out: Sequence[DeviceArray]
    ) -> list[Any]:
        executable, caller = self._executable, HostCaller(copies=False)
        known: dict[Value | Symbol, Any] = dict(zip(executable.parameters, arguments, strict=True))
        *earlier, (last, home) = zip(executable.parts, launchers, strict=True)
        if earlier:
            known.update(sizes_of(executable.shapes, arguments).items())
        for _, group in itertools.groupby(earlier, lambda pair: pair[0].wave):
            wave = list(group)
            for part, launcher in wave:
                stay = [isinstance(x, Value) and x.dtype != ir.STRING for x in part.gives]
                launcher.start([_passed(x, known[x]) for x in part.takes], caller, stay)
            for part, launcher in wave:
                known.update(zip(part.gives, launcher.finish(), strict=True))
        stay = [at < len(out) for at in range(len(last.gives))]
        home.start([_passed(x, known[x]) for x in last.takes], caller, stay)
        results: list[Any] = home.finish()
        if out:
            _copy_out(results[: len(out)], out)
        return [*out, *(x if x.ndim else x[()] for x in results[len(out) :])]


def _passed(taken: Value | Symbol, given: Any) -> Any:
    if isinstance(taken, Value):
        return given
    return np.array(given, np.int64) if taken.bounds[0] < 0 else np.empty((given, 0), np.uint8)


def _argument(x: Argument | Mirror, gpu: Gpu) -> Argument:
    """Strings get new handles in each run, so they never stay on the device."""
    if not isinstance(x, Mirror):
        return x
    return x.array if x.array.dtype == ir.STRING else x.on_device(gpu)


def _copy_out(results: Sequence[DeviceArray], out: Sequence[DeviceArray]) -> None:
    for x, destination in zip(results, out, strict=True):
        if x.shape != destination.shape:
            raise ValueError(f"out= needs an array of shape {x.shape}, not {destination.shape}")
    with (gpu := results[0].gpu):
        for x, destination in zip(results, out, strict=True):
            gpu.copy(destination.address, x.address, x.nbytes)
        gpu.wait()
