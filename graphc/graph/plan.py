"""Which operations one signature of `Session.run` needs, and in what order."""

from __future__ import annotations

import functools
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

from graphc.graph.store import Store
from graphc.graph.subgraph import (
    ancestors,
    check_visible,
    gradient_sources,
    reached_by_gradient,
    walk,
)
from graphc.graph.tensor import Operation, Tensor

if TYPE_CHECKING:
    from graphc.graph.graph import Graph


class Plan:
    """`done` are operations that an earlier stage of the same run has already carried out."""

    def __init__(
        self,
        graph: Graph,
        fetches: Sequence[Tensor],
        targets: Sequence[Operation],
        fed: Collection[Tensor],
        done: frozenset[Operation] = frozenset(),
    ) -> None:
        self.graph = graph
        self.fetches = fetches
        self.targets = targets
        self.fed = frozenset(fed)
        self.done = done
        self._roots = [*(x.op for x in fetches if x not in self.fed), *targets]
        for op in (*self._roots, *(x.op for x in fed)):
            check_visible(op, None, "a fetch or a feed")
        self.operations = ancestors(self._roots, self._must_run, self.fed)
        if through := self._fed_on_gradient_paths():
            # Their producers are lowered for the derivative's sake. The unused values then die.
            self.operations = ancestors(
                self._roots + [x.op for x in through],
                lambda op: self._must_run(op) or op in self._on_paths,
                self.fed - through,
            )

    def _must_run(self, op: Operation) -> bool:
        replaced = op.outputs and all(x in self.fed for x in op.outputs)
        return not replaced and op not in self.done

    def _fed_on_gradient_paths(self) -> set[Tensor]:
        """The fed tensors that a gradient still has to flow through."""
        self._on_paths: set[Operation] = set()
        if not any(map(gradient_sources, self.fed)):
            return set()
        active: set[Tensor] = set()
        for op in walk(self.operations):
            if op.type == "Gradients":
                count = len(op.attributes["Ty"])
                xs = set(op.inputs[2 * count : 2 * count + len(op.outputs)])
                for tensor in sorted(
                    reached_by_gradient(op.inputs[:count]), key=lambda x: x.op.position
                ):
                    if not xs.isdisjoint(gradient_sources(tensor)):
                        xs.add(tensor)
                        active.add(tensor)
        self._on_paths = {x.op for x in active if x.op.subgraph is None}
        return active & self.fed

    @functools.cached_property
    def needed_for_values(self) -> set[Operation]:
        """The operations needed even if no gradient turned out to use its inputs."""
        return set(
            ancestors(
                self._roots, lambda op: self._must_run(op) and op.type != "Gradients", self.fed
            )
        )

    def in_order(self, store: Store) -> list[Operation]:
        """Updates come as late as they can, so the old values are dead and can be overwritten."""
        late: set[Operation] = set()
        for op in self.operations:
            updates = any(x.op_def.state is None and store.get(x) is not None for x in op.writes)
            if updates or (
                late and not late.isdisjoint([*(x.op for x in op.inputs), *op.control_inputs])
            ):
                late.add(op)
        return sorted(self.operations, key=late.__contains__)

    def split_after(self, tensor: Tensor) -> tuple[Plan, Plan]:
        """Two plans that do this one's work: the first computes `tensor` and feeds the second."""
        first = ancestors([tensor.op], self._must_run, self.fed)
        done = self.done.union(first)
        needed = {
            tensor,
            *self.fetches,
            *(x for op in self.operations if op not in done for x in op.inputs),
        }
        # All that a gradient may look back at is handed over too, so that nothing runs twice.
        looks_back = any(op.type == "Gradients" for op in walk(self.operations))
        handed = [
            x
            for op in first
            for x in op.outputs
            if x not in self.fed
            and (x is tensor or (not x.is_live and (x in needed or looks_back)))
        ]
        return (
            Plan(self.graph, handed, [tensor.op], self.fed, self.done),
            Plan(self.graph, self.fetches, self.targets, self.fed.union(handed), done),
        )
