"""Layers that state their arguments once, for the constructor, the attributes and the config."""

from __future__ import annotations

import inspect
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar

from graphc.tf.keras import activations, constraints, initializers, regularizers
from graphc.tf.keras.engine.layer import Layer
from graphc.tf.keras.serialization import serialize_keras_object

REQUIRED = inspect.Parameter.empty
# An option whose name ends in one of these words may be given by name or by config.
_RESOLVERS = {
    "activation": activations.get,
    "constraint": constraints.get,
    "initializer": initializers.get,
    "regularizer": regularizers.get,
}


def signature_of(options: Mapping[str, Any]) -> inspect.Signature:
    """From names and defaults, in order."""
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    return inspect.Signature([inspect.Parameter(x, kind, default=y) for x, y in options.items()])


def bind(name: str, signature: inspect.Signature, args: Any, kwargs: Any) -> dict[str, Any]:
    """The arguments that were given, by name. An error names the function that was called."""
    try:
        return signature.bind(*args, **kwargs).arguments
    except TypeError as error:
        raise TypeError(f"{name}(): {error}") from None


def weight_options(activity: bool = True, **initializer_of: Any) -> dict[str, Any]:
    """The initialiser, regulariser and constraint of each weight, in the order that Keras has."""
    return {
        **{f"{weight}_initializer": default for weight, default in initializer_of.items()},
        **{f"{weight}_regularizer": None for weight in initializer_of},
        **({"activity_regularizer": None} if activity else {}),
        **{f"{weight}_constraint": None for weight in initializer_of},
    }


class StandardLayer(Layer):
    """`_options` has the constructor's arguments with their defaults. Each becomes an attribute."""

    _options: ClassVar[dict[str, Any]] = {}

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        own = {key: kwargs.pop(key) for key in self._options if key in kwargs}
        options = self._options | bind(type(self).__name__, signature_of(self._options), args, own)
        common = {key: options.pop(key) for key in ("trainable", "name") if key in options}
        super().__init__(**common, **kwargs)
        for key, value in options.items():
            resolve = _RESOLVERS.get(key.rpartition("_")[2])
            setattr(self, key, resolve(value) if resolve else value)
        self._check_options()

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...
        def __setattr__(self, name: str, value: Any) -> None: ...

    def _check_options(self) -> None:
        """Refuse bad options, and give the others their usual form."""

    def _weight(self, role: str, shape: Any, name: str | None = None, **options: Any) -> Any:
        """A weight with the initialiser, regulariser and constraint of its role."""
        for word in ("initializer", "regularizer", "constraint"):
            options[word] = getattr(self, f"{role}_{word}", None)
        return self.add_weight(name or role, shape, **options)

    def _known_size(self, input_shape: Any, axis: int) -> int:
        size = input_shape[axis]
        if getattr(size, "value", size) is None:
            raise ValueError(
                f"Layer {self.name} needs the size of axis {axis} of its input, "
                f"but the shape is {input_shape}."
            )
        return int(size)

    def _blank_copy(self) -> Layer:
        if type(self).__init__ is not StandardLayer.__init__:
            return super()._blank_copy()
        return type(self)(**{key: getattr(self, key) for key in self._options})

    def get_config(self) -> dict[str, Any]:
        config = super().get_config()
        for key in self._options:
            is_object = key.rpartition("_")[2] in _RESOLVERS
            value = getattr(self, key)
            config[key] = serialize_keras_object(value) if is_object else value
        return config
