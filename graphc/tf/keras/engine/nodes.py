"""The record of a layer's calls, from which a functional model finds its layers."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from graphc.graph import structure
from graphc.graph.sparse import SparseTensor
from graphc.graph.tensor import Tensor


class KerasHistory(NamedTuple):
    """Where a tensor came from. The tensor keeps it as `_keras_history`."""

    layer: Any
    node_index: int
    tensor_index: int


def mask_of(x: Any) -> Any:
    return getattr(x, "_keras_mask", None)


def history_of(x: Any) -> KerasHistory | None:
    return getattr(x, "_keras_history", None)


def static_shape(x: Any) -> tuple[int | None, ...] | None:
    return x.shape.sizes


class Node:
    """One call of a layer. `arguments` are those beside the inputs that the caller gave.

    A model's own inputs and outputs are a node too, but not the source of those tensors.
    """

    def __init__(
        self,
        layer: Connected,
        inputs: Any,
        outputs: Any,
        arguments: dict[str, Any],
        is_source: bool = True,
    ) -> None:
        self.outbound_layer = layer
        self.input_tensors, self.output_tensors, self.arguments = inputs, outputs, arguments
        for position, x in enumerate(structure.flatten(outputs)):
            if is_source and isinstance(x, Tensor | SparseTensor):
                vars(x)["_keras_history"] = KerasHistory(layer, len(layer.inbound_nodes), position)
        sources = map(history_of, structure.flatten(inputs) if is_source else ())
        self.inbound_layers = [source.layer for source in sources if source]
        layer.inbound_nodes.append(self)
        for source in self.inbound_layers:
            source.outbound_nodes.append(self)


def _at(side: str, view: Callable[[Any], Any] = lambda x: x) -> Callable[..., Any]:
    def method(self: Connected, node_index: int = 0) -> Any:
        if not self.inbound_nodes:
            raise AttributeError(f"Layer {self.name} has never been called, so it has no {side}.")
        if node_index >= len(self.inbound_nodes):
            raise ValueError(
                f"Asked for the {side} at node {node_index}, "
                f"but layer {self.name} has only {len(self.inbound_nodes)} inbound nodes."
            )
        found = getattr(self.inbound_nodes[node_index], f"{side}_tensors")
        alone = isinstance(found, list) and len(found) == 1
        return structure.map_structure(view, found[0] if alone else found)

    return method


class Connected:
    """The tensors that a layer has taken and given."""

    name: str

    def __init__(self) -> None:
        self._inbound_nodes: list[Node] = []
        self._outbound_nodes: list[Node] = []

    inbound_nodes = property(lambda self: self._inbound_nodes)
    outbound_nodes = property(lambda self: self._outbound_nodes)

    get_input_at, get_output_at = _at("input"), _at("output")
    get_input_mask_at, get_output_mask_at = _at("input", mask_of), _at("output", mask_of)
    get_input_shape_at = _at("input", static_shape)
    get_output_shape_at = _at("output", static_shape)

    input, output = property(_at("input")), property(_at("output"))
    input_mask, output_mask = property(_at("input", mask_of)), property(_at("output", mask_of))
    input_shape = property(_at("input", static_shape))
    output_shape = property(_at("output", static_shape))
