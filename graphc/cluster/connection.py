"""Calls to one server, through Ray's client. They fail, and never hang, when the server is gone."""

from __future__ import annotations

import atexit
import collections
import contextlib
import inspect
import logging
import socket
import sys
import threading
import time
import uuid
import warnings
from collections.abc import Iterator
from concurrent.futures import Future, wait
from typing import Any

from graphc.cluster.members import SILENCE_SECONDS, Address
from graphc.cluster.server import STARTED
from graphc.cluster.settings import ACTOR_NAMESPACE, import_ray
from graphc.graph import errors, waiting

_HEARTBEAT_SECONDS = 2
_open: dict[Address, Connection] = {}
_opening: dict[Address, threading.Lock] = collections.defaultdict(threading.Lock)


class Connection:
    def __init__(self, address: Address) -> None:
        self.address, self.client = address, uuid.uuid4().hex
        self._ray = import_ray().util.client.ray
        logging.getLogger("ray.util.client").setLevel(logging.CRITICAL)  # The errors say it all.
        warnings.filterwarnings("ignore", module=r"ray\.util\.client")  # Advice on large messages.
        self._context: Any = None  # Ray makes a new one.
        self._loss: str | None = None
        with self._calling():
            self._context = self._ray.get_context()
            self._context.connect(str(address), connection_retries=1)
            self._actor = self._ray.get_actor(str(address), ACTOR_NAMESPACE)
        # To find these out, Ray would start one more process on the server.
        self._actor._method_num_returns = {"call": 1}
        self._actor._method_signatures = {"call": inspect.signature(lambda *arguments: None)}
        threading.Thread(target=self._beat, name=f"heartbeat to {address}", daemon=True).start()
        atexit.register(self._leave)

    def _leave(self) -> None:
        """A program that ends well has not died, though it may have left its sessions open."""
        if not hasattr(sys, "last_value"):
            with contextlib.suppress(RuntimeError):  # Some Pythons start no thread this late.
                wait([self.send("leave", self.client)], _HEARTBEAT_SECONDS)

    @contextlib.contextmanager
    def _calling(self) -> Iterator[None]:
        from ray.exceptions import AuthenticationError

        self.check()
        outer = self._ray.set_context(self._context)
        try:
            yield
        except AuthenticationError:
            message = (
                f"The server at {self.address} refused this process. Give all the members one "
                "token, in RAY_AUTH_TOKEN or ~/.ray/auth_token, and one RAY_AUTH_MODE"
            )
            raise errors.UnauthenticatedError(None, None, message) from None
        except Exception as error:  # Ray reports a loss in many ways, a bare Exception among them.
            self._loss = self._loss or f"{type(error).__name__}: {error}"
            self.check()
        finally:
            self._ray.set_context(outer)

    def _beat(self) -> None:
        with contextlib.suppress(errors.OpError):
            while True:
                reply = self.send("hear", self.client)
                # Counting turns leaves out any time for which this process was stopped.
                if not any(wait([reply], 1).done for _ in range(SILENCE_SECONDS)):
                    self._loss = f"It has been silent for {SILENCE_SECONDS} seconds"
                self.check()
                time.sleep(_HEARTBEAT_SECONDS)
        with contextlib.suppress(Exception):
            self._context.disconnect()

    def check(self) -> None:
        if self._loss is not None:
            message = f"Lost the server at {self.address}. {self._loss}"
            raise errors.UnavailableError(None, None, message)

    def send(self, method: str, *arguments: Any) -> Future[Any]:
        """Each call has a thread, since Ray's client can block for minutes on a silent host."""
        reply: Future[Any] = Future()

        def call() -> None:
            try:
                with self._calling():
                    value, failure = self._ray.get(self._actor.call.remote(method, *arguments))
            except errors.OpError as error:
                value, failure = None, error
            if failure is None:
                reply.set_result(value)
            else:
                reply.set_exception(failure)

        threading.Thread(target=call, daemon=True).start()
        return reply

    def call(self, method: str, *arguments: Any) -> Any:
        reply = self.send(method, *arguments)
        while not wait([reply], 1).done:
            self.check()
        return reply.result()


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
        import_ray()  # It takes a while, and so may the server.
        _wait_until_listening(address)
        _open[address] = Connection(address)
        return _open[address]
