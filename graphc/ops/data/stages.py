"""A function of one element, cut into stages that each take a whole block."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from graphc.graph.store import Store
from graphc.graph.subgraph import Subgraph, ancestors
from graphc.graph.tensor import Operation, Tensor
from graphc.graph.variant import Feeds
from graphc.ops.data.blocks import Block
from graphc.ops.data.code_stages import CodeStage
from graphc.ops.data.host_stages import FILE_CALLS, FileStage, HostStage, items_input

# For each tensor that is known, its values for a block's elements.
Columns = dict[Tensor, Any]


def _rounds(function: Subgraph) -> list[dict[Operation, Tensor]]:
    """The ops that can be host stages, with their inputs. A round needs only the rounds before it.

    Whatever follows a random draw stays with it in the last stage, so that nothing draws twice.
    """
    varying = {*function.parameters, *(x for x in function.captures if x.is_live)}
    drawn: set[Operation] = set()
    depths: dict[Operation, int] = {}
    rounds: list[dict[Operation, Tensor]] = []
    for op in function.operations:
        depth = depths[op] = max((depths.get(x, 0) for x in op.sources), default=0)
        if op.writes or not drawn.isdisjoint(op.sources):
            drawn.add(op)
        elif (items := items_input(op, varying)) is not None:
            rounds += [{}] * (depth == len(rounds))
            rounds[depth][op], depths[op] = items, depth + 1
        if op in drawn or op.control_inputs or not varying.isdisjoint(op.inputs):
            varying.update(op.outputs)
    return rounds


def _part(function: Subgraph, known: Collection[Tensor], results: Sequence[Tensor]) -> Subgraph:
    """What leads from `known` to `results`."""
    inside = set(function.operations).difference(x.op for x in known)
    part = Subgraph(function.graph)
    part.parent, part.captures, part.results = function, function.captures, list(results)
    part.operations = ancestors([x.op for x in results], inside.__contains__)
    used = {x for op in part.operations for x in op.inputs}
    # Even with no use for it, a stage needs one block, to know how many elements there are.
    part.parameters = [x for x in known if x in used] or function.parameters[:1]
    part.writes = list(dict.fromkeys(x for op in part.operations for x in op.writes))
    return part


def can_be_staged(function: Subgraph, slow: Collection[Operation]) -> bool:
    """Whether each slow call gets a stage of its own, and all state is that of random ops."""
    return (
        bool(function.parameters)
        and not function.effects
        and all(x.op_def.state for x in function.writes)
        and {op for calls in _rounds(function) for op in calls}.issuperset(slow)
    )


class Stages:
    """Between two host stages, code computes what it needs anew from their results."""

    def __init__(
        self, owner: Operation, function: Subgraph, captured: Sequence[Tensor], store: Store
    ) -> None:
        self._function, self._store = function, store
        self._stages: list[CodeStage | FileStage | HostStage] = []
        known = dict.fromkeys(function.parameters)
        used = {*function.results, *(x for op in function.operations for x in op.inputs)}

        def compute(wanted: Collection[Tensor]) -> None:
            if missing := list(dict.fromkeys(x for x in wanted if x not in known)):
                self._stages.append(
                    CodeStage(owner, _part(function, known, missing), captured, store)
                )

        for calls in _rounds(function):
            compute(calls.values())
            self._stages += [
                FileStage(op, store)
                if op.type in FILE_CALLS
                else HostStage(op, captured, used, store)
                for op in calls
            ]
            known |= dict.fromkeys(x for op in calls for x in op.outputs)
        compute(function.results)
        self._drawing = self._stages.pop() if function.writes else None

    def begin(self, block: Block, captured: Feeds) -> Columns:
        """The stages that have no state. Threads may run them at once."""
        columns = dict(zip(self._function.parameters, block, strict=True))
        for stage in self._stages:
            stage.run(columns, captured)
        return columns

    def finish(self, columns: Columns, captured: Feeds) -> Block:
        """After a failure, random ops are as they were, so the elements can be tried again."""
        function, store = self._function, self._store
        states = [(op, np.array(store.get(op))) for op in function.writes]
        try:
            if self._drawing:
                self._drawing.run(columns, captured)
        except BaseException:
            for op, state in states:
                store.set(op, state)
            raise
        return [columns[x] for x in function.results]
