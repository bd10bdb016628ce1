"""The server: one event loop for both APIs, one thread that loads, and threads for long runs."""

from __future__ import annotations

import asyncio
import contextlib
import socket
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import grpc
import uvicorn
from grpc_health.v1 import health, health_pb2_grpc

from graphc.serving.failures import log, status_of
from graphc.serving.metrics import Metrics
from graphc.serving.options import Options
from graphc.serving.repository import Repository, read_config
from graphc.serving.rest import RestApi
from graphc.serving.rpc import GrpcApi
from graphc.serving.scheduler import Scheduler

_FREE_EVERY_SECONDS = 0.25
# Longer than the load balancers that keep connections open, so that they are the ones to close.
_KEEP_ALIVE_SECONDS = 650


class HttpServer(uvicorn.Server):
    """Serves an ASGI application, and leaves the signals to its owner."""

    def __init__(self, app: Any, drain_seconds: Any) -> None:
        config = uvicorn.Config(
            app,
            http="httptools",
            ws="none",
            interface="asgi3",
            lifespan="off",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=_KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=drain_seconds,
        )
        super().__init__(config)

    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield


class Server:
    """`config` is a ModelServerConfig."""

    def __init__(self, config: Any, options: Options) -> None:
        self._config, self._options = config, options
        self.repository, self.scheduler = Repository(options), Scheduler(options)
        self._parts = (
            self.repository,
            self.scheduler,
            Metrics(self.repository, self.scheduler),
            options,
        )
        self._loader = ThreadPoolExecutor(1, "graphc-load")
        # The ports that it has taken.
        self.rest_port = self.grpc_port = 0

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """The ports open once the models are loaded. On leaving, requests under way are answered."""
        options = self._options
        drains: list[Callable[[], Any]] = []
        chores = [
            (self.repository.poll, options.file_system_poll_wait_seconds),
            (self.repository.free_retired, _FREE_EVERY_SECONDS),
            (self._reread_config, options.model_config_file_poll_wait_seconds),
        ]
        tasks = []
        try:
            await self.configure(self._config)
            if options.port is not None:
                drains.append(await self._start_grpc(options.port))
            if options.rest_api_port is not None:
                drains.append(self._start_rest(options.rest_api_port))
            tasks += [asyncio.create_task(self._repeat(*x)) for x in chores if x[1] > 0]
            yield
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*(drain() for drain in drains))
            self.scheduler.close()
            self._loader.shutdown(wait=False, cancel_futures=True)

    async def configure(self, config: Any) -> None:
        await asyncio.wrap_future(self._loader.submit(self.repository.configure, config))

    async def _repeat(self, chore: Callable[[], None], seconds: float) -> None:
        while True:
            await asyncio.sleep(seconds)
            try:
                await asyncio.wrap_future(self._loader.submit(chore))
            except Exception as error:
                log.error("%s", status_of(error)[1])

    def _reread_config(self) -> None:
        path = self._options.model_config_file
        if path is not None and (config := read_config(path)) != self._config:
            self.repository.configure(config)
            self._config = config

    def _address(self, port: int) -> str:
        host = self._options.host
        return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"

    def _start_rest(self, port: int) -> Callable[[], Any]:
        host = self._options.host
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=2048)
        self.rest_port = listener.getsockname()[1]
        server = HttpServer(RestApi(*self._parts), self._options.drain_seconds)
        task = asyncio.create_task(server.serve([listener]))
        log.info("REST at http://%s", self._address(self.rest_port))

        async def drain() -> None:
            server.should_exit = True
            await task

        return drain

    async def _start_grpc(self, port: int) -> Callable[[], Any]:
        options = self._options
        server = grpc.aio.server(
            handlers=GrpcApi(*self._parts, self.configure).handlers(),
            options=[
                ("grpc.max_receive_message_length", min(options.max_request_bytes, 2**31 - 1)),
                # By default a second server would share the port, unnoticed.
                ("grpc.so_reuseport", 0),
            ],
        )
        checks = health.aio.HealthServicer()
        health_pb2_grpc.add_HealthServicer_to_server(checks, server)
        try:
            self.grpc_port = server.add_insecure_port(self._address(port))
        except RuntimeError:
            raise OSError(f"cannot listen for gRPC at {self._address(port)}") from None
        await server.start()
        log.info("gRPC at %s", self._address(self.grpc_port))

        async def drain() -> None:
            await checks.enter_graceful_shutdown()
            await server.stop(options.drain_seconds)

        return drain
