"""A sparse tensor as lowerings see it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from graphc import ir
from graphc.graph.registry import OpDef, op
from graphc.ir import Shape, Size, Value
from graphc.ops.arrays.data_dependent import previous, true_positions


class Entries(NamedTuple):
    """One vector of coordinates for each axis, the values there, and the dense shape."""

    places: list[Value]
    values: Value
    shape: Shape

    @classmethod
    def of(cls, indices: Value, values: Value | None, shape: Value) -> Entries:
        """From an op's three inputs, after checking that they agree and that all lies inside."""
        dims = ir.to_shape(ir.expect_rank(shape, 1, "a sparse tensor's shape"))
        count = ir.expect_rank(indices, 2, "a sparse tensor's indices").shape[0]
        indices = ir.expect_shape(indices, (count, len(dims)), "a sparse tensor's indices")
        places = [ir.convert(ir.index_axis(indices, 1, axis), ir.I64) for axis in range(len(dims))]
        for axis, (place, size) in enumerate(zip(places, dims, strict=True)):
            ir.check_indices(place, size, f"on axis {axis}, the sparse index")
        values = values or ir.zeros([count], ir.BOOL)
        return cls(places, ir.expect_shape(values, [count], "a sparse tensor's values"), dims)

    @property
    def length(self) -> Size:
        return self.values.size

    @property
    def indices(self) -> Value:
        return ir.stack(self.places, 1) if self.places else ir.zeros((self.length, 0), ir.I64)

    def outputs(self) -> list[Value]:
        return [self.indices, self.values, ir.from_sizes(self.shape)]

    def take(self, positions: Value) -> Entries:
        places = [ir.take(place, positions) for place in self.places]
        return Entries(places, ir.take(self.values, positions), self.shape)

    def along(self, axes: Sequence[int]) -> Entries:
        """The same entries, with only these axes."""
        shape = tuple(self.shape[axis] for axis in axes)
        return Entries([self.places[axis] for axis in axes], self.values, shape)

    def offsets(self) -> Value:
        """Where each entry lies in the flattened dense tensor."""
        offsets = ir.zeros([self.length], ir.I64)
        for place, size in zip(self.places, self.shape, strict=True):
            offsets = offsets * size + place
        return offsets

    def order(self) -> Value:
        """The stable row-major order. Sorting axis by axis cannot overflow, as offsets could."""
        order = ir.iota([self.length])
        for place in reversed(self.places):
            order = ir.take(order, ir.argsort(ir.take(place, order)))
        return order

    def sorted(self) -> Entries:
        return self.take(self.order())

    def starts_run(self) -> Value:
        """Whether each entry lies somewhere else than the one before it."""
        differs = ir.equal(ir.iota([self.length]), 0)
        for place in self.places:
            differs |= ir.not_equal(place, previous(place))
        return differs

    def groups(self) -> tuple[Entries, Value]:
        """An entry for each distinct place, in order; and for every entry, which of those it has."""
        order = self.order()
        ordered = self.take(order)
        is_first = ordered.starts_run()
        numbers = ir.cumulative(ir.convert(is_first, ir.I64), "add", 0) - 1
        labels = ir.scatter(ir.zeros_like(order), [order], numbers)
        return ordered.take(true_positions(is_first)), labels

    def is_increasing(self) -> Value:
        """Whether each entry comes strictly after the one before it, in row-major order."""
        after = ir.constant(False)
        for place in reversed(self.places):
            before = previous(place)
            after = (before < place) | (ir.equal(before, place) & after)
        return after | ir.equal(ir.iota([self.length]), 0)

    def scatter_into(self, dense: Value, combine: str) -> Value:
        flat = ir.scatter(ir.flatten(dense), [self.offsets()], self.values, combine)
        return ir.reshape(flat, dense.shape)


def joined(parts: Sequence[Entries], shape: Shape) -> Entries:
    columns = zip(*(part.places for part in parts), strict=True)
    values = ir.concat([part.values for part in parts], 0)
    return Entries([ir.concat(column, 0) for column in columns], values, shape)


def require_same_shape(a: Shape, b: Shape) -> None:
    templates = " and ".join(map(ir.checks.shape_template, (a, b)))
    for left, right in [(len(a), len(b)), *zip(a, b, strict=False)]:
        ir.require_equal(left, right, f"the shapes {templates} must be equal", *a, *b)


def sparse_op(
    name: str, signature: str, ranks: Sequence[int], **options: Any
) -> Callable[[Callable[..., Any]], OpDef]:
    """`op`, for results that have these ranks whatever the rank of the dense shape."""
    return op(name, signature, fallback_shapes=lambda op: [[None] * n for n in ranks], **options)
