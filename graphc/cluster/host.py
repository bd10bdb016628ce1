"""The process behind a server: a Ray node, and on it the actor that holds the task and its port.

Each server is the head of a Ray of its own, so that losing any one machine leaves the others up.
`ray start` cannot be used for that: it sends a report even when reporting is off.
"""

from __future__ import annotations

import contextlib
import os
import pickle
import sys
import tempfile
import time
from collections.abc import Iterator
from typing import Any

from graphc.cluster.members import Address, Membership
from graphc.cluster.settings import ACTOR_NAMESPACE, cluster_key, import_ray

# Given any other address, a node opens its internal ports on all interfaces.
_LOOPBACK = "127.0.0.1"


class TaskActor:
    def serve(self, address: Address, key: bytes, membership: Membership, threads: int) -> None:
        """Ends only with the actor."""
        from graphc.cluster.listener import Listener
        from graphc.cluster.task import Task

        task = Task(membership, threads)
        Listener(address, key, task.answer)
        while True:
            time.sleep(1)
            task.drop_silent_sessions()


@contextlib.contextmanager
def _own_node() -> Iterator[dict[str, Any]]:
    """Gives the arguments with which `ray.init` joins it."""
    from ray._private.accelerators import get_all_accelerator_resource_names
    from ray._private.node import Node
    from ray._private.parameter import RayParams
    from ray._private.resource_isolation_config import ResourceIsolationConfig

    class QuietNode(Node):
        def start_api_server(self, **options: Any) -> None:
            """The dashboard's process is the one that reports usage and asks which cloud this is."""

    with tempfile.TemporaryDirectory(prefix="ray", ignore_cleanup_errors=True) as folder:
        parameters = RayParams(
            node_ip_address=_LOOPBACK,
            temp_dir=folder,
            num_cpus=1,
            # Ray probes for each accelerator that has no count, and for TPUs asks a metadata service.
            num_gpus=0,
            resources={name: 0 for name in get_all_accelerator_resource_names() if name != "GPU"},
            include_dashboard=False,
            include_log_monitor=False,  # type: ignore[arg-type]
            no_monitor=True,
            dashboard_agent_listen_port=0,
            resource_isolation_config=ResourceIsolationConfig(),
        )
        node = QuietNode(parameters, head=True, shutdown_at_exit=False, ray_init_cluster=True)
        try:
            yield {"address": node.address, "_node_ip_address": _LOOPBACK, "_temp_dir": folder}
        finally:
            node.kill_all_processes(check_alive=False, wait=True)


def _serve(ray: Any, address: Address, membership: Membership, threads: int, parent: int) -> None:
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

    here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
    options = {"name": str(address), "num_cpus": 0, "scheduling_strategy": here}
    actor = ray.remote(TaskActor).options(**options).remote()
    life = actor.serve.remote(address, cluster_key(), membership, threads)
    while os.getppid() == parent:
        if ray.wait([life], timeout=0.2)[0]:
            ray.get(life)  # It raises what ended the actor.
    ray.kill(actor)


def main() -> None:
    """Serves until the process that started it ends."""
    address, membership, threads, parent = pickle.load(sys.stdin.buffer)
    ray, given = import_ray(), os.environ.get("RAY_ADDRESS")
    with contextlib.nullcontext({"address": given}) if given else _own_node() as node:
        ray.init(**node, namespace=ACTOR_NAMESPACE, log_to_driver=False, logging_level="error")
        try:
            _serve(ray, address, membership, threads, parent)
        finally:
            ray.shutdown()
