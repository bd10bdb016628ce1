"""Traces as compiled programs, kept by their structure."""

from __future__ import annotations

import collections
from collections.abc import Hashable, Sequence
from typing import Any

from graphc import ir
from graphc.eager import recipes
from graphc.eager.trace import Trace, replay
from graphc.graph.graph import Graph
from graphc.graph.session import Session
from graphc.graph.tensor import Operation

# Each has its own working memory, so the least recently used make way.
MAX_PROGRAMS = 256


class Program:
    """A graph and a session of its own, on the arrays of the variables that `owner` has.

    The leaves at the places `fixed` are constants. The others are fed.
    """

    def __init__(self, trace: Trace, fixed: Sequence[int], owner: Session) -> None:
        graph, leaves = Graph(), []
        self.session = Session(graph=graph)
        self.session.threads = owner.threads
        self.fixed, self.literals = fixed, [trace.leaves[at].literal for at in fixed]
        self.variables = {x.op.position for x in trace.leaves if x.is_live}
        constants = set(fixed)
        for at, leaf in enumerate(trace.leaves):
            if leaf.is_live:
                array = owner.store.get(leaf.op)
                assert array is not None
                leaves.append(recipes.stand_in(graph, leaf, array.shape))
                self.session.store.adopt(leaves[-1].op, array)
            elif at in constants:
                leaves.append(recipes.constant(graph, leaf.array))
            else:
                leaves.append(recipes.stand_in(graph, leaf, [None] * leaf.array.ndim))
        self._fed = [(x, at) for at, x in enumerate(leaves) if x.op.type == "Placeholder"]
        self.tensors, self.operations = replay(graph, trace.entries, leaves)

    def run(self, fetches: list[Any], trace: Trace, streams: dict[int, ir.Array]) -> list[Any]:
        """`streams` has the state that each random op starts from, by the place of its entry."""
        for place, state in streams.items():
            self.session.store.get(self.operations[place])[: state.size] = state  # type: ignore[index]
        leaves = trace.leaves
        return self.session.run(fetches, {x: leaves[at].array for x, at in self._fed})  # type: ignore[no-any-return]


class Programs:
    """A small constant is compiled in until a trace comes with another value for it."""

    def __init__(self, owner: Session) -> None:
        self._owner = owner
        self._programs: collections.OrderedDict[Hashable, Program] = collections.OrderedDict()
        self.built = 0

    def find(self, trace: Trace) -> Program:
        leaves = trace.leaves
        # Sizes are left to the session, which makes symbols of those that keep changing.
        kinds = [x.op.position if x.is_live else (x.dtype.name, x.array.ndim) for x in leaves]
        key = tuple(trace.entries), tuple(kinds)
        program = self._programs.pop(key, None)
        if program is None:
            fixed = [at for at, x in enumerate(leaves) if x.is_value and x.literal is not None]
        else:
            pairs = zip(program.fixed, program.literals, strict=True)
            fixed = [at for at, literal in pairs if leaves[at].literal == literal]
        if program is None or len(fixed) < len(program.fixed):
            program = Program(trace, fixed, self._owner)
            self.built += 1
        self._programs[key] = program
        if len(self._programs) > MAX_PROGRAMS:
            self._programs.popitem(last=False)
        return program

    def forget(self, variable: Operation | int) -> None:
        """Drop what uses a variable that has new storage or, given by its position, is gone."""
        position = variable if isinstance(variable, int) else variable.position
        for key, program in list(self._programs.items()):
            if position in program.variables:
                self._programs.pop(key, None)
