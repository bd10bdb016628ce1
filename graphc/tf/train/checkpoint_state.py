"""The file named "checkpoint", which lists a folder's checkpoints, and their other files."""

from __future__ import annotations

import glob
import os
import re
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from google.protobuf import text_format

from graphc.formats import checkpoints, protos
from graphc.formats.checkpoints.messages import CheckpointState
from graphc.graph import errors
from graphc.graph.file_errors import local, reporting
from graphc.tf import logging

_V2 = 2


def state_path(directory: Any, latest_filename: str | None = None) -> str:
    return os.path.join(local(directory), latest_filename or "checkpoint")


def meta_graph_filename(checkpoint_filename: str, meta_graph_suffix: str = "meta") -> str:
    """The shards of a V1 checkpoint have one meta graph."""
    return re.sub(r"-[\d?]+-of-\d+$", "", checkpoint_filename) + f".{meta_graph_suffix}"


def generate_checkpoint_state_proto(
    save_dir: Any,
    model_checkpoint_path: Any,
    all_model_checkpoint_paths: Sequence[Any] | None = None,
    all_model_checkpoint_timestamps: Sequence[float] | None = None,
    last_preserved_timestamp: float | None = None,
) -> Any:
    """Relative paths become relative to `save_dir`, which is how they are read."""
    paths = [local(x) for x in all_model_checkpoint_paths or ()]
    if paths[-1:] != [local(model_checkpoint_path)]:
        paths.append(local(model_checkpoint_path))
    if all_model_checkpoint_timestamps and len(all_model_checkpoint_timestamps) != len(paths):
        raise ValueError("There must be a timestamp for each checkpoint, if there are any.")
    if not os.path.isabs(save_dir):
        paths = [x if os.path.isabs(x) else os.path.relpath(x, save_dir or ".") for x in paths]
    return CheckpointState(
        model_checkpoint_path=paths[-1],
        all_model_checkpoint_paths=paths,
        all_model_checkpoint_timestamps=all_model_checkpoint_timestamps,
        last_preserved_timestamp=last_preserved_timestamp,
    )


def update_checkpoint_state(
    save_dir: Any,
    model_checkpoint_path: Any,
    all_model_checkpoint_paths: Sequence[Any] | None = None,
    latest_filename: str | None = None,
    all_model_checkpoint_timestamps: Sequence[float] | None = None,
    last_preserved_timestamp: float | None = None,
    save_relative_paths: bool = False,
) -> None:
    paths = [model_checkpoint_path, *(all_model_checkpoint_paths or ())]
    if save_relative_paths:
        paths = [os.path.relpath(x, save_dir or ".") for x in paths]
    state = generate_checkpoint_state_proto(
        "/" if save_relative_paths else save_dir,
        paths[0],
        paths[1:],
        all_model_checkpoint_timestamps,
        last_preserved_timestamp,
    )
    with reporting():
        protos.write_message(state_path(save_dir, latest_filename), state, as_text=True)


def get_checkpoint_state(checkpoint_dir: Any, latest_filename: str | None = None) -> Any:
    """None if there is no such file. A garbled one is an error, lest training start over."""
    path = state_path(checkpoint_dir, latest_filename)
    if not os.path.isfile(path):
        return None
    try:
        with reporting():
            state = text_format.Merge(Path(path).read_text("utf-8-sig"), CheckpointState())
    except (text_format.ParseError, UnicodeDecodeError) as error:
        message = f"{path} is not a list of checkpoints: {str(error)[:200]}"
        raise errors.DataLossError(None, None, message) from None
    if not state.model_checkpoint_path:
        raise ValueError(f"Invalid checkpoint state loaded from {path}: it names no checkpoint")
    folder, paths = local(checkpoint_dir), state.all_model_checkpoint_paths
    state.model_checkpoint_path = os.path.join(folder, state.model_checkpoint_path)
    paths[:] = [os.path.join(folder, x) for x in paths]
    return state


def checkpoint_exists(checkpoint_prefix: Any) -> bool:
    return bool(checkpoints.files_of(local(checkpoint_prefix)))


def latest_checkpoint(checkpoint_dir: Any, latest_filename: str | None = None) -> str | None:
    state = get_checkpoint_state(checkpoint_dir, latest_filename)
    if state and checkpoint_exists(state.model_checkpoint_path):
        return str(state.model_checkpoint_path)
    if state:
        logging.error("Couldn't match files for checkpoint %s", state.model_checkpoint_path)
    return None


def get_checkpoint_mtimes(checkpoint_prefixes: Iterable[Any]) -> list[float]:
    """Of those that exist."""
    found = (checkpoints.files_of(local(prefix)) for prefix in checkpoint_prefixes)
    return [os.path.getmtime(paths[0]) for paths in found if paths]


def remove_checkpoint(
    checkpoint_prefix: Any, checkpoint_format_version: int = _V2, meta_graph_suffix: str = "meta"
) -> None:
    prefix = local(checkpoint_prefix)
    if checkpoint_format_version == _V2:
        paths = [f"{prefix}.index", *glob.glob(f"{glob.escape(prefix)}.data-?????-of-?????")]
    else:
        paths = checkpoints.files_of(prefix)
    with reporting():
        for path in (*paths, meta_graph_filename(prefix, meta_graph_suffix)):
            Path(path).unlink(missing_ok=True)


def checkpoints_iterator(
    checkpoint_dir: Any,
    min_interval_secs: float = 0,
    timeout: float | None = None,
    timeout_fn: Callable[[], bool] | None = None,
) -> Iterator[str]:
    """The latest checkpoint each time that it changes, until none has come for `timeout` seconds."""
    seen, waiting_since = None, time.monotonic()
    while True:
        if (path := latest_checkpoint(checkpoint_dir)) not in (None, seen):
            assert path
            seen, started = path, time.monotonic()
            yield path
            time.sleep(max(started + min_interval_secs - time.monotonic(), 0))
        elif timeout is None or time.monotonic() - waiting_since < timeout:
            time.sleep(1 if timeout is None else min(1, timeout))
            continue
        elif not timeout_fn or timeout_fn():
            return
        waiting_since = time.monotonic()
