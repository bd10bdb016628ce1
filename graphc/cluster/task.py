"""What a server does when it is called: it keeps sessions, compiles their parts, and runs them."""

from __future__ import annotations

import dataclasses
import functools
import math
import threading
import time
import traceback
from collections.abc import Sequence
from typing import Any

from graphc.cluster.channel import Channel, readable
from graphc.cluster.members import SILENCE_SECONDS, Membership
from graphc.cluster.parts import CompiledPart
from graphc.cluster.settings import PYTHON
from graphc.cluster.shipping import Importer
from graphc.cluster.state import SessionStore, SharedState
from graphc.graph import errors, waiting
from graphc.graph.placement import Placer
from graphc.graph.plan import Plan


@dataclasses.dataclass
class _Session:
    client: str
    placer: Placer
    importer: Importer
    store: SessionStore
    parts: dict[int, CompiledPart] = dataclasses.field(default_factory=dict)


class Task:
    def __init__(self, membership: Membership, threads: int) -> None:
        self._membership = membership
        self._state = SharedState(threads)
        self._sessions: dict[str, _Session] = {}
        self._quiet_seconds: dict[str, int] = {}
        # When a client died with a session open, unless another has opened one since.
        self._bereaved_at = math.inf
        # A notice board, on which the workers of a strategy find each other's ports.
        self._posted: dict[str, Any] = {}
        self._arrivals: dict[int, str] = {}
        self._meeting_lock = threading.Lock()
        self._caller = threading.local()

    def answer(self, channel: Channel, call: Sequence[Any]) -> tuple[Any, errors.OpError | None]:
        """A result or an error. An error names its op, which the client has too."""
        self._caller.channel = channel
        try:
            return getattr(self, call[0])(*call[1:]), None
        except errors.OpError as error:
            return None, type(error)(None, error.op and error.op.name, error.message)
        except Exception:
            message = f"On {self._membership.own}: {traceback.format_exc()}"
            return None, errors.InternalError(None, None, message)

    def python(self) -> str:
        return PYTHON

    def describe(self) -> Membership:
        return self._membership

    def hear(self, client: str) -> None:
        self._quiet_seconds[client] = 0

    def drop_silent_sessions(self) -> None:
        """To be called once a second."""
        for client in list(self._quiet_seconds):
            self._quiet_seconds[client] += 1
            if self._quiet_seconds[client] > SILENCE_SECONDS:
                del self._quiet_seconds[client]
                if self.leave(client):
                    self._bereaved_at = time.monotonic()

    def leave(self, client: str) -> bool:
        """Closes the client's sessions, and tells whether it had any."""
        names = [x for x, session in list(self._sessions.items()) if session.client == client]
        for name in names:
            self.close(name)
        return bool(names)

    def open(self, name: str, client: str, placer: Placer) -> None:
        importer = Importer()
        self.hear(client)
        self._sessions[name] = _Session(client, placer, importer, SessionStore(self._state))
        self._bereaved_at = math.inf

    def close(self, name: str) -> None:
        if session := self._sessions.pop(name, None):
            session.store.clear()

    def reset(self, containers: list[str]) -> None:
        for name in list(self._sessions):
            self.close(name)
        self._state.drop(containers)

    def _session(self, name: str) -> _Session:
        if name not in self._sessions:
            message = f"{self._membership.own} no longer has this session. Make a new one"
            raise errors.AbortedError(None, None, message)
        return self._sessions[name]

    def define(self, name: str, number: int, data: bytes) -> None:
        session = self._session(name)
        fetches, targets, inputs, done = session.importer.load(data)
        plan = Plan(session.importer.graph, fetches, targets, inputs, done)
        session.parts[number] = CompiledPart(plan, inputs, session.store, session.placer)

    def run(self, name: str, number: int, seconds: float, values: list[Any]) -> list[Any]:
        part = self._session(name).parts[number]
        with waiting.watched(functools.partial(self._check_wait, name, time.monotonic()), seconds):
            return part.run(values)

    def _check_wait(self, name: str, started_at: float) -> None:
        # A client says nothing during its call, so this can only be the channel's end.
        if name not in self._sessions or readable([self._caller.channel], 0):
            raise errors.CancelledError(None, None, "The run was cancelled, or its session closed.")
        if time.monotonic() - max(started_at, self._bereaved_at) > waiting.patience():
            message = f"A client of {self._membership.own} has died, and none has taken its place"
            raise errors.DeadlineExceededError(None, None, message)

    def meet(self, rank: int, size: int, ticket: str) -> str | None:
        """A name for the meeting, once a worker of each rank is waiting for one."""
        with self._meeting_lock:
            if ticket not in self._posted:
                self._arrivals[rank] = ticket
            if len(self._arrivals) == size:
                self._posted.update(dict.fromkeys(self._arrivals.values(), ticket))
                self._arrivals.clear()
            return self._posted.get(ticket)

    def post(self, key: str, value: Any) -> None:
        self._posted[key] = value

    def posted(self, key: str) -> Any:
        return self._posted.get(key)
