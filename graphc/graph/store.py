"""What a session keeps between runs: variables, ops' own state, and host objects."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import Any, TypeVar, cast

from graphc import ir
from graphc.graph.tensor import Operation
from graphc.runtime.buffers import aligned_copy

T = TypeVar("T")


class Store:
    """Compiled code holds the addresses of these arrays; `on_move` hears when one is replaced."""

    def __init__(self, on_move: Callable[[Operation], None] = lambda variable: None) -> None:
        self._arrays: dict[Operation, ir.Array] = {}
        self._objects: dict[Operation, Any] = {}
        self._on_move = on_move
        # Held by a run that has an update with `use_locking`.
        self.update_lock = threading.Lock()

    def get(self, variable: Operation) -> ir.Array | None:
        if variable not in self._arrays and variable.op_def.state is not None:
            self._arrays.setdefault(variable, aligned_copy(variable.op_def.state(variable)))
        return self._arrays.get(variable)

    def set(self, variable: Operation, array: ir.Array) -> None:
        old = self._arrays.get(variable)
        if old is not None and old.shape == array.shape:
            old[...] = array
        else:
            self._arrays[variable] = aligned_copy(array)
            self._on_move(variable)

    def shared_object(self, owner: Operation, make: Callable[[], T]) -> T:
        if owner not in self._objects:
            self._objects.setdefault(owner, make())
        return cast("T", self._objects[owner])

    def clear(self) -> None:
        self._arrays.clear()
        self._objects.clear()
