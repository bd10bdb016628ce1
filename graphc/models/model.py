"""What a model file becomes, whatever its format: a session, with inputs and outputs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from graphc.graph import errors
from graphc.graph.graph import Graph
from graphc.graph.session import Session
from graphc.graph.step import Step
from graphc.graph.subgraph import ancestors, walk
from graphc.graph.tensor import Operation, Tensor


class ModelSession(Session):
    """The graph is a stranger's, so its ops touch no files unless `allow_files` is set."""

    allow_files = False

    def step_for(
        self, fetches: Sequence[Tensor], targets: Sequence[Operation], fed: Sequence[Tensor]
    ) -> Step:
        step = super().step_for(fetches, targets, fed)
        for op in () if self.allow_files else walk(step.plan.operations):
            if op.op_def.touches_files:
                message = (
                    f"the model's {op.type} op {op.name} reads or writes files. "
                    "If you trust the model, pass --allow-files, or allow_files=True"
                )
                raise errors.PermissionDeniedError(None, op, message)
        return step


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
        """For a file that lists no outputs: they are the results that nothing uses."""
        operations = [op for op in graph.get_operations() if op.subgraph is None]
        used = {x for op in operations for x in (*(t.op for t in op.inputs), *op.control_inputs)}
        outputs = [x for op in operations if op.inputs and op not in used for x in op.outputs]
        return cls(ModelSession(graph=graph), outputs)

    def element(self, name: str) -> Tensor | Operation:
        """An op's name stands for its first result, if it has any."""
        try:
            found = (
                self.names[name]
                if name in self.names
                else self.session.graph.as_graph_element(name)
            )
        except (KeyError, ValueError):
            raise ValueError(f"the model has nothing named {name!r}") from None
        return found.outputs[0] if isinstance(found, Operation) and found.outputs else found

    def tensor(self, name: str) -> Tensor:
        if isinstance(found := self.element(name), Operation):
            raise ValueError(f"{name} has no result, so it cannot be an input")
        return found

    def name_of(self, element: Tensor | Operation) -> str:
        own = (name for name, tensor in self.names.items() if tensor is element)
        return next(own, element.name.removesuffix(":0"))

    def inputs_of(self, outputs: Sequence[Tensor | Operation], fed: list[Tensor]) -> list[Tensor]:
        """`fed`, then the placeholders that `outputs` still need, in the file's order.

        The model as a whole takes all the inputs that it lists, even one that it does not use.
        """
        roots = [x if isinstance(x, Operation) else x.op for x in outputs]
        needed = set(ancestors(roots, lambda op: True, frozenset(fed)))
        operations = self.session.graph.get_operations()
        found = [op.outputs[0] for op in operations if op in needed and op.type == "Placeholder"]
        is_whole = list(outputs) == self.outputs and set(fed) <= set(self.inputs)
        return list(dict.fromkeys([*fed, *(self.inputs if is_whole else ()), *found]))
