"""Starting and stopping the process that serves one task."""

from __future__ import annotations

import os
import pickle
import socket
import subprocess
import sys

from graphc.cluster.members import Address, Membership
from graphc.cluster.settings import SERVER_ENVIRONMENT, prepare_environment
from graphc.graph import errors

# Those that this process has started.
STARTED: dict[Address, ServerProcess] = {}


def claim(address: Address) -> Address:
    """`address` if nothing listens there. Port 0 becomes a free one."""
    # The actor opens the port seconds later, when an error could no longer be raised here.
    try:
        with socket.create_server(address) as probe:
            claimed = address._replace(port=probe.getsockname()[1])
    except OSError as error:
        message = f"Could not start a server at {address}: {os.strerror(error.errno or 0)}"
        raise errors.UnknownError(None, None, message) from None
    if claimed not in STARTED:
        return claimed
    if address.port:
        raise errors.UnknownError(None, None, f"This process already has a server at {address}")
    return claim(address)


class ServerProcess:
    """It starts in the background, while the program builds its graph."""

    def __init__(self, address: Address, membership: Membership, threads: int) -> None:
        prepare_environment()
        if not address.is_loopback and os.environ["RAY_AUTH_MODE"] != "token":
            message = f"A server at {address} would run anyone's code. Set RAY_AUTH_MODE=token"
            raise errors.PermissionDeniedError(None, None, message)
        self.address, self.membership = address, membership
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", "from graphc.cluster.host import main; main()"],
            stdin=subprocess.PIPE,
            env={**os.environ, **SERVER_ENVIRONMENT, "PYTHONPATH": os.pathsep.join(sys.path)},
            start_new_session=True,  # Ctrl-C is the program's to handle.
        )
        assert self._process.stdin is not None
        with self._process.stdin as pipe:
            pickle.dump((address, membership, threads, os.getpid()), pipe)
        STARTED[address] = self

    def check(self) -> None:
        if (status := self._process.poll()) is not None:
            message = f"The server of {self.membership.own} has ended, with the status {status}"
            raise errors.InternalError(None, None, message)

    def join(self) -> None:
        self._process.wait()
        self.check()
