"""The ops that have been called and have not run yet."""

from __future__ import annotations

import weakref
from collections.abc import Sequence
from typing import Any

from graphc import ir
from graphc.eager.programs import Program, Programs
from graphc.eager.recipes import Facts, Line, Recipe
from graphc.eager.tensor import EagerTensor, as_array
from graphc.eager.trace import Trace
from graphc.graph import errors
from graphc.graph.shapes import TensorShape
from graphc.graph.subgraph import ancestors
from graphc.graph.tensor import Tensor

# A program that never asks for a value is cut after this many ops: where a loop begins again, so
# that each piece is the same, or else at the greater number.
_LONG, _TOO_LONG = 128, 1024


class Pending:
    """Two rules keep their order without any dependencies, and make a loop's steps alike.

    No op uses a variable that another has updated, so every read is of the value from before them.
    Ops that can fail are never with those that update, so a failure changes no variable.
    """

    def __init__(self) -> None:
        self.trace = Trace()
        self.written: set[Tensor] = set()
        self.can_fail = False
        self._streams: dict[int, ir.Array] = {}
        # The places of the entries that run even if nothing keeps their results.
        self._targets: list[int] = []
        self._results: list[weakref.ref[EagerTensor]] = []
        self._count = 0
        self._first: tuple[Recipe, Line] | None = None

    def admits(self, recipe: Recipe, facts: Facts, inputs: Sequence[Tensor]) -> bool:
        if recipe.written and self.can_fail:
            return False
        return not self.written or (not facts.is_fallible and self.written.isdisjoint(inputs))

    def is_full(self, recipe: Recipe, line: Line) -> bool:
        return self._count >= _LONG and (self._count >= _TOO_LONG or (recipe, line) == self._first)

    def add(
        self,
        recipe: Recipe,
        facts: Facts,
        line: Line,
        inputs: list[Any],
        outputs: list[EagerTensor],
        stream: ir.Array | None,
    ) -> None:
        self.trace.add(recipe, line, inputs, outputs)
        self._results += map(weakref.ref, outputs)
        self._count += 1
        self._first = self._first or (recipe, line)
        if stream is not None:
            self._streams[len(self.trace.entries) - 1] = stream
        if recipe.written or facts.is_fallible:
            self._targets.append(len(self.trace.entries) - 1)
            self.written.update([inputs[at] for at in recipe.written])
            self.can_fail |= facts.is_fallible

    def run(self, programs: Programs) -> None:
        """Only the tensors that the program still holds reach memory."""
        kept = [x for result in self._results if (x := result()) is not None and x.array is None]
        if not kept and not self._targets:
            return
        try:
            program = programs.find(self.trace)
            tensors = [program.tensors[self.trace.numbers[x.serial]] for x in kept]
            targets = [program.operations[place] for place in self._targets]
            self._fetch(program, dict(zip(tensors, kept, strict=True)), targets)
        except BaseException as error:
            for tensor in kept:
                if tensor.array is None:
                    tensor.error = tensor.error or error
            raise

    def _fetch(
        self, program: Program, wanted: dict[Tensor, EagerTensor], targets: list[Any]
    ) -> None:
        try:
            values = program.run([*wanted, *targets], self.trace, self._streams)
        except errors.OpError as error:
            if not self.written and error.op in program.operations.values():
                self._fetch_the_rest(program, wanted, targets, error)
            raise
        for tensor, value in zip(wanted.values(), values, strict=False):
            tensor.array = array = as_array(value)
            if tensor.shape.sizes != array.shape:
                tensor.shape = TensorShape(array.shape)

    def _fetch_the_rest(
        self, program: Program, wanted: dict[Tensor, EagerTensor], targets: list[Any], error: Any
    ) -> None:
        """What does not come from the op that failed still gets its value."""
        spoiled = {error.op}
        for op in ancestors([*(x.op for x in wanted), *targets], lambda _: True):
            if any(x.op in spoiled for x in op.inputs):
                spoiled.add(op)
        for x, tensor in wanted.items():
            tensor.error = error if x.op in spoiled else None
        if rest := {x: tensor for x, tensor in wanted.items() if x.op not in spoiled}:
            try:
                self._fetch(program, rest, [])
            except errors.OpError:
                return  # The first failure is reported now, and this one by the tensors it spoils.
