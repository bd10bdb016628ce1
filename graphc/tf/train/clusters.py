"""Naming a cluster's tasks, serving one of them, and spreading variables over its parameter servers."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from graphc.cluster.members import Address, Member, Membership
from graphc.cluster.server import ServerProcess, claim
from graphc.formats import protos
from graphc.graph import errors
from graphc.graph.tensor import Operation
from graphc.tf.device_specs import DeviceSpec

PS_OPS = (
    *("Variable", "VariableV2", "VarHandleOp"),
    *("MutableHashTableV2", "MutableHashTableOfTensorsV2"),
)


def __getattr__(name: str) -> Any:
    if name not in ("ClusterDef", "JobDef"):
        raise AttributeError(name)
    from tensorboard.compat.proto import cluster_pb2

    return getattr(cluster_pb2, name)


class ClusterSpec:
    _jobs: dict[str, dict[int, str]]

    def __init__(self, cluster: Any) -> None:
        if isinstance(cluster, ClusterSpec):
            cluster = cluster._jobs
        elif hasattr(cluster, "job"):
            cluster = {job.name: dict(job.tasks) for job in cluster.job}
        if not isinstance(cluster, Mapping):
            raise TypeError(
                "`cluster` must be a ClusterDef, or a dictionary from jobs to their addresses, "
                f"not {cluster!r}"
            )
        self._jobs = {name: _tasks(name, tasks) for name, tasks in cluster.items()}

    def __bool__(self) -> bool:
        return bool(self._jobs)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ClusterSpec) and self._jobs == other._jobs

    def __repr__(self) -> str:
        return f"ClusterSpec({dict(sorted(self.as_dict().items()))})"

    @property
    def jobs(self) -> list[str]:
        return list(self._jobs)

    def _job(self, job_name: str) -> dict[int, str]:
        if job_name not in self._jobs:
            raise ValueError(f"No such job in cluster: {job_name!r}")
        return self._jobs[job_name]

    def num_tasks(self, job_name: str) -> int:
        return len(self._job(job_name))

    def task_indices(self, job_name: str) -> list[int]:
        return list(self._job(job_name))

    def task_address(self, job_name: str, task_index: int) -> str:
        if task_index not in self._job(job_name):
            raise ValueError(f"No task with index {task_index!r} in job {job_name!r}")
        return self._jobs[job_name][task_index]

    def job_tasks(self, job_name: str) -> list[Any]:
        """None stands for a task that a sparse job leaves out."""
        tasks = self._job(job_name)
        return [tasks.get(index) for index in range(max(tasks, default=-1) + 1)]

    def as_dict(self) -> dict[str, Any]:
        return {
            name: dict(tasks) if not tasks or None in self.job_tasks(name) else list(tasks.values())
            for name, tasks in self._jobs.items()
        }

    def as_cluster_def(self) -> Any:
        jobs = [{"name": name, "tasks": tasks} for name, tasks in sorted(self._jobs.items())]
        return protos.ConfigProto(cluster_def={"job": jobs}).cluster_def


def _tasks(job: str, tasks: Any) -> dict[int, str]:
    numbered = dict(enumerate(tasks)) if isinstance(tasks, list | tuple) else tasks
    if not isinstance(numbered, Mapping) or not all(
        isinstance(x, str | bytes) for x in numbered.values()
    ):
        raise TypeError(
            f"The tasks of the job {job!r} must be a list of addresses, or a dictionary from "
            f"numbers to addresses, not {tasks!r}"
        )
    return {int(x): y if isinstance(y, str) else y.decode() for x, y in sorted(numbered.items())}


class ServerDef(NamedTuple):
    cluster: Any
    job_name: str | None = None
    task_index: int | None = None
    protocol: str | None = None
    default_session_config: Any = None


def _only(choices: Sequence[Any], what: str) -> Any:
    if len(choices) != 1:
        raise ValueError(f"Must specify an explicit `{what}`.")
    return choices[0]


class Server:
    """It serves until this process ends."""

    def __init__(
        self,
        server_or_cluster_def: Any,
        job_name: str | None = None,
        task_index: int | None = None,
        protocol: str | None = None,
        config: Any = None,
        start: bool = True,
    ) -> None:
        given = server_or_cluster_def
        given = given if isinstance(given, ServerDef) else ServerDef(given)
        cluster = ClusterSpec(given.cluster)
        job_name = job_name or given.job_name or _only(cluster.jobs, "job_name")
        if task_index is None and (task_index := given.task_index) is None:
            task_index = _only(cluster.task_indices(job_name), "task_index")
        if (protocol := protocol or given.protocol or "grpc") != "grpc":
            raise errors.UnimplementedError(None, None, f"graphc lacks the protocol {protocol!r}")
        config = config or given.default_session_config
        self.server_def = ServerDef(
            cluster.as_cluster_def(), job_name, task_index, protocol, config
        )
        self._threads = int(getattr(config, "intra_op_parallelism_threads", 0))
        addresses = {
            Member(job, task): cluster.task_address(job, task)
            for job in cluster.jobs
            for task in cluster.task_indices(job)
        }
        own = cluster.task_address(job_name, task_index)
        self._address = claim(Address.resolve(own))
        self._membership = Membership(Member(job_name, task_index), addresses)
        self.target = f"grpc://{own.rpartition(':')[0]}:{self._address.port}"
        self._process: ServerProcess | None = None
        if start:
            self.start()

    def start(self) -> None:
        if self._process is None:
            self._process = ServerProcess(self._address, self._membership, self._threads)

    def join(self) -> None:
        if self._process is not None:
            self._process.join()

    @staticmethod
    def create_local_server(config: Any = None, start: bool = True) -> Server:
        return Server({"localhost": ["localhost:0"]}, config=config, start=start)


def create_local_cluster(
    num_workers: int,
    num_ps: int,
    protocol: str = "grpc",
    worker_config: Any = None,
    ps_config: Any = None,
) -> tuple[list[Server], list[Server]]:
    """The workers and the parameter servers."""
    ports: set[int] = set()
    while len(ports) < num_workers + num_ps:
        ports.add(claim(Address("127.0.0.1", 0)).port)
    addresses = [f"localhost:{port}" for port in ports]
    jobs = {"worker": addresses[:num_workers], "ps": addresses[num_workers:]}
    cluster = ClusterSpec({name: tasks for name, tasks in jobs.items() if tasks})
    return (
        [Server(cluster, "worker", x, protocol, worker_config) for x in range(num_workers)],
        [Server(cluster, "ps", x, protocol, ps_config) for x in range(num_ps)],
    )


def replica_device_setter(
    ps_tasks: int = 0,
    ps_device: str = "/job:ps",
    worker_device: str = "/job:worker",
    merge_devices: bool = True,
    cluster: Any = None,
    ps_ops: Sequence[str] | None = None,
    ps_strategy: Callable[[Operation], int] | None = None,
) -> Callable[[Operation], str] | None:
    """A device function that deals variables out to the parameter servers in turn."""
    ps, worker = (
        DeviceSpec.from_string(ps_device or ""),
        DeviceSpec.from_string(worker_device or ""),
    )
    if cluster is not None:
        ps_tasks = len(ClusterSpec(cluster).as_dict().get(ps.job or "", ()))
    if not ps_tasks:
        return None
    if not (ps_strategy is None or callable(ps_strategy)):
        raise TypeError("ps_strategy must be callable")
    turns = itertools.cycle(range(ps_tasks))
    choose = ps_strategy or (lambda op: next(turns))

    def place(op: Operation) -> str:
        if op.device and not merge_devices:
            return op.device
        asked = DeviceSpec.from_string(op.device)
        if not ps_device or op.type not in (PS_OPS if ps_ops is None else ps_ops):
            return worker.make_merged_spec(asked).to_string()
        task = choose(op) if ps.job and asked.job in (None, ps.job) else None
        return ps.make_merged_spec(DeviceSpec(task=task)).make_merged_spec(asked).to_string()

    return place
