"""A step that has been cut into parts. It sends them to their servers, and drives them."""

from __future__ import annotations

import collections
import itertools
import pickle
import threading
import uuid
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from graphc.cluster.channel import Channel, readable
from graphc.cluster.connection import connection_to
from graphc.cluster.members import Address, Member
from graphc.cluster.partition import Partition, Source
from graphc.cluster.parts import CompiledPart
from graphc.cluster.shipping import Exporter
from graphc.graph import errors, waiting
from graphc.graph.plan import Plan
from graphc.graph.session import Session
from graphc.graph.tensor import Operation, Tensor

_numbers = itertools.count()


class Link:
    """A session on one server."""

    def __init__(self, address: Address, session: Session) -> None:
        self.connection, self.name = connection_to(address), uuid.uuid4().hex
        self._exporter, self._defining = Exporter(session.graph), threading.Lock()
        self.call("open", self.connection.client, session.placer)

    def call(self, method: str, *arguments: Any) -> Any:
        return self.connection.call(method, self.name, *arguments)

    def define(self, plan: Plan, inputs: Sequence[Tensor]) -> int:
        # Of the ops in other parts, the server need only know those that it can meet.
        met = {x for op in plan.operations for x in (op, *op.control_inputs)}
        met.update(x.op for op in plan.operations for x in op.inputs)
        message = plan.fetches, plan.targets, inputs, plan.done & met
        with self._defining:
            try:
                data = self._exporter.export(message, plan.operations)
            except (pickle.PicklingError, TypeError) as error:
                text = f"A Python function in this step cannot be sent to its server: {error}"
                raise errors.InvalidArgumentError(None, None, text) from None
            self.call("define", number := next(_numbers), data)
        return number


class _Local(NamedTuple):
    """`takes` and `gives` are positions among the values of a run."""

    takes: list[int]
    gives: list[int]
    part: CompiledPart


class _Remote(NamedTuple):
    takes: list[int]
    gives: list[int]
    link: Link
    number: int


class RemoteStep:
    """Stands in for a `Step`. All the tensors that pass between parts come through here."""

    pulls = ()
    recent = None

    def __init__(
        self, plan: Plan, partition: Partition, session: Session, link_to: Callable[[Member], Link]
    ) -> None:
        self.plan = plan
        self._waves: list[tuple[list[_Local], list[_Remote]]] = []
        positions: dict[Source, int] = collections.defaultdict(itertools.count().__next__)
        for wave in partition.waves():
            local, remote = [], []
            for spot in wave:
                part, piece = partition.parts[spot], partition.plan_of(spot)
                inputs, takes = list(part.takes), [positions[x] for x in part.takes.values()]
                gives = [positions[spot, x] for x in part.gives]
                if spot.place is None:
                    compiled = CompiledPart(piece, inputs, session.store, session.placer)
                    local.append(_Local(takes, gives, compiled))
                    continue
                link = link_to(spot.place)
                try:
                    remote.append(_Remote(takes, gives, link, link.define(piece, inputs)))
                except errors.OpError as error:
                    self._find_op(error)
                    raise
            self._waves.append((local, remote))
        self._results = [(positions[x], x[0] is None) for x in partition.results]
        self._fed = {tensor: at for (spot, tensor), at in positions.items() if spot is None}

    def forget(self, variable: Operation) -> None:
        """The parts listen for themselves."""

    def close(self) -> None:
        """The parts go with the session's stores."""

    def _find_op(self, error: errors.OpError) -> None:
        if isinstance(error.op, str):
            error.op = self.plan.graph.get_operation_by_name(error.op)

    def run(self, feeds: Mapping[Tensor, Any], profile: Any = None) -> list[Any]:
        values = {self._fed[x]: array for x, array in feeds.items() if x in self._fed}
        try:
            for local, remote in self._waves:
                _run_wave(local, remote, values)
        except errors.OpError as error:
            self._find_op(error)
            raise
        return [_as_result(values[at], is_fed) for at, is_fed in self._results]


def _run_wave(local: list[_Local], remote: list[_Remote], values: dict[int, Any]) -> None:
    pending: dict[Channel, _Remote] = {}
    try:
        for call in remote:
            link, inputs = call.link, [values[at] for at in call.takes]
            arguments = link.name, call.number, waiting.seconds_left(), inputs
            pending[link.connection.send("run", *arguments)] = call
        for takes, gives, part in local:
            values.update(zip(gives, part.run([values[at] for at in takes]), strict=True))
        while pending:
            # One part may fail while another waits for what it will now never get.
            for channel in readable(pending, 1):
                call = pending.pop(channel)
                values.update(zip(call.gives, call.link.connection.receive(channel), strict=True))
    finally:
        for channel, call in pending.items():
            call.link.connection.abandon(channel)


def _as_result(value: Any, is_fed: bool) -> Any:
    """The caller's own to change, as a local session's results are. It keeps no message alive."""
    if is_fed:
        return value.copy()[()]
    if not isinstance(value, np.ndarray):
        return value
    is_a_small_share = getattr(value.base, "nbytes", 0) > 3 * value.nbytes
    return value.copy() if is_a_small_share or not value.flags.writeable else value
