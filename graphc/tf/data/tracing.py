"""A user's Python function as a subgraph, for a dataset to apply."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from graphc.graph.graph import get_default_graph
from graphc.graph.subgraph import Subgraph
from graphc.ops.control.build import add_parameter
from graphc.tf.data import specs


class Traced(NamedTuple):
    subgraph: Subgraph
    # Those of its results.
    specs: Any


def trace(function: Callable[..., Any], parameters: Any) -> Traced:
    """A plain tuple of `parameters` is spread over the function's arguments."""
    graph = get_default_graph()
    subgraph = Subgraph(graph)
    with graph.name_scope("dataset_function"):
        for spec in specs.leaves(parameters):
            add_parameter(subgraph, spec.packed.dtype, spec.packed.shape, graph.unique_name("args"))
        with subgraph.entered():
            arguments = specs.unpack(parameters, subgraph.parameters)
            returned = function(*arguments) if type(arguments) is tuple else function(arguments)
            try:
                found, results = specs.pack(tuple(returned) if type(returned) is list else returned)
            except (TypeError, ValueError) as error:
                raise TypeError(
                    f"A dataset's function cannot return {returned!r}: {error}"
                ) from None
    subgraph.close(results)
    return Traced(subgraph, found)


def trace_with_state(
    function: Callable[..., Any], state: Any, element: Any, new_state: Callable[[Any], Any]
) -> Traced:
    """Traced again with looser shapes, until the state that it gives fits the state that it takes."""
    while True:
        traced = trace(function, (state, element))
        wider = specs.covering(state, new_state(traced.specs), "The old and the new state")
        if wider == state:
            return traced
        state = wider
