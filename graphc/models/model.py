"""What a model file becomes, whatever its format: a session, with inputs and outputs."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, field

from graphc.graph.graph import Graph
from graphc.graph.subgraph import ancestors
from graphc.graph.tensor import Operation, Tensor
from graphc.models.sessions import ModelSession


def unused_results(graph: Graph) -> list[Tensor]:
    """The outputs of a file that lists none."""
    operations = [op for op in graph.get_operations() if op.subgraph is None]
    used = {x for op in operations for x in op.sources}
    return [x for op in operations if op.inputs and op not in used for x in op.outputs]


@dataclass
class Model:
    session: ModelSession
    # What the file offers as its results.
    outputs: list[Tensor]
    # The inputs that the file lists, if it lists any.
    inputs: list[Tensor] = field(default_factory=list)
    # The file's own names for tensors, which come before the graph's.
    names: dict[str, Tensor] = field(default_factory=dict)
    # Declared shapes, where a size may be a name. Sizes with one name are equal.
    shapes: dict[Tensor, Sequence[int | str | None]] = field(default_factory=dict)

    @classmethod
    def of_graph(cls, graph: Graph) -> Model:
        return cls(ModelSession(graph), unused_results(graph))

    def needed(self) -> list[Operation]:
        """The operations that a user of the file may want to run."""
        return self.session.graph.get_operations()

    def how_to_choose(self, option: str) -> str:
        """What to tell the user if there are no `outputs`."""
        return f"name them with {option}"

    def element(self, name: str) -> Tensor | Operation:
        """An op's name stands for its first result, if it has any."""
        try:
            found = (
                self.names[name]
                if name in self.names
                else self.session.graph.as_graph_element(name)
            )
        except (KeyError, ValueError):
            raise ValueError(f"the model has nothing named {name!r}{self._ends()}") from None
        return found.outputs[0] if isinstance(found, Operation) and found.outputs else found

    def _ends(self) -> str:
        """The names that a user most likely meant."""
        inputs = self.inputs_of(self.outputs, [])
        groups: dict[str, Sequence[Tensor | Operation]] = {
            "inputs": inputs,
            "outputs": self.outputs,
        }
        return "".join(
            f"; its {kind} are {textwrap.shorten(', '.join(map(self.name_of, group)), 200)}"
            for kind, group in groups.items()
            if group
        )

    def tensor(self, name: str) -> Tensor:
        if isinstance(found := self.element(name), Operation):
            raise ValueError(f"{name} has no result, so it cannot be an input")
        return found

    def name_of(self, element: Tensor | Operation) -> str:
        own = (name for name, tensor in self.names.items() if tensor is element)
        return next(own, element.name.removesuffix(":0"))

    def keys(self, elements: Sequence[Tensor | Operation]) -> dict[Tensor, str]:
        return {x: self.name_of(x) for x in elements if isinstance(x, Tensor)}

    def inputs_of(self, outputs: Sequence[Tensor | Operation], fed: list[Tensor]) -> list[Tensor]:
        """`fed`, then the placeholders that `outputs` still need, in the file's order.

        The model as a whole takes all the inputs that it lists, even one that it does not use.
        """
        roots = [x if isinstance(x, Operation) else x.op for x in outputs]
        # A listed input need not be a placeholder. Feeding another tensor may then bypass it.
        listed = self.inputs if set(fed) <= set(self.inputs) else []
        cut = frozenset([*fed, *listed])
        needed = ancestors(roots, lambda op: not (op.outputs and cut.issuperset(op.outputs)), cut)
        used = {*outputs, *(x for op in needed for x in op.inputs)}
        taken = [x for x in listed if x in used or list(outputs) == self.outputs]
        found = [op.outputs[0] for op in needed if op.type == "Placeholder"]
        return list(dict.fromkeys([*fed, *taken, *found]))
