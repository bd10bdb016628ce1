"""Serve models with TensorFlow Serving's REST and gRPC APIs, and take up new versions.

examples:
  graphc serve models/mnist --model_name=mnist     # models/mnist/1, models/mnist/2, ...
  graphc serve model.onnx --rest_api_port=9000
  graphc serve --model_config_file=models.config --model_config_file_poll_wait_seconds=60
"""

from __future__ import annotations

import argparse
import asyncio
import dataclasses
import gc
import logging
import os
import signal
from collections.abc import Callable
from pathlib import Path
from typing import Any

from graphc.cli.numbers import within
from graphc.formats.protos import read_message
from graphc.runtime import extras
from graphc.serving.failures import log
from graphc.serving.messages import messages
from graphc.serving.options import Options
from graphc.serving.repository import config_of_one, read_config


def boolean(text: str) -> bool:
    return ("false", "true", "0", "1").index(text.lower()) % 2 == 1


_PORT, _COUNT, _SECONDS = within(int, 0, 65535), within(int, 1), within(float, 0)
# Each sets the field of `Options` that has its name.
_FLAGS: dict[str, tuple[Callable[[str], Any], str]] = {
    "host": (str, "the address to listen at; 0.0.0.0 lets in anyone who can reach this machine"),
    "port": (_PORT, "for gRPC, or 0 for none"),
    "rest_api_port": (_PORT, "for REST, health and metrics, or 0 for none"),
    "rest_api_timeout_in_ms": (within(int, 0), "how long a request may wait and run"),
    "model_config_file": (Path, "a ModelServerConfig, in place of MODEL_DIR"),
    "model_config_file_poll_wait_seconds": (_SECONDS, "how often to read it again, or 0 for never"),
    "file_system_poll_wait_seconds": (_SECONDS, "how often to look for versions, or 0 for never"),
    "allow_version_labels_for_unavailable_models": (boolean, "let a label wait for its version"),
    "saved_model_tags": (str, "the meta graph to load, if not that for serving"),
    "enable_model_warmup": (boolean, "answer a version's saved requests before it is served"),
    "enable_batching": (boolean, "run queued requests together, where that is proved safe"),
    "tensorflow_intra_op_parallelism": (within(int, 0, 1024), "threads for a run, or 0 for all"),
    "max_request_bytes": (_COUNT, "larger requests are refused"),
    "max_queued_requests": (_COUNT, "more than these at once are refused"),
    "drain_seconds": (_SECONDS, "how long requests get to finish after SIGTERM"),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", nargs="?", metavar="MODEL_DIR", help="a folder of numbered versions, or a model")
    add("--model_base_path", metavar="MODEL_DIR", help="the same")
    add("--model_name", default="default", metavar="NAME", help="(default: %(default)s)")
    for name, (kind, meaning) in _FLAGS.items():
        default = getattr(Options, name)
        switch: Any = {"nargs": "?", "const": True} if kind is boolean else {}
        meaning += "" if default is None else " (default: %(default)s)"
        add(f"--{name}", type=kind, default=default, metavar="X", help=meaning, **switch)
    for flag, verb in (("input", "feed"), ("output", "fetch")):
        meaning = f"a tensor to {verb}, in a model without signatures; may be repeated"
        add(f"--{flag}", dest=f"{flag}s", action="append", default=[], metavar="NAME", help=meaning)
    add("--batching_parameters_file", type=Path, metavar="FILE", help="a BatchingParameters")
    add("--monitoring_config_file", type=Path, metavar="FILE", help="a MonitoringConfig")
    add("--allow-files", action="store_true", help="let the models' ops read and write files")


def _options(arguments: argparse.Namespace) -> Options:
    fields = {x.name for x in dataclasses.fields(Options)}
    values = {name: value for name, value in vars(arguments).items() if name in fields}
    values |= {name: values[name] or None for name in ("port", "rest_api_port")}
    if values["port"] == values["rest_api_port"]:
        raise ValueError("--port and --rest_api_port must differ")
    if path := arguments.batching_parameters_file:
        batching = read_message(path, messages.BatchingParameters)
        for name in filter(batching.HasField, ("max_batch_size", "num_batch_threads")):
            values[name] = max(getattr(batching, name).value, 1)
    if path := arguments.monitoring_config_file:
        prometheus = read_message(path, messages.MonitoringConfig).prometheus_config
        values["metrics_path"] = (
            prometheus.path or Options.metrics_path if prometheus.enable else None
        )
    return Options(**values)


def _config(arguments: argparse.Namespace) -> Any:
    given = [arguments.folder, arguments.model_base_path, arguments.model_config_file]
    if given.count(None) != 2:
        raise ValueError("give one of MODEL_DIR, --model_base_path and --model_config_file")
    if arguments.model_config_file:
        return read_config(arguments.model_config_file)
    return config_of_one(arguments.model_name, arguments.folder or arguments.model_base_path)


async def _until_signalled(server: Any) -> None:
    stop = asyncio.Event()
    async with server.running():
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        await stop.wait()
        log.info("finishing the requests under way")
    # Python would wait for its threads, and a load or an abandoned run cannot be interrupted.
    logging.shutdown()
    os._exit(0)


def run(arguments: argparse.Namespace) -> None:
    extras.require("serve", "The server")
    import uvloop

    from graphc.serving.server import Server

    server = Server(_config(arguments), _options(arguments))
    logging.basicConfig(format="graphc: %(message)s", force=True)
    log.setLevel(logging.INFO)
    # Freeing a version takes a full collection, which need not go through the modules.
    gc.freeze()
    uvloop.run(_until_signalled(server))
