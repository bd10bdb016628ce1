"""A GraphDef, binary or text, as a model."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from graphc.graph import dtypes
from graphc.graph.graph import Graph
from graphc.graph.shapes import TensorShape
from graphc.models.importer import import_graph_def, read_graph_def
from graphc.models.model import Model
from graphc.models.survey import Port, Survey


def read(path: Path) -> Model:
    return model_of(read_graph_def(path))


def survey(path: Path) -> Survey:
    return survey_of(read_graph_def(path))


def model_of(graph_def: Any, op_list: Mapping[str, Any] | None = None) -> Model:
    with Graph().as_default() as graph:
        import_graph_def(graph_def, name="", op_list=op_list)
    return Model.of_graph(graph)


def _port(placeholder: Any) -> Port:
    dtype = dtypes.BY_KEY.get(placeholder.attr["dtype"].type)
    shape = TensorShape(placeholder.attr["shape"].shape if "shape" in placeholder.attr else None)
    return Port(placeholder.name, dtype.name if dtype else "unsupported", shape.sizes)


def survey_of(graph_def: Any) -> Survey:
    nodes = [*graph_def.node, *(x for f in graph_def.library.function for x in f.node_def)]
    used = {x.lstrip("^").partition(":")[0] for node in graph_def.node for x in node.input}
    return Survey(
        f"producer {graph_def.versions.producer}",
        Counter(node.op for node in nodes),
        [_port(node) for node in graph_def.node if node.op == "Placeholder"],
        [Port(x.name, "", None) for x in graph_def.node if x.input and x.name not in used],
    )
