"""`graphc.compile`: part of a graph as a function from arrays to arrays."""

from __future__ import annotations

from typing import Any

from graphc import compiler
from graphc.graph import listing, structure
from graphc.graph.fetches import Fetches
from graphc.graph.graph import get_default_session, graph_of
from graphc.graph.inference import symbolic_type
from graphc.graph.lowering import NeedsValueError
from graphc.graph.session import Session
from graphc.graph.tensor import Tensor
from graphc.ir import TensorType

STAGES = ("graph", *compiler.STAGES)


class Compiled:
    """Takes an array for each input, and gives the outputs in the structure they were given in."""

    def __init__(self, outputs: Any, inputs: list[Tensor], session: Session) -> None:
        self.inputs = inputs
        self.session = session
        is_lone = isinstance(outputs, list | tuple) and len(outputs) == 1
        self._outputs = outputs[0] if is_lone else outputs
        fetches = Fetches(session.graph, self._outputs)
        self._step = session.step_for(list(fetches.tensors), list(fetches.targets), inputs)

    def __call__(self, *arrays: Any) -> Any:
        if len(arrays) != len(self.inputs):
            names = ", ".join(x.name for x in self.inputs)
            raise TypeError(f"expected an array for each of [{names}], but got {len(arrays)}")
        return self.session.run(self._outputs, dict(zip(self.inputs, arrays, strict=False)))

    def ir(self, stage: str = "optimized") -> str:
        """The text of a stage, for the shapes of the last call, or before any, the declared ones."""
        if stage not in STAGES:
            raise ValueError(f"{stage!r} is not a stage; the stages are {', '.join(STAGES)}")
        if stage == "graph":
            return listing.to_text(self._step.plan)
        variant = self._step.recent
        types, constants = (
            (variant.types, variant.constants) if variant else (self._declared_types(), {})
        )
        try:
            function = self._step.lower(types, constants).function
        except NeedsValueError as need:
            raise ValueError(
                f"there is no one function to show: its ranks depend on the value of {need.tensor.name}"
            ) from None
        return compiler.stage_text(function, stage, self.session.threads)

    def _declared_types(self) -> dict[Tensor, TensorType]:
        for x in self.inputs:
            if x.shape.sizes is None:
                raise ValueError(
                    f"the rank of {x.name} is unknown: declare it, or call the function first"
                )
        return {x: symbolic_type(x, x.shape.sizes) for x in self.inputs}


def compile(outputs: Any, inputs: Any = (), session: Session | None = None) -> Compiled:
    """`outputs` are what `Session.run` can fetch, and `inputs` are tensors or their names.

    The function reads and updates the variables of `session`, or of the default session. With
    neither, it has variables of its own, which start at their initial values.
    """
    if session is None:
        graph, session = graph_of(structure.flatten([outputs, inputs])), get_default_session()
        if session is None or session.graph is not graph:
            session = Session(graph=graph)
            variables = graph.get_collection("variables") + graph.get_collection("local_variables")
            session.run([variable.initializer for variable in variables])
    tensors = [
        session.graph.as_graph_element(x, allow_operation=False) for x in structure.flatten(inputs)
    ]
    if len(set(tensors)) < len(tensors):
        raise ValueError("a tensor is listed twice among the inputs")
    return Compiled(outputs, tensors, session)
