"""The learning phase: whether layers that are not told otherwise are training."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from graphc.graph import dtypes
from graphc.graph.conversion import convert_to_tensor
from graphc.graph.graph import init_scope, name_scope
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


def learning_phase() -> Any:
    """The value that was set, or else a placeholder that is false unless it is fed."""
    phase = kept_by_graph(_Phase)
    if phase.fixed is not None:
        return phase.fixed
    if phase.placeholder is None:
        with init_scope(), name_scope(""):
            phase.placeholder = basic.placeholder_with_default(False, (), "keras_learning_phase")
    return phase.placeholder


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


def constant_value(pred: Any) -> bool | None:
    """The truth of `pred`, or None if only a run can tell."""
    if isinstance(pred, Tensor | Variable):
        return bool(pred.op.attributes["value"]) if pred.op.type == "Const" else None
    if not isinstance(pred, int | np.bool_ | np.integer):
        raise TypeError(f"The condition must be a tensor, a bool, 1 or 0, not {pred!r}")
    return bool(pred)


def smart_cond(
    pred: Any, true_fn: Callable[[], Any], false_fn: Callable[[], Any], name: str | None = None
) -> Any:
    """A `cond` that builds only one branch if the condition is known."""
    known = constant_value(pred)
    if known is None:
        return control.cond(math.cast(pred, dtypes.bool), true_fn, false_fn, name=name)
    return true_fn() if known else false_fn()


def _deferred(expression: Any) -> Callable[[], Any]:
    return expression if callable(expression) else lambda: expression


def switch(condition: Any, then_expression: Any, else_expression: Any) -> Any:
    """A condition with axes chooses along the leading axes of the expressions."""
    then_fn, else_fn = _deferred(then_expression), _deferred(else_expression)
    if not isinstance(condition, Tensor | Variable) or not condition.shape.rank:
        return smart_cond(condition, then_fn, else_fn)
    chosen = convert_to_tensor(then_fn())
    missing = len(chosen.shape) - condition.shape.rank
    if missing < 0:
        raise ValueError(f"The condition {condition} has more axes than the expression {chosen}")
    condition = math.cast(condition, dtypes.bool)[(..., *[None] * missing)]
    return arrays.where_v2(condition, chosen, else_fn())


def in_train_phase(x: Any, alt: Any, training: Any = None) -> Any:
    return switch(learning_phase() if training is None else training, x, alt)


def in_test_phase(x: Any, alt: Any, training: Any = None) -> Any:
    return in_train_phase(alt, x, training)
