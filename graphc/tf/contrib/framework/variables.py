"""Making a model's variables, and finding them by name."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterable
from typing import Any

from graphc.graph.collections import GraphKeys
from graphc.graph.graph import get_default_graph
from graphc.graph.variable import Variable
from graphc.tf.collections import get_collection, get_collection_ref
from graphc.tf.contrib.framework.scopes import add_arg_scope
from graphc.tf.variables import VariableScope, get_variable


def model_collections(collections: Iterable[Any] | None) -> list[Any]:
    return [*(collections or ()), GraphKeys.GLOBAL_VARIABLES, GraphKeys.MODEL_VARIABLES]


@add_arg_scope
def variable(
    name: str,
    shape: Any = None,
    dtype: Any = None,
    initializer: Any = None,
    regularizer: Any = None,
    trainable: bool = True,
    collections: Any = None,
    caching_device: Any = None,
    device: Any = None,
    partitioner: Any = None,
    **options: Any,
) -> Any:
    with get_default_graph().device(device) if device else contextlib.nullcontext():
        return get_variable(
            name,
            shape,
            dtype,
            initializer,
            regularizer,
            trainable,
            collections,
            caching_device,
            partitioner,
            **options,
        )


@add_arg_scope
def model_variable(
    name: str,
    shape: Any = None,
    dtype: Any = "float32",
    initializer: Any = None,
    regularizer: Any = None,
    trainable: bool = True,
    collections: Any = None,
    **options: Any,
) -> Any:
    collections = model_collections(collections)
    return variable(
        name,
        shape=shape,
        dtype=dtype,
        initializer=initializer,
        regularizer=regularizer,
        trainable=trainable,
        collections=collections,
        **options,
    )


def _untrained(collection: str) -> Any:
    def make(
        initial_value: Any, validate_shape: bool = True, name: Any = None, use_resource: Any = None
    ) -> Variable:
        return Variable(
            initial_value, False, [collection], validate_shape, name=name, use_resource=use_resource
        )

    return make


local_variable = _untrained(GraphKeys.LOCAL_VARIABLES)
global_variable = _untrained(GraphKeys.GLOBAL_VARIABLES)


def add_model_variable(var: Variable) -> None:
    if var not in (collection := get_collection_ref(GraphKeys.MODEL_VARIABLES)):
        collection.append(var)


def get_variables(
    scope: Any = None, suffix: str | None = None, collection: str = GraphKeys.GLOBAL_VARIABLES
) -> list[Variable]:
    """`scope` and `suffix` are regular expressions, for the two ends of a name."""
    pattern = scope.name if isinstance(scope, VariableScope) else scope
    if suffix is not None:
        pattern = f"{pattern or ''}.*{suffix}{'' if ':' in suffix else ':'}"
    return get_collection(collection, pattern)


def get_model_variables(scope: Any = None, suffix: str | None = None) -> list[Variable]:
    return get_variables(scope, suffix, GraphKeys.MODEL_VARIABLES)


def get_local_variables(scope: Any = None, suffix: str | None = None) -> list[Variable]:
    return get_variables(scope, suffix, GraphKeys.LOCAL_VARIABLES)


def get_trainable_variables(scope: Any = None, suffix: str | None = None) -> list[Variable]:
    return get_variables(scope, suffix, GraphKeys.TRAINABLE_VARIABLES)


def get_variables_by_suffix(suffix: str, scope: Any = None) -> list[Variable]:
    return get_variables(scope, suffix)


def get_variables_by_name(given_name: str, scope: Any = None) -> list[Variable]:
    return get_variables(scope, f"/{given_name}:|^{given_name}:")


def get_unique_variable(var_op_name: str) -> Variable:
    for found in get_variables():
        if found.op.name == var_op_name:
            return found
    raise ValueError(f"There is no variable named {var_op_name}")


def get_variables_to_restore(include: Any = None, exclude: Any = None) -> list[Variable]:
    for scopes in (include, exclude):
        if not isinstance(scopes, list | tuple | None):
            raise TypeError(f"include and exclude are lists of scopes, not {scopes!r}")
    excluded = {x for scope in exclude or () for x in get_variables(scope)}
    scopes = [None] if include is None else include
    return [x for scope in scopes for x in get_variables(scope) if x not in excluded]


def get_variable_full_name(var: Variable) -> str:
    """The name that a checkpoint has it under."""
    return var._save_slice_info.full_name if var._save_slice_info else var.op.name


def filter_variables(
    var_list: Iterable[Variable],
    include_patterns: Any = None,
    exclude_patterns: Any = None,
    reg_search: bool = True,
) -> list[Variable]:
    def matches(var: Variable, patterns: Iterable[str]) -> bool:
        return any((re.search if reg_search else re.match)(x, var.name) for x in patterns)

    included = [x for x in var_list if include_patterns is None or matches(x, include_patterns)]
    return [x for x in included if not matches(x, exclude_patterns or ())]
