"""`RunConfig`: how an Estimator keeps its results, and its place in a cluster."""

from __future__ import annotations

import copy
import json
import os
from typing import TYPE_CHECKING, Any, Self

from graphc.tf import train

_UNSET: Any = object()
_SAVE_EVERY_SECS = 600
_INTERVALS = "save_checkpoints_steps", "save_checkpoints_secs"
_NOT_NEGATIVE = (*_INTERVALS, "save_summary_steps", "keep_checkpoint_max")
_POSITIVE = "keep_checkpoint_every_n_hours", "log_step_count_steps", "session_creation_timeout_secs"
# The order in which a cluster numbers its tasks. Other jobs lie between, by name.
_JOB_ORDER = {"chief": 0, "master": 0, "ps": 2}


def _environment() -> dict[str, Any]:
    try:
        found = json.loads(os.environ.get("TF_CONFIG") or "{}")
    except json.JSONDecodeError as error:
        raise ValueError(f"TF_CONFIG is not JSON: {error}") from None
    if not isinstance(found, dict):
        raise ValueError(f"TF_CONFIG must be a JSON object, not {found!r}")
    return found


class RunConfig:
    def __init__(
        self,
        model_dir: Any = None,
        tf_random_seed: int | None = None,
        save_summary_steps: int | None = 100,
        save_checkpoints_steps: int | None = _UNSET,
        save_checkpoints_secs: float | None = _UNSET,
        session_config: Any = None,
        keep_checkpoint_max: int | None = 5,
        keep_checkpoint_every_n_hours: float = 10000,
        log_step_count_steps: int | None = 100,
        train_distribute: Any = None,
        device_fn: Any = None,
        protocol: str | None = None,
        eval_distribute: Any = None,
        experimental_distribute: Any = None,
        experimental_max_worker_delay_secs: float | None = None,
        session_creation_timeout_secs: float = 7200,
    ) -> None:
        options = {name: value for name, value in locals().items() if name != "self"}
        if save_checkpoints_steps is _UNSET and save_checkpoints_secs is _UNSET:
            options["save_checkpoints_secs"] = _SAVE_EVERY_SECS
        self._option_names = list(options)
        self._set({name: None if x is _UNSET else x for name, x in options.items()})
        environment = _environment()
        if shared_dir := environment.get("model_dir"):
            if self.model_dir not in (None, shared_dir):
                raise ValueError(f"model_dir is {model_dir}, but TF_CONFIG has {shared_dir}")
            self._set({"model_dir": shared_dir})
        self.service = environment.get("service")
        self._join(environment.get("cluster") or {}, environment.get("task") or {})
        self.master: str = environment.get("session_master", self.master)
        self.evaluation_master = environment.get("eval_session_master", "")

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...

    def _set(self, options: dict[str, Any]) -> None:
        if all(options.get(name) is not None for name in _INTERVALS):
            raise ValueError(f"{' and '.join(_INTERVALS)} cannot be both set.")
        if any(options.get(name) is not None for name in _INTERVALS):
            options = dict.fromkeys(_INTERVALS) | options
        for name, value in options.items():
            if value is None:
                pass
            elif name in _NOT_NEGATIVE and value < 0:
                raise ValueError(f"{name} should be >= 0")
            elif name in _POSITIVE and value <= 0:
                raise ValueError(f"{name} should be > 0")
            elif name == "model_dir" and not (value := os.fsdecode(value)):
                raise ValueError("model_dir should be non-empty")
            elif name == "experimental_distribute":
                raise NotImplementedError(f"graphc does not provide RunConfig's {name}")
            setattr(self, name, value)

    def _join(self, cluster: dict[str, Any], task: dict[str, Any]) -> None:
        self._cluster = cluster
        self.task_type, self.task_id = task.get("type", "worker"), int(task.get("index", 0))
        self.is_chief, self.master = True, ""
        self.num_ps_replicas, self.num_worker_replicas = 0, 1
        self.global_id_in_cluster: int | None = 0
        if not cluster:
            if (self.task_type, self.task_id) != ("worker", 0):
                raise ValueError("Without a cluster, the task in TF_CONFIG must be worker 0.")
            return
        chiefs = sum(len(cluster.get(job, ())) for job in ("chief", "master"))
        if chiefs > 1 or not (chiefs or self.train_distribute):
            raise ValueError("The cluster in TF_CONFIG must have one 'chief' or 'master' task.")
        if not {"type", "index"} <= task.keys():
            raise ValueError("With a cluster, TF_CONFIG needs a task with a type and an index.")
        first = ("chief", "master") if chiefs else ("worker",)
        self.is_chief = self.task_type in first and self.task_id == 0
        if self.task_type == "evaluator":  # It only reads checkpoints.
            self._cluster, self.num_worker_replicas, self.global_id_in_cluster = {}, 0, None
            return
        jobs = sorted(cluster, key=lambda job: (_JOB_ORDER.get(job, 1), job))
        tasks = [(job, index) for job in jobs for index in range(len(cluster[job]))]
        if (self.task_type, self.task_id) not in tasks:
            raise ValueError(f"The cluster in TF_CONFIG has no {self.task_type} {self.task_id}.")
        self.global_id_in_cluster = tasks.index((self.task_type, self.task_id))
        self.master = f"grpc://{cluster[self.task_type][self.task_id]}"
        self.num_ps_replicas = len(cluster.get("ps", ()))
        self.num_worker_replicas = chiefs + len(cluster.get("worker", ()))

    @property
    def cluster_spec(self) -> Any:
        return train.ClusterSpec(self._cluster) if self._cluster else {}

    def _mirroring(self) -> Any:
        """The strategy, if under it each worker has variables and a session of its own."""
        strategy = self.train_distribute
        return None if strategy and strategy.uses_servers else strategy

    def _placement(self) -> Any:
        """The device function for a training graph."""
        if self.device_fn or not self.num_ps_replicas:
            return self.device_fn
        worker = f"/job:{self.task_type}/task:{self.task_id}"
        return train.replica_device_setter(cluster=self.cluster_spec, worker_device=worker)

    def replace(self, **kwargs: Any) -> Self:
        if unknown := sorted(kwargs.keys() - self._option_names):
            raise ValueError(f"RunConfig cannot replace {unknown}, only {self._option_names}")
        changed = copy.copy(self)
        changed._set(kwargs)
        return changed
