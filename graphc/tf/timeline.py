"""`tf.python.client.timeline`: what a traced run recorded, as a trace or a table."""

from __future__ import annotations

from typing import Any

from graphc.graph.step_stats import read_step_stats


class Timeline:
    def __init__(self, step_stats: Any, graph: Any = None) -> None:
        self._profile = read_step_stats(step_stats)

    def generate_chrome_trace_format(
        self, show_dataflow: bool = True, show_memory: bool = False
    ) -> str:
        """Kernels run one after another in a fixed arena, so there are no arrows or counters to show."""
        return self._profile.trace()

    def table(self, top: int | None = 30) -> str:
        """The `top` slowest kernels, with their speed against this machine's limits."""
        return self._profile.table(top)
