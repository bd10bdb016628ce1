"""List the TensorFlow names in scripts and notebooks that graphc lacks, without running them.

The status is 1 if there are any, or if a file could not be checked.

examples:
  graphc check project/
  graphc check train.py analysis.ipynb
"""

from __future__ import annotations

import argparse
import ast
import functools
import json
import os
import re
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from graphc.cli import python2
from graphc.cli.used_names import Use, used_names
from graphc.tf.importing.modules import ROOT, Namespace
from graphc.tf.namespaces import lacking


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", type=Path, nargs="+", metavar="PATH", help="a file or a folder")


def _files(path: Path) -> Iterator[Path]:
    """Hidden folders and Python environments are not the project's own code."""
    if not path.is_dir():
        path.stat()  # A path that does not exist is an error, not a finding.
        yield path
    for folder, folders, names in os.walk(path):
        folders[:] = sorted(x for x in folders if x[0] != "." and x != "site-packages")
        yield from (Path(folder, x) for x in sorted(names) if x.endswith((".py", ".ipynb")))


def _source(path: Path) -> str | bytes:
    """A notebook gives its code cells, with IPython's own commands blanked."""
    if path.suffix != ".ipynb":
        return path.read_bytes()
    cells = json.loads(path.read_bytes())["cells"]
    texts = ["".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"]
    code = "\n".join(x for x in texts if not re.match(r"%%(?!time|capture)", x))
    return re.sub(r"(?m)^([ \t]*)(%+[A-Za-z]|![^=]).*", r"\1pass", code)


@functools.cache
def complaint_about(name: str) -> str | None:
    found: Any = ROOT
    parts = ["tf", *name.split(".")[1:]]
    for end, part in enumerate(parts[1:], 2):
        # What an object such as FLAGS holds is not known until the program runs.
        if not isinstance(found, Namespace | type):
            break
        if not hasattr(found, part):
            return lacking(".".join(parts[:end]), within=".".join(parts))
        found = getattr(found, part)
    return None


def _read(path: Path) -> tuple[list[Use], dict[str, int]]:
    """A file's uses of names, or else why it cannot be checked, with the line."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(_source(path))
    except SyntaxError as error:
        reason = python2.ADVICE if python2.shows_python2(error) else f"is not Python: {error.msg}"
        return [], {f"not checked: this {reason}": error.lineno or 1}
    except (OSError, ValueError, LookupError, TypeError, RecursionError, MemoryError) as error:
        return [], {f"not checked: cannot be read as source ({error!r})": 1}
    return sorted(used_names(tree)), {}


def _findings(uses: list[Use], defined: tuple[str, ...]) -> dict[str, int]:
    """Each complaint, with the first line that earns it."""
    findings: dict[str, int] = {}
    for line, name, _ in uses:
        if not f"{name}.".startswith(defined) and (complaint := complaint_about(name)):
            findings.setdefault(complaint, line)
    return findings


def run(arguments: argparse.Namespace) -> int:
    files = [file for path in arguments.paths for file in _files(path)]
    if not files:
        raise ValueError(f"found no .py or .ipynb files in {', '.join(map(str, arguments.paths))}")
    failing = 0
    read = list(map(_read, files))
    defined = tuple({f"{x.name}." for uses, _ in read for x in uses if x.is_definition})
    for file, (uses, refusal) in zip(files, read, strict=True):
        findings = refusal or _findings(uses, defined)
        failing += bool(findings)
        for complaint, line in findings.items():
            print(f"{file}:{line}: {complaint}")
    print(f"{len(files) - failing} of {len(files)} files use only names that graphc provides")
    return int(failing > 0)
