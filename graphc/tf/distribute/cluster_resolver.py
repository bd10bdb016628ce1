"""`tf.distribute.cluster_resolver`: where a program learns its cluster and its own task."""

from __future__ import annotations

import abc
import json
import os
from typing import Any

from graphc.tf.test.devices import list_local_devices
from graphc.tf.train.clusters import ClusterSpec

__all__ = ["ClusterResolver", "SimpleClusterResolver", "TFConfigClusterResolver"]


class ClusterResolver(abc.ABC):
    task_type: str | None = None
    task_id: int | None = None
    environment = ""

    @abc.abstractmethod
    def cluster_spec(self) -> ClusterSpec: ...

    @abc.abstractmethod
    def master(self, task_type: Any = None, task_id: Any = None, rpc_layer: Any = None) -> str: ...

    def num_accelerators(
        self, task_type: Any = None, task_id: Any = None, config_proto: Any = None
    ) -> dict[str, int]:
        """Those of this machine."""
        count = len(list_local_devices(config_proto)) - 1
        return {"GPU": count} if count else {}


class SimpleClusterResolver(ClusterResolver):
    def __init__(
        self,
        cluster_spec: ClusterSpec,
        master: str = "",
        task_type: str | None = None,
        task_id: int | None = None,
        environment: str = "",
        num_accelerators: dict[str, int] | None = None,
        rpc_layer: str | None = None,
    ) -> None:
        if not isinstance(cluster_spec, ClusterSpec):
            raise TypeError("cluster_spec must be a ClusterSpec.")
        self._cluster, self._master, self._accelerators = cluster_spec, master, num_accelerators
        self.task_type, self.task_id = task_type, task_id
        self.environment, self.rpc_layer = environment, rpc_layer

    def cluster_spec(self) -> ClusterSpec:
        return self._cluster

    def master(self, task_type: Any = None, task_id: Any = None, rpc_layer: Any = None) -> str:
        is_named = task_type is not None and task_id is not None
        address = self._cluster.task_address(task_type, task_id) if is_named else self._master
        scheme = rpc_layer or self.rpc_layer
        return f"{scheme}://{address}" if scheme and address else address

    def num_accelerators(
        self, task_type: Any = None, task_id: Any = None, config_proto: Any = None
    ) -> dict[str, int]:
        return self._accelerators or {}


class TFConfigClusterResolver(SimpleClusterResolver):
    def __init__(
        self,
        task_type: str | None = None,
        task_id: int | None = None,
        rpc_layer: str | None = None,
        environment: str | None = None,
    ) -> None:
        try:
            config = json.loads(os.environ.get("TF_CONFIG") or "{}")
            task, cluster = config.get("task", {}), ClusterSpec(config.get("cluster", {}))
            index = task.get("index") if task_id is None else task_id
            index = None if index is None else int(index)
        except (AttributeError, TypeError, ValueError) as error:
            raise ValueError(f"Cannot read the environment's TF_CONFIG: {error}") from None
        self._given_master = config.get("session_master")
        scheme = rpc_layer or config.get("rpc_layer")
        job = task_type or task.get("type")
        super().__init__(cluster, "", job, index, environment or "", rpc_layer=scheme)

    def master(self, task_type: Any = None, task_id: Any = None, rpc_layer: Any = None) -> str:
        if self._given_master is not None:
            return self._given_master
        if sum(map(self._cluster.num_tasks, self._cluster.jobs)) <= 1:
            return ""
        task_id = self.task_id if task_id is None else task_id
        return super().master(task_type or self.task_type, task_id, rpc_layer)

    num_accelerators = ClusterResolver.num_accelerators
