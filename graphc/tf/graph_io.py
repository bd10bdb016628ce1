"""Graphs and tensors as protocol buffers and files."""

from __future__ import annotations

import os
from typing import Any

from graphc.formats import protos
from graphc.graph.conversion import to_constant_array
from graphc.graph.file_errors import local, reporting
from graphc.graph.graph import Graph
from graphc.models import tensors
from graphc.models.importer import import_graph_def, read_graph_def
from graphc.models.tensors import make_ndarray

__all__ = [
    "import_graph_def",
    "make_ndarray",
    "make_tensor_proto",
    "protos",
    "read_graph_def",
    "write_graph",
]


def make_tensor_proto(
    values: Any,
    dtype: Any = None,
    shape: Any = None,
    verify_shape: bool = False,
    allow_broadcast: bool = False,
) -> Any:
    if isinstance(values, protos.TensorProto):
        return values
    return tensors.from_array(to_constant_array(values, dtype, shape, verify_shape))


@reporting()
def write_graph(graph_or_graph_def: Any, logdir: Any, name: str, as_text: bool = True) -> str:
    is_graph = isinstance(graph_or_graph_def, Graph)
    graph_def = graph_or_graph_def.as_graph_def() if is_graph else graph_or_graph_def
    path = local(os.path.join(logdir, name))
    os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
    protos.write_message(path, graph_def, as_text)
    return path
