"""One part of a step, compiled in the process that runs it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from graphc.graph.placement import Placer
from graphc.graph.plan import Plan
from graphc.graph.step import Settings, Step
from graphc.graph.store import Store
from graphc.graph.tensor import Tensor


class CompiledPart:
    def __init__(self, plan: Plan, inputs: Sequence[Tensor], store: Store, placer: Placer) -> None:
        self._inputs = inputs
        settings = Settings(store.threads, placer=placer)
        self._step = Step(plan, store, settings)
        self._pulls = self._step.pulls
        if self._pulls:
            fed = plan.fed.union(*(outputs for outputs, _ in self._pulls))
            rest = Plan(plan.graph, plan.fetches, plan.targets, fed, plan.done)
            self._step = Step(rest, store, settings)
        store.on_move.append(self._step.forget)

    def run(self, values: Sequence[Any]) -> list[Any]:
        feeds = {
            x: np.require(value, x.dtype.held_as, ["C", "A"])
            for x, value in zip(self._inputs, values, strict=True)
        }
        for outputs, pull in self._pulls:
            taken = zip(outputs, pull(feeds), strict=False)
            feeds.update({x: np.require(value, x.dtype.held_as, ["C", "A"]) for x, value in taken})
        return self._step.run(feeds)
