"""Calling a signature on a graph's tensors, which copies its ops into that graph."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from graphc.graph.collections import GraphKeys
from graphc.graph.conversion import convert_to_tensor
from graphc.graph.graph import Graph, graph_of, init_scope
from graphc.graph.subgraph import ancestors
from graphc.graph.tensor import Operation, Tensor
from graphc.graph.variable import Variable
from graphc.models.exporter import Writer
from graphc.models.importer import VARIABLES, import_graph_def
from graphc.models.saved_model.file import SavedModel
from graphc.models.saved_model.signatures import Signature


class Inliner:
    """All calls in one graph share their variables, which start at the model's values."""

    def __init__(self, model: SavedModel) -> None:
        self._model = model
        self._main_ops = list(model.session.startup)
        self._variables: dict[Graph, dict[Operation, Variable]] = {}

    def _variable(self, graph: Graph, op: Operation) -> Variable:
        made = self._variables.setdefault(graph, {})
        if op not in made:
            with init_scope():
                value, is_trainable = self._model.session.store.get(op), self._model.restored[op]
                made[op] = Variable(value, is_trainable, name=op.name, use_resource=True)
        return made[op]

    def call(self, signature: Signature, feeds: Mapping[Tensor, Any]) -> dict[str, Tensor]:
        session, outputs = self._model.session, list(signature.outputs.values())
        operations = ancestors([x.op for x in (*outputs, *feeds)], lambda _: True)
        if mutable := [op for op in operations if op.type.startswith("Mutable")]:
            raise NotImplementedError(
                f"a signature with a {mutable[0].type} op takes arrays, not a graph's tensors"
            )
        needs_main_ops = any(
            op.type == "HashTableV2" or (op.type in VARIABLES and op not in self._model.restored)
            for op in operations
        )
        main_ops = self._main_ops if needs_main_ops else []
        operations = ancestors([*operations, *main_ops], lambda _: True)
        session.check_consent(operations)
        with graph_of(feeds.values()).as_default() as graph:
            mapped = {x.name: convert_to_tensor(value, x.dtype) for x, value in feeds.items()}
            for op in filter(self._model.restored.__contains__, operations):
                mapped[op.outputs[0].name] = self._variable(graph, op).handle
            graph_def = Writer(add_shapes=False).export(operations)
            names = [x.name for x in outputs] + [op.name for op in main_ops]
            found = import_graph_def(graph_def, mapped, names, signature.name) or []
            for op in found[len(outputs) :]:
                graph.add_to_collection(GraphKeys.TABLE_INITIALIZERS, op)
        return dict(zip(signature.outputs, found, strict=False))
