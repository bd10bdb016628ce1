"""Keras objects as names and configurations, and back."""

from __future__ import annotations

import contextlib
import inspect
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from graphc.graph.dtypes import DType
from graphc.graph.shapes import Dimension, TensorShape

_custom_objects: dict[str, Any] = {}


def get_custom_objects() -> dict[str, Any]:
    """The user's classes and functions by name. They come before those of Keras."""
    return _custom_objects


@contextlib.contextmanager
def custom_object_scope(*objects: Mapping[str, Any]) -> Iterator[None]:
    before = dict(_custom_objects)
    for more in objects:
        _custom_objects.update(more)
    try:
        yield
    finally:
        _custom_objects.clear()
        _custom_objects.update(before)


def serialize_keras_object(instance: Any) -> Any:
    if instance is None:
        return None
    if hasattr(instance, "get_config") and not isinstance(instance, type):
        return {"class_name": type(instance).__name__, "config": instance.get_config()}
    if hasattr(instance, "__name__"):
        return instance.__name__
    raise ValueError(f"Cannot serialize {instance!r}: it has neither get_config nor a name")


def to_json(value: Any) -> Any:
    """The `default` of `json.dumps`, for configs."""
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, TensorShape):
        return value.sizes
    if isinstance(value, Dimension):
        return value.value
    return value.name if isinstance(value, DType) else serialize_keras_object(value)


def deserialize_keras_object(
    identifier: Any,
    module_objects: Mapping[str, Any] | None = None,
    custom_objects: Mapping[str, Any] | None = None,
    printable_module_name: str = "object",
) -> Any:
    """From a name, or from a dict with `class_name` and `config`."""
    if identifier is None:
        return None
    is_name = isinstance(identifier, str)
    if not is_name and not (
        isinstance(identifier, Mapping) and {"class_name", "config"} <= identifier.keys()
    ):
        raise ValueError(f"Could not interpret {printable_module_name} identifier: {identifier!r}")
    name = identifier if is_name else identifier["class_name"]
    with custom_object_scope(custom_objects or {}):
        found = _custom_objects.get(name) or (module_objects or {}).get(name)
        if found is None:
            raise ValueError(f"Unknown {printable_module_name}: {name}")
        if is_name:
            return found() if isinstance(found, type) else found
        config = dict(identifier["config"])
        if not hasattr(found, "from_config"):
            return found(**config)
        if "custom_objects" in inspect.signature(found.from_config).parameters:
            return found.from_config(config, custom_objects=dict(_custom_objects))
        return found.from_config(config)


class Catalog:
    """The objects of one kind that Keras knows by name."""

    def __init__(self, kind: str, objects: Mapping[str, Any]) -> None:
        self._kind, self._objects = kind, objects

    @classmethod
    def of_module(cls, kind: str, namespace: Mapping[str, Any]) -> Catalog:
        """Those in `__all__` alone, so that a name in a file reaches nothing else."""
        return cls(kind, {name: namespace[name] for name in namespace["__all__"]})

    @classmethod
    def of_definitions(cls, kind: str, *namespaces: Mapping[str, Any]) -> Catalog:
        """The public classes and functions that these modules define, and not what they import."""
        return cls(
            kind,
            {
                name: x
                for names in namespaces
                for name, x in names.items()
                if name[0] != "_" and getattr(x, "__module__", None) == names["__name__"]
            },
        )

    def deserialize(self, config: Any, custom_objects: Mapping[str, Any] | None = None) -> Any:
        return deserialize_keras_object(config, self._objects, custom_objects, self._kind)

    def get(self, identifier: Any) -> Any:
        return identifier if callable(identifier) else self.deserialize(identifier)

    def functions(self) -> tuple[Callable[..., Any], ...]:
        """A module's `get`, `serialize` and `deserialize`."""
        return self.get, serialize_keras_object, self.deserialize


def copy_of(layer: Any, **changes: Any) -> Any:
    """A layer with the same configuration, but for `changes`, and with weights of its own."""
    with custom_object_scope({type(x).__name__: type(x) for x in layer._family()}):
        return layer.from_config({**layer.get_config(), **changes})
