"""Run a Python program with `import tensorflow` resolved to graphc.

examples:
  graphc run train.py --epochs 3
  graphc run -m project.train --epochs 3
"""

from __future__ import annotations

import argparse
import os
import runpy
import sys
import traceback
from pathlib import Path

from graphc.cli import python2
from graphc.graph.placement import gpu_named
from graphc.tf.importing import install

RUNS_A_PROGRAM = True


def _device(name: str) -> str:
    try:
        gpu_named(name)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None
    return name


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-m", dest="is_module", action="store_true", help="PROGRAM names a module")
    parser.add_argument(
        "--device", type=_device, help="where every session runs: cpu, cuda or cuda:N"
    )
    parser.add_argument(
        "words", nargs=argparse.PARSER, metavar="PROGRAM", help="a script, then its own arguments"
    )


def _install_in_children() -> None:
    folders = [str(Path(__file__).with_name("children")), os.environ.get("PYTHONPATH")]
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, folders))
    os.environ["GRAPHC_RUN_PREFIX"] = sys.prefix


def _report(error: Exception) -> None:
    """Show the error as Python would, less the frames that started the program."""
    frames = error.__traceback__
    while frames and frames.tb_frame.f_globals.get("__name__") in (__name__, runpy.__name__):
        frames = frames.tb_next
    if frames is None and not (isinstance(error, SyntaxError) and error.lineno):
        is_binary = isinstance(error, SyntaxError)
        cause = f"{sys.argv[0]} is not Python source in UTF-8: " if is_binary else ""
        print(f"graphc: error: {cause}{error}", file=sys.stderr)
        return
    sys.excepthook(type(error), error.with_traceback(frames), frames)
    if python2.shows_python2(error):
        file = getattr(error, "filename", None) or traceback.extract_tb(frames)[-1].filename
        print(f"graphc: {file} {python2.ADVICE}", file=sys.stderr)


def run(arguments: argparse.Namespace) -> int:
    install()
    _install_in_children()
    if arguments.device:
        os.environ["GRAPHC_DEVICE"] = arguments.device
    sys.argv = arguments.words
    program = sys.argv[0]
    home = os.getcwd() if arguments.is_module else str(Path(program).resolve().parent)
    if not sys.flags.safe_path:
        sys.path[0] = home
    if program.endswith(".ipynb"):  # Python would take its JSON for an expression.
        sys.exit(
            f"graphc: error: {program} is a notebook: export it as a script, "
            "or call graphc.install() in its first cell"
        )
    try:
        if arguments.is_module:
            runpy.run_module(program, run_name="__main__", alter_sys=True)
        else:
            runpy.run_path(os.path.abspath(program), run_name="__main__")
    except Exception as error:
        _report(error)
        return 1
    return 0
