"""Read IR text, run passes on it, and print it or run it.

examples:
  graphc opt model.ir --passes fold,cse,fuse
  graphc opt model.ir --load my_passes.py --passes my_pass,dce --diff
  graphc opt model.ir --run --samples inputs.npz
"""

from __future__ import annotations

import argparse
import json
from pathlib import Path

import numpy as np

from graphc import compiler, ir, trail
from graphc.backends.cpu.host import host_target
from graphc.cli import subjects
from graphc.explain.record import Record
from graphc.explain.subjects import of_function, parse_file
from graphc.passes.ungroup import ungroup


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", type=Path, metavar="FILE", help="IR text")
    add("--passes", default="", metavar="A,B", help=f"in order, from: {', '.join(compiler.PASSES)}")
    add("--full", action="store_true", help="print large constants whole")
    choose = parser.add_mutually_exclusive_group().add_argument
    choose("--diff", action="store_true", help="show what each pass changes")
    choose("--run", action="store_true", help="compile it, run it and print its results")
    add("--json", action="store_true", help="with --run, print the results whole, as JSON")
    subjects.add_compiler_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    if (arguments.json or arguments.samples) and not arguments.run:
        raise ValueError("--json and --samples go with --run")
    subjects.load_passes(arguments)
    names = [name.strip() for name in arguments.passes.split(",") if name.strip()]
    for name in (name for name in names if name not in compiler.PASSES):
        raise ValueError(f"there is no pass {name!r}; the passes are {', '.join(compiler.PASSES)}")
    function = parse_file(arguments.file)
    if "fuse" in names and any(node.primitive is ir.FUSED for node in function.walk()):
        ungroup(function)
    record = Record(function, arguments.full) if arguments.diff else None
    with trail.watching(*filter(None, [record])):
        try:
            compiler.run_passes(function, host_target(arguments.threads), names, verify=True)
        except ir.InvalidIRError as error:
            raise ValueError(str(error).splitlines()[0]) from None
    if record is not None:
        subjects.print_diff(record.diff())
    elif arguments.run:
        _run(function, arguments)
    else:
        print(ir.to_text(function, arguments.full), end="")


def _run(function: ir.Function, arguments: argparse.Namespace) -> None:
    samples = subjects.read_samples(arguments.samples)
    subject = of_function(arguments.file.name, function, samples, arguments.threads)
    results = list(map(np.asarray, subject.compile()(*subject.arguments())))
    if arguments.json:
        print(json.dumps([x.tolist() for x in results], default=str))
        return
    for x in results:
        print(f"{ir.TensorType(x.dtype, x.shape)}\n{x}")
