"""`tf.contrib.staging`."""

from __future__ import annotations

from typing import Any

from graphc.graph.graph import get_default_graph
from graphc.graph.tensor import Operation, Tensor
from graphc.ops.input import staging
from graphc.tf.queue import Components


class StagingArea(Components):
    def __init__(
        self,
        dtypes: Any,
        shapes: Any = None,
        names: Any = None,
        shared_name: str | None = None,
        capacity: int = 0,
        memory_limit: int = 0,
    ) -> None:
        super().__init__(dtypes, shapes, names)
        self.name = shared_name or get_default_graph().unique_name("StagingArea")
        self.capacity, self.memory_limit = capacity, memory_limit
        self._area = {
            "shared_name": self.name,
            "capacity": capacity,
            "memory_limit": memory_limit,
            "dtypes": self.dtypes,
        }

    def put(self, values: Any, name: str | None = None) -> Operation:
        return staging.Stage(self._inputs(values), name=name, **self._area)

    def _taken(self, tensors: list[Tensor]) -> Any:
        taken = self._outputs(tensors)
        return taken if self.names else tensors

    def get(self, name: str | None = None) -> Any:
        return self._taken(staging.Unstage(name=name, **self._area))

    def peek(self, index: Any, name: str | None = None) -> Any:
        return self._taken(staging.StagePeek(index, name=name, **self._area))

    def size(self, name: str | None = None) -> Tensor:
        return staging.StageSize(name=name, **self._area)

    def clear(self, name: str | None = None) -> Operation:
        return staging.StageClear(name=name, **self._area)
