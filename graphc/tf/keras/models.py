"""`tf.keras.models`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from graphc.graph import structure
from graphc.tf.keras.engine.input_layer import Input, InputLayer
from graphc.tf.keras.engine.model import Model
from graphc.tf.keras.engine.sequential import Sequential
from graphc.tf.keras.engine.topology import Topology
from graphc.tf.keras.serialization import copy_of
from graphc.tf.namespaces import lazy

__getattr__ = lazy(
    __name__, {"keras.saving.models": "load_model model_from_config model_from_json save_model"}
)


def clone_model(
    model: Any, input_tensors: Any = None, clone_function: Callable[[Any], Any] | None = None
) -> Any:
    """A model of the same layout, with new layers and so with new weights."""
    clone = clone_function or copy_of
    topology = model._topology
    if topology is None and not isinstance(model, Sequential):
        raise ValueError("Only a Sequential or functional model can be cloned.")
    if input_tensors is None:
        inputs = [copy_of(x).output for x in (topology.input_layers if topology else ())]
    else:
        inputs = [
            x
            if isinstance(getattr(x, "_keras_history", [None])[0], InputLayer)
            else Input(tensor=x)
            for x in structure.flatten(input_tensors)
        ]
    copies = {x: clone(x) for x in model._sublayers if not isinstance(x, InputLayer)}
    if isinstance(model, Sequential) and not (topology and topology.extras):
        return Sequential([*inputs, *map(copies.get, model.layers)], model.name)
    copy = Model(name=model.name)
    inputs = structure.pack_sequence_as(topology.inputs, inputs)
    copy._wire(Topology(inputs, *topology.run(inputs, copies.get)))
    return copy
