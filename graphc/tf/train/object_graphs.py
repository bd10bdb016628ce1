"""The objects that a `Checkpoint` reaches, and the keys that their values are saved under."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from graphc.graph.variable import Variable
from graphc.tf.lookup import MutableHashTable
from graphc.tf.train import saveables
from graphc.tf.train.checkpoint_readers import TrackableObjectGraph
from graphc.tf.train.optimizer import Optimizer

# A layer's own lists of what its attributes already name.
_BOOKKEEPING = (
    "_trainable_weights",
    "_non_trainable_weights",
)


class Trackable:
    """Its attributes that hold state are saved with it."""


def _is_layer(item: Any) -> bool:
    return hasattr(type(item), "trainable_weights")


def _held(item: Any) -> list[Any]:
    """The objects with state in `item`, which may be one or a container of them."""
    if isinstance(item, Mapping | list | tuple):
        values = item.values() if isinstance(item, Mapping) else item
        return [x for value in values for x in _held(value)]
    is_held = isinstance(item, Variable | Optimizer | MutableHashTable | Trackable)
    return [item] if is_held or _is_layer(item) else []


def is_trackable(item: Any) -> bool:
    return bool(_held(item)) or isinstance(item, Mapping | list | tuple)


def children(item: Any) -> dict[str, Any]:
    named: dict[Any, Any] = {}
    if isinstance(item, Mapping | list | tuple):
        named = (
            {key: item[key] for key in sorted(item, key=str)}
            if isinstance(item, Mapping)
            else dict(enumerate(item))
        )
    elif isinstance(item, Optimizer):
        named = {name: x for (name, _), x in item._non_slot_dict.items()}
    elif isinstance(item, Trackable) or _is_layer(item):
        named = {name: x for name, x in vars(item).items() if name not in _BOOKKEEPING}
    if _is_layer(item):
        named |= _unnamed_parts(item, set(map(id, _held(named))))
    return {str(name): x for name, x in named.items() if _held(x)}


def _unnamed_parts(layer: Any, named: set[int]) -> dict[str, Any]:
    """A model's layers go by their positions, and other weights by their names."""
    inner = [x for x in getattr(layer, "layers", ()) if x.weights]
    parts = {f"layer_with_weights-{at}": x for at, x in enumerate(inner) if id(x) not in named}
    own = [x for key in _BOOKKEEPING[:2] for x in getattr(layer, key, ()) if id(x) not in named]
    return parts | {x.op.name.rpartition("/")[2]: x for x in own}


def _attribute(item: Any) -> str | None:
    if isinstance(item, Variable):
        return "VARIABLE_VALUE"
    return "table" if isinstance(item, MutableHashTable) else None


def _escaped(name: str) -> str:
    return name.replace(".", "..").replace("/", ".S")


class Objects:
    """Those that `root` reaches, nearest first, and then the optimisers' slots for them."""

    def __init__(self, root: Any) -> None:
        self.items, self.proto = list[Any](), TrackableObjectGraph()
        # What to save, by its key.
        self.values: dict[str, Any] = {}
        self._paths, self._numbers = list[str](), dict[int, int]()
        self._add(root, "")
        for at, item in enumerate(self.items):
            for name, child in children(item).items():
                number = self._add(child, f"{self._paths[at]}/{_escaped(name)}".lstrip("/"))
                self.proto.nodes[at].children.add(node_id=number, local_name=name)
        variables = [x for x in enumerate(self.items) if isinstance(x[1], Variable)]
        for at, item in [x for x in enumerate(self.items) if isinstance(x[1], Optimizer)]:
            for name in item.get_slot_names():
                suffix = f"/.OPTIMIZER_SLOT/{self._paths[at]}/{_escaped(name)}"
                for number, variable in variables:
                    if (slot := item.get_slot(variable, name)) is not None:
                        self.proto.nodes[at].slot_variables.add(
                            original_variable_node_id=number,
                            slot_name=name,
                            slot_variable_node_id=self._add(slot, self._paths[number] + suffix),
                        )

    def _add(self, item: Any, path: str) -> int:
        if id(item) not in self._numbers:
            self._numbers[id(item)] = len(self.items)
            self.items.append(item)
            self._paths.append(path)
            node = self.proto.nodes.add()
            if name := _attribute(item):
                key = f"{path}/.ATTRIBUTES/{name}"
                node.attributes.add(
                    name=name, full_name=saveables.saved_name(item), checkpoint_key=key
                )
                self.values[key] = item
        return self._numbers[id(item)]


def match(root: Any, saved: Any) -> dict[str, Any]:
    """By its key, each value of the object graph `saved` that `root` reaches by the same names."""
    nodes, found, pending = saved.nodes, {0: root}, [0]
    for at in pending:
        present = children(found[at])
        for edge in nodes[at].children:
            if edge.local_name in present and edge.node_id not in found:
                found[edge.node_id] = present[edge.local_name]
                pending.append(edge.node_id)
    for at in pending:
        for slot in nodes[at].slot_variables if isinstance(found[at], Optimizer) else ():
            variable = found.get(slot.original_variable_node_id)
            found[slot.slot_variable_node_id] = found[at].get_slot(variable, slot.slot_name)
    return {
        x.checkpoint_key: item
        for at, item in found.items()
        for x in nodes[at].attributes
        if x.name == _attribute(item)
    }
