"""`tf.io.gfile`."""

from __future__ import annotations

import errno
import glob as patterns
import os
import shutil
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from graphc.formats.files import replacing
from graphc.graph import errors
from graphc.graph.file_errors import local, reporting
from graphc.tf.gfile.streams import GFile as GFile


class FileStatistics(NamedTuple):
    length: int
    mtime_nsec: int
    is_directory: bool


def exists(path: Any) -> bool:
    return os.path.exists(local(path))


def isdir(path: Any) -> bool:
    return os.path.isdir(local(path))


@reporting()
def stat(path: Any) -> FileStatistics:
    found = os.stat(local(path))
    return FileStatistics(found.st_size, found.st_mtime_ns, isdir(path))


def glob(pattern: Any) -> list[str]:
    if isinstance(pattern, list | tuple):
        return [path for each in pattern for path in glob(each)]
    return sorted(patterns.glob(local(pattern).replace("[^", "[!"), include_hidden=True))


@reporting()
def listdir(path: Any) -> list[str]:
    if not isdir(path):
        raise errors.NotFoundError(None, None, f"Could not find directory {local(path)}")
    return sorted(os.listdir(local(path)))


def walk(
    top: Any, topdown: bool = True, onerror: Callable[[Exception], Any] | None = None
) -> Iterator[tuple[str, list[str], list[str]]]:
    def report(error: OSError) -> None:
        if onerror:
            onerror(errors.NotFoundError(None, None, str(error)))

    return os.walk(local(top), topdown, report, followlinks=True)


@reporting()
def mkdir(path: Any) -> None:
    if not isdir(path):
        os.mkdir(local(path))


@reporting()
def makedirs(path: Any) -> None:
    os.makedirs(local(path) or ".", exist_ok=True)


def _destination(path: Any, overwrite: bool) -> str:
    if not overwrite and exists(path):
        raise OSError(errno.EEXIST, os.strerror(errno.EEXIST), local(path))
    return local(path)


@reporting()
def copy(src: Any, dst: Any, overwrite: bool = False) -> None:
    with open(local(src), "rb") as source, replacing(_destination(dst, overwrite)) as target:
        shutil.copymode(source.name, target.name)
        shutil.copyfileobj(source, target)


@reporting()
def rename(src: Any, dst: Any, overwrite: bool = False) -> None:
    os.replace(local(src), _destination(dst, overwrite))


@reporting()
def remove(path: Any) -> None:
    os.remove(local(path))


@reporting()
def rmtree(path: Any) -> None:
    path = local(path)
    (shutil.rmtree if isdir(path) and not os.path.islink(path) else os.remove)(path)
