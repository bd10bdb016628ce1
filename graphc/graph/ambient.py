"""The session that code runs in when the program names none: the default one, or the graph's own."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from graphc.graph.graph import Graph, get_default_session
from graphc.graph.session import Session
from graphc.graph.subgraph import ancestors, walk
from graphc.graph.tensor import Operation, Tensor


def session_of(graph: Graph) -> Session:
    default: Session | None = get_default_session()
    if default is not None and default.graph is graph:
        return default
    if graph.own_session is None:
        graph.own_session = Session(graph=graph)
    return graph.own_session


def variables_behind(roots: Iterable[Operation]) -> list[Operation]:
    tensors = (x for op in walk(ancestors(roots, lambda _: True)) for x in op.outputs)
    return list(dict.fromkeys(x.variable for x in tensors if x.variable))


def initialize(
    session: Session, variables: Iterable[Operation], feeds: Mapping[Tensor, Any] | None = None
) -> None:
    """Give first values to those that have none, and to the variables that those values come from."""
    initializers: dict[Operation, Operation] = {}
    pending = list(variables)
    while pending:
        variable = pending.pop()
        if variable not in initializers and session.store.get(variable) is None:
            # A variable is made together with its initialiser, so that is its first assignment.
            for op in [x for x in variable.outputs[0].consumer_list if x.type == "Assign"][:1]:
                initializers[variable] = op
                pending += variables_behind([op])
    if initializers:
        needed = set(ancestors(initializers.values(), lambda _: True))
        fed = {x: value for x, value in (feeds or {}).items() if x.op in needed}
        session.run(list(initializers.values()), fed)


def value_of(variable: Operation) -> Any:
    session = session_of(variable.graph)
    initialize(session, [variable])
    return session.current_value(variable)
