"""Looking into a checkpoint without a graph."""

from __future__ import annotations

import os
from typing import Any

from tensorboard.compat.proto.trackable_object_graph_pb2 import TrackableObjectGraph

from graphc.formats.checkpoints import OBJECT_GRAPH_KEY
from graphc.formats.protos import DataType
from graphc.graph import dtypes
from graphc.graph.file_errors import local
from graphc.ops.host.calls import as_text
from graphc.ops.host.checkpoints import reporting
from graphc.tf.train.checkpoint_state import latest_checkpoint

__all__ = ["OBJECT_GRAPH_KEY", "CheckpointReader", "TrackableObjectGraph"]


def _key(name: str | bytes) -> str:
    return as_text(name) if isinstance(name, bytes) else name


class CheckpointReader:
    def __init__(self, filepattern: Any) -> None:
        with reporting() as formats:
            self._reader = formats.open_checkpoint(local(filepattern))
            self._tensors = self._reader.tensors

    def has_tensor(self, tensor_str: str | bytes) -> bool:
        return _key(tensor_str) in self._tensors

    def get_tensor(self, tensor_str: str | bytes) -> Any:
        with reporting():
            return self._reader.read(_key(tensor_str))[()]

    def get_variable_to_shape_map(self) -> dict[str, list[int]]:
        return {name: list(x.shape) for name, x in self._tensors.items()}

    def get_variable_to_dtype_map(self) -> dict[str, dtypes.DType]:
        return {name: dtypes.as_dtype(x.type) for name, x in self._tensors.items()}

    def debug_string(self) -> bytes:
        return "".join(
            f"{name} ({DataType.Name(x.type)}) [{','.join(map(str, x.shape))}]\n"
            for name, x in sorted(self._tensors.items())
        ).encode()


def checkpoint_prefix(ckpt_dir_or_file: Any) -> str:
    """A folder stands for its latest checkpoint."""
    path = local(ckpt_dir_or_file)
    prefix = latest_checkpoint(path) if os.path.isdir(path) else path
    if prefix is None:
        raise ValueError(
            f"Couldn't find 'checkpoint' file or checkpoints in given directory {path}"
        )
    return prefix


def load_checkpoint(ckpt_dir_or_file: Any) -> CheckpointReader:
    return CheckpointReader(checkpoint_prefix(ckpt_dir_or_file))


def load_variable(ckpt_dir_or_file: Any, name: str) -> Any:
    return load_checkpoint(ckpt_dir_or_file).get_tensor(name.removesuffix(":0"))


def list_variables(ckpt_dir_or_file: Any) -> list[tuple[str, list[int]]]:
    return sorted(load_checkpoint(ckpt_dir_or_file).get_variable_to_shape_map().items())


def object_graph(prefix: str) -> Any:
    """None for a checkpoint that a Saver wrote."""
    reader = CheckpointReader(prefix)
    if not reader.has_tensor(OBJECT_GRAPH_KEY):
        return None
    return TrackableObjectGraph.FromString(reader.get_tensor(OBJECT_GRAPH_KEY))


def keys_by_variable_name(prefix: str) -> dict[str, str]:
    objects = object_graph(prefix) or TrackableObjectGraph()
    return {x.full_name: x.checkpoint_key for node in objects.nodes for x in node.attributes}
