"""The side of a remote session that is in the user's program: it cuts steps and drives their parts."""

from __future__ import annotations

import contextlib
import itertools
import pickle
import sys
import threading
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Any

from graphc.cluster.connection import connection_to
from graphc.cluster.members import Address, Member, Membership
from graphc.cluster.partition import Partition, Source, Spot
from graphc.cluster.parts import CompiledPart
from graphc.cluster.placing import Places
from graphc.cluster.server import STARTED
from graphc.cluster.shipping import Exporter
from graphc.graph import errors, waiting
from graphc.graph.plan import Plan
from graphc.graph.session import Session
from graphc.graph.tensor import Operation, Tensor

_numbers = itertools.count()


class _Link:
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


class Master:
    def __init__(self, target: str, session: Session, config: Any) -> None:
        if config is not None and (config.cluster_def.job or config.isolate_session_state):
            message = "graphc lacks ConfigProto's cluster_def and isolate_session_state"
            raise errors.UnimplementedError(None, None, message)
        self.session, self._address = session, Address.resolve(target)
        self._links: dict[Member, _Link] = {}
        self._found: tuple[Membership, Places] | None = None
        self._linking = threading.Lock()

    def _layout(self) -> tuple[Membership, Places]:
        if self._found is None:
            own = STARTED.get(self._address)
            membership = own.membership if own else connection_to(self._address).call("describe")
            is_soft = bool(self.session.placer.is_soft)
            self._found = membership, Places(membership, own is not None, is_soft)
        return self._found

    def members(self) -> list[Member]:
        return sorted(self._layout()[0].addresses)

    def _address_of(self, member: Member) -> Address:
        own, addresses = self._layout()[0]
        return self._address if member == own else Address.resolve(addresses[member])

    def link(self, member: Member) -> _Link:
        with self._linking:
            if member not in self._links:
                self._links[member] = _Link(self._address_of(member), self.session)
            return self._links[member]

    def step(self, plan: Plan) -> RemoteStep:
        membership, places = self._layout()
        partition = Partition(plan, places)
        for spot, part in partition.parts.items() if self.session.placer.logs else ():
            for op in part.operations:
                print(f"{op.name}: ({op.type}): {spot.place or membership.own}", file=sys.stderr)
        return RemoteStep(plan, partition, self)

    def reset(self, containers: Sequence[str]) -> None:
        for member in self.members():
            connection_to(self._address_of(member)).call("reset", list(containers))

    def close(self) -> None:
        for link in list(self._links.values()):
            with contextlib.suppress(errors.OpError):
                link.call("close")


class RemoteStep:
    """Stands in for a `Step`. All the tensors that pass between parts come through here."""

    pulls = ()
    recent = None

    def __init__(self, plan: Plan, partition: Partition, master: Master) -> None:
        self.plan, self._partition, self._waves = plan, partition, partition.waves()
        self._local: dict[Spot, CompiledPart] = {}
        self._remote: dict[Spot, tuple[_Link, int]] = {}
        session = master.session
        for spot, part in partition.parts.items():
            piece, inputs = partition.plan_of(spot), list(part.takes)
            if spot.place is None:
                self._local[spot] = CompiledPart(piece, inputs, session.store, session.placer)
            else:
                link = master.link(spot.place)
                with self._naming_ops():
                    self._remote[spot] = link, link.define(piece, inputs)

    def forget(self, variable: Operation) -> None:
        """The parts listen for themselves."""

    def close(self) -> None:
        """The parts go with the session's stores."""

    @contextlib.contextmanager
    def _naming_ops(self) -> Iterator[None]:
        try:
            yield
        except errors.OpError as error:
            if isinstance(error.op, str):
                error.op = self.plan.graph.get_operation_by_name(error.op)
            raise

    def run(self, feeds: Mapping[Tensor, Any], profile: Any = None) -> list[Any]:
        values: dict[Source, Any] = {(None, x): array for x, array in feeds.items()}
        with self._naming_ops():
            for wave in self._waves:
                for spot, outputs in self._run_wave(wave, values.__getitem__).items():
                    given = [(spot, x) for x in self._partition.parts[spot].gives]
                    values.update(zip(given, outputs, strict=True))
        return [_as_result(values[x], is_fed=x[0] is None) for x in self._partition.results]

    def _run_wave(self, wave: list[Spot], value_of: Callable[[Source], Any]) -> dict[Spot, Any]:
        inputs = {x: list(map(value_of, self._partition.parts[x].takes.values())) for x in wave}
        run, seconds = next(_numbers), waiting.seconds_left()
        replies: dict[Spot, Future[Any]] = {}
        try:
            for spot in self._remote.keys() & wave:
                link, number = self._remote[spot]
                arguments = link.name, number, run, seconds, inputs[spot]
                replies[spot] = link.connection.send("run", *arguments)
            outputs = {x: self._local[x].run(inputs[x]) for x in wave if x.place is None}
            while replies:
                # One part may fail while another waits for what it will now never get.
                wait(replies.values(), 1, FIRST_COMPLETED)
                for spot, reply in list(replies.items()):
                    if reply.done():
                        outputs[spot] = replies.pop(spot).result()
                    else:
                        self._remote[spot][0].connection.check()
            return outputs
        finally:
            for link, _ in map(self._remote.__getitem__, replies):
                link.connection.send("abandon", link.name, run)


def _as_result(value: Any, is_fed: bool) -> Any:
    """The caller's own to change, as a local session's results are."""
    if is_fed:
        return value.copy()[()]
    return value.copy() if getattr(value, "ndim", 0) and not value.flags.writeable else value
