"""The tasks of a cluster, their addresses, and how long they wait for each other."""

from __future__ import annotations

import ipaddress
import socket
from collections.abc import Mapping
from typing import NamedTuple

from graphc.graph import errors

# A client or a server that has not been heard for this long is taken for dead.
SILENCE_SECONDS = 30


class Member(NamedTuple):
    job: str
    task: int

    def __str__(self) -> str:
        return f"/job:{self.job}/replica:0/task:{self.task}"


class Address(NamedTuple):
    ip: str
    port: int

    @classmethod
    def resolve(cls, text: str) -> Address:
        host, _, port = text.removeprefix("grpc://").rpartition(":")
        if not host or not port.isdecimal() or int(port) >= 2**16:
            message = f"A server's address is host:port, not {text!r}"
            raise errors.InvalidArgumentError(None, None, message)
        try:
            return cls(socket.gethostbyname(host), int(port))
        except OSError as error:
            message = f"Cannot find the IPv4 address of {text!r}: {error}"
            raise errors.InvalidArgumentError(None, None, message) from None

    @property
    def is_loopback(self) -> bool:
        return ipaddress.ip_address(self.ip).is_loopback

    def __str__(self) -> str:
        return f"{self.ip}:{self.port}"


class Membership(NamedTuple):
    """What a server knows: who it is, and everyone's host:port."""

    own: Member
    addresses: Mapping[Member, str]
