"""`GFile`."""

from __future__ import annotations

import os
from typing import IO, Any, Self

from graphc.graph import errors
from graphc.graph.file_errors import local, reporting
from graphc.tf.compat import as_bytes


class GFile:
    """A file that opens on first use. Text is UTF-8 with its line ends kept, and counts in bytes."""

    def __init__(self, name: Any, mode: str = "r") -> None:
        self.name, self.mode = name, mode
        self._access = mode.replace("b", "").replace("t", "")
        if self._access not in ("r", "w", "a", "r+", "w+", "a+"):
            message = f"the mode {mode!r} is not one of r, w, a, r+, w+ and a+"
            raise errors.InvalidArgumentError(None, None, message)
        self._file: IO[bytes] | None = None

    def _opened(self, refusing: str = "", purpose: str = "") -> IO[bytes]:
        if self._access in refusing:
            raise errors.PermissionDeniedError(None, None, f"{self.name} isn't open for {purpose}")
        if self._file is None:
            with reporting():
                self._file = open(local(self.name), f"{self._access}b")  # noqa: SIM115
        return self._file

    def _decoded(self, data: bytes) -> Any:
        return data if "b" in self.mode else data.decode()

    def read(self, n: int = -1) -> Any:
        return self._decoded(self._opened("w a", "reading").read(n))

    def readline(self) -> Any:
        line = self._opened("w a", "reading").readline()
        # TensorFlow drops carriage returns from lines, so that programs never see Windows' ends.
        return self._decoded(line if "b" in self.mode else line.replace(b"\r", b""))

    def readlines(self) -> list[Any]:
        return list(self)

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        if line := self.readline():
            return line
        raise StopIteration

    next = __next__

    @reporting()
    def write(self, file_content: Any) -> None:
        is_text = isinstance(file_content, str)
        self._opened("r", "writing").write(as_bytes(file_content) if is_text else file_content)

    def seek(self, offset: int = 0, whence: int = 0, position: int | None = None) -> None:
        self._opened().seek(offset if position is None else position, whence)

    def tell(self) -> int:
        return self._opened().tell()

    def seekable(self) -> bool:
        return True

    @reporting()
    def size(self) -> int:
        self.flush()
        return os.path.getsize(local(self.name))

    @reporting()
    def flush(self) -> None:
        if self._file:
            self._file.flush()

    @reporting()
    def close(self) -> None:
        file, self._file = self._file, None
        if file:
            # A later write must add to what is there.
            self._access = self._access.replace("w", "a")
            file.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
