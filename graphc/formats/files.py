"""Writing a file so that a reader finds the old one or the new one, never a part."""

from __future__ import annotations

import contextlib
import fcntl
import filecmp
import os
import shutil
import uuid
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO


def sync(path: str | os.PathLike[str]) -> None:
    """Wait until the disk has a file's contents, or a folder's names."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


class Draft:
    """A hidden file beside `path`, until it is published. A pipe or a device is written directly."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        is_special = os.path.exists(path) and not os.path.isfile(path)
        # A link stays, and what it points to is replaced.
        self.target = Path(path if is_special else os.path.realpath(path))
        self.path = self.target if is_special else self.target.with_name(f".tmp{uuid.uuid4().hex}")
        try:
            self.file: BinaryIO = self.path.open("wb")
        except OSError as error:
            raise OSError(error.errno, error.strerror, os.fspath(path)) from None

    def publish(self, durable: bool = False) -> None:
        """The file stays open. A power cut never costs an old file, nor a `durable` new one."""
        self.file.flush()
        if self.path == self.target:
            return
        if replaces := self.target.exists():
            if os.path.samestat(self.target.stat(), os.fstat(self.file.fileno())):
                return  # A forked process has published it.
            shutil.copymode(self.target, self.path)
        if durable or replaces:
            os.fsync(self.file.fileno())
        self.path = self.path.replace(self.target)
        if durable:
            sync(self.target.parent)

    def close(self) -> None:
        """What has not been published is dropped."""
        if self.path != self.target:
            self.path.unlink(missing_ok=True)
        with contextlib.suppress(OSError):
            self.file.close()


@contextlib.contextmanager
def replacing(path: str | os.PathLike[str], durable: bool = False) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` if the block ends without an error."""
    with contextlib.closing(Draft(path)) as draft:
        yield draft.file
        draft.publish(durable)


def replace_together(folder: Path, staging: Path, names: Sequence[str]) -> None:
    """Give `folder` these files as `staging` has or lacks them, never an old one beside a new one.

    The first that differs is replaced in one step. The others that differ are away meanwhile.
    """
    new = [name for name in names if (staging / name).exists()]
    for name in new:
        sync(staging / name)
    with contextlib.ExitStack() as stack:
        stack.callback(os.close, descriptor := os.open(folder, os.O_RDONLY))
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        same = filecmp.cmpfiles(folder, staging, new, shallow=False)[0]
        first = [name for name in new if name not in same][:1]
        for name in reversed(names):
            if name not in (*same, *first) and (folder / name).exists():
                os.replace(folder / name, staging / f"{name}.old")
        for group in (first, [name for name in new if name not in first]):
            os.fsync(descriptor)
            for name in group:
                os.replace(staging / name, folder / name)
