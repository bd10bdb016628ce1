"""Ops that only take the next element of an iterator or a queue run before their step, as feeds.

The step is then compiled for the very sizes that come, is cached, and never calls back into Python.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from graphc import ir
from graphc.graph.plan import Plan
from graphc.graph.store import Store
from graphc.graph.tensor import Operation, Tensor

# From the user's feeds to an op's results.
Pull = Callable[[Mapping[Tensor, Any]], Sequence[ir.Array]]
# By op type. Each gives None for an op that has to wait for something else in its step.
PULLERS: dict[str, Callable[[Operation, Plan, Store], Pull | None]] = {}


def pulls_of(plan: Plan, store: Store) -> list[tuple[list[Tensor], Pull]]:
    found = [
        (op.outputs, PULLERS[op.type](op, plan, store))
        for op in plan.operations
        if op.type in PULLERS
        and not op.control_inputs
        and plan.fed.isdisjoint(op.outputs)
        and all(x.dtype.numpy == x.dtype.held_as and plan.graph.is_feedable(x) for x in op.outputs)
    ]
    return [(outputs, pull) for outputs, pull in found if pull and outputs]
