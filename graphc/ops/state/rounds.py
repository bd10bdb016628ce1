"""The ops behind SyncReplicasOptimizer. Workers hand in gradients for a round, and a chief ends it.

Each server that has variables keeps their gradients. That of the global step also keeps the round.
"""

from __future__ import annotations

import collections
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from graphc import ir
from graphc.graph import waiting
from graphc.graph.tensor import Operation
from graphc.ops.host.calls import HostError
from graphc.ops.input.hosting import Site, handle_op, host_op
from graphc.runtime.buffers import pooled_empty


@dataclass(eq=False)
class _Seat:
    """One session's part in the rounds."""

    # Closing the session cancels it.
    presence: waiting.Monitor
    # The round whose variables it has seen.
    round: int | None = None
    has_stopped: bool = False

    @property
    def is_present(self) -> bool:
        return not (self.has_stopped or self.presence.is_cancelled)


class Rounds:
    def __init__(self, site: Site, needed: int, replicas: int) -> None:
        self.needed, self.replicas = needed, replicas
        self.monitor = site.store.monitor()
        # A time, so that it still grows when its server has been restarted.
        self.round = time.time_ns()
        self.handed_in: dict[int, list[Sequence[ir.Array]]] = collections.defaultdict(list)
        self.chief: _Seat | None = None
        self.workers: set[_Seat] = set()
        # How many times in a round a worker may go on without waiting for its end.
        self.tokens = self._tokens_used = 0
        self.is_finished = False

    def seat(self, site: Site) -> _Seat:
        return site.store.shared_object(self, lambda: _Seat(site.store.monitor()))

    def advance(self) -> None:
        self.round, self._tokens_used = max(time.time_ns(), self.round + 1), 0
        self.monitor.notify_all()

    def _absentees(self) -> str:
        self.workers = {x for x in self.workers if x.is_present}
        if not (self.chief and self.chief.is_present):
            return "the chief, which runs the optimizer's hook or queue runner"
        lacking = min(self.needed, self.replicas) - len(self.workers)
        return f"{lacking} of the workers" if lacking > 0 else ""

    def wait_for_end(self, round: int) -> None:
        complete_at = time.monotonic()

        def may_go_on() -> bool:
            nonlocal complete_at
            if self.round != round:
                return True
            if self._tokens_used < max(self.tokens, self.needed - self.replicas):
                self._tokens_used += 1
                return True
            if self.is_finished:
                raise HostError("OUT_OF_RANGE", "The chief has finished training")
            if not (absentees := self._absentees()):
                complete_at = time.monotonic()
            elif time.monotonic() - complete_at > waiting.patience():
                message = f"A synchronous step has waited {waiting.patience():g} s for {absentees}"
                raise HostError("DEADLINE_EXCEEDED", message)
            return False

        self.monitor.wait_until(may_go_on, polling=True)


@handle_op("SyncRounds")
def SyncRounds(site: Site, *, needed: int, replicas: int) -> Rounds:
    return Rounds(site, needed, replicas)


@host_op("SyncJoin", "resource -> int64")
def SyncJoin(site: Site, handle: Any) -> list[int]:
    """The round to which this worker's next gradients belong."""
    rounds = site.resource(handle)
    with rounds.monitor:
        rounds.workers.add(seat := rounds.seat(site))
        return [seat.round or rounds.round]


@host_op("SyncHandIn", "resource, int64, *T ->")
def SyncHandIn(site: Site, handle: Any, round: Any, components: Sequence[ir.Array]) -> None:
    rounds = site.resource(handle)
    with rounds.monitor:
        rounds.handed_in[int(round)].append(components)
        rounds.monitor.notify_all()


@host_op("SyncWait", "resource, int64 ->")
def SyncWait(site: Site, handle: Any, round: Any) -> None:
    rounds = site.resource(handle)
    with rounds.monitor:
        rounds.wait_for_end(int(round))
        rounds.seat(site).round = rounds.round


@host_op("SyncLead", "resource -> int64")
def SyncLead(site: Site, handle: Any) -> list[int]:
    """The current round. A new chief has reset the variables, so it ends its predecessor's."""
    rounds = site.resource(handle)
    with rounds.monitor:
        if rounds.chief not in (None, seat := rounds.seat(site)):
            rounds.advance()
        rounds.chief = seat
        return [rounds.round]


def _stacked_shapes(op: Operation) -> list[Any]:
    return list(op.attributes["shapes"])


def _joined(arrays: Sequence[ir.Array]) -> ir.Array:
    first, rows = arrays[0], sum(map(len, arrays))
    if len(arrays) == 1:
        return first
    return np.concatenate(arrays, out=pooled_empty((rows, *first.shape[1:]), first.dtype))


@host_op("SyncCollect", "resource, int64 -> *T", _stacked_shapes)
def SyncCollect(site: Site, handle: Any, round: Any, *, shapes: Any) -> list[ir.Array]:
    """The first gradients of a round, joined along axis 0. Those of earlier rounds are dropped."""
    rounds, round = site.resource(handle), int(round)
    with rounds.monitor:
        seat, given = rounds.seat(site), rounds.handed_in[round]
        rounds.monitor.wait_until(lambda: len(given) >= rounds.needed or seat.has_stopped)
        if seat.has_stopped:
            raise HostError("OUT_OF_RANGE", "The chief has stopped")
        for over in [x for x in rounds.handed_in if x <= round]:
            del rounds.handed_in[over]
    return list(map(_joined, zip(*given[: rounds.needed], strict=True)))


@host_op("SyncSignal", "resource ->")
def SyncSignal(site: Site, handle: Any, *, event: str, tokens: int = 0) -> None:
    rounds = site.resource(handle)
    with rounds.monitor:
        match event:
            case "advance":
                rounds.advance()
            case "start":
                rounds.tokens, rounds.is_finished = tokens, False
            case "stop":
                rounds.seat(site).has_stopped = True
            case "finish":
                rounds.is_finished = True
        rounds.monitor.notify_all()
