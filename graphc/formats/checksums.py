"""CRC-32C as checkpoints, records and event files store it."""

from __future__ import annotations

from typing import Any, TypeVar

from fastcrc import crc32

_MASK_DELTA = 0xA282EAD8
Checksums = TypeVar("Checksums", int, Any)

# `crc32c(buffer)`, or `crc32c(buffer, earlier)` to go on from the checksum of what came before.
# It reads any contiguous buffer in place, and releases the GIL for a large one.
crc32c = crc32.iscsi


def mask(crc: Checksums) -> Checksums:
    """The stored form, which stays strong over data that holds checksums. Takes uint32 arrays too."""
    return (((crc >> 15) | (crc << 17)) + _MASK_DELTA) & 0xFFFFFFFF


def masked_crc32c(buffer: Any) -> int:
    return mask(crc32c(buffer))
