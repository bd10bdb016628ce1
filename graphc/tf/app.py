"""`tf.app`."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any, NoReturn

from graphc.tf import flags

_HELP = ("-h", "--help", "--helpshort", "--helpfull")


def run(main: Callable[[list[str]], Any] | None = None, argv: list[str] | None = None) -> NoReturn:
    """Parse the flags, and exit with the result of `main` for the arguments that are left.

    This is not `absl.app.run`, whose import takes flag names that programs use, such as log_dir.
    """
    program = sys.modules["__main__"]
    argv = sys.argv if argv is None else argv
    if any(word in _HELP and word.lstrip("-") not in flags.FLAGS for word in argv[1:]):
        print(program.__doc__ or f"usage: {argv[0]} [flags]", flags.FLAGS.get_help(), sep="\n")
        sys.exit(0)
    try:
        rest = flags.FLAGS(argv, known_only=True)
    except flags.Error as error:
        sys.exit(f"{argv[0]}: {error}\nPass --help to see the flags.")
    sys.exit((main or program.main)(rest))
