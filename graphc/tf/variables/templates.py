"""`tf.make_template`: a function that makes its variables once, and shares them after that."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from graphc.graph.variable import Variable
from graphc.tf.variables import state
from graphc.tf.variables.scopes import VariableScope, variable_scope

__all__ = ["make_template"]


class Template:
    def __init__(
        self, name: str, func: Callable[..., Any], first_scope: variable_scope, now: bool
    ) -> None:
        self.name = name
        self.func = func
        self._first_scope = first_scope
        self._has_run = False
        self.variable_scope: VariableScope | None = None
        if now:
            with first_scope as self.variable_scope:
                pass

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if self.variable_scope is None:
            with self._first_scope as self.variable_scope:
                return self._call(*args, **kwargs)
        with variable_scope(self.variable_scope, reuse=self._has_run):
            return self._call(*args, **kwargs)

    def _call(self, *args: Any, **kwargs: Any) -> Any:
        count = len(state.trainable_variables())
        result = self.func(*args, **kwargs)
        if self._has_run and (new := state.trainable_variables()[count:]):
            raise ValueError(
                f"Trainable variable created when calling a template after the first time: {new}. "
                "Use tf.get_variable, not tf.Variable."
            )
        self._has_run = True
        return result

    @property
    def variable_scope_name(self) -> str | None:
        return self.variable_scope.qualify("") if self.variable_scope else None

    def _own(self, listing: Callable[[str | None], list[Variable]]) -> list[Variable]:
        return listing(self.variable_scope_name) if self._has_run else []

    @property
    def trainable_variables(self) -> list[Variable]:
        return self._own(state.trainable_variables)

    @property
    def global_variables(self) -> list[Variable]:
        return self._own(state.global_variables)

    @property
    def local_variables(self) -> list[Variable]:
        return self._own(state.local_variables)

    @property
    def variables(self) -> list[Variable]:
        return self.global_variables + self.local_variables

    @property
    def non_trainable_variables(self) -> list[Variable]:
        return [x for x in self.global_variables if not x.trainable]

    weights, trainable_weights = variables, trainable_variables
    non_trainable_weights = non_trainable_variables


def make_template(
    name_: str,
    func_: Callable[..., Any],
    create_scope_now_: bool = False,
    unique_name_: str | None = None,
    custom_getter_: Callable[..., Any] | None = None,
    **kwargs: Any,
) -> Template:
    if name_ is None:
        raise ValueError("name cannot be None.")
    scope = variable_scope(
        unique_name_,
        name_,
        custom_getter=custom_getter_,
        auxiliary_name_scope=not create_scope_now_,
    )
    func = functools.partial(func_, **kwargs) if kwargs else func_
    return Template(name_, func, scope, create_scope_now_)
