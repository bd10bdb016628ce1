"""Nested lists, tuples, named tuples and dicts of anything (`tf.nest`)."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any


def is_nested(value: Any) -> bool:
    return isinstance(value, list | tuple | Mapping)


def as_list(value: Any) -> list[Any]:
    """A list or tuple's items, or else the value alone."""
    return list(value) if isinstance(value, list | tuple) else [value]


def children(structure: Any) -> list[Any]:
    """A dict's values come in the order of its sorted keys, as in TensorFlow."""
    return (
        [structure[key] for key in sorted(structure)]
        if isinstance(structure, Mapping)
        else list(structure)
    )


def rebuild(structure: Any, items: Iterable[Any]) -> Any:
    """A container like `structure` with other children."""
    if isinstance(structure, Mapping):
        by_key = dict(zip(sorted(structure), items, strict=True))
        return like_mapping(structure, {key: by_key[key] for key in structure})
    return type(structure)(*items) if hasattr(structure, "_fields") else type(structure)(items)


def like_mapping(mapping: Any, items: dict[Any, Any]) -> Any:
    factory = [mapping.default_factory] if hasattr(mapping, "default_factory") else []
    return type(mapping)(*factory, items)


def flatten(structure: Any) -> list[Any]:
    if not is_nested(structure):
        return [structure]
    return [leaf for child in children(structure) for leaf in flatten(child)]


def pack_sequence_as(structure: Any, flat_sequence: Iterable[Any]) -> Any:
    leaves = list(flat_sequence)
    if len(leaves) != (count := len(flatten(structure))):
        raise ValueError(f"Could not pack {len(leaves)} elements into a structure of {count}.")
    return _pack(structure, iter(leaves))


def _pack(structure: Any, leaves: Iterator[Any]) -> Any:
    if not is_nested(structure):
        return next(leaves)
    return rebuild(structure, [_pack(child, leaves) for child in children(structure)])


def _outline(structure: Any, check_types: bool) -> Any:
    if not is_nested(structure):
        return "."
    keys = sorted(structure) if isinstance(structure, Mapping) else None
    kind = type(structure).__name__ if check_types and keys is None else ""
    return kind, keys, [_outline(child, check_types) for child in children(structure)]


def assert_same_structure(nest1: Any, nest2: Any, check_types: bool = True) -> None:
    for strict, error in [(False, ValueError), (check_types, TypeError)]:
        if _outline(nest1, strict) != _outline(nest2, strict):
            raise error(
                f"The two structures don't have the same nested structure: {nest1!r} and {nest2!r}"
            )


def map_structure(func: Callable[..., Any], *structure: Any, check_types: bool = True) -> Any:
    for other in structure[1:]:
        assert_same_structure(structure[0], other, check_types)
    return pack_sequence_as(structure[0], map(func, *map(flatten, structure)))
