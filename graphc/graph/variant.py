"""A step compiled for one family of feed shapes, and bound to its variables."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from graphc import ir, trail
from graphc.graph import errors, recompiles
from graphc.graph.tensor import Tensor

if TYPE_CHECKING:
    from graphc.graph.step import Step
    from graphc.probes.profiles import Profile
    from graphc.probes.timed import Timed
    from graphc.runtime.cuda.memory import DeviceArray

Feeds = Mapping[Tensor, ir.Array]


class Variant:
    def __init__(self, step: Step, types: Mapping[Tensor, ir.TensorType], constants: Feeds) -> None:
        from graphc import probes  # It loads LLVM, which building a graph does not need.

        self.types = types
        self.constants = {tensor: array.copy() for tensor, array in constants.items()}
        self._step, self._store = step, step.store
        self._gpus = gpus = [step.placement] if step.placement else []
        with trail.compilation(recompiles.title(step.plan), lambda: step.why_compile(self)):
            lowered = step.lower(types, self.constants)
            updated = list(lowered.function.updated)
            executable = probes.compile_function(
                lowered.function, len(types), step.settings.threads, *gpus
            )
        self.consulted = lowered.consulted
        self._replaced, self._unranked = lowered.replaced, lowered.unranked
        state = list(map(step.store.mirror if gpus else step.store.get, lowered.state))
        if any(x is None for x in state):  # Another thread has closed it during the compilation.
            raise errors.CancelledError(None, None, "Session has been closed.")
        # For code on the CPU, the variables that a GPU uses too, and whether this updates each.
        self._shared = [
            (step.store.mirrors[variable], position in updated)
            for position, variable in enumerate(lowered.state, len(types))
            if variable in step.store.mirrors and not gpus
        ]
        lock = step.store.update_lock if step.uses_locking else None
        self._bindings = list(types), state, step.translate, lock
        self.call = executable.bind(*self._bindings)
        # The native entry, if a run needs nothing more.
        needs_more = self._replaced or self._unranked or constants or self._shared
        self.shortcut = None if needs_more else self.call.try_run

    @functools.cached_property
    def _timed(self) -> Timed:
        from graphc.probes.timed import Timed

        step = self._step
        with trail.compilation(recompiles.title(step.plan), lambda: "again, to time its kernels"):
            function = step.lower(self.types, self.constants).function
            return Timed(function, step.settings.threads, *self._bindings)

    def accepts(self, feeds: Feeds) -> bool:
        sizes: dict[ir.Size, int] = {}
        for tensor, type in self.types.items():
            shape = feeds[tensor].shape
            if len(shape) != len(type.shape):
                return False
            for size, actual in zip(type.shape, shape, strict=True):
                if actual != (size if isinstance(size, int) else sizes.setdefault(size, actual)):
                    return False
        return all(np.array_equal(feeds[tensor], array) for tensor, array in self.constants.items())

    def _run_on_cpu(self, feeds: Feeds, profile: Profile | None) -> list[Any]:
        arrays = {tensor: np.asarray(feeds[tensor]) for tensor in self.types}
        for mirror, _ in self._shared:
            mirror.on_host()
        try:
            outputs = self.call.run(arrays) if profile is None else self._timed.run(arrays, profile)
            return list(outputs)
        finally:
            for mirror in (mirror for mirror, is_updated in self._shared if is_updated):
                mirror.changed(on_host=True)

    def run(
        self, feeds: Feeds, profile: Profile | None = None, out: Sequence[DeviceArray] = ()
    ) -> list[Any]:
        if out and (self._unranked or not self._gpus):
            raise ValueError(
                "out= takes arrays on a GPU only for results of known rank made on one"
            )
        outputs: list[Any]
        if not self._gpus:
            outputs = self._run_on_cpu(feeds, profile)
        else:
            outputs = self.call.run(feeds, out) if out else self.call.run(feeds)
        for variable in reversed(self._replaced):
            # A scalar comes back as a NumPy scalar, or for a string as plain bytes.
            value = outputs.pop()
            dtype = object if isinstance(value, bytes) else None
            self._store.set(variable, np.asarray(value, dtype))
        for position in self._unranked:
            outputs[position] = outputs[position].reshape(outputs.pop(position + 1))[()]
        return outputs
