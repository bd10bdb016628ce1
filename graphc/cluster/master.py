"""The side of a remote session that is in the user's program: it finds the tasks, and cuts steps."""

from __future__ import annotations

import contextlib
import sys
import threading
from collections.abc import Sequence
from typing import Any

from graphc.cluster.connection import connection_to
from graphc.cluster.members import Address, Member, Membership
from graphc.cluster.partition import Partition
from graphc.cluster.placing import Places
from graphc.cluster.remote_step import Link, RemoteStep
from graphc.cluster.server import STARTED
from graphc.graph import errors
from graphc.graph.plan import Plan
from graphc.graph.session import Session


class Master:
    def __init__(self, target: str, session: Session, config: Any) -> None:
        if config is not None and (config.cluster_def.job or config.isolate_session_state):
            message = "graphc lacks ConfigProto's cluster_def and isolate_session_state"
            raise errors.UnimplementedError(None, None, message)
        self.session, self._address = session, Address.resolve(target)
        self._links: dict[Member, Link] = {}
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

    def link(self, member: Member) -> Link:
        with self._linking:
            if member not in self._links:
                self._links[member] = Link(self._address_of(member), self.session)
            return self._links[member]

    def step(self, plan: Plan) -> RemoteStep:
        membership, places = self._layout()
        partition = Partition(plan, places)
        for spot, part in partition.parts.items() if self.session.placer.logs else ():
            for op in part.operations:
                print(f"{op.name}: ({op.type}): {spot.place or membership.own}", file=sys.stderr)
        return RemoteStep(plan, partition, self.session, self.link)

    def reset(self, containers: Sequence[str]) -> None:
        for member in self.members():
            connection_to(self._address_of(member)).call("reset", list(containers))

    def close(self) -> None:
        for link in list(self._links.values()):
            with contextlib.suppress(errors.OpError):
                link.call("close")
