"""The kernels that this process has compiled, for later functions to link against.

A program's steps overlap: evaluating repeats the forward pass of training, and adding a summary to
the fetches repeats all of it. So a large function's new kernels get an object of their own, and a
later function is linked with the objects that hold what it needs.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any

from graphc.ir.loops import Block, Procedure
from graphc.ir.target import Target
from graphc.passes.lower.kernels import Kernels
from graphc.passes.lower.launch import Kernel

# With fewer nodes to launch than this, a second object costs more than sharing saves.
MIN_NODES = 12
# Objects are linked whole, so past this size a stock starts afresh.
_MAX_BYTES = 2 << 20
_serials = itertools.count()
_stocks: dict[Target, Stock] = {}


class Stock:
    def __init__(self, target: Target) -> None:
        self._target = target
        self._kernels: dict[Any, Kernel] = {}
        # The object that holds each kernel, then the others that this one calls into.
        self._objects: dict[Procedure, list[bytes]] = {}
        self._bytes = 0

    @staticmethod
    def of(target: Target) -> Stock:
        if target not in _stocks or _stocks[target]._bytes > _MAX_BYTES:
            _stocks[target] = Stock(target)
        return _stocks[target]

    def start(self) -> Kernels:
        """For lowering one function."""
        return Kernels(self._target, self._kernels, f".{next(_serials)}")

    def finish(
        self, kernels: Kernels, generate: Callable[[Sequence[Procedure]], bytes]
    ) -> list[bytes]:
        """The objects that hold all of `kernels`. Those that are new are generated and kept."""
        objects = list(
            dict.fromkeys(x for k in kernels for x in self._objects.get(k.procedure, ()))
        )
        if not kernels.built:
            return objects
        procedures = [kernel.procedure for kernel in kernels.built.values()]
        for procedure in procedures:
            procedure.exported = True
        objects.insert(0, generate(procedures))
        for procedure in procedures:
            procedure.body, self._objects[procedure] = Block(), objects
        self._bytes += len(objects[0])
        self._kernels.update(kernels.built)
        return objects
