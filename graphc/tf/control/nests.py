"""Structures that pass through a branch or a loop, as flat lists of tensors and back."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from graphc.graph import structure
from graphc.graph.conversion import convert_to_tensor
from graphc.graph.fetches import Composite
from graphc.graph.tensor import Tensor


def leaf_tensors(leaf: Any) -> list[Tensor]:
    """The tensors that carry a tensor, a sparse value, a TensorArray or None."""
    if hasattr(leaf, "with_flow"):
        return [leaf.flow]
    if isinstance(leaf, Composite):
        return [x for x in leaf.components() if x is not None]
    return [] if leaf is None else [convert_to_tensor(leaf)]


def as_leaf(value: Any) -> Any:
    """`value` as a tensor, even if it is a list, unless it is another kind of leaf."""
    return convert_to_tensor(value) if kind_of(value) == "Tensor" else value


def _rebuilt(leaf: Any, tensors: Iterator[Tensor]) -> Any:
    if hasattr(leaf, "with_flow"):
        return leaf.with_flow(next(tensors))
    if isinstance(leaf, Composite):
        return type(leaf)(*(None if x is None else next(tensors) for x in leaf.components()))
    return None if leaf is None else next(tensors)


def to_tensors(nest: Any) -> list[Tensor]:
    return [x for leaf in structure.flatten(nest) for x in leaf_tensors(leaf)]


def from_tensors(like: Any, tensors: Iterable[Tensor]) -> Any:
    remaining = iter(tensors)
    return structure.map_structure(lambda leaf: _rebuilt(leaf, remaining), like)


def kind_of(leaf: Any) -> str:
    """Two leaves can stand for each other only if their kinds are equal."""
    if isinstance(leaf, Composite):
        return f"{type(leaf).__name__} of {len(leaf_tensors(leaf))} tensors"
    return type(leaf).__name__ if leaf is None or hasattr(leaf, "with_flow") else "Tensor"


def assert_same_kinds(a: Any, b: Any) -> None:
    structure.assert_same_structure(a, b)
    for kinds in zip(*(map(kind_of, structure.flatten(x)) for x in (a, b)), strict=True):
        if kinds[0] != kinds[1]:
            raise ValueError(f"one structure has a {kinds[0]} where the other has a {kinds[1]}")
