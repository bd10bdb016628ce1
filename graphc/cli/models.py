"""A model file as a session with inputs and outputs. Every command reads its MODEL through here."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from graphc.graph.graph import Graph
from graphc.graph.session import Session
from graphc.graph.subgraph import ancestors
from graphc.graph.tensor import Operation, Tensor
from graphc.models.importer import import_graph_def, read_graph_def


@dataclass
class Model:
    session: Session
    # What the file offers as its results.
    outputs: list[Tensor]

    def element(self, name: str) -> Tensor | Operation:
        """An op's name stands for its first result, if it has any."""
        try:
            found = self.session.graph.as_graph_element(name)
        except KeyError:
            raise ValueError(f"the model has nothing named {name!r}") from None
        return found.outputs[0] if isinstance(found, Operation) and found.outputs else found

    def tensor(self, name: str) -> Tensor:
        if isinstance(found := self.element(name), Operation):
            raise ValueError(f"{name} has no result, so it cannot be an input")
        return found

    def inputs_of(self, outputs: Sequence[Tensor | Operation], fed: list[Tensor]) -> list[Tensor]:
        """`fed`, then the placeholders that `outputs` still need, in the file's order."""
        roots = [x if isinstance(x, Operation) else x.op for x in outputs]
        needed = set(ancestors(roots, lambda op: True, frozenset(fed)))
        operations = self.session.graph.get_operations()
        found = [op.outputs[0] for op in operations if op in needed and op.type == "Placeholder"]
        return list(dict.fromkeys([*fed, *found]))


def read_model(path: Path) -> Model:
    """A GraphDef's outputs are the results of the ops that nothing else uses."""
    with Graph().as_default() as graph:
        import_graph_def(read_graph_def(path), name="")
    operations = [op for op in graph.get_operations() if op.subgraph is None]
    used = {x for op in operations for x in (*(t.op for t in op.inputs), *op.control_inputs)}
    outputs = [x for op in operations if op.inputs and op not in used for x in op.outputs]
    return Model(Session(graph=graph), outputs)
