"""Calls to one server. They fail, and never hang, when the server is gone."""

from __future__ import annotations

import atexit
import collections
import contextlib
import os
import socket
import sys
import threading
import time
import uuid
from multiprocessing import AuthenticationError
from typing import Any

from graphc.cluster.channel import Channel, readable
from graphc.cluster.members import SILENCE_SECONDS, Address
from graphc.cluster.server import STARTED
from graphc.cluster.settings import PYTHON, cluster_key
from graphc.graph import errors, waiting

_HEARTBEAT_SECONDS = 2
_open: dict[Address, Connection] = {}
_opening: dict[Address, threading.Lock] = collections.defaultdict(threading.Lock)


class Connection:
    """A call has a channel to itself, so one that waits holds up no other. Channels are reused."""

    def __init__(self, address: Address, key: bytes) -> None:
        self.address, self.client, self._key = address, uuid.uuid4().hex, key
        self._channels: set[Channel] = set()
        self._idle: list[Channel] = []
        self._loss: str | None = None
        if (theirs := self.call("python", patience=SILENCE_SECONDS)) != PYTHON:
            message = f"The server at {address} runs {theirs}, but this process {PYTHON}"
            self._lose(message)
            raise errors.FailedPreconditionError(None, None, message)
        threading.Thread(target=self._beat, name=f"heartbeat to {address}", daemon=True).start()
        atexit.register(self._leave)

    def _leave(self) -> None:
        """A program that ends well has not died, though it may have left its sessions open."""
        if not hasattr(sys, "last_value"):
            with contextlib.suppress(errors.OpError):
                self.call("leave", self.client, patience=_HEARTBEAT_SECONDS)

    def _beat(self) -> None:
        with contextlib.suppress(errors.OpError):
            while True:
                self.call("hear", self.client, patience=SILENCE_SECONDS)
                time.sleep(_HEARTBEAT_SECONDS)

    def _lose(self, reason: str) -> None:
        self._loss = self._loss or reason
        for channel in list(self._channels):
            channel.cut()
        with contextlib.suppress(IndexError):
            while True:
                self.abandon(self._idle.pop())

    def _check(self) -> None:
        if self._loss is not None:
            message = f"Lost the server at {self.address}. {self._loss}"
            raise errors.UnavailableError(None, None, message) from None

    def _fail(self, channel: Channel | None, error: BaseException) -> None:
        """A channel that stopped halfway through a message is of no more use."""
        if channel is not None:
            self.abandon(channel)
        if isinstance(error, AuthenticationError):
            message = (
                f"The server at {self.address} refused this process. Give all the members one "
                "token, in RAY_AUTH_TOKEN or ~/.ray/auth_token, and one RAY_AUTH_MODE"
            )
            raise errors.UnauthenticatedError(None, None, message) from None
        if isinstance(error, OSError | EOFError):
            self._lose(str(error) or "It has closed the connection")
            self._check()

    def send(self, *call: Any) -> Channel:
        """Starts a call of a `Task`'s method. `receive` or `abandon` must end it."""
        self._check()
        channel = None
        try:
            try:
                channel = self._idle.pop()
            except IndexError:
                channel = Channel(socket.create_connection(self.address, SILENCE_SECONDS))
                self._channels.add(channel)
                self._check()  # A loss until now has not cut it.
                channel.authenticate(self._key, is_server=False)
            channel.send(call)
        except BaseException as error:
            self._fail(channel, error)
            raise
        return channel

    def receive(self, channel: Channel) -> Any:
        try:
            value, failure = channel.receive()
        except BaseException as error:
            self._fail(channel, error)
            raise
        self._idle.append(channel)
        if failure is not None:
            raise failure
        return value

    def abandon(self, channel: Channel) -> None:
        """The server sees the channel end, and cancels any wait of its call."""
        self._channels.discard(channel)
        channel.cut()
        channel.close()

    def call(self, *call: Any, patience: int = sys.maxsize) -> Any:
        channel = self.send(*call)
        try:
            # Counting turns leaves out any time for which this process was stopped.
            if not any(readable([channel], 1) for _ in range(patience)):
                raise TimeoutError(f"It has been silent for {patience} seconds")
        except BaseException as error:
            self._fail(channel, error)
            raise
        return self.receive(channel)

    def disown(self) -> None:
        """For a forked child, in which the channels and the sessions on them are the parent's."""
        atexit.unregister(self._leave)
        for channel in self._channels:
            channel.close()
        self._channels, self._idle = set(), []


def _after_fork() -> None:
    _opening.clear()
    while _open:
        _open.popitem()[1].disown()


os.register_at_fork(after_in_child=_after_fork)


def _wait_until_listening(address: Address) -> None:
    deadline = time.monotonic() + min(waiting.patience(), waiting.seconds_left())
    while True:
        if address in STARTED:
            STARTED[address].check()
        try:
            return socket.create_connection(address, timeout=5).close()
        except OSError as error:
            if time.monotonic() > deadline:
                # Not UnavailableError, after which a monitored session would try again for ever.
                message = (
                    f"No server has come up at {address} ({error}). "
                    "GRAPHC_CLUSTER_WAIT_SECS says how long to wait for one"
                )
                raise errors.DeadlineExceededError(None, None, message) from None
        time.sleep(0.1)


def connection_to(address: Address) -> Connection:
    """This process's one connection there, made anew if its server has gone."""
    with _opening[address]:
        if address in _open:
            with contextlib.suppress(errors.UnavailableError):
                _open[address].call("hear", _open[address].client)
                return _open[address]
        key = cluster_key()  # Loading Ray takes a while, and so may the server.
        _wait_until_listening(address)
        _open[address] = Connection(address, key)
        return _open[address]
