"""What a session keeps between runs: variables, ops' own state, and host objects."""

from __future__ import annotations

import collections
import copy
import threading
import weakref
from collections.abc import Callable, Hashable, MutableMapping
from typing import Any, TypeVar, cast

from graphc import ir
from graphc.graph.tensor import Operation
from graphc.graph.waiting import Monitor
from graphc.runtime.buffers import aligned_copy
from graphc.runtime.cuda.memory import Mirror
from graphc.weights.shelf import shelve

T = TypeVar("T")


class Store:
    """Compiled code holds the addresses of these arrays; `on_move` hears when one is replaced."""

    def __init__(self, *on_move: Callable[[Operation], None], threads: int = 0) -> None:
        self._arrays: MutableMapping[Operation, ir.Array] = {}
        # For the variables that a GPU has used.
        self.mirrors: MutableMapping[Operation, Mirror] = {}
        self._objects: MutableMapping[Hashable, Any] = {}
        self._monitors: weakref.WeakSet[Monitor] = weakref.WeakSet()
        self._monitors_lock = threading.Lock()
        self._is_closed = False
        self.on_move = list(on_move)
        # For code that ops compile themselves.
        self.threads = threads
        # Held by a run that has an update with `use_locking`.
        self.update_lock = threading.Lock()

    def get(self, variable: Operation) -> ir.Array | None:
        if variable not in self._arrays and variable.op_def.state is not None:
            self._arrays.setdefault(variable, aligned_copy(variable.op_def.state(variable)))
        mirror = self.mirrors.get(variable)
        return self._arrays.get(variable) if mirror is None else mirror.on_host()

    def set(self, variable: Operation, array: ir.Array) -> None:
        old = self._arrays.get(variable)
        if old is not None and old.shape == array.shape and old.flags.writeable:
            old[...] = array
            self.overwritten(variable)
        else:
            self.adopt(variable, aligned_copy(array))

    def freeze(self, variable: Operation) -> None:
        """Make its storage read-only, so that new code takes its value as a constant."""
        if (array := self.get(variable)) is not None:
            array.flags.writeable = False
            self.adopt(variable, shelve(array))

    def thaw(self, variable: Operation) -> None:
        """Let it change again, and drop the code that took it as a constant."""
        if (array := self._arrays.get(variable)) is not None and not array.flags.writeable:
            self.adopt(variable, aligned_copy(array))

    def overwritten(self, variable: Operation) -> None:
        """To be called after writing into the array that `get` gave."""
        if variable in self.mirrors:
            self.mirrors[variable].changed(on_host=True)

    def adopt(self, variable: Operation, array: ir.Array) -> None:
        """Take an aligned array as the variable's storage, with no copy."""
        self._arrays[variable] = array
        self.mirrors.pop(variable, None)
        self._announce_move(variable)

    def mirror(self, variable: Operation) -> Mirror:
        """From now on, code that uses the array must keep it in step with its copy on a GPU."""
        if variable not in self.mirrors:
            self.mirrors.setdefault(variable, Mirror(self._arrays[variable]))
            self._announce_move(variable)
        return self.mirrors[variable]

    def _announce_move(self, variable: Operation) -> None:
        for listener in self.on_move:
            listener(variable)

    @property
    def common(self) -> Store:
        """Where objects with a shared name live. On a server, they outlast the session."""
        return self

    def shared_object(self, owner: Hashable, make: Callable[[], T]) -> T:
        if owner not in self._objects:
            self._objects.setdefault(owner, make())
        return cast("T", self._objects[owner])

    def nested(self) -> Store:
        """One with the same variables and objects. The objects that it makes go when it does."""
        inner = copy.copy(self)
        inner._objects = collections.ChainMap({}, self._objects)
        return inner

    def monitor(self) -> Monitor:
        monitor = Monitor()
        with self._monitors_lock:
            self._monitors.add(monitor)
            monitor.is_cancelled = self._is_closed
        return monitor

    def clear(self) -> None:
        with self._monitors_lock:
            self._is_closed, monitors = True, list(self._monitors)
        for monitor in monitors:
            monitor.cancel()
        self.on_move.clear()
        self._arrays.clear()
        self.mirrors.clear()
        self._objects.clear()
