"""Collections of layers' outputs by name, from which networks make their `end_points`."""

from __future__ import annotations

import collections
from typing import Any

from graphc.graph.graph import get_default_graph
from graphc.tf.collections import add_to_collections, get_collection


def append_tensor_alias(tensor: Any, alias: str) -> Any:
    vars(tensor).setdefault("aliases", []).append(alias.removesuffix("/"))
    return tensor


def get_tensor_aliases(tensor: Any) -> list[str]:
    return getattr(tensor, "aliases", None) or [tensor.name.removesuffix(":0")]


def collect_named_outputs(collections: Any, alias: str, outputs: Any) -> Any:
    if collections:
        add_to_collections(collections, append_tensor_alias(outputs, alias))
    return outputs


def convert_collection_to_dict(collection: str, clear_collection: bool = False) -> dict[str, Any]:
    named = [(alias, x) for x in get_collection(collection) for alias in get_tensor_aliases(x)]
    if clear_collection:
        get_default_graph().clear_collection(collection)
    return collections.OrderedDict(named)


def get_variable_collections(variables_collections: Any, name: str) -> Any:
    """They are given for all of a layer's variables, or in a dict for each by name."""
    is_by_name = isinstance(variables_collections, dict)
    return variables_collections.get(name) if is_by_name else variables_collections


def last_dimension(shape: Any, min_rank: int = 1) -> int:
    size = shape.with_rank_at_least(min_rank)[-1].value
    if size is None:
        raise ValueError(f"The last size of the shape {shape} must be known")
    return size


def two_element_tuple(int_or_tuple: Any) -> tuple[int, int]:
    first, second = int_or_tuple if hasattr(int_or_tuple, "__len__") else [int_or_tuple] * 2
    return int(first), int(second)
