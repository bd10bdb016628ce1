"""Time each kernel of a model, against what this machine can do.

examples:
  graphc profile model.pb --input images=64,28,28,1
  graphc profile model.onnx --samples inputs.npz --trace trace.json
  graphc profile model.pb --json
"""

from __future__ import annotations

import argparse
import json
from pathlib import Path

from graphc.cli import subjects
from graphc.formats.files import replacing


def add_arguments(parser: argparse.ArgumentParser) -> None:
    subjects.add_arguments(parser)
    add = parser.add_argument
    add("--runs", type=int, metavar="N", help="default: up to 100, for about half a second")
    add("--top", type=int, default=30, metavar="N", help="the table's rows (default: 30)")
    add("--trace", type=Path, metavar="JSON", help="also write a trace, for Perfetto")
    add("--json", action="store_true", help="print every kernel's figures as JSON")


def run(arguments: argparse.Namespace) -> None:
    profile = subjects.read_subject(arguments).profile(arguments.runs)
    if arguments.trace:
        with replacing(arguments.trace) as file:
            file.write(profile.trace().encode())
    print(json.dumps(profile.summary()) if arguments.json else profile.table(arguments.top))
