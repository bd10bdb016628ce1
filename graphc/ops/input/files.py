"""Whole files, and the names of files."""

from __future__ import annotations

import glob
import os
from pathlib import Path
from typing import Any

from graphc import ir
from graphc.graph.file_errors import local
from graphc.ops.input.hosting import Site, host_op


def path_of(name: Any) -> str:
    return local(name if isinstance(name, bytes) else name.item())


@host_op("ReadFile", "string -> string", touches_files=True)
def ReadFile(site: Site, filename: ir.Array) -> list[bytes]:
    with open(path_of(filename), "rb", buffering=0) as file:
        return [file.readall()]


@host_op("WriteFile", "string, string ->", touches_files=True)
def WriteFile(site: Site, filename: ir.Array, contents: ir.Array) -> None:
    from graphc.formats.files import replacing

    path = Path(path_of(filename))
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as file:
        file.write(contents.item())


@host_op("MatchingFiles", "string -> string", lambda op: [[None]], touches_files=True)
def MatchingFiles(site: Site, pattern: ir.Array) -> list[list[bytes]]:
    patterns = [path_of(x).replace("[^", "[!") for x in pattern.flat]
    return [
        sorted(os.fsencode(x) for each in patterns for x in glob.glob(each, include_hidden=True))
    ]
