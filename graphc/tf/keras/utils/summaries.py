"""A model as a table of its layers."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any

from graphc.graph import structure
from graphc.tf.keras.engine.nodes import history_of, static_shape


def _count(weights: Sequence[Any]) -> int:
    return sum(x.shape.num_elements() for x in weights)


def _output_shape(layer: Any) -> str:
    shapes = {
        str(structure.map_structure(static_shape, x.output_tensors)) for x in layer.inbound_nodes
    }
    return "multiple" if len(shapes) > 1 else next(iter(shapes), "?")


def _sources(layer: Any, nodes: set[Any]) -> list[str]:
    tensors = [
        x for n in layer.inbound_nodes if n in nodes for x in structure.flatten(n.input_tensors)
    ]
    found = [x for x in map(history_of, tensors) if x and x.layer is not layer]
    return [f"{x.layer.name}[{x.node_index}][{x.tensor_index}]" for x in found]


def print_summary(
    model: Any,
    line_length: int | None = None,
    positions: Sequence[float] | None = None,
    print_fn: Callable[[str], Any] | None = None,
) -> None:
    if not model.built:
        raise ValueError("This model has not yet been built. Call `build` or `fit` first.")
    nodes = set(model._topology.nodes if model._topology else ())
    sources = {layer: _sources(layer, nodes) for layer in model.layers}
    every = [x for names in sources.values() for x in names]
    is_chain = len(every) == len(set(every)) and all(len(x) < 2 for x in sources.values())
    width = line_length or (65 if is_chain else 98)
    shares = positions or ([0.45, 0.85, 1] if is_chain else [0.33, 0.55, 0.67, 1])
    edges = [0, *(int(x * width if shares[-1] <= 1 else x) for x in shares)]
    sizes = [end - start for start, end in itertools.pairwise(edges)]

    def row(*cells: Any) -> str:
        return "".join(
            str(x)[: size - 1].ljust(size) for x, size in zip(cells, sizes, strict=False)
        )

    headings = "Layer (type)", "Output Shape", "Param #", "Connected to"
    lines = [f'Model: "{model.name}"', "_" * width, row(*headings), "=" * width]
    for layer, names in sources.items():
        title = f"{layer.name} ({type(layer).__name__})"
        lines.append(row(title, _output_shape(layer), _count(layer.weights), next(iter(names), "")))
        lines += [*(row("", "", "", x) for x in names[1:]), "_" * width]
    trained, rest = _count(model.trainable_weights), _count(model.non_trainable_weights)
    totals = {"Total": trained + rest, "Trainable": trained, "Non-trainable": rest}
    lines[-1:] = ["=" * width, *(f"{x} params: {n:,}" for x, n in totals.items()), "_" * width]
    for line in lines:
        (print_fn or print)(line)
