"""An ONNX file as a model."""

from __future__ import annotations

from pathlib import Path

import onnx

from graphc.graph.graph import Graph
from graphc.graph.tensor import Tensor
from graphc.models.model import Model
from graphc.models.onnx import schemas, tensors
from graphc.models.onnx.importer import import_model, weight_names
from graphc.models.onnx.parsing import read_proto
from graphc.models.sessions import ModelSession
from graphc.models.survey import Port, Survey


def _port(declared: onnx.ValueInfoProto) -> Port:
    if (kind := declared.type.WhichOneof("value")) != "tensor_type":
        return Port(declared.name, (kind or "").removesuffix("_type"), None)
    type = declared.type.tensor_type
    return Port(declared.name, tensors.type_name(type.elem_type), tensors.declared_shape(type))


def _survey(proto: onnx.ModelProto) -> Survey:
    opsets, weights = schemas.opsets_of(proto), weight_names(proto.graph)
    return Survey(
        ", ".join(f"{domain or 'operator set'} {version}" for domain, version in opsets.items()),
        schemas.count_operators(proto),
        [_port(x) for x in proto.graph.input if x.name not in weights],
        [_port(x) for x in proto.graph.output],
    )


def survey(path: Path) -> Survey:
    return _survey(read_proto(path))


def read(path: Path) -> Model:
    with Graph().as_default() as graph:
        imported = import_model(proto := read_proto(path), path, {})
    for name, item in (imported.inputs | imported.outputs).items():
        if not isinstance(item, Tensor):
            raise NotImplementedError(f"only graphc.onnx.backend supports the type of {name!r}")
    declared = _survey(proto)
    ports = [(imported.inputs[x.name], x) for x in declared.inputs]
    ports += [(imported.outputs[x.name], x) for x in declared.outputs]
    return Model(
        ModelSession(graph=graph),
        list(imported.outputs.values()),
        list(imported.inputs.values()),
        {name: x for name, x in imported.values.items() if isinstance(x, Tensor)},
        {x: port.shape for x, port in ports if port.shape is not None},
    )
