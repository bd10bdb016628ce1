"""The kernels that this process has compiled, for later functions to link against.

A program's steps overlap: evaluating repeats the forward pass of training, and adding a summary to
the fetches repeats all of it. So a large function's new kernels get objects of their own, and a
later function is linked with the objects that hold what it needs.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Any

from graphc.ir.loops import Block, Procedure
from graphc.ir.target import Target
from graphc.passes.lower.kernels import Kernels
from graphc.passes.lower.launch import Kernel

# With fewer nests than this, a second object costs more than sharing saves.
MIN_NESTS = 12
# Objects are linked whole, so past this size a stock starts afresh.
_MAX_BYTES = 2 << 20
_serials = itertools.count()
_stocks: dict[Target, Stock] = {}


class Stock:
    def __init__(self, target: Target) -> None:
        self._target = target
        self._kernels: dict[Any, Kernel] = {}
        # For each kernel, objects that hold it and all that they call.
        self._objects: dict[Procedure, list[bytes]] = {}
        self._bytes = 0

    @staticmethod
    def of(target: Target) -> Stock:
        if target not in _stocks or _stocks[target]._bytes > _MAX_BYTES:
            _stocks[target] = Stock(target)
        return _stocks[target]

    def start(self, generate: Callable[[Procedure], None]) -> Kernels:
        """For lowering one function. Each kernel that is new goes to `generate`."""

        def export(procedure: Procedure) -> None:
            procedure.exported = True
            generate(procedure)

        return Kernels(self._target, self._kernels, f".{next(_serials)}", export)

    def finish(self, kernels: Kernels, new: list[bytes]) -> list[bytes]:
        """The objects that hold all of `kernels`, given those that hold the new ones."""
        old = (x for kernel in kernels for x in self._objects.get(kernel.procedure, ()))
        objects = [*new, *dict.fromkeys(old)]
        for kernel in kernels.built.values():
            kernel.procedure.body, self._objects[kernel.procedure] = Block(), objects
        self._bytes += sum(map(len, new))
        self._kernels.update(kernels.built)
        return objects
