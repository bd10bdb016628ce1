"""Writing a large file so that little is left to do when it has to be on the disk."""

from __future__ import annotations

import contextlib
import ctypes
import os
import sys
from concurrent.futures import Future, ThreadPoolExecutor
from typing import BinaryIO, Self

_SYNC_BYTES = 1 << 25
_KEEP_SIZE = 1


class Streaming:
    """A thread takes what has been written to the disk, while more is written."""

    def __init__(self, file: BinaryIO, least_bytes: int) -> None:
        self._file, self._pool = file, ThreadPoolExecutor(1, "sync")
        self._syncing = Future[None]()
        self._syncing.set_result(None)
        self.written = self._synced = 0
        if least_bytes > _SYNC_BYTES and sys.platform == "linux":
            # Only a hint. Where it fails, `os.posix_fallocate` would write to every block instead.
            span = ctypes.c_int64(0), ctypes.c_int64(least_bytes)
            ctypes.CDLL(None).fallocate(file.fileno(), _KEEP_SIZE, *span)

    def write(self, data: bytes | memoryview) -> None:
        self.written += self._file.write(data)
        if self.written > self._synced + _SYNC_BYTES and self._syncing.done():
            self._syncing.result()  # The system reports a failure to write only once.
            self._synced = self.written
            with contextlib.suppress(RuntimeError):  # No thread starts while Python exits.
                self._syncing = self._pool.submit(os.fsync, self._file.fileno())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        self._pool.shutdown()
        if kind is None:
            self._syncing.result()
            self._file.flush()
