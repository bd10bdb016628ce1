"""The `graphc` command.

A command NAME is the module `NAME_command`, imported only when it is run. Its docstring is its help,
with examples. It has `add_arguments(parser)`, and `run(arguments)`, which may return an exit status.
"""

from __future__ import annotations

import argparse
import importlib
import os
import sys
import warnings
from collections.abc import Callable, Sequence
from typing import NoReturn

from graphc.graph.errors import OpError

# Each command's summary, and the arguments of an example.
COMMANDS = {
    "run": ("run a TensorFlow 1 program on graphc", "train.py --epochs 3"),
    "check": ("list the TensorFlow names in a code base that graphc lacks", "project/"),
    "compile": ("compile a model into a C library", "model.pb -o out"),
    "info": ("show a model's inputs, outputs, size and unsupported ops", "model.onnx"),
    "eval": ("run a model on .npy or .npz files", "model.onnx image.npy"),
    "serve": ("serve a model's versions, as TensorFlow Serving does", "models/mnist"),
    "explain": ("write a page on what the compiler made of a model", "model.pb -o report.html"),
    "profile": ("time each kernel of a model", "model.pb --trace trace.json"),
    "ir": ("print a model at any stage of the compiler", "model.pb --stage asm"),
    "opt": ("run passes on IR text, and print it or run it", "model.ir --passes fold,cse,fuse"),
}
# What bad input raises. Anything else is a fault in graphc, and keeps its traceback.
_EXPECTED = (OSError, OpError, ValueError, NotImplementedError, ImportError, MemoryError)


class _Parser(argparse.ArgumentParser):
    def __init__(self, prog: str, description: str | None, usage: str | None = None) -> None:
        super().__init__(
            prog, usage, description, formatter_class=argparse.RawDescriptionHelpFormatter
        )

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"graphc: error: {message} (see {self.prog} --help)\n")


def main(argv: Sequence[str] | None = None) -> int:
    words = [*(sys.argv[1:] if argv is None else argv)]
    if not words or words[0] not in COMMANDS:
        return _without_command(words)
    command = importlib.import_module(f"graphc.cli.{words[0]}_command")
    parser = _Parser(f"graphc {words[0]}", command.__doc__)
    command.add_arguments(parser)
    # A user's program keeps its own tracebacks and warnings.
    if getattr(command, "RUNS_A_PROGRAM", False):
        return command.run(parser.parse_args(words[1:])) or 0
    arguments = parser.parse_intermixed_args(words[1:])
    return _reporting_errors(lambda: command.run(arguments))


def _without_command(words: list[str]) -> int:
    summaries = [f"  {name:<10}{summary}" for name, (summary, _) in COMMANDS.items()]
    examples = [f"  graphc {name} {example}" for name, (_, example) in COMMANDS.items()]
    lines = ["A compiler for tensor graphs.", "", "commands:", *summaries]
    parser = _Parser("graphc", "\n".join(lines), "graphc [--version] COMMAND [--help] ...")
    parser.epilog = "\n".join(["examples:", *examples])
    parser.add_argument("--version", action="store_true", help="show graphc's version and exit")
    if words and not words[0].startswith("-"):
        parser.error(f"{words[0]!r} is not a command; the commands are {', '.join(COMMANDS)}")
    if not parser.parse_args(words).version:
        parser.error("a command is needed")
    from importlib import metadata

    print("graphc", metadata.version("graphc-compiler"))
    return 0


def _reporting_errors(run: Callable[[], int | None]) -> int:
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_: print(f"graphc: {message}", file=sys.stderr)
            status = run() or 0
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader, such as `head`, has seen enough. Python would flush again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt:
        return 130
    except _EXPECTED as error:
        message = " ".join(line.strip() for line in str(error).splitlines() if line.strip())
        print(f"graphc: error: {message or type(error).__name__}", file=sys.stderr)
        return 1
    return status
