"""An ONNX file as a model."""

from __future__ import annotations

from pathlib import Path

import onnx
from google.protobuf.message import DecodeError

from graphc.graph.graph import Graph
from graphc.graph.tensor import Tensor
from graphc.models.model import Model, ModelSession
from graphc.models.onnx.importer import import_model


def read_proto(path: Path) -> onnx.ModelProto:
    """External data is left where it is, for the importer to check and read."""
    try:
        proto = onnx.ModelProto.FromString(path.read_bytes())
    except DecodeError:
        raise ValueError(f"{path} is truncated, or is not an ONNX model") from None
    if not proto.graph.output or not proto.opset_import:
        raise ValueError(f"{path} is truncated or empty, or is not an ONNX model")
    return proto


def read(path: Path) -> Model:
    with Graph().as_default() as graph:
        imported = import_model(read_proto(path), path.parent, {})
    for name, output in imported.outputs.items():
        if not isinstance(output, Tensor):
            raise NotImplementedError(f"the output {name!r} is not a tensor")
    return Model(
        ModelSession(graph=graph),
        list(imported.outputs.values()),
        list(imported.inputs.values()),
        {name: x for name, x in imported.values.items() if isinstance(x, Tensor)},
        {imported.inputs[name]: x for name, x in imported.shapes.items() if x is not None},
    )
