"""The one place where a model file is opened: by `graphc.compile`, and by every command."""

from __future__ import annotations

import errno
import importlib
import os
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

from graphc.models import READERS
from graphc.models.model import Model
from graphc.models.survey import Survey


class Format(NamedTuple):
    name: str
    matches: Callable[[Path], bool]
    # Of this package, with `read(path) -> Model` and `survey(path) -> Survey`. With None, a
    # higher layer has put the module in `READERS`.
    module: str | None
    # Whether a file holds several models, so that those two take a `signature` and `tags`.
    has_signatures: bool = False

    def load(self) -> Any:
        return importlib.import_module(
            f"{__package__}.{self.module}" if self.module else READERS[self.name]
        )


def confined(path: Path, model: Path) -> Path:
    """`path` with its links followed, which must leave it in the folder of the file `model`.

    If that file is a link, as in download caches, the folder where it really lies will do too.
    """
    real = Path(os.path.realpath(path))
    if not any(map(real.is_relative_to, (model.parent.resolve(), model.resolve().parent))):
        raise ValueError(f"{path} is outside the model's folder")
    return real


def meta_graphs_at(path: Path) -> list[Path]:
    """That of the checkpoint which `path` is the prefix or a file of, or all those in a folder."""
    prefix = re.sub(r"\.(meta|index|data-\d+-of-\d+)$", "", str(path))
    if (meta := Path(f"{prefix}.meta")).is_file():
        return [meta]
    return sorted(path.glob("*.meta")) if path.is_dir() else []


def _is_hdf5(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return path.suffix.lower() in (".h5", ".hdf5") or file.read(4) == b"\x89HDF"


def _is_onnx(path: Path) -> bool:
    """A binary ONNX file begins with its version, field 1 as a number, which no GraphDef has."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return path.suffix.lower() == ".onnx" or file.read(1) == b"\x08"


def _is_saved_model(path: Path) -> bool:
    """Its folder, or the file in that."""
    names = ("saved_model.pb", "saved_model.pbtxt")
    return any(x.is_file() for x in (*map(path.joinpath, names), *[path] * (path.name in names)))


# The first that matches is taken.
FORMATS = (
    Format("SavedModel", _is_saved_model, "saved_model.file", has_signatures=True),
    Format("checkpoint", lambda path: bool(meta_graphs_at(path)), "checkpoint_file"),
    Format("Keras", _is_hdf5, None),
    Format("ONNX", _is_onnx, "onnx.file"),
    Format("GraphDef", Path.is_file, "graph_def_file"),
)


def format_of(path: Path) -> Format:
    for format in FORMATS:
        if format.matches(path):
            return format
    if Path(f"{path}.index").is_file():
        raise ValueError(f"the checkpoint {path} has no graph: {path}.meta is missing")
    if not path.exists():
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(path))
    names = ", ".join(format.name for format in FORMATS)
    raise ValueError(f"{path} is not a model in any of these formats: {names}")


def _open(path: Path, function: str, **choices: Any) -> Any:
    format = format_of(path)
    given = {key: x for key, x in choices.items() if x is not None}
    if given and not format.has_signatures:
        raise ValueError(f"{path} is not a SavedModel, so it has no {' or '.join(given)} to choose")
    return getattr(format.load(), function)(path, **given)


def open_model(
    path: str | os.PathLike[str],
    *,
    allow_files: bool = False,
    signature: str | None = None,
    tags: str | Iterable[str] | None = None,
) -> Model:
    """A model file as a session, with its weights. `allow_files` lets its ops touch files."""
    model: Model = _open(Path(path), "read", signature=signature, tags=tags)
    model.session.allow_files = allow_files
    return model


def survey(path: Path, signature: str | None = None, tags: str | None = None) -> Survey:
    found: Survey = _open(path, "survey", signature=signature, tags=tags)
    return found
