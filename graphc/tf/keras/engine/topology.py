"""The calls of layers that lead from a functional model's inputs to its outputs."""

from __future__ import annotations

import collections
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from graphc.graph import structure
from graphc.tf.keras.engine.input_layer import InputLayer
from graphc.tf.keras.engine.nodes import Node, history_of
from graphc.tf.keras.engine.op_layers import record_raw_ops


def node_of(x: Any) -> Node:
    layer, index, _ = x._keras_history
    return layer.inbound_nodes[index]


def sources_of(node: Node) -> list[Node]:
    if isinstance(node.outbound_layer, InputLayer):
        return []
    return _nodes_behind(structure.flatten([node.input_tensors, node.arguments]))


def _nodes_behind(values: Sequence[Any]) -> list[Node]:
    record_raw_ops(values)
    return [node_of(x) for x in values if history_of(x)]


def get_source_inputs(tensor: Any) -> list[Any]:
    """The results of `keras.Input` that `tensor` follows from."""
    met: dict[Node, None] = {}
    pending = _nodes_behind([tensor])
    while pending:
        if (node := pending.pop()) not in met:
            met[node] = None
            pending += reversed(sources_of(node))
    return [x.output_tensors[0] for x in met if isinstance(x.outbound_layer, InputLayer)] or [
        tensor
    ]


class Topology:
    """`extras` are tensors that are computed for their effects: added losses and metrics."""

    def __init__(self, inputs: Any, outputs: Any, extras: Sequence[Any] = ()) -> None:
        self.inputs, self.outputs, self.extras = inputs, outputs, list(extras)
        self.input_layers = self._input_layers()
        # Each node comes after its sources.
        self.nodes: list[Node] = []
        self.layers = self._by_depth(self._search(structure.flatten([outputs, extras])))
        for x in structure.flatten(outputs):
            if not history_of(x):
                raise ValueError(f"A model's outputs must follow from its inputs, unlike {x!r}")
        for name, count in collections.Counter(x.name for x in self.layers).items():
            if count > 1:
                raise ValueError(f'The name "{name}" is used {count} times in the model.')

    def _input_layers(self) -> list[InputLayer]:
        found = []
        for x in structure.flatten(self.inputs):
            layer = (history_of(x) or [None])[0]
            if not isinstance(layer, InputLayer):
                raise ValueError(f"A model's inputs must come from keras.Input, unlike {x!r}")
            if layer in found:
                raise ValueError(f"{layer.name} is listed twice among the model's inputs.")
            found.append(layer)
        return found

    def _search(self, results: list[Any]) -> list[Any]:
        """Fill `nodes`, and give the layers in the order that they were first met."""
        met: dict[Node, None] = {}
        stack: list[tuple[Node | None, Iterator[Node]]] = [(None, iter(_nodes_behind(results)))]
        while stack:
            node, sources = stack[-1]
            if (source := next((x for x in sources if x not in met), None)) is not None:
                met[source] = None
                stack.append((source, iter(sources_of(source))))
            elif stack.pop() and node:
                self.nodes.append(node)
        layers = list(dict.fromkeys(node.outbound_layer for node in met))
        for layer in layers:
            if isinstance(layer, InputLayer) and layer not in self.input_layers:
                raise ValueError(f"Graph disconnected: {layer.name} is not among the inputs.")
        return [x for x in self.input_layers if x not in layers] + layers

    def _by_depth(self, layers: list[Any]) -> list[Any]:
        """Farthest from the outputs first. Files of weights count on this order."""
        depths: collections.Counter[Any] = collections.Counter()
        for node in reversed(self.nodes):
            depth = depths[node.outbound_layer] = max(depths[node], depths[node.outbound_layer])
            for source in sources_of(node):
                depths[source] = max(depths[source], depth + 1)
        return sorted(layers, key=lambda layer: -depths[layer])

    def run(self, inputs: Any, stand_in: Callable[[Any], Any] = lambda layer: layer) -> Any:
        """The outputs and extras for other inputs, with `stand_in(layer)` in each layer's place."""
        if isinstance(inputs, dict) and not isinstance(self.inputs, dict):
            inputs = [inputs[layer.name] for layer in self.input_layers]
        own, given = structure.flatten(self.inputs), structure.flatten(inputs)
        if len(own) != len(given):
            raise ValueError(f"The model takes {len(own)} inputs, but was given {len(given)}.")
        values = dict(zip(map(id, own), given, strict=True))

        def mapped(nest: Any) -> Any:
            return structure.map_structure(lambda x: values.get(id(x), x), nest)

        for node in self.nodes:
            if not isinstance(node.outbound_layer, InputLayer):
                layer = stand_in(node.outbound_layer)
                results = layer(mapped(node.input_tensors), **mapped(node.arguments))
                made = map(id, structure.flatten(node.output_tensors))
                values.update(zip(made, structure.flatten(results), strict=True))
        return mapped(self.outputs), mapped(self.extras)
