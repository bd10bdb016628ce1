"""What each attribute holds. A name means the same kind of thing in every primitive."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from graphc.ir.reductions import COMBINERS
from graphc.ir.sizes import Expr
from graphc.ir.types import ANY

_STATUSES = """
CANCELLED UNKNOWN INVALID_ARGUMENT DEADLINE_EXCEEDED NOT_FOUND ALREADY_EXISTS PERMISSION_DENIED
RESOURCE_EXHAUSTED FAILED_PRECONDITION ABORTED OUT_OF_RANGE UNIMPLEMENTED INTERNAL UNAVAILABLE
DATA_LOSS UNAUTHENTICATED
"""


def _is_integer(x: object) -> bool:
    return isinstance(x, int | np.integer) and not isinstance(x, bool)


def _is_size(x: object) -> bool:
    return _is_integer(x) or isinstance(x, Expr)


def _list_of(accepts: Callable[[object], bool]) -> Callable[[object], bool]:
    return lambda x: isinstance(x, tuple) and all(map(accepts, x))


_KINDS: dict[str, tuple[str, Callable[[object], bool]]] = {
    "axis first second stride dilation": ("an integer", _is_integer),
    "axes permutation steps interior": ("a list of integers", _list_of(_is_integer)),
    "count width value": ("a size", _is_size),
    "shape starts low high": ("a list of sizes", _list_of(_is_size)),
    "dtype": ("an element type", lambda x: isinstance(x, np.dtype) and x in ANY),
    "spec": ("a string", lambda x: isinstance(x, str)),
    "combine": (
        "the name of a combiner",
        lambda x: isinstance(x, str) and x in ("set", *COMBINERS),
    ),
    "code": ("the name of a status", lambda x: isinstance(x, str) and x in _STATUSES.split()),
}
# For each attribute, its kind in words and the test for that.
KINDS = {name: kind for names, kind in _KINDS.items() for name in names.split()}
