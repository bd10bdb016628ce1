"""Running a Python function on placeholders, which gives a function that can be compiled."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, cast

from graphc.api import Compiled
from graphc.functions import arguments
from graphc.graph import ambient, structure
from graphc.graph.conversion import convert_to_tensor
from graphc.graph.graph import Graph
from graphc.graph.program_order import ProgramOrder
from graphc.graph.session import Session
from graphc.graph.tensor import Operation, Tensor, any_symbolic
from graphc.tf import basic
from graphc.tf.control import nests
from graphc.tf.data.specs import TensorSpec

if TYPE_CHECKING:
    from graphc.eager.graph import EagerGraph


def _as_result(leaf: Any) -> Any:
    """An update or any other op that is returned has run, and gives nothing."""
    if isinstance(leaf, Operation):
        return None
    try:
        return nests.as_leaf(leaf)
    except (TypeError, ValueError):
        raise TypeError(f"A traced function must return tensors, not {leaf!r}") from None


def build_in_order(graph: Graph, body: Callable[[], Any]) -> tuple[Any, Operation]:
    """What `body` returns, held back until its stateful ops have run; and an op that runs those."""
    order = ProgramOrder(graph.scopes.subgraph)
    with graph.symbolically():
        with graph.scopes.using(order=order):
            returned = structure.map_structure(_as_result, body())
        with graph.control_dependencies(order.effects):
            tensors = [basic.identity(x) for x in nests.to_tensors(returned)]
            return nests.from_tensors(returned, tensors), basic.no_op()


def inline(graph: Graph, body: Callable[..., Any], given: Any, data: Sequence[Any]) -> Any:
    """Add the function's ops to what is being built, with `data` as tensors."""

    def call() -> Any:
        args, kwargs = arguments.with_data(given, map(convert_to_tensor, data))
        return body(*args, **kwargs)

    if graph.building_function or (graph.is_eager and not any_symbolic(data)):
        return structure.map_structure(_as_result, call())
    returned, done = build_in_order(graph, call)
    return done if returned is None else returned


class Trace:
    """The ops that one run of a Python function made."""

    def __init__(
        self,
        graph: Graph,
        name: str,
        body: Callable[..., Any],
        given: Any,
        specs: Sequence[TensorSpec],
    ) -> None:
        start = graph.version
        with graph.as_default(), graph.name_scope(name), graph.control_dependencies(None):
            self.inputs = [basic.placeholder(x.dtype, x.shape, x.name or "input") for x in specs]
            args, kwargs = arguments.with_data(given, iter(self.inputs))
            self.returned, done = build_in_order(graph, lambda: body(*args, **kwargs))
        # Fetching an op gives None.
        self.fetches = structure.map_structure(lambda x: done if x is None else x, self.returned)
        roots = [done, *(x.op for x in nests.to_tensors(self.returned))]
        if not structure.flatten(self.fetches):
            self.fetches = done
        self.variables = ambient.variables_behind(roots)
        self.new_variables = [x for x in self.variables if x.position > start]


class ConcreteFunction(Compiled):
    """One trace in one session. It takes the arrays among the arguments, as a flat list."""

    def __init__(self, trace: Trace, session: Session, data: Sequence[Any]) -> None:
        super().__init__([trace.fetches], trace.inputs, session)
        self.graph, self.structured_outputs = session.graph, trace.returned
        pairs = zip(trace.inputs, data, strict=True)
        feeds = {x: arguments.as_array(y) for x, y in pairs if not isinstance(y, TensorSpec)}
        ambient.initialize(session, trace.variables, feeds)


class EagerFunction(ConcreteFunction):
    """Under eager execution it takes tensors too, and gives them."""

    def __call__(self, *values: Any, out: Any = None) -> Any:
        graph = cast("EagerGraph", self.graph)
        graph.recorder.settle()
        results = super().__call__(*map(arguments.as_array, values), out=out)
        return graph.as_tensors(self.outputs, results)

    def _feeds(self, values: Sequence[Any]) -> dict[Tensor, Any]:
        return super()._feeds(list(map(arguments.as_array, values)))
