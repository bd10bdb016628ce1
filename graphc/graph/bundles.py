"""Tensors and variables that lower to several IR values, or to none.

Where control flow joins, the two sides may hold one tensor in different forms: `conform` gives each
the more general one, and the region passes the form's parts.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

from graphc import ir
from graphc.ir import Symbol, Value

Item: TypeAlias = "Value | Bundle"


@dataclass(frozen=True, eq=False)
class Bundle:
    """The fields that hold values are its parts. The others describe its form."""

    def parts(self) -> dict[str, Value]:
        return {name: x for name, x in vars(self).items() if isinstance(x, Value)}

    def replace(self, **changes: Any) -> Self:
        return dataclasses.replace(self, **changes)

    def covering(self, other: Item, hidden: Collection[Symbol]) -> Item:
        """The same thing, in a form that `other` can take too and that names no `hidden` size."""
        return self

    @classmethod
    def holding(cls, value: Value) -> Bundle:
        """A plain value in a form that this class covers."""
        raise ir.ShapeError(f"a {cls.__name__} cannot change places with a tensor")


def conform(item: Item, other: Item, hidden: Collection[Symbol] = ()) -> Item:
    if isinstance(item, Bundle):
        return item.covering(other, hidden)
    return other.holding(item) if isinstance(other, Bundle) else item


def form_of(item: Item) -> Any:
    """Equal for items whose parts can stand for each other."""
    if isinstance(item, Value):
        return item.rank
    return type(item), [x.rank if isinstance(x, Value) else x for x in vars(item).values()]


def flatten(items: Iterable[Item]) -> list[Value]:
    return [
        x for item in items for x in ([item] if isinstance(item, Value) else item.parts().values())
    ]


def rebuild(like: Iterable[Item], values: Iterable[Value]) -> list[Item]:
    remaining = iter(values)
    return [
        next(remaining)
        if isinstance(item, Value)
        else item.replace(**{name: next(remaining) for name in item.parts()})
        for item in like
    ]


def placeholder_for(value: Value) -> Value:
    """Zeros of the same rank, to stand where a value is never looked at."""
    return ir.zeros([n if isinstance(n, int) else 0 for n in value.shape], value.dtype)


@dataclass(frozen=True, eq=False)
class Unranked(Bundle):
    """A tensor whose rank is known only at run time: its elements and its shape, as vectors."""

    elements: Value
    shape: Value

    @classmethod
    def holding(cls, value: Value) -> Unranked:
        return cls(ir.flatten(value), ir.from_sizes(value.shape))

    def shaped(self, sizes: Sequence[ir.Size | None], what: str) -> Value:
        """As a plain value, after checking that it has these sizes. None stands for any."""
        message = what + " must have rank {}, but has rank {}"
        ir.require_equal(self.shape.size, len(sizes), message, len(sizes), self.shape.size)
        value = ir.reshape(self.elements, ir.to_shape(ir.assume_shape(self.shape, [len(sizes)])))
        wanted = [n if size is None else size for n, size in zip(value.shape, sizes, strict=True)]
        return ir.expect_shape(value, wanted, what)


@dataclass(frozen=True, eq=False)
class Tentative(Bundle):
    """A variable that a branch or a loop initialises: `value` counts only if `is_set`."""

    value: Value
    is_set: Value

    @classmethod
    def holding(cls, value: Value) -> Tentative:
        return cls(value, ir.constant(True))


@dataclass(frozen=True, eq=False)
class Unset(Bundle):
    """A variable that has no value yet."""

    def covering(self, other: Item, hidden: Collection[Symbol]) -> Item:
        values = flatten([other])
        return Tentative(placeholder_for(values[0]), ir.constant(False)) if values else self

    @classmethod
    def holding(cls, value: Value) -> Tentative:
        return Tentative.holding(value)
