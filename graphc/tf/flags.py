"""`tf.flags`: absl's, except that reading a flag parses the command line if nothing has yet."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from typing import Any

from absl import flags as _absl
from absl.flags import *  # noqa: F403

# A flag belongs to the module that called this one.
_absl.disclaim_key_flags()
_OLD_KEYWORDS = {"flag_name": "name", "default_value": "default", "docstring": "help"}


class _ParsedOnUse(_absl.FlagValues):
    def __getattr__(self, name: str) -> Any:
        if not name.startswith("__") and not self.is_parsed():
            self(sys.argv)
        return super().__getattr__(name)

    def _parse_flags(self, args: list[str] | None = None) -> list[str]:
        """Programs from before 1.5 call this."""
        return self(sys.argv if args is None else [sys.argv[0], *args], known_only=True)[1:]


# One set of flags under two classes, because programs mix `tf.flags` and `absl.flags`.
FLAGS = object.__new__(_ParsedOnUse)
object.__setattr__(FLAGS, "__dict__", vars(_absl.FLAGS))


def _with_old_keywords(define: Callable[..., Any]) -> Any:
    @functools.wraps(define)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        return define(*args, **{_OLD_KEYWORDS.get(key, key): x for key, x in kwargs.items()})

    return wrapper


DEFINE_string = _with_old_keywords(_absl.DEFINE_string)
DEFINE_integer = _with_old_keywords(_absl.DEFINE_integer)
DEFINE_float = _with_old_keywords(_absl.DEFINE_float)
DEFINE_bool = DEFINE_boolean = _with_old_keywords(_absl.DEFINE_boolean)
