"""The learning phase: whether layers that are not told otherwise are training."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from graphc.graph import dtypes
from graphc.graph.conversion import convert_to_tensor
from graphc.graph.graph import Graph, get_default_graph, init_scope, name_scope
from graphc.graph.tensor import Tensor
from graphc.graph.variable import Variable
from graphc.tf import arrays, basic, control, math
from graphc.tf.keras.backend.settings import one_of
from graphc.tf.variables.per_graph import kept_by_graph

__all__ = [
    "in_test_phase",
    "in_train_phase",
    "learning_phase",
    "learning_phase_scope",
    "set_learning_phase",
    "switch",
]


class _Phase:
    fixed: int | None = None
    placeholder: Tensor | None = None
    # The phase defaults to whether this vector has elements. Steps are compiled for the shapes that
    # they are fed, so one that trains this way has no branches left.
    switch: Tensor | None = None


def learning_phase() -> Any:
    """The value that was set, or else false: in a graph, a placeholder that can be fed."""
    phase = kept_by_graph(_Phase)
    if phase.fixed is not None:
        return phase.fixed
    if (graph := get_default_graph()).is_eager:
        return 0
    if phase.placeholder is None:
        with init_scope(), graph.symbolically(), name_scope(""):
            phase.switch = basic.placeholder_with_default(
                np.zeros(0, bool), [None], "keras_fitting"
            )
            is_on = arrays.size(phase.switch) > 0
            phase.placeholder = basic.placeholder_with_default(is_on, (), "keras_learning_phase")
    return phase.placeholder


def training_feeds(graph: Graph) -> dict[Tensor, Any]:
    switch = kept_by_graph(_Phase, graph).switch
    return {} if switch is None else {switch: np.ones(1, bool)}


def set_learning_phase(value: int) -> None:
    kept_by_graph(_Phase).fixed = one_of("learning phase", value, 0, 1)


@contextlib.contextmanager
def learning_phase_scope(value: int) -> Iterator[None]:
    phase = kept_by_graph(_Phase)
    before = phase.fixed
    set_learning_phase(value)
    try:
        yield
    finally:
        phase.fixed = before


def as_condition(flag: Any) -> Any:
    """Keras takes numbers of any type for truth values."""
    return math.cast(flag, dtypes.bool) if isinstance(flag, Tensor | Variable) else bool(flag)


def _deferred(expression: Any) -> Callable[[], Any]:
    return expression if callable(expression) else lambda: expression


def switch(condition: Any, then_expression: Any, else_expression: Any) -> Any:
    """A condition with axes chooses along the leading axes of the expressions."""
    then_fn, else_fn = _deferred(then_expression), _deferred(else_expression)
    if not isinstance(condition, Tensor | Variable) or not condition.shape.rank:
        return control.smart_cond(as_condition(condition), then_fn, else_fn)
    chosen = convert_to_tensor(then_fn())
    missing = len(chosen.shape) - condition.shape.rank
    if missing < 0:
        raise ValueError(f"The condition {condition} has more axes than the expression {chosen}")
    condition = as_condition(condition)[(..., *[None] * missing)]
    return arrays.where_v2(condition, chosen, else_fn())


def in_train_phase(x: Any, alt: Any, training: Any = None) -> Any:
    return switch(learning_phase() if training is None else training, x, alt)


def in_test_phase(x: Any, alt: Any, training: Any = None) -> Any:
    return in_train_phase(alt, x, training)
