"""`tf.contrib.framework.nest`: `tf.nest`, and functions that stop at the depth of a shallower nest."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from graphc.graph.structure import (
    assert_same_structure,
    children,
    flatten,
    is_nested,
    map_structure,
    pack_sequence_as,
)

__all__ = [
    "assert_same_structure",
    "assert_shallow_structure",
    "flatten",
    "flatten_dict_items",
    "flatten_up_to",
    "flatten_with_joined_string_paths",
    "flatten_with_tuple_paths",
    "is_nested",
    "is_sequence",
    "map_structure",
    "map_structure_up_to",
    "map_structure_with_paths",
    "pack_sequence_as",
    "yield_flat_paths",
]

is_sequence = is_nested


def _keys(nest: Any) -> list[Any]:
    return (
        sorted(nest)
        if isinstance(nest, Mapping)
        else list(getattr(nest, "_fields", range(len(nest))))
    )


def flatten_up_to(shallow_tree: Any, input_tree: Any, check_types: bool = True) -> list[Any]:
    if not is_nested(shallow_tree):
        return [input_tree]
    both_dicts = isinstance(shallow_tree, Mapping) and isinstance(input_tree, Mapping)
    is_alike = both_dicts or isinstance(input_tree, type(shallow_tree))
    if not is_nested(input_tree) or (check_types and not is_alike):
        raise TypeError(
            f"Expected a {type(shallow_tree).__name__} like {shallow_tree!r}, not {input_tree!r}"
        )
    if len(shallow_tree) != len(input_tree) or (
        both_dicts and set(shallow_tree) != set(input_tree)
    ):
        raise ValueError(f"{input_tree!r} does not have the structure of {shallow_tree!r}")
    pairs = zip(children(shallow_tree), children(input_tree), strict=True)
    return [leaf for shallow, deep in pairs for leaf in flatten_up_to(shallow, deep, check_types)]


def assert_shallow_structure(shallow_tree: Any, input_tree: Any, check_types: bool = True) -> None:
    flatten_up_to(shallow_tree, input_tree, check_types)


def map_structure_up_to(
    shallow_tree: Any, func: Callable[..., Any], *inputs: Any, check_types: bool = True
) -> Any:
    leaves = [flatten_up_to(shallow_tree, x, check_types) for x in inputs]
    return pack_sequence_as(shallow_tree, map(func, *leaves))


def flatten_dict_items(dictionary: Mapping[Any, Any]) -> dict[Any, Any]:
    """A key that is a nest gives an item for each of its leaves."""
    items = [
        pair
        for key, value in dictionary.items()
        for pair in zip(flatten(key), flatten_up_to(key, value, False), strict=True)
    ]
    if len(flat := dict(items)) < len(items):
        raise ValueError(f"The keys of {dictionary!r} repeat once they are flattened")
    return flat


def yield_flat_paths(nest: Any) -> Iterator[tuple[Any, ...]]:
    if not is_nested(nest):
        yield ()
        return
    for key, child in zip(_keys(nest), children(nest), strict=True):
        yield from ((key, *path) for path in yield_flat_paths(child))


def flatten_with_tuple_paths(structure: Any) -> list[tuple[Any, Any]]:
    return list(zip(yield_flat_paths(structure), flatten(structure), strict=True))


def flatten_with_joined_string_paths(structure: Any, separator: str = "/") -> list[tuple[str, Any]]:
    return [(separator.join(map(str, path)), x) for path, x in flatten_with_tuple_paths(structure)]


def map_structure_with_paths(func: Callable[..., Any], *structure: Any, **kwargs: Any) -> Any:
    paths = (path for path, _ in flatten_with_joined_string_paths(structure[0]))
    return map_structure(lambda *leaves: func(next(paths), *leaves), *structure, **kwargs)
