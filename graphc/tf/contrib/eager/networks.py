"""Layers that are made of other layers."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from graphc.tf.keras.engine.layer import Layer

L = TypeVar("L", bound=Layer)


class Network(Layer):
    """A subclass passes each of its layers through `track_layer`, and uses them in `call`."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__(name=name)
        self._members: list[Layer] = []

    def track_layer(self, layer: L) -> L:
        if not isinstance(layer, Layer):
            raise TypeError(f"Network.track_layer() takes a layer, not {layer!r}")
        if layer not in self._members:
            self._members.append(layer)
        return layer

    @property
    def layers(self) -> list[Layer]:
        return list(self._members)

    def get_layer(self, name: str | None = None, index: int | None = None) -> Layer:
        if (name is None) == (index is None):
            raise ValueError("Exactly one of 'index' or 'name' must be provided")
        for at, layer in enumerate(self._members):
            if at == index or layer.name == name:
                return layer
        raise ValueError(f"Network {self.name} has no layer {name or index}")


class Sequential(Network):
    """Applies layers and plain functions, one after another."""

    def __init__(self, layers_funcs: Iterable[Any] | None = None, name: str | None = None) -> None:
        super().__init__(name)
        self._steps: list[tuple[Callable[..., Any], bool]] = []
        for step in layers_funcs or ():
            self.add(step)

    def add(self, layer_func: Callable[..., Any]) -> None:
        function = (
            self.track_layer(layer_func).call if isinstance(layer_func, Layer) else layer_func
        )
        self._steps.append((layer_func, "training" in inspect.signature(function).parameters))

    def call(self, inputs: Any, training: Any = None) -> Any:
        for step, takes_training in self._steps:
            is_told = takes_training and training is not None
            inputs = step(inputs, training=training) if is_told else step(inputs)
        return inputs
