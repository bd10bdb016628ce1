"""Which operations one signature of `Session.run` needs, and in what order."""

from __future__ import annotations

import collections
import functools
from collections.abc import Collection, Iterable, Sequence
from typing import TYPE_CHECKING

from graphc.graph import dtypes
from graphc.graph.store import Store
from graphc.graph.subgraph import (
    Subgraph,
    ancestors,
    check_visible,
    gradient_sources,
    reached_by_gradient,
    walk,
)
from graphc.graph.tensor import Operation, Tensor

if TYPE_CHECKING:
    from graphc.graph.graph import Graph


_MAKE_FLOWS = {f"TensorArray{name}V3" for name in ("", "Write", "Scatter", "Split")}


def is_flow(tensor: Tensor) -> bool:
    """Whether it lowers to a TensorArray's contents, which no stage can hand to the next."""
    while (op := tensor.op).type in ("Identity", "IdentityN", "StopGradient", "While", "If"):
        sources = op.attributes["then_branch"].results if op.type == "If" else op.inputs
        tensor = sources[tensor.value_index]
    # The variants that take no gradient are datasets and the like.
    is_list = tensor.dtype is dtypes.variant and bool(op.op_def.differentiable)
    return is_list or (op.type in _MAKE_FLOWS and tensor is op.outputs[-1])


def _queue_of(op: Operation, *kinds: str) -> object:
    """The queue or staging area that `op` uses, if its type begins with one of `kinds`."""
    if not op.type.startswith(kinds) or op.type in ("StageSize", "StageClear", "StagePeek"):
        return None
    return op.inputs[0] if op.type.startswith("Queue") else op.attributes["shared_name"]


def on_gradient_paths(operations: Iterable[Operation]) -> set[Tensor]:
    """The tensors that the gradients among `operations` flow through."""
    active: set[Tensor] = set()
    for op in walk(operations):
        if op.type == "Gradients":
            count = len(op.attributes["Ty"])
            xs = set(op.inputs[2 * count : 2 * count + len(op.outputs)])
            for tensor in sorted(
                reached_by_gradient(op.inputs[:count]), key=lambda x: x.op.position
            ):
                if not xs.isdisjoint(gradient_sources(tensor)):
                    xs.add(tensor)
                    active.add(tensor)
    return active


class Plan:
    """`done` are operations that an earlier stage of the same run has already carried out.

    `scope` is the subgraph that runs as if it were the top level: a function of a dataset.
    """

    def __init__(
        self,
        graph: Graph,
        fetches: Sequence[Tensor],
        targets: Sequence[Operation],
        fed: Collection[Tensor],
        done: frozenset[Operation] = frozenset(),
        scope: Subgraph | None = None,
    ) -> None:
        self.graph = graph
        self.fetches = fetches
        self.targets = targets
        self.fed = frozenset(fed)
        self.done = done
        self.scope = scope
        self._roots = [*(x.op for x in fetches if x not in self.fed), *targets]
        for op in (*self._roots, *(x.op for x in fed)):
            check_visible(op, scope, "a fetch or a feed")
        self.operations = ancestors(self._roots, self._must_run, self.fed)
        if through := self._fed_on_gradient_paths():
            # Their producers are lowered for the derivative's sake. The unused values then die.
            self.operations = ancestors(
                self._roots + [x.op for x in through],
                lambda op: self._must_run(op) or op in self._on_paths,
                self.fed - through,
            )

    def is_outermost(self, op: Operation) -> bool:
        """Whether it is outside all the branches and loops that this plan runs."""
        return op.subgraph in (None, self.scope) or not self.fed.isdisjoint(op.outputs)

    def _must_run(self, op: Operation) -> bool:
        replaced = op.outputs and all(x in self.fed for x in op.outputs)
        return not replaced and (op not in self.done or any(map(is_flow, op.outputs)))

    def _fed_on_gradient_paths(self) -> set[Tensor]:
        """The fed tensors that a gradient still has to flow through."""
        self._on_paths: set[Operation] = set()
        if not any(map(gradient_sources, self.fed)):
            return set()
        active = on_gradient_paths(self.operations)
        self._on_paths = {x.op for x in active if self.is_outermost(x.op)}
        return active & self.fed

    @functools.cached_property
    def needed_for_values(self) -> set[Operation]:
        """The operations needed even if no gradient turned out to use its inputs."""
        return set(
            ancestors(
                self._roots, lambda op: self._must_run(op) and op.type != "Gradients", self.fed
            )
        )

    @functools.cached_property
    def users(self) -> dict[Tensor, list[Operation | None]]:
        """The operations that take each tensor. None stands for a fetch or a feed."""
        users: dict[Tensor, list[Operation | None]] = collections.defaultdict(list)
        for op in self.operations:
            for tensor in op.inputs:
                users[tensor].append(op)
        for tensor in (*self.fetches, *self.fed):
            users[tensor].append(None)
        return users

    @functools.cached_property
    def pops(self) -> list[Operation]:
        """The ops by which TensorFlow's own gradient of a loop takes back what the loop kept."""
        return [op for op in walk(self.operations) if op.type == "StackPopV2"]

    @functools.cached_property
    def counts_gathers(self) -> bool:
        """Whether some gradient has to find out which rows were gathered."""
        return any(op.attributes.get("count_gathers") for op in walk(self.operations))

    @functools.cached_property
    def supplying(self) -> dict[Operation, Operation]:
        """The ops that add to a queue from which the step also takes, each with the op that does."""
        takers = {_queue_of(op, "QueueDequeue", "Unstage"): op for op in self.operations}
        takers.pop(None, None)
        queues = {op: _queue_of(op, "QueueEnqueue", "Stage") for op in self.operations if takers}
        return {op: takers[queue] for op, queue in queues.items() if queue in takers}

    def in_order(self, store: Store) -> list[Operation]:
        """Updates come as late as they can, so the old values are dead and can be overwritten.

        So does a dequeue that might otherwise wait for an enqueue after it.
        """
        late = set(self.supplying.values())
        for op in self.operations:
            updates = any(x.op_def.state is None and store.get(x) is not None for x in op.writes)
            if updates or (late and not late.isdisjoint(op.sources)):
                late.add(op)
        return sorted(self.operations, key=late.__contains__)

    def _first_stage(self, tensor: Tensor) -> set[Operation]:
        """What `tensor` needs, and the users of those ops' TensorArrays that can do without it."""
        waiting: set[Operation] = set()
        for op in self.operations:
            if tensor in op.inputs or not waiting.isdisjoint(op.sources):
                waiting.add(op)
        first: set[Operation] = set()
        roots = [tensor.op]
        while roots:
            first.update(
                ancestors(roots, lambda op: self._must_run(op) and op not in first, self.fed)
            )
            roots = [
                op
                for op in self.operations
                if op not in first
                and op not in waiting
                and any(x.op in first and is_flow(x) for x in op.inputs)
            ]
        return {op for op in first if op.type != "Const"}

    def split_after(self, tensor: Tensor) -> tuple[Plan, Plan]:
        """Two plans that do this one's work: the first computes `tensor` and feeds the second."""
        return self.split(self._first_stage(tensor), {tensor})

    def split(self, early: Collection[Operation], wanted: Collection[Tensor]) -> tuple[Plan, Plan]:
        """The first plan runs `early`. It fetches `wanted`, and whatever the second is to be fed."""
        first = sorted(early, key=lambda op: op.position)
        done = self.done.union(first)
        later = [op for op in self.operations if op not in done or any(map(is_flow, op.outputs))]
        needed = {*self.fetches, *(x for op in later for x in op.inputs)}
        # All that a gradient may look back at is handed over too, so that nothing runs twice.
        looks_back = any(op.type == "Gradients" for op in walk(later))
        handed = [
            x
            for op in first
            for x in op.outputs
            if x not in self.fed
            and (x in wanted or ((x in needed or looks_back) and not (x.is_live or is_flow(x))))
        ]
        targets = [op for op in self.targets if op not in done]
        return (
            Plan(self.graph, handed, first, self.fed, self.done, self.scope),
            Plan(self.graph, self.fetches, targets, self.fed.union(handed), done, self.scope),
        )
