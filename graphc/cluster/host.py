"""The process behind a server: a Ray node, the actor that holds the task, and the port for clients.

Each server is the head of a Ray of its own, so that losing any one machine leaves the others up.
`ray start` cannot be used for that: it sends a report even when reporting is off.
"""

from __future__ import annotations

import asyncio
import contextlib
import logging
import os
import pickle
import sys
import tempfile
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from graphc.cluster.members import Address, Membership
from graphc.cluster.settings import ACTOR_NAMESPACE, import_ray

# Runs that wait on a queue each keep a thread.
_MAX_CALLS = 4096
# Given any other address, a node opens its internal ports on all interfaces.
_LOOPBACK = "127.0.0.1"


class TaskActor:
    def __init__(self, membership: Membership, threads: int) -> None:
        from graphc.cluster.task import Task

        self._task = Task(membership, threads)
        self._threads = ThreadPoolExecutor(_MAX_CALLS)

    async def call(self, method: str, *arguments: Any) -> Any:
        return await asyncio.wrap_future(self._threads.submit(self._task.answer, method, arguments))

    async def keep_house(self) -> None:
        """Ends only with the actor."""
        while True:
            self._task.drop_silent_sessions()
            await asyncio.sleep(1)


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
    from ray.util.client.server import dataservicer
    from ray.util.client.server.server import serve
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

    class ChunksOfOneClient(threading.local, dataservicer.ChunkCollector):
        """Ray's servicer has one collector for all its clients, and so would mix their messages."""

    vars(dataservicer).update(ChunkCollector=ChunksOfOneClient)
    here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
    options = {"name": str(address), "max_concurrency": _MAX_CALLS, "scheduling_strategy": here}
    actor = ray.remote(TaskActor).options(num_cpus=0, **options).remote(membership, threads)
    ray.get(actor.call.remote("describe"))
    life = actor.keep_house.remote()
    logging.getLogger("ray.util.client").setLevel(logging.ERROR)  # It announces each client.
    server = serve(*address)
    server.data_servicer.num_clients += 1  # Or Ray would shut down when the last client left.
    try:
        while os.getppid() == parent and not ray.wait([life], timeout=0.2)[0]:
            pass
    finally:
        server.grpc_server.stop(0)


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
