"""A model that is a chain of layers."""

from __future__ import annotations

from collections.abc import Iterable
from types import SimpleNamespace
from typing import Any, Self

import numpy as np

from graphc.graph import structure
from graphc.tf.keras import layers as catalog
from graphc.tf.keras.engine.input_layer import Input, InputLayer
from graphc.tf.keras.engine.layer import Layer, training_as
from graphc.tf.keras.engine.model import Model
from graphc.tf.keras.engine.network import with_masks
from graphc.tf.keras.engine.nodes import history_of
from graphc.tf.keras.engine.topology import Topology


def _input_for(layer: Any, name: str) -> Any:
    """If the layer, or the first one inside it, says what it takes."""
    while isinstance(layer, Model) and layer._sublayers:
        layer = layer._sublayers[0]
    if (shape := getattr(layer, "_batch_input_shape", None)) is None:
        return None
    return Input(batch_shape=shape, dtype=layer.dtype, name=f"{name}_input")


class Sequential(Model):
    """It is wired as soon as the shape of its input is known."""

    def __init__(self, layers: Iterable[Any] | None = None, name: Any = None) -> None:
        super().__init__(name=name)
        # `ends` has the input and each layer's output. In a holder, checkpoints do not name these.
        self._chain = SimpleNamespace(layers=[], ends=[])
        for layer in [layers] if isinstance(layers, Layer) else layers or ():
            self.add(layer)

    @property
    def layers(self) -> list[Any]:
        return list(self._chain.layers)

    @property
    def _sublayers(self) -> list[Any]:
        return list(self._topology.layers) if self._topology else self.layers

    def add(self, layer: Any) -> None:
        layer = history.layer if (history := history_of(layer)) else layer
        chain = self._chain
        if not isinstance(layer, Layer):
            raise TypeError(f"The added layer must be an instance of class Layer, not {layer!r}")
        if isinstance(layer, InputLayer):
            if chain.layers or chain.ends:
                raise ValueError(f"Input {layer.name} can only be the first layer of a model.")
            chain.ends.append(layer.output)
        else:
            if (
                not (chain.layers or chain.ends)
                and (x := _input_for(layer, layer.name)) is not None
            ):
                chain.ends.append(x)
            if chain.ends:
                chain.ends.append(self._only(layer(chain.ends[-1])))
            chain.layers.append(layer)
        self._rewire()

    @staticmethod
    def _only(outputs: Any) -> Any:
        if len(flat := structure.flatten(outputs)) != 1:
            raise ValueError("Each layer of a Sequential model must have a single output tensor.")
        return flat[0]

    def _rewire(self) -> None:
        if ends := self._chain.ends:
            self._wire(Topology(ends[0], ends[-1], self._topology.extras if self._topology else ()))
        else:
            self.built = False

    def pop(self) -> None:
        if not self._chain.layers:
            raise TypeError("There are no layers in the model.")
        del self._chain.layers[-1], self._chain.ends[-1:]
        self._rewire()

    def _adopt(self, inputs: Any) -> None:
        if structure.is_nested(inputs):  # Its first layer takes several, as DenseFeatures does.
            return super()._adopt(inputs)
        ends = [inputs]
        for layer in self._chain.layers:
            ends.append(self._only(layer(ends[-1])))
        self._chain.ends = ends
        self._rewire()
        return self._finish_loading()

    def _default_build(self) -> Any:
        return Sequential.build

    def build(self, input_shape: Any = None) -> None:
        if self._topology is None:
            if input_shape is None:
                raise ValueError("Give `build` an input_shape, or give one to the first layer.")
            self._adopt(Input(batch_shape=input_shape, name=f"{self.name}_input"))

    def call(self, inputs: Any, training: Any = None, mask: Any = None) -> Any:
        if self._topology:
            return super().call(inputs, training, mask)
        x = with_masks(inputs, mask)
        with training_as(training):
            for layer in self._chain.layers:
                x = layer(x)
        return x

    def compute_output_shape(self, input_shape: Any) -> Any:
        for layer in self._chain.layers:
            input_shape = layer.compute_output_shape(input_shape)
        return input_shape

    def predict_proba(self, x: Any, batch_size: int = 32, verbose: int = 0) -> Any:
        return self.predict(x, batch_size, verbose)

    def predict_classes(self, x: Any, batch_size: int = 32, verbose: int = 0) -> Any:
        scores = self.predict(x, batch_size, verbose)
        return scores.argmax(-1) if scores.shape[-1] > 1 else (scores > 0.5).astype(np.int32)

    def get_config(self) -> dict[str, Any]:
        entries = list(map(catalog.serialize, self._chain.layers))
        if self._topology:
            if self._topology.extras:
                raise NotImplementedError(
                    "The config of a Sequential model cannot hold an added loss or metric. "
                    "Add those to keras.Model(model.input, model.output)."
                )
            (source,) = self._topology.input_layers
            first = entries[0]["config"] if entries else {}
            if (first.get("batch_input_shape"), first.get("dtype")) != (
                source._batch_input_shape,
                source.dtype,
            ):
                entries.insert(0, catalog.serialize(source))
        return {"name": self.name, "layers": entries}

    @classmethod
    def from_config(cls, config: Any, custom_objects: Any = None) -> Self:
        config = config if isinstance(config, dict) else {"layers": config}
        layers = [catalog.deserialize(x, custom_objects) for x in config["layers"]]
        model = cls(layers, config.get("name"))
        if shape := config.get("build_input_shape"):
            model.build(shape)
        return model
