"""Steps that compute nothing, such as fetching a variable or assigning it an array.

Programs save and load weights with hundreds of these, and run each once. So the first run copies
the arrays itself, and only a second one is worth compiling for.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from graphc import ir


def only_copies(function: ir.Function) -> bool:
    return not function.nodes and all(x.dtype != ir.STRING for x in function.results)


class Copies:
    """Stands in for what `compile` would give, and then for that bound."""

    def __init__(self, function: ir.Function, compile: Callable[[], Any]) -> None:
        self._function, self._compile = function, compile
        self._turn = threading.Lock()
        self._has_run = False
        self._compiled: Any = None

    def bind(
        self, keys: Sequence[Any], state: Sequence[ir.Array], translate: Any, lock: Any = None
    ) -> Any:
        self._keys, self._state = keys, state
        self._bind: Callable[[], Any] = lambda: self._compile().bind(keys, state, translate, lock)
        return self if lock is None else self._bind()

    def try_run(self, feeds: Any) -> Any:
        entry = self._compiled and self._compiled.try_run
        return entry(feeds) if entry else NotImplemented

    def run(self, feeds: Mapping[Any, ir.Array]) -> list[Any]:
        with self._turn:
            if not self._has_run:
                self._has_run = True
                return self._copy([*(feeds[key] for key in self._keys), *self._state])
            self._compiled = self._compiled or self._bind()
        return list(self._compiled.run(feeds))

    def _copy(self, arguments: Sequence[ir.Array]) -> list[Any]:
        function, count = self._function, len(self._function.outputs)
        given = dict(zip(function.parameters, arguments, strict=True))
        results = [np.array(given.get(x, x.constant), order="C") for x in function.results]
        for position, array in zip(function.updated, results[count:], strict=True):
            arguments[position][...] = array
        return [x if x.ndim else x[()] for x in results[:count]]
