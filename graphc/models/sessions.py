"""The session of a model file: its weights are constants, and its ops need consent to touch files."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from typing import Any

from graphc.graph.graph import Graph
from graphc.graph.session import Session
from graphc.graph.step import Step
from graphc.graph.subgraph import walk
from graphc.graph.tensor import Operation, Tensor


def _changing(operations: Sequence[Operation]) -> set[Operation]:
    """The variables that these ops write, or take a gradient for."""
    watched = [x for op in walk(operations) if op.type == "Gradients" for x in op.inputs]
    written = {variable for op in operations for variable in op.writes}
    return written.union(x.variable for x in watched if x.variable)


class ModelSession(Session):
    def __init__(self, graph: Graph, config: Any = None) -> None:
        super().__init__(graph=graph, config=config)
        self.allow_files = False
        # The ops that only read the model's own assets.
        self.trusted: set[Operation] = set()
        # These run before the first step is planned, and so not while the model is loaded.
        self.startup: list[Operation] = []
        self._starting = threading.RLock()

    def needs_consent(self, op: Operation) -> bool:
        return op.op_def.touches_files and not self.allow_files and op not in self.trusted

    def freeze(self, expected: Sequence[Operation] = ()) -> None:
        """Compile the variables as constants, but for those that the `expected` ops change.

        A step that changes one after all makes it a variable again, and code that used it is dropped.
        """
        changing = _changing(expected)
        for op in self.graph.get_operations():
            if op.outputs and op.outputs[0].variable is op and op not in changing:
                self.store.freeze(op)

    def step_for(
        self, fetches: Sequence[Tensor], targets: Sequence[Operation], fed: Sequence[Tensor]
    ) -> Step:
        with self._starting:
            if self.startup and list(targets) != self.startup:
                self.run(self.startup)
                self.startup.clear()
            step = super().step_for(fetches, targets, fed)
            for variable in _changing(step.plan.operations):
                self.store.thaw(variable)
        return step
