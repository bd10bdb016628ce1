"""`tf.Module`: an object that knows the variables and the modules among its attributes."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from typing import Any

from graphc.graph import structure
from graphc.graph.graph import name_scope
from graphc.graph.variable import Variable
from graphc.tf.keras.engine.layer import Layer, to_snake_case
from graphc.tf.train.object_graphs import Trackable


def _contents(module: Any, seen: set[int]) -> Iterator[Any]:
    """A module's own variables and modules, by the names of its attributes, and then theirs."""
    own = module.weights if isinstance(module, Layer) else structure.flatten(vars(module))
    new = {id(x): x for x in own if isinstance(x, Variable | Module | Layer) and id(x) not in seen}
    seen.update(new)
    yield from new.values()
    for inner in new.values():
        yield from () if isinstance(inner, Variable) else _contents(inner, seen)


class Module(Trackable):
    def __init__(self, name: str | None = None) -> None:
        self._name = name or to_snake_case(type(self).__name__)
        if not self._name.isidentifier():
            raise ValueError(f"A module's name must be a Python identifier, unlike {name!r}")
        with name_scope(self._name) as self._scope_name:
            pass

    name = property(lambda self: self._name)
    name_scope = property(lambda self: name_scope(self._scope_name))

    @property
    def variables(self) -> tuple[Variable, ...]:
        return tuple(x for x in _contents(self, {id(self)}) if isinstance(x, Variable))

    @property
    def trainable_variables(self) -> tuple[Variable, ...]:
        return tuple(x for x in self.variables if x.trainable)

    @property
    def submodules(self) -> tuple[Any, ...]:
        return tuple(x for x in _contents(self, {id(self)}) if not isinstance(x, Variable))

    @classmethod
    def with_name_scope(cls, method: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(method)
        def scoped(self: Module, *args: Any, **kwargs: Any) -> Any:
            with self.name_scope:
                return method(self, *args, **kwargs)

        return scoped
