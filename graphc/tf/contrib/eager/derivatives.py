"""Functions from a function to its gradients."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from typing import Any

from graphc.graph.conversion import convert_to_tensor
from graphc.tf import basic
from graphc.tf.tapes import GradientTape

Function = Callable[..., Any]


def _result_of(f: Function, *args: Any, **kwargs: Any) -> Any:
    if (result := f(*args, **kwargs)) is None:
        raise ValueError(f"Cannot differentiate {f!r}, which returns None. Is a `return` missing?")
    return result


def _without_value(function: Function) -> Function:
    return lambda *args, **kwargs: function(*args, **kwargs)[1]


def implicit_value_and_gradients(f: Function) -> Function:
    """The result gives `f`'s value, and a gradient with each trainable variable that `f` used."""

    def differentiate(*args: Any, **kwargs: Any) -> tuple[Any, list[tuple[Any, Any]]]:
        with GradientTape() as tape:
            value = _result_of(f, *args, **kwargs)
        if not (variables := tape.watched_variables()):
            raise ValueError(f"No trainable variables were accessed while {f!r} was computed.")
        return value, list(zip(tape.gradient(value, variables), variables, strict=True))

    return differentiate


def implicit_gradients(f: Function) -> Function:
    return _without_value(implicit_value_and_gradients(f))


def _positions(f: Function, params: Sequence[int | str]) -> list[int]:
    names = list(inspect.signature(f).parameters)
    return [names.index(x) if isinstance(x, str) else x for x in params]


def value_and_gradients_function(
    f: Function, params: Sequence[int | str] | None = None
) -> Function:
    """`params` are the names or places of the arguments to differentiate by; by default, all."""

    def differentiate(*args: Any, dy: Any = None) -> tuple[Any, list[Any]]:
        positions = range(len(args)) if params is None else _positions(f, params)
        with GradientTape() as tape:
            # Copies, so that a tensor given twice has a gradient for each place.
            sources = {at: basic.identity(convert_to_tensor(args[at])) for at in positions}
            tape.watch(sources)
            value = _result_of(f, *(sources.get(at, x) for at, x in enumerate(args)))
        return value, tape.gradient(value, [sources[at] for at in positions], dy)

    return differentiate


def gradients_function(f: Function, params: Sequence[int | str] | None = None) -> Function:
    return _without_value(value_and_gradients_function(f, params))
