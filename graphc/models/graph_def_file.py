"""A GraphDef, binary or text, as a model."""

from __future__ import annotations

from pathlib import Path

from graphc.graph.graph import Graph
from graphc.models.importer import import_graph_def, read_graph_def
from graphc.models.model import Model


def read(path: Path) -> Model:
    with Graph().as_default() as graph:
        import_graph_def(read_graph_def(path), name="")
    return Model.of_graph(graph)
