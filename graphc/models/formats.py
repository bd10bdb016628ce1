"""The one place where a model file is opened: by `graphc.compile`, and by every command."""

from __future__ import annotations

import errno
import os
import pkgutil
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from graphc.models.model import Model


class Format(NamedTuple):
    name: str
    matches: Callable[[Path], bool]
    # A module of this package with `read(path) -> Model`, imported when it is needed. Its
    # `survey(path) -> Survey` must work even if the model cannot be read for want of an op.
    module: str


def _is_onnx(path: Path) -> bool:
    """A binary ONNX file begins with its version, field 1 as a number, which no GraphDef has."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return path.suffix.lower() == ".onnx" or file.read(1) == b"\x08"


# The first that matches is taken.
FORMATS = (
    Format("ONNX", _is_onnx, "onnx.file"),
    Format("GraphDef", Path.is_file, "graph_def_file"),
)


def format_of(path: Path) -> Format:
    for format in FORMATS:
        if format.matches(path):
            return format
    if not path.exists():
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(path))
    names = ", ".join(format.name for format in FORMATS)
    raise ValueError(f"{path} is not a model in any of these formats: {names}")


def open_model(path: str | os.PathLike[str], *, allow_files: bool = False) -> Model:
    """A model file as a session, with its weights. `allow_files` lets its ops touch files."""
    read = pkgutil.resolve_name(f"{__package__}.{format_of(Path(path)).module}:read")
    model: Model = read(Path(path))
    model.session.allow_files = allow_files
    return model
