"""One part of a step, compiled in the process that runs it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from graphc import ir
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
        feeds = dict(_as_feeds(self._inputs, values))
        for outputs, pull in self._pulls:
            feeds.update(_as_feeds(outputs, pull(feeds)))
        for variant in reversed(self._step.variants):
            results = variant.shortcut(feeds) if variant.shortcut else NotImplemented
            if results is not NotImplemented:
                return list(results)
        return self._step.run({x: np.require(value, None, "A") for x, value in feeds.items()})


def _as_feeds(tensors: Sequence[Tensor], values: Sequence[Any]) -> list[tuple[Tensor, ir.Array]]:
    pairs = zip(tensors, values, strict=False)
    return [(x, np.asarray(value, x.dtype.held_as, "C")) for x, value in pairs]
