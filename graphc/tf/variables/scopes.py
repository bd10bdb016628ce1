"""`tf.variable_scope` and `tf.get_variable`: variables that are found by name."""

from __future__ import annotations

import contextlib
import copy
import dataclasses
import functools
import threading
from collections.abc import Callable, Iterator
from typing import Any

from graphc.graph import dtypes
from graphc.graph.collections import GraphKeys
from graphc.graph.conversion import first_tensor, to_array
from graphc.graph.graph import get_default_graph, graph_of, name_scope
from graphc.graph.variable import Variable, VariableAggregation, VariableSynchronization
from graphc.tf.variables.named import AUTO_REUSE, ReuseMode, find_or_create
from graphc.tf.variables.per_graph import kept_by_graph

__all__ = [
    "AUTO_REUSE",
    "VariableScope",
    "create_partitioned_variables",
    "get_local_variable",
    "get_variable",
    "get_variable_scope",
    "no_regularizer",
    "variable_op_scope",
    "variable_scope",
]

Getter = Callable[..., Any]


def _setter(field: str) -> Callable[[VariableScope, Any], None]:
    return lambda self, value: setattr(self, field, value)


@dataclasses.dataclass(eq=False)
class VariableScope:
    """A prefix for variables' names, and defaults for `get_variable`."""

    reuse: bool | ReuseMode = False
    name: str = ""
    initializer: Any = None
    regularizer: Any = None
    caching_device: Any = None
    partitioner: Any = None
    custom_getter: Getter | None = None
    original_name_scope: str = ""
    dtype: Any = dtypes.float32
    use_resource: bool | None = None
    constraint: Any = None

    set_initializer = _setter("initializer")
    set_regularizer = _setter("regularizer")
    set_caching_device = _setter("caching_device")
    set_partitioner = _setter("partitioner")
    set_custom_getter = _setter("custom_getter")
    set_dtype = _setter("dtype")
    set_use_resource = _setter("use_resource")

    def reuse_variables(self) -> None:
        self.reuse = True

    def qualify(self, name: str) -> str:
        return f"{self.name}/{name}" if self.name else name

    def get_collection(self, name: Any) -> list[Any]:
        return get_default_graph().get_collection(name, self.qualify(""))

    def trainable_variables(self) -> list[Variable]:
        return self.get_collection(GraphKeys.TRAINABLE_VARIABLES)

    def global_variables(self) -> list[Variable]:
        return self.get_collection(GraphKeys.GLOBAL_VARIABLES)

    def local_variables(self) -> list[Variable]:
        return self.get_collection(GraphKeys.LOCAL_VARIABLES)


class _OpenScopes(threading.local):
    def __init__(self) -> None:
        self.current = VariableScope()
        # The names that `default_name` must avoid. Leaving a scope frees those inside it.
        self.opened: set[str] = set()

    def unused(self, prefix: str) -> str:
        name, count = prefix, 0
        while self.current.qualify(name) in self.opened:
            count += 1
            name = f"{prefix}_{count}"
        return name

    @contextlib.contextmanager
    def entered(self, scope: VariableScope, is_revisit: bool) -> Iterator[None]:
        self.opened.add(scope.name)
        outer, before = self.current, set(self.opened) if is_revisit else None
        self.current = scope
        try:
            yield
        finally:
            self.current, inside = outer, f"{scope.name}/"
            self.opened = before or {x for x in self.opened if not x.startswith(inside)}


def repeating_scopes(reuse: bool) -> contextlib.AbstractContextManager[None]:
    """For another thread to go on from this one's scopes. Those that `reuse` repeat the first's names."""
    scopes = kept_by_graph(_OpenScopes)
    current, opened = copy.copy(scopes.current), set(scopes.opened) if reuse else scopes.opened

    @contextlib.contextmanager
    def entered() -> Iterator[None]:
        scopes.current, scopes.opened = current, opened
        with variable_scope(current, reuse=reuse, auxiliary_name_scope=False):
            scopes.opened = opened
            yield

    return entered()


def get_variable_scope() -> VariableScope:
    return kept_by_graph(_OpenScopes).current


def _chained(inner: Getter | None, outer: Getter | None) -> Getter | None:
    if inner is None or outer is None:
        return inner or outer
    return lambda getter, *args, **kwargs: inner(functools.partial(outer, getter), *args, **kwargs)


class variable_scope(contextlib.ContextDecorator):
    """Enter a scope inside the current one by name, or go back to one that was entered before."""

    def __init__(
        self,
        name_or_scope: str | VariableScope | None,
        default_name: str | None = None,
        values: Any = None,
        initializer: Any = None,
        regularizer: Any = None,
        caching_device: Any = None,
        partitioner: Any = None,
        custom_getter: Getter | None = None,
        reuse: bool | ReuseMode | None = None,
        dtype: Any = None,
        use_resource: bool | None = None,
        constraint: Any = None,
        auxiliary_name_scope: bool = True,
    ) -> None:
        if name_or_scope is None and default_name is None:
            raise TypeError("If default_name is None then name_or_scope is required")
        if not isinstance(name_or_scope, str | VariableScope | None):
            raise TypeError("name_or_scope must be a string or a VariableScope.")
        if not isinstance(reuse, bool | ReuseMode | None):
            raise ValueError("The reuse parameter must be True, False, None or tf.AUTO_REUSE.")
        if name_or_scope is None and reuse:
            raise ValueError("reuse cannot be used without a name_or_scope")
        self._target, self._default_name, self._values = name_or_scope, default_name, values
        self._custom_getter, self._names_ops = custom_getter, auxiliary_name_scope
        settings = {
            "initializer": initializer,
            "regularizer": regularizer,
            "caching_device": caching_device,
            "partitioner": partitioner,
            "reuse": reuse or None,  # False cannot undo an outer scope's reuse.
            "dtype": dtype,
            "use_resource": use_resource,
            "constraint": constraint,
        }
        self._settings = {key: value for key, value in settings.items() if value is not None}
        self._entries: list[contextlib.AbstractContextManager[VariableScope]] = []

    @contextlib.contextmanager
    def _entered(self) -> Iterator[VariableScope]:
        target = self._target
        label = target.name.rpartition("/")[2] if isinstance(target, VariableScope) else target
        with graph_of(self._values or ()).as_default() as graph:
            here = graph.get_name_scope() and f"{graph.get_name_scope()}/"
            stays = label == "" or not self._names_ops
            with name_scope(here if stays else label, self._default_name) as op_prefix:
                scopes = kept_by_graph(_OpenScopes)
                if isinstance(target, VariableScope):
                    base = target
                else:
                    own = scopes.unused(str(self._default_name)) if target is None else target
                    name = scopes.current.qualify(own)
                    base = dataclasses.replace(
                        scopes.current, name=name, original_name_scope=op_prefix
                    )
                getter = _chained(self._custom_getter, base.custom_getter)
                scope = dataclasses.replace(base, custom_getter=getter, **self._settings)
                with scopes.entered(scope, base is target):
                    yield scope

    def __enter__(self) -> VariableScope:
        self._entries.append(self._entered())
        return self._entries[-1].__enter__()

    def __exit__(self, *exception: Any) -> None:
        self._entries.pop().__exit__(None, None, None)


def variable_op_scope(
    values: Any, name_or_scope: Any, default_name: str | None = None, *args: Any, **kwargs: Any
) -> variable_scope:
    return variable_scope(name_or_scope, default_name, values, *args, **kwargs)


def get_variable(
    name: str,
    shape: Any = None,
    dtype: Any = None,
    initializer: Any = None,
    regularizer: Any = None,
    trainable: bool | None = None,
    collections: Any = None,
    caching_device: Any = None,
    partitioner: Any = None,
    validate_shape: bool = True,
    use_resource: bool | None = None,
    custom_getter: Getter | None = None,
    constraint: Any = None,
    synchronization: VariableSynchronization = VariableSynchronization.AUTO,
    aggregation: VariableAggregation = VariableAggregation.NONE,
) -> Any:
    if dtype is not None and initializer is not None and not callable(initializer):
        member = first_tensor(initializer)
        found = dtypes.as_dtype((to_array(initializer) if member is None else member).dtype)
        if found.base_dtype is not dtypes.as_dtype(dtype).base_dtype:
            raise ValueError(
                f"Initializer type {found!r} and explicit dtype {dtype!r} don't match."
            )
    scope = get_variable_scope()
    inherited = {
        "dtype": dtype,
        "initializer": initializer,
        "regularizer": regularizer,
        "caching_device": caching_device,
        "partitioner": partitioner,
        "use_resource": use_resource,
        "constraint": constraint,
    }
    options = {key: getattr(scope, key) if x is None else x for key, x in inherited.items()}
    if trainable is None:
        trainable = synchronization is not VariableSynchronization.ON_READ
    custom = custom_getter or scope.custom_getter
    getter = functools.partial(custom, getter=find_or_create) if custom else find_or_create
    with name_scope(""):
        return getter(
            name=scope.qualify(name),
            shape=[shape] if isinstance(shape, int) else shape,
            reuse=scope.reuse,
            trainable=trainable,
            collections=collections,
            validate_shape=validate_shape,
            synchronization=synchronization,
            aggregation=aggregation,
            **options,
        )


def get_local_variable(name: str, *args: Any, collections: Any = None, **kwargs: Any) -> Any:
    kwargs.update(trainable=False, collections=[*(collections or ()), GraphKeys.LOCAL_VARIABLES])
    return get_variable(name, *args, **kwargs)


def no_regularizer(variable: Variable) -> None:
    """Overrides a scope's regulariser with none."""


def create_partitioned_variables(
    shape: Any,
    slicing: Any,
    initializer: Any,
    dtype: Any = dtypes.float32,
    trainable: bool = True,
    collections: Any = None,
    name: str | None = None,
    reuse: bool | None = None,
) -> list[Variable]:
    with variable_scope(name, "PartitionedVariable", reuse=reuse) as scope, name_scope(""):
        whole = find_or_create(
            scope.name,
            shape if callable(initializer) else None,
            dtype,
            initializer,
            reuse=scope.reuse,
            trainable=trainable,
            collections=collections,
            partitioner=lambda **_: slicing,
        )
    return list(whole)
