"""The part of a graph that is one branch, or a loop's condition or body."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from graphc.graph.tensor import Operation, Tensor

if TYPE_CHECKING:
    from graphc.graph.graph import Graph

GATHERS = ("Gather", "GatherV2", "ResourceGather")


class Subgraph:
    """Its ops live in the one graph and use outer tensors directly.

    Build inside `entered()`, then `close` it. The op that owns it takes `captures` as inputs and
    `outer_controls` as control inputs.
    """

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.parent = graph.scopes.subgraph
        self.parameters: list[Tensor] = []
        self.results: list[Tensor] = []
        # Those that the results and targets need, in order. No other op of the subgraph runs.
        self.operations: list[Operation] = []
        self.captures: list[Tensor] = []
        self.outer_controls: list[Operation] = []
        self.writes: list[Operation] = []
        # In a `graphc.function`, the stateful ops, which run whether or not a result needs them.
        self.effects: list[Operation] = []

    def entered(self) -> contextlib.AbstractContextManager[None]:
        return self.graph.scopes.using(subgraph=self, control_inputs=())

    def close(self, results: Sequence[Tensor], targets: Sequence[Operation] = ()) -> None:
        self.results = list(results)
        roots = [*(x.op for x in results), *targets, *self.effects]
        for root in roots:
            check_visible(root, self, "a result")
        self.operations = ancestors(roots, lambda op: op.subgraph is self)
        used = [x for op in self.operations for x in op.inputs] + self.results
        controls = [x for op in self.operations for x in op.control_inputs] + list(targets)
        self.captures = list(dict.fromkeys(x for x in used if x.op.subgraph is not self))
        self.outer_controls = list(dict.fromkeys(x for x in controls if x.subgraph is not self))
        self.writes = list(dict.fromkeys(x for op in self.operations for x in op.writes))


def check_visible(source: Operation, subgraph: Subgraph | None, user: str) -> None:
    while subgraph is not source.subgraph:
        if subgraph is None:
            raise ValueError(
                f"Cannot use '{source.name}' as {user}, or an input to it, because it is inside a "
                f"tf.cond or tf.while_loop ({source.origin.file}:{source.origin.line}). "
                "Return it from the branch or the loop's body instead."
            )
        subgraph = subgraph.parent


def is_visible(op: Operation) -> bool:
    """Whether its results can be used where the graph is being built."""
    subgraph = op.graph.scopes.subgraph
    while subgraph is not None and subgraph is not op.subgraph:
        subgraph = subgraph.parent
    return subgraph is op.subgraph


def ancestors(
    roots: Iterable[Operation], keep: Callable[[Operation], bool], cut: Collection[Tensor] = ()
) -> list[Operation]:
    """`roots` and what they depend on, in the graph's order, not looking past tensors in `cut`."""
    found: set[Operation] = set()
    pending = list(roots)
    while pending:
        op = pending.pop()
        if op not in found and keep(op):
            found.add(op)
            pending += [x.op for x in op.inputs if x not in cut]
            pending += op.control_inputs
    return sorted(found, key=lambda op: op.position)


def subgraphs_of(op: Operation) -> list[Subgraph]:
    return [x for x in op.attributes.values() if isinstance(x, Subgraph)]


def walk(operations: Iterable[Operation]) -> Iterator[Operation]:
    """`operations` and those of the subgraphs that they own."""
    for op in operations:
        yield op
        for body in subgraphs_of(op):
            yield from walk(body.operations)


def gradient_sources(tensor: Tensor) -> Iterable[Tensor]:
    """The tensors that a gradient of `tensor` flows on to."""
    rule = tensor.op.op_def.differentiable
    sources = rule(tensor) if callable(rule) else tensor.op.inputs if rule else []
    return [x for x in sources if x.dtype.is_floating or x.dtype.is_complex]


def reached_by_gradient(ys: Iterable[Tensor], stop: Collection[Tensor] = ()) -> set[Tensor]:
    reached: set[Tensor] = set()
    pending = [y for y in ys if y.dtype.is_floating or y.dtype.is_complex]
    while pending:
        tensor = pending.pop()
        if tensor not in reached:
            reached.add(tensor)
            pending += [] if tensor in stop else gradient_sources(tensor)
    return reached


def behind_identities(tensor: Tensor) -> Tensor:
    while tensor.op.type == "Identity":
        tensor = tensor.op.inputs[0]
    return tensor
