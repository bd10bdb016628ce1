"""Listing, initialising and updating variables."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import graphc as tf
from graphc.graph.graph import GraphKeys, name_scope
from graphc.graph.tensor import Operation, Tensor
from graphc.graph.variable import Variable
from graphc.ops.state import variables
from graphc.tf.basic import constant, group, no_op
from graphc.tf.collections import get_collection

__all__ = [
    "assert_variables_initialized",
    "assign",
    "assign_add",
    "assign_sub",
    "global_variables",
    "global_variables_initializer",
    "is_variable_initialized",
    "local_variables",
    "local_variables_initializer",
    "model_variables",
    "moving_average_variables",
    "report_uninitialized_variables",
    "trainable_variables",
    "variables_initializer",
]


def global_variables(scope: str | None = None) -> list[Variable]:
    return get_collection(GraphKeys.GLOBAL_VARIABLES, scope)


def local_variables(scope: str | None = None) -> list[Variable]:
    return get_collection(GraphKeys.LOCAL_VARIABLES, scope)


def model_variables(scope: str | None = None) -> list[Variable]:
    return get_collection(GraphKeys.MODEL_VARIABLES, scope)


def trainable_variables(scope: str | None = None) -> list[Variable]:
    return get_collection(GraphKeys.TRAINABLE_VARIABLES, scope)


def moving_average_variables(scope: str | None = None) -> list[Variable]:
    return get_collection(GraphKeys.MOVING_AVERAGE_VARIABLES, scope)


def variables_initializer(var_list: Iterable[Variable], name: str = "init") -> Operation:
    initializers = [variable.initializer for variable in var_list]
    return group(initializers, name=name) if initializers else no_op(name)


def global_variables_initializer() -> Operation:
    return variables_initializer(global_variables())


def local_variables_initializer() -> Operation:
    return variables_initializer(local_variables())


def is_variable_initialized(variable: Variable, name: str | None = None) -> Tensor:
    return variables.IsVariableInitialized(variable, name=name)


def _all_unless_given(var_list: Iterable[Variable] | None) -> list[Variable]:
    return global_variables() + local_variables() if var_list is None else list(var_list)


def report_uninitialized_variables(
    var_list: Iterable[Variable] | None = None, name: str = "report_uninitialized_variables"
) -> Tensor:
    """The names of the variables that have no value, as a vector of strings."""
    chosen = _all_unless_given(var_list)
    with name_scope(name, values=chosen):
        names = constant([variable.op.name for variable in chosen], tf.string)
        if not chosen:
            return names
        return tf.boolean_mask(names, ~tf.stack([is_variable_initialized(x) for x in chosen]))


def assert_variables_initialized(var_list: Iterable[Variable] | None = None) -> Tensor | None:
    """A tensor whose evaluation fails if one of the variables has no value."""
    reads = [variable.read_value() for variable in _all_unless_given(var_list)]
    with tf.control_dependencies(reads):
        return tf.stack([tf.rank(x) for x in reads]) if reads else None


def assign(
    ref: Any,
    value: Any,
    validate_shape: bool | None = None,
    use_locking: bool | None = None,
    name: str | None = None,
) -> Tensor:
    if isinstance(ref, Tensor) and hasattr(ref, "assign"):  # a slice of a variable
        return ref.assign(value, name=name)
    return variables.Assign(
        ref, value, validate_shape=validate_shape, use_locking=use_locking, name=name
    )


def assign_add(
    ref: Any, value: Any, use_locking: bool | None = None, name: str | None = None
) -> Tensor:
    return variables.AssignAdd(ref, value, use_locking=use_locking, name=name)


def assign_sub(
    ref: Any, value: Any, use_locking: bool | None = None, name: str | None = None
) -> Tensor:
    return variables.AssignSub(ref, value, use_locking=use_locking, name=name)
