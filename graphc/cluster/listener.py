"""A task's port. Each channel has a thread, which reads a call, makes it, and writes the answer."""

from __future__ import annotations

import collections
import contextlib
import socket
import threading
import time
from collections.abc import Callable
from multiprocessing import AuthenticationError
from typing import Any

from graphc.cluster.channel import Channel
from graphc.cluster.members import Address

# How many peers may be waited for to prove themselves. The oldest makes way for one more.
MAX_STRANGERS = 256


class Listener:
    """`answer` takes a channel and a message from it, and gives the reply."""

    def __init__(self, address: Address, key: bytes, answer: Callable[[Channel, Any], Any]) -> None:
        self._key, self._answer = key, answer
        self._strangers: collections.deque[Channel] = collections.deque()
        self._lock = threading.Lock()
        self._port = socket.create_server(address, backlog=socket.SOMAXCONN)
        threading.Thread(target=self._accept, name=f"port {address}", daemon=True).start()

    def _accept(self) -> None:
        while True:
            try:
                channel = Channel(self._port.accept()[0])
                threading.Thread(target=self._serve, args=[channel], daemon=True).start()
            except (OSError, RuntimeError):  # There is no descriptor or thread to spare for now.
                time.sleep(0.1)

    def _admit(self, channel: Channel) -> None:
        with self._lock:
            self._strangers.append(channel)
            if len(self._strangers) > MAX_STRANGERS:
                self._strangers.popleft().cut()
        try:
            channel.authenticate(self._key, is_server=True)
        finally:
            with self._lock, contextlib.suppress(ValueError):
                self._strangers.remove(channel)

    def _serve(self, channel: Channel) -> None:
        with (
            contextlib.closing(channel),
            contextlib.suppress(OSError, EOFError, AuthenticationError),
        ):
            self._admit(channel)
            while True:
                channel.send(self._answer(channel, channel.receive()))
