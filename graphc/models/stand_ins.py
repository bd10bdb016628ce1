"""Stand-ins for the ops of a meta graph that graphc cannot run.

A meta graph holds all that a program built, such as its Python functions and its input pipeline.
Those who load one mostly feed past these, so they fail when they run, and not on import.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from graphc.graph import dtypes
from graphc.graph.registry import OPS
from graphc.models import attributes, tensors
from graphc.models.nodes import Node

_MAX_OUTPUTS = 2**16


def _declared_types(node: Node, definition: Any) -> list[Any]:
    values = {x.name: x.default_value for x in definition.attr} | dict(node.attributes)
    enums: list[int] = []
    for x in definition.output_arg:
        one = [values[x.type_attr].type if x.type_attr else x.type]
        count = min(values[x.number_attr].i, _MAX_OUTPUTS) if x.number_attr else 1
        enums += values[x.type_list_attr].list.type if x.type_list_attr else one * count
    return list(map(tensors.dtype_from_enum, enums))


def _own_types(node: Node) -> list[Any]:
    if node.op not in OPS and re.search(r"Dataset(V\d)?$", node.op):
        return [dtypes.variant]  # Files do not list the ops that are in a dataset's functions.
    definition = OPS[node.op]
    lengths = {x.length for x in definition.outputs if x.length}
    keys = lengths.union(x.type for x in definition.outputs).intersection(node.attributes)
    values = definition.defaults | {key: attributes.decode(node.attributes[key]) for key in keys}
    values |= {key: min(values[key], _MAX_OUTPUTS) for key in lengths}
    return [dtype for x in definition.outputs for dtype in x.dtypes(values)]


def stand_in(node: Node, what: str, op_list: Mapping[str, Any]) -> dict[str, Any] | None:
    """Turn `node` into an Unsupported op and give its attributes, if its results' types are known."""
    declared = op_list.get(node.op) or op_list.get(node.op.removeprefix("Gradient"))
    try:
        if node.op in (
            "If",
            "While",
        ):  # It stands in for an inner op that the file does not define.
            types = list(map(tensors.dtype_from_enum, node.attributes["Tout"].list.type))
        else:
            types = _declared_types(node, declared) if declared else _own_types(node)
    except (KeyError, TypeError, NotImplementedError):
        return None
    node.op = "Unsupported"
    return {"what": what, "Tout": types}
