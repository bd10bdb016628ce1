"""Sums over the workers of a strategy, by Gloo's ring. They find each other through one server."""

from __future__ import annotations

import contextlib
import datetime
import functools
import hmac
import os
import sys
import threading
import time
import uuid
import zlib
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from graphc import ir
from graphc.cluster.connection import Connection, connection_to
from graphc.cluster.members import Address, Member, Membership
from graphc.cluster.server import STARTED, ServerProcess, claim
from graphc.graph import waiting
from graphc.ops.basic import first_input_shape
from graphc.ops.host.calls import HostError
from graphc.ops.input.hosting import Site, host_op
from graphc.runtime.buffers import address, pooled_empty

_GLOO_TYPES = {np.dtype(x): f"gloo{x.title()}" for x in ("int32", "int64", "float32", "float64")}
SUMMABLE = frozenset(_GLOO_TYPES)
_PASSWORD_BYTES = 32


def _poll(connection: Connection, *call: Any) -> Any:
    deadline = time.monotonic() + waiting.patience()
    while (answer := connection.call(*call)) is None:
        if time.monotonic() > deadline:
            message = f"Not all the workers have come after {waiting.patience():g} s"
            raise HostError("DEADLINE_EXCEEDED", message)
        time.sleep(0.02)
    return answer


class _Board:
    """What Gloo asks of a store."""

    def __init__(self, connection: Connection, meeting: str) -> None:
        self._connection, self._meeting = connection, meeting

    def set_tcp(self, key: str, value: Any) -> None:
        self._connection.call("post", f"{self._meeting}/{key}", value)

    def get_tcp(self, key: str) -> Any:
        return _poll(self._connection, "posted", f"{self._meeting}/{key}")

    def wait(self, keys: Sequence[str]) -> None:
        for key in keys:
            self.get_tcp(key)


@contextlib.contextmanager
def _starting_patient_threads() -> Iterator[None]:
    """A thread that starts in here does not take a core from the one that wakes it.

    Gloo's thread would then spin for a whole time slice, on a lock that the other one holds.
    """
    with contextlib.ExitStack() as stack:
        if sys.platform == "linux" and os.sched_getscheduler(0) == os.SCHED_OTHER:
            with contextlib.suppress(OSError):
                os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
                stack.callback(os.sched_setscheduler, 0, os.SCHED_OTHER, os.sched_param(0))
        yield


def _check_peers(gloo: Any, context: Any, board: _Board) -> None:
    """Gloo takes anyone for a worker. Real ones can post, on the board, what they will first say."""
    rank, size = context.rank, context.size
    said = np.frombuffer(os.urandom(size * _PASSWORD_BYTES), np.uint8).reshape(size, -1)
    board.set_tcp(f"passwords/{rank}", said)
    heard, kind = np.zeros_like(said), gloo.GlooDataType_t.glooUint8
    gloo.all_to_all(context, address(said), address(heard), said.size, kind)
    posted = b"".join(board.get_tcp(f"passwords/{x}")[rank].tobytes() for x in range(size))
    if not hmac.compare_digest(heard.tobytes(), posted):
        context.closeConnections()
        raise HostError("UNAUTHENTICATED", "A process without the token has taken a worker's place")


class Ring:
    """This process's place among `workers`, each a host:port."""

    def __init__(self, workers: tuple[str, ...], rank: int) -> None:
        self._workers, self._rank = workers, rank
        self._context: Any = None
        self._lock = threading.Lock()
        first, member = Address.resolve(workers[0]), Member("worker", 0)
        if rank == 0 and first not in STARTED:
            ServerProcess(claim(first), Membership(member, {member: workers[0]}), 0)

    def _connect(self, gloo: Any) -> Any:
        connection, size = connection_to(Address.resolve(self._workers[0])), len(self._workers)
        board = _Board(connection, _poll(connection, "meet", self._rank, size, uuid.uuid4().hex))
        own = gloo.transport.tcp.attr(Address.resolve(self._workers[self._rank]).ip)
        context = gloo.rendezvous.Context(self._rank, size)
        context.setTimeout(datetime.timedelta(seconds=waiting.patience()))
        store = gloo.rendezvous.CustomStore(board)
        with _starting_patient_threads():
            device = gloo.transport.tcp.CreateDevice(own)
        context.connectFullMesh(store, device)
        _check_peers(gloo, context, board)
        return context

    def sum(self, array: ir.Array) -> ir.Array:
        from xoscar.collective import xoscar_pygloo as gloo

        array = np.asarray(array, order="C")
        total = pooled_empty(array.shape, array.dtype)
        kind = getattr(gloo.GlooDataType_t, _GLOO_TYPES[array.dtype])
        # Workers that are out of step then time out, and never add unlike things.
        tag = zlib.crc32(f"{array.dtype.str}{array.shape}".encode())
        with self._lock:
            try:
                self._context = self._context or self._connect(gloo)
                buffers = address(array), address(total)
                gloo.allreduce(self._context, *buffers, array.size, kind, tag=tag)
            except RuntimeError as error:
                context, self._context = self._context, None
                with contextlib.suppress(AttributeError, RuntimeError):
                    context.closeConnections()  # So the workers further round the ring fail too.
                code = "DEADLINE_EXCEEDED" if "Timed out" in str(error) else "UNAVAILABLE"
                raise HostError(code, f"A worker has gone, or is out of step: {error}") from None
        return total


ring_of = functools.cache(Ring)


@host_op("AllReduceSum", "T -> T", first_input_shape, T=SUMMABLE)
def AllReduceSum(site: Site, input: ir.Array, *, workers: Any, rank: int) -> list[ir.Array]:
    return [ring_of(tuple(workers), rank).sum(input) if input.size else input]
