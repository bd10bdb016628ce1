"""The session that Keras runs in, and the values of variables there."""

from __future__ import annotations

import types
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from graphc.eager.graph import EagerGraph
from graphc.graph import ambient, structure
from graphc.graph.graph import (
    Graph,
    get_default_session,
    graph_of,
    init_scope,
    reset_default_graph,
)
from graphc.graph.session import Session
from graphc.graph.tensor import Operation, Tensor
from graphc.graph.variable import Variable
from graphc.tf import basic, variables
from graphc.tf.variables.per_graph import kept_by_graph

__all__ = [
    "batch_get_value",
    "batch_set_value",
    "clear_session",
    "eval",
    "function",
    "get_session",
    "get_value",
    "manual_variable_initialization",
    "set_session",
    "set_value",
]

_keras = types.SimpleNamespace(initializes=True)


class _Unseen(list[Variable]):
    """Keras's variables that no session has been asked about yet."""


class _Setters(dict[Variable, tuple[Tensor, Operation]]):
    """For a variable, a placeholder and the op that assigns it."""


def track_variable(variable: Variable) -> None:
    """Have `get_session` initialise it, unless something else does first."""
    if not isinstance(variable.graph, EagerGraph):  # There, it has its value already.
        kept_by_graph(_Unseen, variable.graph).append(variable)


def _initialize(session: Session) -> None:
    unseen = kept_by_graph(_Unseen, session.graph)
    if unseen:
        with session.graph.as_default(), init_scope():
            ready = session.run([variables.is_variable_initialized(x) for x in unseen])
        session.run([x.initializer for x, has in zip(unseen, ready, strict=True) if not has])
        unseen.clear()


def _session_of(graph: Graph) -> Session:
    if (default := get_default_session()) is not None:
        return default
    return ambient.session_of(graph)


def get_session(op_input_list: Iterable[Any] = ()) -> Session:
    """The default session, or else the graph's own, with Keras's variables initialised."""
    session = _session_of(graph_of(op_input_list))
    if _keras.initializes:
        _initialize(session)
    return session


def set_session(session: Session) -> None:
    session.graph.own_session = session


def clear_session() -> None:
    reset_default_graph()


def manual_variable_initialization(value: bool) -> None:
    _keras.initializes = not value


def _is_eager_variable(x: Any) -> bool:
    return isinstance(x, Variable) and x.graph.is_eager


def batch_get_value(tensors: Sequence[Any]) -> list[Any]:
    if all(getattr(x, "is_value", False) or _is_eager_variable(x) for x in tensors):
        return [x.numpy() for x in tensors]
    return get_session(tensors).run(list(tensors))


def get_value(x: Any) -> Any:
    return batch_get_value([x])[0] if isinstance(x, Tensor | Variable) else x


eval = get_value


def _setter(variable: Variable) -> tuple[Tensor, Operation]:
    setters = kept_by_graph(_Setters, variable.graph)
    if variable not in setters:
        with variable.graph.as_default(), init_scope():
            value = basic.placeholder(variable.dtype.base_dtype, variable.shape)
            setters[variable] = value, variable.assign(value, read_value=False)
    return setters[variable]


def batch_set_value(tuples: Iterable[tuple[Variable, Any]]) -> None:
    feeds, assignments = {}, []
    for variable, value in tuples:
        if _is_eager_variable(variable):
            variable.assign(np.asarray(value, variable.dtype.as_numpy_dtype))
            continue
        placeholder, assignment = _setter(variable)
        feeds[placeholder] = np.asarray(value, placeholder.dtype.as_numpy_dtype)
        assignments.append(assignment)
    if assignments:
        get_session(assignments).run(assignments, feeds)


def set_value(x: Variable, value: Any) -> None:
    batch_set_value([(x, value)])


class function:
    """A callable from values of `inputs` to those of `outputs`. Updates follow the outputs."""

    def __init__(
        self,
        inputs: Any,
        outputs: Any,
        updates: Iterable[Any] | None = None,
        name: str | None = None,
    ) -> None:
        self.inputs, self.outputs, self.name = structure.flatten(inputs), outputs, name
        results = structure.flatten(outputs)
        graph = graph_of([self.inputs, results])
        with graph.as_default(), graph.symbolically(), graph.control_dependencies(results[:1]):
            done = [variables.assign(*x) if isinstance(x, tuple) else x for x in updates or ()]
            self.updates_op = basic.group(done)

    def __call__(self, inputs: Any) -> Any:
        values = (
            structure.flatten(inputs) if isinstance(inputs, dict) else structure.as_list(inputs)
        )
        pairs = zip(self.inputs, values, strict=False)
        # A learning phase that was set is a number, which takes no feed.
        feeds = {x: value for x, value in pairs if value is not None and not isinstance(x, int)}
        return get_session([self.updates_op]).run([self.outputs, self.updates_op], feeds)[0]
