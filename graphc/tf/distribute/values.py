"""Values that differ among replicas, and the iterators that give them their input."""

from __future__ import annotations

import dataclasses
import enum
from collections.abc import Callable, Sequence
from typing import Any

from graphc.graph import structure
from graphc.tf import basic


class ReduceOp(enum.Enum):
    SUM = "SUM"
    MEAN = "MEAN"

    @classmethod
    def of(cls, given: Any) -> ReduceOp:
        """From a name, or from a VariableAggregation."""
        return cls(getattr(given, "name", given).upper())


class InputReplicationMode(enum.Enum):
    PER_WORKER = "PER_WORKER"


@dataclasses.dataclass(frozen=True)
class InputContext:
    num_input_pipelines: int = 1
    input_pipeline_id: int = 0
    num_replicas_in_sync: int = 1

    def get_per_replica_batch_size(self, global_batch_size: int) -> int:
        size, rest = divmod(global_batch_size, self.num_replicas_in_sync)
        if rest:
            raise ValueError(
                f"The `global_batch_size` {global_batch_size} is not divisible by "
                f"`num_replicas_in_sync` {self.num_replicas_in_sync}"
            )
        return size


class PerReplica:
    def __init__(self, values: Sequence[Any]) -> None:
        self.values = tuple(values)


def select(value: Any, replica: int) -> Any:
    """What one of this process's replicas sees of a nested value."""
    return structure.map_structure(
        lambda x: x.values[replica] if isinstance(x, PerReplica) else x, value
    )


def regroup(values: Sequence[Any]) -> Any:
    """One nested value for those of the replicas. What they all have is not wrapped."""
    return structure.map_structure(
        lambda *each: each[0] if all(x is each[0] for x in each) else PerReplica(each), *values
    )


class DistributedIterator:
    def __init__(self, iterator: Any, deal: Callable[[Callable[[], Any]], Any]) -> None:
        self._iterator, self._deal = iterator, deal

    def get_next(self, name: str | None = None) -> Any:
        return self._deal(lambda: self._iterator.get_next(name))

    def initialize(self) -> list[Any]:
        return [self._iterator.initializer]

    @property
    def initializer(self) -> Any:
        return basic.group(self.initialize())


class DistributedDataset:
    """`deal` makes the replicas' input from a function that takes the next element."""

    def __init__(self, dataset: Any, deal: Callable[[Callable[[], Any]], Any]) -> None:
        self._dataset, self._deal = dataset, deal

    def make_initializable_iterator(self) -> DistributedIterator:
        return DistributedIterator(self._dataset.make_initializable_iterator(), self._deal)

    def make_one_shot_iterator(self) -> DistributedIterator:
        return DistributedIterator(self._dataset.make_one_shot_iterator(), self._deal)
