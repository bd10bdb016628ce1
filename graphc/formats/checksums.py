"""CRC-32C as checkpoints, records and event files store it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

from fastcrc import crc32

_MASK_DELTA = 0xA282EAD8
Checksums = TypeVar("Checksums", bound=Any)

# `crc32c(buffer)`, or `crc32c(buffer, earlier)` to go on from the checksum of what came before.
# It reads any contiguous buffer in place, and releases the GIL for a large one.
crc32c: Callable[..., int] = crc32.iscsi


def mask(crc: Checksums) -> Checksums:
    """The stored form, which stays strong over data that holds checksums. Takes uint32 arrays too."""
    masked: Checksums = (((crc >> 15) | (crc << 17)) + _MASK_DELTA) & 0xFFFFFFFF
    return masked


def masked_crc32c(buffer: Any) -> int:
    return mask(crc32c(buffer))
