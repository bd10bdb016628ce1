"""Control dependencies that run a traced function's stateful ops in the order they were written."""

from __future__ import annotations

from graphc.graph import dtypes
from graphc.graph.subgraph import Subgraph, subgraphs_of
from graphc.graph.tensor import Operation

# Ops with effects that their signatures do not show.
_EFFECTS = frozenset({"CheckNumerics", "Print", "PyFunc"})


def has_effect(op: Operation) -> bool:
    """Whether it does more than compute its outputs and update variables."""
    if not op.outputs:
        return op.type != "NoOp"
    return (
        op.type in _EFFECTS
        or any(has_effect(inner) for body in subgraphs_of(op) for inner in body.effects)
        or (
            not op.type.startswith("TensorArray")
            and any(x.dtype is dtypes.resource and not x.variable for x in op.inputs)
        )
    )


class ProgramOrder:
    """Each branch and loop is ordered by itself, and then as one op of what is around it."""

    def __init__(self, outermost: Subgraph | None) -> None:
        self._outermost = outermost
        # The function's own stateful ops. Those of a branch or a loop go in its subgraph.
        self.effects: list[Operation] = []
        # In each subgraph: for a variable, the last op to write it; for None, the last other effect.
        self._last: dict[tuple[Subgraph | None, Operation | None], Operation] = {}

    def place(self, op: Operation) -> None:
        if op.op_def.is_global:
            return
        changed: list[Operation | None] = [x for x in op.writes if x.op_def.state is None]
        changed += [None] * has_effect(op)
        read = [x.variable for x in op.inputs if x.is_live]
        earlier = filter(None, (self._last.get((op.subgraph, x)) for x in (*read, *changed)))
        op.control_inputs = list(dict.fromkeys([*op.control_inputs, *earlier]))
        self._last.update({(op.subgraph, x): op for x in changed})
        if changed:
            is_own = op.subgraph is None or op.subgraph is self._outermost
            (self.effects if is_own else op.subgraph.effects).append(op)  # type: ignore[union-attr]
