"""The pipeline, from an IR function to code that runs."""

from __future__ import annotations

from typing import Any

import numpy as np

from graphc import ir


class Interpreted:
    """Runs a function in the reference interpreter."""

    def __init__(self, function: ir.Function) -> None:
        self.function = function

    def bind(self, keys: Any, state: Any, translate: Any, lock: Any) -> Interpreted:
        self.keys, self.state, self.translate = keys, state, translate
        return self

    def try_run(self, feeds: Any) -> Any:
        return NotImplemented

    def run(self, feeds: Any) -> list[Any]:
        function = self.function
        live = set(function.results)
        needed = set(ir.sizes.symbols_in(tuple(x.shape for x in live)))
        kept = []
        for node in reversed(function.nodes):
            if (
                node.has_effect
                or live.intersection(node.results)
                or needed.intersection(node.binds)
            ):
                live.update(node.inputs)
                needed.update(node.symbols())
                kept.append(node)
        function.nodes = kept[::-1]
        arguments = [feeds[key] for key in self.keys] + self.state
        try:
            results = [np.array(x) for x in ir.interpret(function, *arguments)]
        except ir.CheckError as failure:
            raise self.translate(failure) from None
        for position, array in zip(function.updated, results[len(function.outputs) :], strict=True):
            arguments[position][...] = array
        return [x[()] if not x.ndim else x for x in results[: len(function.outputs)]]


def compile_function(function: ir.Function, threads: int) -> Interpreted:
    return Interpreted(function)
