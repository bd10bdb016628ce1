"""Print a model as it is at one stage of the compiler, or what each pass changes.

examples:
  graphc ir model.pb
  graphc ir model.onnx --stage asm --input images=8,3,224,224
  graphc ir model.pb --stage ssa --full > model.ir
  graphc ir model.pb --diff
"""

from __future__ import annotations

import argparse

from graphc import api, compiler, trail
from graphc.cli import selection, subjects
from graphc.explain.record import Record


def add_arguments(parser: argparse.ArgumentParser) -> None:
    subjects.add_arguments(parser)
    add = parser.add_mutually_exclusive_group().add_argument
    add("--stage", choices=api.STAGES, default="optimized", help="default: optimized")
    add("--diff", action="store_true", help="show what each pass changes")
    parser.add_argument("--full", action="store_true", help="print large constants whole")


def run(arguments: argparse.Namespace) -> None:
    if arguments.stage == "graph":  # It needs no shapes.
        if subjects.is_text(arguments.model):
            raise ValueError("IR text has no graph stage: its first stage is ssa")
        print(selection.select(arguments).function.ir("graph"), end="")
        return
    subject = subjects.read_subject(arguments)
    function, stage = subject.function, arguments.stage
    if arguments.diff:
        with trail.watching(record := Record(function, arguments.full)):
            compiler.stage_text(function, "optimized", subject.threads)
        subjects.print_diff(record.diff())
    else:
        print(compiler.stage_text(function, stage, subject.threads, full=arguments.full).rstrip())
