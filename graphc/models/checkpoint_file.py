"""A checkpoint with its meta graph as a model."""

from __future__ import annotations

from pathlib import Path

from graphc.graph.graph import Graph
from graphc.graph.tensor import Operation, Tensor
from graphc.models import graph_def_file
from graphc.models.formats import meta_graphs_at
from graphc.models.meta_graphs import read_meta_graph
from graphc.models.model import Model, unused_results
from graphc.models.restoring import restore
from graphc.models.survey import Survey


def _meta_path(path: Path) -> Path:
    first, *others = found = meta_graphs_at(path)
    if others:
        raise ValueError(
            f"{path} has several checkpoints: name one of {', '.join(x.stem for x in found)}"
        )
    return first


def survey(path: Path) -> Survey:
    return graph_def_file.survey_of(read_meta_graph(_meta_path(path)).graph_def)


def read(path: Path) -> Model:
    path = _meta_path(path)
    meta = read_meta_graph(path)
    op_list = {x.name: x for x in meta.meta_info_def.stripped_op_list.op}
    model = graph_def_file.model_of(meta.graph_def, op_list)
    if meta.saver_def.restore_op_name:
        root = model.element(meta.saver_def.restore_op_name)
        root = root if isinstance(root, Operation) else root.op
        restore(model.session.store, root, str(path.with_suffix("")), path)
    model.session.freeze()
    model.outputs = predictions(model.session.graph)
    return model


def predictions(graph: Graph) -> list[Tensor]:
    """Those outputs that come from the inputs, and neither train, save nor summarise."""
    fed, tainted = set[Operation](), set[Operation]()
    for op in graph.get_operations():
        if op.type == "Placeholder" or not fed.isdisjoint(op.sources):
            fed.add(op)
        is_other_work = (
            "Summary" in op.type or op.type == "Gradients" or op.name.startswith("gradients")
        )
        if (
            is_other_work
            or op.writes
            or op.op_def.touches_files
            or not tainted.isdisjoint(op.sources)
        ):
            tainted.add(op)
    return [x for x in unused_results(graph) if x.op in fed - tainted]
