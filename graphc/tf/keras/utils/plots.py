"""A model as a Graphviz picture of its layers."""

from __future__ import annotations

import json
import re
from pathlib import Path
from typing import Any

from graphc.formats import files
from graphc.graph import structure
from graphc.runtime import extras
from graphc.tf.keras.engine.nodes import static_shape
from graphc.tf.keras.engine.topology import node_of, sources_of


def _label(layer: Any, node: Any, show_shapes: bool, show_layer_names: bool) -> str:
    kind = type(layer).__name__
    kind += f"({type(layer.layer).__name__})" if hasattr(layer, "layer") else ""
    title = f"{layer.name}: {kind}" if show_layer_names else kind
    label = re.sub(r"[{}|<>]", " ", title)  # These would divide the box.
    if show_shapes:
        sides = map(structure.flatten, (node.input_tensors, node.output_tensors))
        shapes = "|".join(", ".join(str(static_shape(x)) for x in side) for side in sides)
        label += f"|{{input:|output:}}|{{{shapes}}}"
    return json.dumps(label, ensure_ascii=False)


def model_to_dot(
    model: Any,
    show_shapes: bool = False,
    show_layer_names: bool = True,
    rankdir: str = "TB",
    expand_nested: bool = False,
    dpi: int = 96,
) -> Any:
    """With `expand_nested`, an inner model's layers are drawn in a frame beside its box."""
    extras.require("plots", "Drawing a Keras model")
    import pydot

    def draw(model: Any, canvas: Any, prefix: str) -> None:
        topology = model._topology
        names = {x: f"{prefix}_{number}" for number, x in enumerate(topology.layers)}
        calls = [*map(node_of, structure.flatten(topology.inputs)), *topology.nodes]
        for layer, node in {x.outbound_layer: x for x in calls}.items():
            label = _label(layer, node, show_shapes, show_layer_names)
            canvas.add_node(pydot.Node(names[layer], label=label, shape="record"))
            if expand_nested and getattr(layer, "_topology", None):
                frame = pydot.Cluster(names[layer], style="dashed", label=json.dumps(layer.name))
                draw(layer, frame, names[layer])
                canvas.add_subgraph(frame)
        links = [(y.outbound_layer, x.outbound_layer) for x in calls for y in sources_of(x)]
        for source, target in dict.fromkeys(links):
            canvas.add_edge(pydot.Edge(names[source], names[target]))

    if model._topology is None:
        raise ValueError(f"{model.name} has no graph of layers: it needs `keras.Input` or a shape.")
    dot = pydot.Dot(rankdir=rankdir, dpi=dpi)
    draw(model, dot, "layer")
    return dot


def plot_model(
    model: Any,
    to_file: Any = "model.png",
    show_shapes: bool = False,
    show_layer_names: bool = True,
    rankdir: str = "TB",
    expand_nested: bool = False,
    dpi: int = 96,
) -> None:
    """Runs Graphviz's `dot`. The file's suffix chooses the format."""
    dot = model_to_dot(model, show_shapes, show_layer_names, rankdir, expand_nested, dpi)
    picture = dot.create(format=Path(to_file).suffix[1:] or "png")
    with files.replacing(to_file) as file:
        file.write(picture)
