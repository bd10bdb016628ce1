"""Strategies that keep each variable in one named place: on a device, or on a parameter server."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Self

from graphc.graph.graph import get_default_graph
from graphc.graph.tensor import Operation
from graphc.tf.device_specs import DeviceSpec
from graphc.tf.distribute.cluster_resolver import TFConfigClusterResolver
from graphc.tf.distribute.strategies import Strategy
from graphc.tf.distribute.values import InputContext
from graphc.tf.distribute.workers import training_tasks
from graphc.tf.train.clusters import PS_OPS, replica_device_setter


class CentralStorageStrategy(Strategy):
    """By default the variables are on the CPU, unless there is just one device to compute on."""

    def __init__(
        self, compute_devices: Sequence[str] | None = None, parameter_device: str | None = None
    ) -> None:
        super().__init__(compute_devices)
        usual = self.worker_devices[0] if len(self.worker_devices) == 1 else "/device:CPU:0"
        self.parameter_devices = (DeviceSpec.from_string(parameter_device or usual).to_string(),)

    def _place(self, op: Operation) -> str:
        return self.parameter_devices[0] if op.type in PS_OPS else op.device

    @contextlib.contextmanager
    def scope(self) -> Iterator[Self]:
        with super().scope(), get_default_graph().device(self._place):
            yield self


class ParameterServerStrategy(CentralStorageStrategy):
    """Each worker updates the variables on the "ps" job at its own pace. It needs no cluster."""

    def __init__(
        self, cluster_resolver: Any = None, *, devices: Sequence[str] | None = None
    ) -> None:
        super().__init__(devices)
        resolver = cluster_resolver or TFConfigClusterResolver()
        cluster, own = resolver.cluster_spec(), (resolver.task_type, resolver.task_id)
        self._setter: Callable[[Operation], str] | None = None
        self._tasks, self._position = 1, 0
        if not cluster or own[0] == "evaluator":
            return
        if own not in [(job, x) for job in cluster.jobs for x in cluster.task_indices(job)]:
            raise ValueError(f"This task, {own}, is not in {cluster}")
        worker = f"/job:{own[0]}/task:{own[1]}"
        self._setter = replica_device_setter(cluster=cluster, worker_device=worker)
        if self._setter is None:
            raise ValueError(f"ParameterServerStrategy needs a 'ps' job, which {cluster} lacks")
        self.uses_servers, tasks = True, training_tasks(cluster)
        self._tasks, self._position = len(tasks), tasks.index(own) if own in tasks else 0
        self.is_chief = self.should_checkpoint = self.should_save_summary = tasks[:1] == [own]
        self.parameter_devices = tuple(f"/job:ps/task:{x}" for x in cluster.task_indices("ps"))

    def _place(self, op: Operation) -> str:
        if self._setter is None:
            return super()._place(op)
        if "/task:" in op.device:  # Scopes nest, and a variable must take only one turn.
            return op.device
        placed = DeviceSpec.from_string(self._setter(op))
        # The device of the replica that makes a variable means nothing on its server.
        kept = DeviceSpec(placed.job, task=placed.task) if op.type in PS_OPS else placed
        return kept.to_string()

    def _input_context(self) -> InputContext:
        return InputContext(self._tasks, self._position, self.num_replicas_in_sync)
