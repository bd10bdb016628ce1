"""Ops on whole files."""

from __future__ import annotations

import os
from typing import Any

from graphc.graph import dtypes, structure
from graphc.graph.conversion import convert_to_tensor
from graphc.graph.tensor import Operation, Tensor
from graphc.ops.input import files


def as_names(filenames: Any) -> Tensor:
    def plain(name: Any) -> Any:
        return os.fspath(name) if isinstance(name, os.PathLike) else name

    return convert_to_tensor(structure.map_structure(plain, filenames), dtypes.string, "filenames")


def read_file(filename: Any, name: str | None = None) -> Tensor:
    return files.ReadFile(as_names(filename), name=name)


def write_file(filename: Any, contents: Any, name: str | None = None) -> Operation:
    return files.WriteFile(as_names(filename), contents, name=name)


def matching_files(pattern: Any, name: str | None = None) -> Tensor:
    return files.MatchingFiles(as_names(pattern), name=name)
