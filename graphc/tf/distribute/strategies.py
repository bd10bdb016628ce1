"""Strategies within one process. Its replicas share one copy of each variable, and one compiled step."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Self

from graphc.graph import dtypes, structure
from graphc.graph.conversion import convert_to_tensor
from graphc.graph.graph import colocate_with, get_default_graph
from graphc.graph.indexed_slices import IndexedSlices
from graphc.graph.tensor import Tensor
from graphc.tf import arrays, basic, math, replicas
from graphc.tf.device_specs import DeviceSpec
from graphc.tf.distribute import replica_contexts
from graphc.tf.distribute.values import (
    DistributedDataset,
    DistributedIterator,
    InputContext,
    PerReplica,
    ReduceOp,
    regroup,
    select,
)
from graphc.tf.test.devices import list_local_devices

__all__ = [
    "CrossDeviceOps",
    "HierarchicalCopyAllReduce",
    "MirroredStrategy",
    "NcclAllReduce",
    "OneDeviceStrategy",
    "ReductionToOneDevice",
    "Strategy",
    "get_strategy",
    "has_strategy",
    "in_cross_replica_context",
]


class CrossDeviceOps:
    """The compiler chooses how to sum over devices, so these all mean the same."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        pass


HierarchicalCopyAllReduce = NcclAllReduce = ReductionToOneDevice = CrossDeviceOps


def _add(values: Sequence[Any]) -> Any:
    if not (present := [x for x in values if x is not None]):
        return None
    if not all(isinstance(x, IndexedSlices) for x in present):
        return functools.reduce(math.add, map(convert_to_tensor, present))
    rows = arrays.concat([x.values for x in present], 0)
    return IndexedSlices(
        rows, arrays.concat([x.indices for x in present], 0), present[0].dense_shape
    )


def _divide(value: Any, count: int) -> Any:
    if isinstance(value, IndexedSlices):
        return IndexedSlices(value.values / count, value.indices, value.dense_shape)
    return value if value is None or count == 1 else value / count


def rows_of(batch: Any, index: int, count: int) -> Any:
    """One of `count` runs of rows, whose lengths differ by one at most."""
    if count == 1:
        return batch
    size = arrays.shape(batch)[0] if isinstance(batch, Tensor) else batch.shape[0]
    part = batch[(size * index + count - 1) // count : (size * (index + 1) + count - 1) // count]
    if isinstance(batch, Tensor):
        part.set_shape([part.shape[0], *batch.shape[1:]] if batch.shape else None)
    return part


class Strategy(replicas.Replicas):
    """It is its own `extended`, too."""

    # This process's place among the workers.
    _rank = 0
    _splits_batches = True

    def __init__(self, devices: Sequence[str] | None = None) -> None:
        found = [x.name for x in list_local_devices()] if devices is None else devices
        names = found[1:] or found if devices is None else found
        self.worker_devices = tuple(DeviceSpec.from_string(x).to_string() for x in names)
        if not names or len(set(self.worker_devices)) < len(names):
            raise ValueError(f"A strategy needs devices that are all different, not {devices!r}")
        self.parameter_devices: tuple[str, ...] = self.worker_devices[:1]
        self.num_replicas_in_sync = len(names) * self.num_workers
        self.first_replica = len(names) * self._rank
        # None for a plain step, whose program scales its own loss.
        self._loss_is_mean: bool | None = None

    @contextlib.contextmanager
    def scope(self) -> Iterator[Self]:
        with super().scope(), get_default_graph().scopes.using(replicas=self.num_replicas_in_sync):
            yield self

    @property
    def extended(self) -> Self:
        return self

    @contextlib.contextmanager
    def averaging(self) -> Iterator[Self]:
        outer, self._loss_is_mean = self._loss_is_mean, True
        try:
            with self.scope(), get_default_graph().device(self.worker_devices[0]):
                yield self
        finally:
            self._loss_is_mean = outer

    def note_loss(self, is_sum: bool) -> None:
        if self._loss_is_mean is not None:
            self._loss_is_mean = not is_sum

    def _sum_over_workers(self, values: list[Any]) -> list[Any]:
        return values

    def reduce_all(self, reduce_op: Any, values: Sequence[Any]) -> list[Any]:
        each = [[select(x, at) for at in range(len(self.worker_devices))] for x in values]
        totals = self._sum_over_workers(list(map(_add, each)))
        is_mean = ReduceOp.of(reduce_op) is ReduceOp.MEAN
        return [_divide(x, self.num_replicas_in_sync) for x in totals] if is_mean else totals

    def combine(self, gradients: Sequence[Any]) -> list[Any]:
        if replica_contexts.get_replica_context():
            return list(gradients)  # They meet in `apply_once`.
        if any(isinstance(x, PerReplica) for x in gradients):
            return self.reduce_all("MEAN" if self._loss_is_mean else "SUM", gradients)
        return self.mean(gradients) if self._loss_is_mean else self._sum_over_workers([*gradients])

    def apply_once(self, update: Callable[[list[Any]], Any], gradients: Sequence[Any]) -> Any:
        if context := replica_contexts.get_replica_context():
            return context.merge_call(lambda _, x: update(self.combine(x)), (list(gradients),))
        return update(self.combine(gradients))

    def mean(self, tensors: Sequence[Any]) -> list[Any]:
        return [_divide(x, self.num_workers) for x in self._sum_over_workers(list(tensors))]

    def own_rows(self, batch: Any) -> Any:
        return rows_of(batch, self._rank, self.num_workers)

    def experimental_run_v2(
        self, fn: Callable[..., Any], args: Any = (), kwargs: Any = None
    ) -> Any:
        return replica_contexts.call_for_each_replica(self, fn, args, kwargs)

    run = call_for_each_replica = experimental_run_v2

    def experimental_run(self, fn: Callable[..., Any], input_iterator: Any = None) -> Any:
        return self.run(fn, () if input_iterator is None else (input_iterator.get_next(),))

    def reduce(self, reduce_op: Any, value: Any, axis: Any = None) -> Any:
        if axis is None:
            return self.reduce_all(reduce_op, [value])[0]
        each = [convert_to_tensor(select(value, at)) for at in range(len(self.worker_devices))]
        sums = regroup([math.reduce_sum(x, axis) for x in each])
        if ReduceOp.of(reduce_op) is ReduceOp.SUM:
            return self.reduce("SUM", sums)
        counts = regroup([arrays.shape(x, out_type=dtypes.int64)[axis] for x in each])
        total, count = self.reduce_all("SUM", [sums, counts])
        return total / math.cast(count, total.dtype)

    def reduce_to(self, reduce_op: Any, value: Any, destinations: Any) -> Any:
        return self.reduce(reduce_op, value)

    def batch_reduce_to(self, reduce_op: Any, value_destination_pairs: Any) -> list[Any]:
        return self.reduce_all(reduce_op, [value for value, _ in value_destination_pairs])

    def update(
        self,
        var: Any,
        fn: Callable[..., Any],
        args: Any = (),
        kwargs: Any = None,
        group: bool = True,
    ) -> Any:
        with colocate_with(var):
            result = fn(var, *args, **(kwargs or {}))
        return result if group else [result]

    def read_var(self, v: Any) -> Any:
        return v.read_value()

    def colocate_vars_with(self, colocate_with_variable: Any) -> Any:
        return colocate_with(colocate_with_variable)

    def experimental_local_results(self, value: Any) -> tuple[Any, ...]:
        return value.values if isinstance(value, PerReplica) else (value,)

    unwrap = experimental_local_results

    def group(self, value: Any, name: str | None = None) -> Any:
        return basic.group([self.unwrap(x) for x in structure.flatten(value)], name=name)

    def update_config_proto(self, config_proto: Any) -> Any:
        return config_proto

    def _split(self, take: Callable[[], Any]) -> Any:
        element, count = take(), self.num_replicas_in_sync
        return regroup(
            [
                structure.map_structure(functools.partial(rows_of, index=at, count=count), element)
                for at in range(self.first_replica, self.first_replica + len(self.worker_devices))
            ]
        )

    def _one_each(self, take: Callable[[], Any]) -> Any:
        return regroup([take() for _ in self.worker_devices])

    def _input_context(self) -> InputContext:
        return InputContext(self.num_workers, self._rank, self.num_replicas_in_sync)

    def experimental_distribute_dataset(self, dataset: Any) -> DistributedDataset:
        """Each of its batches is split among all the replicas."""
        return DistributedDataset(dataset, self._split if self._splits_batches else self._one_each)

    def experimental_distribute_datasets_from_function(self, dataset_fn: Any) -> DistributedDataset:
        """Each replica takes a whole batch from its worker's dataset."""
        return DistributedDataset(dataset_fn(self._input_context()), self._one_each)

    def make_dataset_iterator(self, dataset: Any) -> DistributedIterator:
        return self.experimental_distribute_dataset(dataset).make_initializable_iterator()

    def make_input_fn_iterator(self, input_fn: Any, replication_mode: Any = None) -> Any:
        dataset = self.experimental_distribute_datasets_from_function(input_fn)
        return dataset.make_initializable_iterator()

    def experimental_make_numpy_dataset(self, numpy_input: Any, session: Any = None) -> Any:
        from graphc.tf.data import Dataset

        return Dataset.from_tensor_slices(numpy_input)


class MirroredStrategy(Strategy):
    """By default it has a replica on each GPU, or else one on the CPU."""

    def __init__(self, devices: Sequence[str] | None = None, cross_device_ops: Any = None) -> None:
        super().__init__(devices)


class OneDeviceStrategy(Strategy):
    def __init__(self, device: str) -> None:
        super().__init__([device])


@functools.cache
def _default_strategy() -> Strategy:
    return Strategy([""])


def get_strategy() -> Strategy:
    current = replicas.current()
    return current if isinstance(current, Strategy) else _default_strategy()


def has_strategy() -> bool:
    return get_strategy() is not _default_strategy()


def in_cross_replica_context() -> bool:
    return replica_contexts.get_replica_context() is None
