"""`tf.gfile`: the older spellings of `tf.io.gfile`. Paths are local."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from graphc.tf.gfile import paths
from graphc.tf.gfile.streams import GFile

FastGFile = Open = GFile


def Exists(filename: Any) -> bool:
    return paths.exists(filename)


def IsDirectory(dirname: Any) -> bool:
    return paths.isdir(dirname)


def Stat(filename: Any) -> paths.FileStatistics:
    return paths.stat(filename)


def Glob(filename: Any) -> list[str]:
    return paths.glob(filename)


def ListDirectory(dirname: Any) -> list[str]:
    return paths.listdir(dirname)


def Walk(top: Any, in_order: bool = True) -> Iterator[tuple[str, list[str], list[str]]]:
    return paths.walk(top, in_order)


def MkDir(dirname: Any) -> None:
    paths.mkdir(dirname)


def MakeDirs(dirname: Any) -> None:
    paths.makedirs(dirname)


def Copy(oldpath: Any, newpath: Any, overwrite: bool = False) -> None:
    paths.copy(oldpath, newpath, overwrite)


def Rename(oldname: Any, newname: Any, overwrite: bool = False) -> None:
    paths.rename(oldname, newname, overwrite)


def Remove(filename: Any) -> None:
    paths.remove(filename)


def DeleteRecursively(dirname: Any) -> None:
    paths.rmtree(dirname)
