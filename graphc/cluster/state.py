"""A server's state. Variables, and objects with a shared name, belong to all of its sessions."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Hashable, Iterator, MutableMapping
from typing import Any, TypeVar

from graphc.cluster.placing import is_shared, is_variable
from graphc.graph import errors
from graphc.graph.store import Store
from graphc.graph.tensor import Operation

T = TypeVar("T")


def _name(op: Operation) -> tuple[str, str]:
    return op.attributes.get("container") or op.container, op.attributes.get(
        "shared_name"
    ) or op.name


class SharedState(Store):
    def __init__(self, threads: int) -> None:
        super().__init__(threads=threads)
        self.arrays: dict[tuple[str, str], Any] = {}
        self.gpu_copies: dict[tuple[str, str], Any] = {}
        self.sessions: weakref.WeakSet[SessionStore] = weakref.WeakSet()

    def drop(self, containers: list[str]) -> None:
        for table in (self.arrays, self.gpu_copies):
            for name in [x for x in table if x[0] in containers]:
                del table[name]
        for key in list(self._objects):
            if isinstance(key, tuple) and key[1] in containers:
                del self._objects[key]


class _ByName(MutableMapping[Operation, Any]):
    """One session's view of a table: variables are found by name, and ops' own state is private."""

    def __init__(self, shared: dict[tuple[str, str], Any]) -> None:
        self._shared, self._own = shared, dict[Operation, Any]()

    def _locate(self, op: Operation) -> tuple[dict[Any, Any], Any]:
        return (self._shared, _name(op)) if is_variable(op) else (self._own, op)

    def __getitem__(self, op: Operation) -> Any:
        table, key = self._locate(op)
        return table[key]

    def __setitem__(self, op: Operation, value: Any) -> None:
        table, key = self._locate(op)
        table[key] = value

    def __delitem__(self, op: Operation) -> None:
        table, key = self._locate(op)
        del table[key]

    def __iter__(self) -> Iterator[Operation]:
        return iter(self._own)

    def __len__(self) -> int:
        return len(self._own)


class SessionStore(Store):
    def __init__(self, shared: SharedState) -> None:
        super().__init__(threads=shared.threads)
        self._shared = shared
        # The variables that this session has asked for.
        self._known: dict[tuple[str, str], Operation] = {}
        self._arrays, self.mirrors = _ByName(shared.arrays), _ByName(shared.gpu_copies)
        self.update_lock = shared.update_lock
        shared.sessions.add(self)

    @property
    def common(self) -> Store:
        return self._shared

    def get(self, variable: Operation) -> Any:
        if not is_variable(variable):
            return super().get(variable)
        self._known[_name(variable)] = variable
        array, dtype = super().get(variable), variable.outputs[0].dtype.base_dtype
        if array is not None and array.dtype != dtype.numpy:
            message = f"The server holds {variable.name} as {array.dtype}, not {dtype.name}"
            raise errors.at_op(errors.InvalidArgumentError, variable, message)
        return array

    def _announce_move(self, variable: Operation) -> None:
        for session in list(self._shared.sessions):
            own = variable if session is self else session._known.get(_name(variable))
            if own is not None:
                Store._announce_move(session, own)

    def shared_object(self, owner: Hashable, make: Callable[[], T]) -> T:
        if isinstance(owner, Operation) and is_shared(owner):
            return self._shared.shared_object((owner.type, *_name(owner)), make)
        return super().shared_object(owner, make)
