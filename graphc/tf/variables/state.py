"""Listing, initialising and updating variables."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from graphc.graph import dtypes
from graphc.graph.collections import GraphKeys
from graphc.graph.conversion import convert_to_tensor
from graphc.graph.graph import control_dependencies, name_scope
from graphc.graph.registry import OpDef
from graphc.graph.tensor import Operation, Tensor
from graphc.graph.variable import Variable
from graphc.ops.state import scatter, variables
from graphc.tf.arrays import creation, indexing, joining, shapes
from graphc.tf.basic import constant, group, no_op
from graphc.tf.collections import get_collection

__all__ = [
    "assert_variables_initialized",
    "assign",
    "assign_add",
    "assign_sub",
    "batch_scatter_update",
    "count_up_to",
    "global_variables",
    "global_variables_initializer",
    "is_variable_initialized",
    "local_variables",
    "local_variables_initializer",
    "model_variables",
    "moving_average_variables",
    "report_uninitialized_variables",
    "scatter_add",
    "scatter_div",
    "scatter_max",
    "scatter_min",
    "scatter_mul",
    "scatter_nd_add",
    "scatter_nd_max",
    "scatter_nd_min",
    "scatter_nd_sub",
    "scatter_nd_update",
    "scatter_sub",
    "scatter_update",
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
        names = constant([variable.op.name for variable in chosen], dtypes.string)
        if not chosen:
            return names
        return indexing.boolean_mask(
            names, ~joining.stack([is_variable_initialized(x) for x in chosen])
        )


def assert_variables_initialized(var_list: Iterable[Variable] | None = None) -> Tensor | None:
    """A tensor whose evaluation fails if one of the variables has no value."""
    reads = [variable.read_value() for variable in _all_unless_given(var_list)]
    with control_dependencies(reads):
        return joining.stack([shapes.rank(x) for x in reads]) if reads else None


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


def count_up_to(ref: Any, limit: int, name: str | None = None) -> Tensor:
    return variables.CountUpTo(ref, limit=limit, name=name)


def _scatter(definition: OpDef, locks: bool = False) -> Callable[..., Tensor]:
    def function(
        ref: Any, indices: Any, updates: Any, use_locking: bool = locks, name: str | None = None
    ) -> Tensor:
        return definition(ref, indices, updates, use_locking=use_locking, name=name)

    return function


scatter_update = _scatter(scatter.SCATTER["Update"], locks=True)
scatter_add = _scatter(scatter.SCATTER["Add"])
scatter_sub = _scatter(scatter.SCATTER["Sub"])
scatter_mul = _scatter(scatter.SCATTER["Mul"])
scatter_div = _scatter(scatter.SCATTER["Div"])
scatter_min = _scatter(scatter.SCATTER["Min"])
scatter_max = _scatter(scatter.SCATTER["Max"])
scatter_nd_update = _scatter(scatter.SCATTER_ND["Update"], locks=True)
scatter_nd_add = _scatter(scatter.SCATTER_ND["Add"])
scatter_nd_sub = _scatter(scatter.SCATTER_ND["Sub"])
scatter_nd_min = _scatter(scatter.SCATTER_ND["Min"])
scatter_nd_max = _scatter(scatter.SCATTER_ND["Max"])


def batch_scatter_update(
    ref: Any, indices: Any, updates: Any, use_locking: bool = True, name: str | None = None
) -> Tensor:
    """All axes of `indices` but the last pair up with the variable's leading axes."""
    with name_scope(name, "batch_scatter_update", [ref, indices, updates]):
        indices = convert_to_tensor(indices, name="indices")
        shape = shapes.shape(indices, out_type=indices.dtype)
        ranges = [creation.range(shape[axis]) for axis in range(len(indices.shape))]
        batch = creation.meshgrid(*ranges, indexing="ij")[:-1]
        return scatter_nd_update(ref, joining.stack([*batch, indices], -1), updates, use_locking)
