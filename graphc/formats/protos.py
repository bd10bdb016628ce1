"""TensorFlow's protocol buffers, and files that hold one. The classes are tensorboard's."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from google.protobuf import message, text_format
from tensorboard.compat.proto.attr_value_pb2 import AttrValue, NameAttrList
from tensorboard.compat.proto.config_pb2 import (
    ConfigProto,
    GPUOptions,
    GraphOptions,
    OptimizerOptions,
    RunMetadata,
    RunOptions,
)
from tensorboard.compat.proto.function_pb2 import FunctionDef
from tensorboard.compat.proto.graph_pb2 import GraphDef
from tensorboard.compat.proto.node_def_pb2 import NodeDef
from tensorboard.compat.proto.tensor_pb2 import TensorProto
from tensorboard.compat.proto.tensor_shape_pb2 import TensorShapeProto
from tensorboard.compat.proto.types_pb2 import DataType

from graphc.formats import wire
from graphc.formats.files import replacing

__all__ = [
    "AttrValue",
    "ConfigProto",
    "DataType",
    "FunctionDef",
    "GPUOptions",
    "GraphDef",
    "GraphOptions",
    "NameAttrList",
    "NodeDef",
    "OptimizerOptions",
    "RunMetadata",
    "RunOptions",
    "TensorProto",
    "TensorShapeProto",
    "read_message",
    "write_message",
]

# The text form escapes these, and hardly any binary message is without one.
_CONTROL_BYTES = bytes([*range(9), *range(14, 32)])


def read_message(path: str | os.PathLike[str], kind: Any) -> Any:
    """The message of class `kind` in a binary or text file."""
    try:
        with Path(path).open("rb") as file:
            head = file.read(4096)
            if head.translate(None, _CONTROL_BYTES) == head:
                return text_format.Parse(head + file.read(), kind())
            wire.merge(parsed := kind(), file, 0, file.seek(0, os.SEEK_END))
            return parsed
    except (
        message.DecodeError,
        text_format.ParseError,
        UnicodeDecodeError,
        RecursionError,
    ) as error:
        raise ValueError(
            f"{path} is truncated, or is not a {kind.__name__}: {str(error)[:200]}"
        ) from None


def write_message(path: str | os.PathLike[str], proto: Any, as_text: bool) -> None:
    data = (
        text_format.MessageToString(proto).encode()
        if as_text
        else proto.SerializeToString(deterministic=True)
    )
    with replacing(path, durable=True) as file:
        file.write(data)
