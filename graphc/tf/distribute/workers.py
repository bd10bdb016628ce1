"""The strategy for several processes. Each has its own variables, and applies the same updates."""

from __future__ import annotations

import collections
import contextlib
from collections.abc import Iterator, Sequence
from typing import Any, Self

from graphc.cluster.collectives import SUMMABLE, AllReduceSum, ring_of
from graphc.graph import dtypes
from graphc.graph.conversion import convert_to_tensor
from graphc.graph.graph import get_default_graph
from graphc.graph.indexed_slices import IndexedSlices
from graphc.graph.tensor import Tensor
from graphc.tf import arrays, math
from graphc.tf.distribute.cluster_resolver import TFConfigClusterResolver
from graphc.tf.distribute.strategies import Strategy
from graphc.tf.train.hooks.protocol import SessionRunHook
from graphc.tf.variables.state import global_variables


def _is_number(value: Any) -> bool:
    return value.dtype.is_floating or value.dtype.is_integer


def _carrier(dtype: dtypes.DType) -> dtypes.DType:
    """The type in which Gloo sums this one."""
    if dtype.numpy in SUMMABLE:
        return dtype
    if not (dtype.is_floating or dtype.is_integer):
        raise TypeError(f"Workers cannot sum tensors of the type {dtype.name}")
    return dtypes.float32 if dtype.is_floating else dtypes.int64


def training_tasks(cluster: Any) -> list[tuple[Any, Any]]:
    """The job and the index of each, the chief's first."""
    jobs = [x for x in ("chief", "worker") if x in cluster.jobs]
    return [(job, index) for job in jobs for index in cluster.task_indices(job)]


class _Agreeing(SessionRunHook):
    """Workers start from the chief's variables, and none ends before the chief has saved them."""

    def __init__(self, strategy: Strategy) -> None:
        self._strategy = strategy

    def begin(self) -> None:
        self._updates = self._strategy.agree(global_variables())

    def after_create_session(self, session: Any, coord: Any) -> None:
        session.run(self._updates)

    def end(self, session: Any) -> None:
        session.run(self._updates)


class MultiWorkerMirroredStrategy(Strategy):
    """Its workers are the chief and the workers in TF_CONFIG. Without those, it has one."""

    def __init__(
        self,
        communication: Any = None,
        cluster_resolver: Any = None,
        *,
        devices: Sequence[str] | None = None,
    ) -> None:
        resolver = cluster_resolver or TFConfigClusterResolver()
        cluster, own = resolver.cluster_spec(), (resolver.task_type, resolver.task_id)
        tasks = [] if own[0] == "evaluator" else training_tasks(cluster)
        if tasks and own not in tasks:
            raise ValueError(f"This task, {own}, is not the chief or a worker of {cluster}")
        self._workers = [cluster.task_address(*task) for task in tasks]
        self._rank = tasks.index(own) if tasks else 0
        self.num_workers = len(tasks) or 1
        self.is_chief = self.should_checkpoint = self.should_save_summary = self._rank == 0
        super().__init__(devices)
        if len(tasks) > 1:
            ring_of(tuple(self._workers), self._rank)  # The first worker's server starts now.

    @contextlib.contextmanager
    def scope(self) -> Iterator[Self]:
        agree = self._first_workers if self.num_workers > 1 else None
        with super().scope(), get_default_graph().scopes.using(agreed_value=agree):
            yield self

    def _first_workers(self, value: Tensor) -> Tensor:
        return self._broadcast([value])[0] if _is_number(value) else value

    def _broadcast(self, values: Sequence[Tensor]) -> list[Tensor]:
        return self._sum_dense([x if self.is_chief else arrays.zeros_like(x) for x in values])

    def agree(self, variables: Sequence[Any]) -> list[Any]:
        numbers = list(filter(_is_number, variables)) if self.num_workers > 1 else []
        firsts = self._broadcast([x.value() for x in numbers])
        return [x.assign(first).op for x, first in zip(numbers, firsts, strict=True)]

    def hooks(self) -> list[Any]:
        return [_Agreeing(self)] if self.num_workers > 1 else []

    def weighted(self, loss: Any, rows: Any) -> Any:
        rows = math.cast(rows, dtypes.float32)
        return loss * math.cast(rows / self.mean([rows])[0], loss.dtype)

    def _sum_dense(self, tensors: Sequence[Tensor]) -> list[Tensor]:
        """Those of one type make one trip round the ring."""
        groups: dict[dtypes.DType, list[int]] = collections.defaultdict(list)
        for at, x in enumerate(tensors):
            groups[_carrier(x.dtype.base_dtype)].append(at)
        totals = list(tensors)
        for dtype, positions in groups.items():
            flat = [arrays.reshape(math.cast(tensors[at], dtype), [-1]) for at in positions]
            whole = AllReduceSum(arrays.concat(flat, 0), workers=self._workers, rank=self._rank)
            parts = arrays.split(whole, arrays.stack([arrays.size(x) for x in flat]), num=len(flat))
            for at, part in zip(positions, parts, strict=True):
                like = tensors[at]
                totals[at] = math.cast(
                    arrays.reshape(part, arrays.shape(like)), like.dtype.base_dtype
                )
                totals[at].set_shape(like.shape)
        return totals

    def _sum_over_workers(self, values: list[Any]) -> list[Any]:
        """Each worker pads its sparse rows to lie after those of the workers before it."""
        if self.num_workers < 2:
            return values
        sparse = [x for x in values if isinstance(x, IndexedSlices)]
        mine = arrays.one_hot(self._rank, self.num_workers, dtype=dtypes.int32)
        counts = iter(self._sum_dense([mine * arrays.size(x.indices) for x in sparse]))
        dense: list[Tensor] = []
        for x in values:
            if isinstance(x, IndexedSlices):
                rows = next(counts)
                margins = [math.reduce_sum(y) for y in (rows[: self._rank], rows[self._rank + 1 :])]
                dense += [_between_zeros(y, margins) for y in (x.values, x.indices)]
            elif x is not None:
                dense.append(convert_to_tensor(x))
        totals = iter(self._sum_dense(dense))
        return [
            IndexedSlices(next(totals), next(totals), x.dense_shape)
            if isinstance(x, IndexedSlices)
            else (None if x is None else next(totals))
            for x in values
        ]


def _between_zeros(rows: Tensor, margins: Sequence[Tensor]) -> Tensor:
    before, after = (
        arrays.zeros(arrays.concat([[count], arrays.shape(rows)[1:]], 0), rows.dtype)
        for count in margins
    )
    return arrays.concat([before, rows, after], 0)
