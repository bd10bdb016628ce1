"""A layer made of layers: wired from inputs to outputs, or by a subclass's own `call`."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np

from graphc.graph import structure
from graphc.graph.shapes import TensorShape
from graphc.graph.variable import Variable
from graphc.tf import basic
from graphc.tf.keras import __version__
from graphc.tf.keras.backend import floatx
from graphc.tf.keras.engine import wiring
from graphc.tf.keras.engine.input_layer import Input
from graphc.tf.keras.engine.layer import Layer, is_in_call, map_shapes, training_as
from graphc.tf.keras.engine.nodes import Node, history_of
from graphc.tf.keras.engine.op_layers import AddLoss, AddMetric, record_raw_ops
from graphc.tf.keras.engine.topology import Topology
from graphc.tf.keras.layers.lambdas import to_json_with_code


def _distinct(names: list[str]) -> list[str]:
    counts = [names[:at].count(name) for at, name in enumerate(names)]
    return [f"{x}_{count}" if count else x for x, count in zip(names, counts, strict=True)]


class Network(Layer):
    # For a subclass, these are set when it first meets data.
    inputs: Any = None
    outputs: Any = None
    _topology: Topology | None = None

    def __init__(self, inputs: Any = None, outputs: Any = None, name: Any = None, **kwargs: Any):
        if (inputs is None) != (outputs is None):
            raise TypeError("A functional model needs both its inputs and its outputs.")
        super().__init__(name=name, **kwargs)
        if inputs is not None:
            self._wire(Topology(wiring.alone(inputs), wiring.alone(outputs)))

    def _wire(self, topology: Topology) -> None:
        self._topology, self.built = topology, True
        self.inputs, self.outputs = map(structure.flatten, (topology.inputs, topology.outputs))
        self.input_names = [x.name for x in topology.input_layers]
        self.output_names = _distinct([x._keras_history.layer.name for x in self.outputs])
        Node(self, topology.inputs, topology.outputs, {}, is_source=False)
        self._inbound_nodes[:1] = [self._inbound_nodes.pop()]

    def _set_inputs(self, like: Any) -> None:
        """Call a subclass on placeholders for a nest of arrays or tensors."""

        def placeholder(x: Any, name: str) -> Any:
            dtype = floatx() if x.dtype == np.float64 else x.dtype
            dtype = "string" if getattr(dtype, "kind", "") in ("O", "S", "U") else dtype
            return Input(x.shape[1:], name=name, dtype=dtype)

        leaves = structure.flatten(like)
        numbered = [f"input_{at + 1}" for at in range(len(leaves))]
        self.input_names = sorted(like) if isinstance(like, dict) else numbered
        inputs = list(map(placeholder, leaves, self.input_names))
        self._adopt(wiring.alone(structure.pack_sequence_as(like, inputs)))

    def _adopt(self, inputs: Any) -> None:
        outputs = self(inputs)
        self.inputs, self.outputs = structure.flatten(inputs), structure.flatten(outputs)
        numbered = [f"output_{at + 1}" for at in range(len(self.outputs))]
        self.output_names = sorted(outputs) if isinstance(outputs, dict) else numbered

    @property
    def _is_graph_network(self) -> bool:
        return self._topology is not None

    @property
    def _sublayers(self) -> list[Any]:
        return list(self._topology.layers) if self._topology else super()._sublayers

    @property
    def layers(self) -> list[Any]:
        return self._sublayers

    def get_layer(self, name: str | None = None, index: int | None = None) -> Any:
        layers = self.layers
        if index is not None:
            if index >= len(layers):
                raise ValueError(f"Asked for layer {index}, but the model has {len(layers)}.")
            return layers[index]
        for layer in layers:
            if layer.name == name:
                return layer
        raise ValueError(f"No such layer: {name}")

    @property
    def weights(self) -> list[Variable]:
        """Layer by layer."""
        inner = [x for layer in self._sublayers for x in layer.weights]
        return list(dict.fromkeys(inner + self._own_weights(True) + self._own_weights(False)))

    @property
    def stateful(self) -> bool:  # type: ignore[override]
        return any(layer.stateful for layer in self._sublayers)

    def reset_states(self) -> None:
        for layer in self._sublayers:
            if layer.stateful and hasattr(layer, "reset_states"):
                layer.reset_states()

    @property
    def state_updates(self) -> list[Any]:
        """Those that run in testing and prediction too."""
        layers = [x for x in self._family() if x.stateful and not isinstance(x, Network)]
        return list(dict.fromkeys(x for layer in layers for x in self._updates_of(layer)))

    def _updates_of(self, layer: Any) -> list[Any]:
        return layer.get_updates_for(None) + layer.get_updates_for(self.inputs)

    @property
    def updates(self) -> list[Any]:
        return self._updates_of(self) if self.inputs else super().updates

    @property
    def losses(self) -> list[Any]:
        if not self.inputs:
            return super().losses
        return self.get_losses_for(None) + self.get_losses_for(self.inputs)

    def _extend(self, layer: Layer, value: Any) -> None:
        assert self._topology
        old = self._topology
        self._topology = Topology(old.inputs, old.outputs, [*old.extras, layer(value)])

    def _is_wired_to(self, value: Any) -> bool:
        if self._topology is None or is_in_call():
            return False
        record_raw_ops([value])
        return bool(history_of(value))

    def add_loss(self, losses: Any, inputs: Any = None) -> None:
        for loss in structure.flatten(losses):
            if self._is_wired_to(loss):
                self._extend(AddLoss(), loss)
            else:
                super().add_loss(loss, inputs)

    def add_metric(self, value: Any, aggregation: Any = None, name: Any = None) -> None:
        if not hasattr(value, "_metric_obj") and self._is_wired_to(value):
            self._extend(AddMetric(aggregation, name), value)
        else:
            super().add_metric(value, aggregation, name)

    def _build_for(self, inputs: Any) -> None:
        if type(self).build is not self._default_build():
            super()._build_for(inputs)
        self.built = True

    def _default_build(self) -> Any:
        return Network.build

    def build(self, input_shape: Any) -> None:
        """A subclass is called on floats of this shape, so that its layers make their weights."""
        was_built, self.built = self.built, True
        if not was_built and type(self).build is Network.build:
            self(map_shapes(lambda shape: basic.placeholder(floatx(), shape), input_shape))

    def call(self, inputs: Any, training: Any = None, mask: Any = None) -> Any:
        if self._topology is None:
            raise NotImplementedError("A subclass of Model must define `call`.")
        with training_as(training):
            return self._topology.run(with_masks(inputs, mask))[0]

    def compute_output_shape(self, input_shape: Any) -> Any:
        if self._topology is None:
            return super().compute_output_shape(input_shape)
        shapes = structure.flatten(map_shapes(TensorShape, input_shape))
        inputs = [basic.placeholder(x.dtype, y) for x, y in zip(self.inputs, shapes, strict=True)]
        return structure.map_structure(lambda x: x.shape, self._topology.run(inputs)[0])

    def get_config(self) -> dict[str, Any]:
        if self._topology is None:
            raise NotImplementedError(
                f"{type(self).__name__} is a subclass of Model, so it has no config. "
                "Its weights can be saved with save_weights."
            )
        return {"name": self.name, **wiring.config_of(self._topology)}

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> Self:
        model = cls(name=config.get("name"))
        model._wire(wiring.topology_of(config, custom_objects))
        return model

    def to_json(self, **kwargs: Any) -> str:
        config = {"class_name": type(self).__name__, "config": self.get_config()}
        return json.dumps(
            {**config, "keras_version": __version__, "backend": "tensorflow"},
            default=to_json_with_code,
            **kwargs,
        )

    def summary(
        self,
        line_length: int | None = None,
        positions: Sequence[float] | None = None,
        print_fn: Callable[[str], Any] | None = None,
    ) -> None:
        from graphc.tf.keras.utils.summaries import print_summary

        print_summary(self, line_length, positions, print_fn)


def with_masks(inputs: Any, mask: Any) -> Any:
    """Copies of the inputs that carry their masks, which is how layers get them."""
    if mask is None:
        return inputs
    copies = list(map(basic.identity, structure.flatten(inputs)))
    for x, own in zip(copies, structure.flatten(mask), strict=True):
        vars(x)["_keras_mask"] = own
    return structure.pack_sequence_as(inputs, copies)
