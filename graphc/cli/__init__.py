"""The `graphc` command."""

from __future__ import annotations

import argparse
import sys
import warnings
from collections.abc import Sequence

from graphc.cli import compile_command
from graphc.graph.errors import OpError

# Each has `add_arguments(parser)` and `run(arguments)`, and its docstring is its help.
COMMANDS = {"compile": compile_command}


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="graphc", description="A compiler for tensor graphs.")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, command in COMMANDS.items():
        summary = command.__doc__
        command.add_arguments(commands.add_parser(name, help=summary, description=summary))
    arguments = parser.parse_args(argv)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_: print(f"graphc: {message}", file=sys.stderr)
            COMMANDS[arguments.command].run(arguments)
    except (OSError, OpError, ValueError, NotImplementedError) as error:
        print(f"graphc: error: {error}", file=sys.stderr)
        return 1
    return 0
