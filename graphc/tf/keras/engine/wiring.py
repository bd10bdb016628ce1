"""A topology as the config of a functional model, and back.

A config names a tensor as `[layer, call of that layer, result of that call]`.
"""

from __future__ import annotations

import collections
from collections.abc import Callable, Mapping
from typing import Any

from graphc.graph import structure
from graphc.graph.tensor import Tensor
from graphc.tf.keras import layers
from graphc.tf.keras.backend import sessions
from graphc.tf.keras.engine.input_layer import InputLayer
from graphc.tf.keras.engine.nodes import Node, history_of
from graphc.tf.keras.engine.op_layers import AddLoss, AddMetric
from graphc.tf.keras.engine.topology import Topology, node_of

# In place of a layer's name, before a value.
_CONSTANT = "_CONSTANT_VALUE"


def _first_call(layer: Any) -> int:
    """A model's own inputs and outputs count as its first call."""
    return int(getattr(layer, "_topology", None) is not None)


def _keeps_nesting(layer: Any) -> bool:
    """Whether its config tells one tensor from a list of one."""
    return getattr(layer, "_preserve_input_structure_in_config", False)


def config_of(topology: Topology) -> dict[str, Any]:
    kept = set(topology.nodes) | set(map(node_of, structure.flatten(topology.inputs)))
    calls = {x: [node for node in x.inbound_nodes if node in kept] for x in topology.layers}
    numbers = {node: at for x in calls for at, node in enumerate(calls[x], _first_call(x))}

    def reference(x: Any) -> list[Any]:
        if history := history_of(x):
            return [history.layer.name, numbers[node_of(x)], history.tensor_index]
        return [_CONSTANT, -1, sessions.get_value(x)]

    def references(nest: Any, *more: Any) -> Any:
        nest = nest if structure.is_nested(nest) else [nest]
        return structure.map_structure(lambda x: [*reference(x), *more], nest)

    def call(node: Node) -> Any:
        arguments = structure.map_structure(
            lambda x: reference(x) if isinstance(x, Tensor) else x, node.arguments
        )
        found = references(node.input_tensors, arguments)
        is_bare = _keeps_nesting(node.outbound_layer) and not structure.is_nested(
            node.input_tensors
        )
        return found[0] if is_bare else found

    entries = [
        {
            "name": layer.name,
            **layers.serialize(layer),
            "inbound_nodes": [] if isinstance(layer, InputLayer) else list(map(call, nodes)),
        }
        for layer, nodes in calls.items()
    ]
    ends = {"input_layers": topology.inputs, "output_layers": topology.outputs}
    return {"layers": entries, **{key: references(nest) for key, nest in ends.items()}}


def _map_references(function: Callable[[list[Any]], Any], nest: Any) -> Any:
    if not structure.is_nested(nest):
        return nest
    items = structure.children(nest)
    if len(items) in (3, 4) and isinstance(items[0], str) and isinstance(items[1], int):
        return function(items)
    return structure.rebuild(nest, [_map_references(function, x) for x in items])


def _references_in(nest: Any) -> list[list[Any]]:
    """With those in their keyword arguments."""
    found: list[list[Any]] = []
    _map_references(found.append, nest)
    return found + [x for each in found if each[3:] for x in _references_in(each[3])]


def alone(nest: Any) -> Any:
    """The item of a list of one."""
    is_one = isinstance(nest, list | tuple) and len(nest) == 1
    return nest[0] if is_one and not structure.is_nested(nest[0]) else nest


def topology_of(config: Mapping[str, Any], custom_objects: Any = None) -> Topology:
    made = {x["name"]: layers.deserialize(x, custom_objects) for x in config["layers"]}
    results = {(name, 0): [x.output] for name, x in made.items() if isinstance(x, InputLayer)}
    used = {(x[0], x[1]) for x in _references_in([config["layers"], config["output_layers"]])}
    # Keras releases differ on whether a model that was built late has a first call of its own.
    firsts = {name: 0 if (name, 0) in used else _first_call(x) for name, x in made.items()}
    pending = collections.deque(
        (entry["name"], number, call)
        for entry in config["layers"]
        for number, call in enumerate(entry["inbound_nodes"], firsts[entry["name"]])
    )

    def tensor(reference: list[Any]) -> Any:
        name, number, position = reference[:3]
        return position if name == _CONSTANT else results[name, number][position]

    waiting, extras = collections.defaultdict(list), []
    while pending:
        name, number, call = item = pending.popleft()
        needs = _references_in(call)
        if missing := [
            (x[0], x[1]) for x in needs if x[0] != _CONSTANT and (x[0], x[1]) not in results
        ]:
            waiting[missing[0]].append(item)
            continue
        arguments = _map_references(tensor, needs[0][3]) if needs and needs[0][3:] else {}
        inputs = _map_references(tensor, call)
        outputs = made[name](inputs if _keeps_nesting(made[name]) else alone(inputs), **arguments)
        results[name, number] = structure.flatten(outputs)
        pending += waiting.pop((name, number), [])
        extras += [outputs] if isinstance(made[name], AddLoss | AddMetric) else []
    for (source, _), [(name, _, _), *_] in waiting.items():
        raise ValueError(f"Layer {name} takes a result of {source}, which the config never makes.")
    ends = [_map_references(tensor, config[key]) for key in ("input_layers", "output_layers")]
    return Topology(alone(ends[0]), alone(ends[1]), extras)
