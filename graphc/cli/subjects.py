"""What `ir`, `opt`, `explain` and `profile` share: their subject, users' passes, and printing."""

from __future__ import annotations

import argparse
import os
import runpy
import sys
import traceback
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from graphc.cli import selection
from graphc.cli.numbers import thread_count
from graphc.explain import subjects
from graphc.explain.subjects import Subject

_COLOURS = {"+++": "1", "---": "1", "@@": "36", "+": "32", "-": "31"}


def add_compiler_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--samples",
        type=Path,
        metavar="NPZ",
        help="arrays for the inputs, by name (default: made up)",
    )
    add("--threads", type=thread_count, default=0, metavar="N", help="default: every usable core")
    add(
        "--load",
        type=Path,
        action="append",
        default=[],
        metavar="PY",
        help="run this Python file first, so that it can register passes; may be repeated",
    )


def add_arguments(parser: argparse.ArgumentParser) -> None:
    selection.add_arguments(parser, "a model file, or IR text in a file named *.ir")
    add_compiler_arguments(parser)


def load_passes(arguments: argparse.Namespace) -> None:
    for path in arguments.load:
        try:
            runpy.run_path(str(path))
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            lines = [f":{x.lineno}" for x in frames if Path(x.filename) == path]
            where = "".join([str(path), *lines[-1:]])
            raise ValueError(f"{where}: {type(error).__name__}: {error}") from None


def read_samples(path: Path | None) -> dict[str, Any]:
    if path is None:
        return {}
    with path.open("rb") as file:
        if not zipfile.is_zipfile(file):
            raise ValueError(f"{path} is not an .npz file, as np.savez writes")
    with np.load(path) as arrays:
        return dict(arrays)


def is_text(path: Path) -> bool:
    return path.suffix.lower() == ".ir"


def read_subject(arguments: argparse.Namespace) -> Subject:
    load_passes(arguments)
    path, samples = arguments.model, read_samples(arguments.samples)
    if is_text(path):
        if arguments.input or arguments.output or arguments.init:
            raise ValueError("--input, --output and --init are for models, not for IR text")
        if arguments.signature or arguments.tags:
            raise ValueError("--signature and --tags are for SavedModels, not for IR text")
        return subjects.of_function(
            path.name, subjects.parse_file(path), samples, arguments.threads
        )
    arguments.input += [(name, None) for name in samples]
    model, _, function = selection.select(arguments)
    # A size stays symbolic only if it is --input that names it.
    given = {model.tensor(name) for name, shape in arguments.input if shape is not None}
    for x in function.shapes.keys() - given:
        function.shapes[x] = [n if isinstance(n, int) else None for n in function.shapes[x]]
    subject = function.subject({model.tensor(name): x for name, x in samples.items()})
    subject.title = path.name
    return subject


def print_diff(diff: str) -> None:
    if not sys.stdout.isatty() or os.environ.get("NO_COLOR"):
        print(diff, end="")
        return
    for line in diff.splitlines():
        colour = next((code for start, code in _COLOURS.items() if line.startswith(start)), None)
        print(f"\x1b[{colour}m{line}\x1b[0m" if colour else line)
