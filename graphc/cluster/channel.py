"""One TCP connection between a client and a task, on which each has proved that it has the token.

The framing and the challenges are those of `multiprocessing.connection`. A message is a pickle.
The elements of its large arrays follow it as they are, and arrive where they will be used.
"""

from __future__ import annotations

import contextlib
import io
import itertools
import pickle
import select
import socket
import struct
import sys
from collections.abc import Iterable
from multiprocessing import connection
from typing import Any

import numpy as np

from graphc import ir
from graphc.cluster.members import SILENCE_SECONDS
from graphc.runtime.buffers import ALIGNMENT, pooled_empty

# Below this, copying an array into the pickle costs less than a system call.
_LARGE_BYTES = 1 << 14
_NUMBERS = frozenset(map(np.dtype, "?" + np.typecodes["AllInteger"] + np.typecodes["AllFloat"]))


def _reduce_array(array: ir.Array) -> Any:
    """Quicker than NumPy's way, and the dtype arrives as the very object that native entries want."""
    if array.dtype in _NUMBERS and array.flags.c_contiguous:
        return np.ndarray, (array.shape, array.dtype.str, pickle.PickleBuffer(array.data))
    return array.__reduce__()


class _Pickler(pickle.Pickler):
    dispatch_table = {np.ndarray: _reduce_array}  # noqa: RUF012


class _Frames(connection.Connection):
    def _close(self) -> None:
        """The descriptor is its socket's."""


def _tune(link: socket.socket) -> None:
    link.setblocking(True)
    link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    # Probes free a server's thread from a host that has gone, and keep firewalls from forgetting.
    link.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, True)
    if sys.platform == "linux":
        link.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, SILENCE_SECONDS)
        # Steps come in bursts, which BBR's pacing makes twice as costly. Any user may choose Reno.
        with contextlib.suppress(OSError):
            if link.getsockopt(socket.IPPROTO_TCP, socket.TCP_CONGESTION, 16).startswith(b"bbr"):
                link.setsockopt(socket.IPPROTO_TCP, socket.TCP_CONGESTION, b"reno")


class Channel:
    """One thread uses it at a time, though any may `cut` it. It fails with OSError or EOFError."""

    def __init__(self, link: socket.socket) -> None:
        self._socket, self._frames = link, _Frames(link.fileno())
        self.fileno = link.fileno
        _tune(link)

    def _limit_reads(self, seconds: int) -> None:
        self._socket.setsockopt(
            socket.SOL_SOCKET, socket.SO_RCVTIMEO, struct.pack("ll", seconds, 0)
        )

    def authenticate(self, key: bytes, is_server: bool) -> None:
        """The client answers first. Each side has its own key, so no answer serves the other."""
        ask, answer = connection.deliver_challenge, connection.answer_challenge
        first, second = (ask, answer) if is_server else (answer, ask)
        self._limit_reads(SILENCE_SECONDS)
        try:
            first(self._frames, key + b"client")
            second(self._frames, key + b"server")
        except BlockingIOError:
            raise TimeoutError(f"It has been silent for {SILENCE_SECONDS} seconds") from None
        except AssertionError:  # How Python 3.11 reports a malformed challenge.
            raise ConnectionError("It is not a server of this graphc") from None
        self._limit_reads(0)

    def send(self, message: Any) -> None:
        large: list[memoryview] = []

        def is_small(buffer: pickle.PickleBuffer) -> bool:
            if memoryview(buffer).nbytes < _LARGE_BYTES:
                return True
            large.append(buffer.raw())
            return False

        _Pickler(stream := io.BytesIO(), 5, buffer_callback=is_small).dump(message)
        self._frames.send_bytes(pickle.dumps((list(map(len, large)), stream.getvalue())))
        for elements in large:
            self._socket.sendall(elements)

    def receive(self) -> Any:
        sizes, data = pickle.loads(self._frames.recv_bytes())
        return pickle.loads(data, buffers=self._receive_large(sizes) if sizes else None)

    def _receive_large(self, sizes: list[int]) -> list[ir.Array]:
        """They share one used buffer, since fresh pages cost more than the transfer."""
        rooms = [size + -size % ALIGNMENT for size in sizes]
        whole, starts = pooled_empty((sum(rooms),), ir.U8), itertools.accumulate(rooms, initial=0)
        buffers = [whole[at : at + size] for at, size in zip(starts, sizes, strict=False)]
        for rest in (x.data for x in buffers):
            while rest:
                if not (count := self._socket.recv_into(rest, 0, socket.MSG_WAITALL)):
                    raise EOFError
                rest = rest[count:]
        return buffers

    def cut(self) -> None:
        """Ends any wait on it, at both ends."""
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self._frames.close()
        self._socket.close()


def readable(channels: Iterable[Channel], seconds: float) -> list[Channel]:
    """Those that have a message or have ended, once any has or the time is over."""
    poll, numbered = select.poll(), {x.fileno(): x for x in channels}
    for number in numbered:
        poll.register(number, select.POLLIN)
    return [numbered[number] for number, _ in poll.poll(seconds * 1000)]
