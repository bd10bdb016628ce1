"""What a TensorArray holds. Its flow tensor lowers to this, so an array is a plain value.

An array is `Blank` until its first write, then `Dense` for as long as its elements provably share
a shape, and `Ragged` otherwise. Each element of a TensorArray is written once. So the gradient of an array
passes through a write unchanged, and a loop's gradient never has to copy it.
"""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass

from graphc import ir
from graphc.graph.bundles import Bundle, Item, Unranked
from graphc.graph.shapes import TensorShape
from graphc.ir import Size, Symbol, Value

MAX_RANK = 8
# The columns of `Ragged.layout`: where an element starts, its rank, and its sizes padded with ones.
_START, _RANK, _SIZES = range(3)
_COLUMNS = _SIZES + MAX_RANK


@dataclass(frozen=True)
class Settings:
    dtype: ir.DType
    element_shape: TensorShape
    dynamic_size: bool = False
    identical_element_shapes: bool = False
    overwrites: bool = False

    def declared(self, shape: ir.Shape) -> ir.Shape:
        """The shape that an element must have, with this one's sizes where it is free to choose."""
        sizes = self.element_shape.sizes
        if sizes is None:
            return shape
        if len(sizes) != len(shape):
            raise ir.ShapeError(
                f"a TensorArray of shape {self.element_shape} was given {_static(shape)}"
            )
        return tuple(n if size is None else size for size, n in zip(sizes, shape, strict=True))


def _extended(x: Value, extra: Size) -> Value:
    return x if extra == 0 else ir.concat([x, ir.zeros((extra, *x.shape[1:]), x.dtype)], 0)


def _static(shape: ir.Shape) -> TensorShape:
    return TensorShape([n if isinstance(n, int) else None for n in shape])


@dataclass(frozen=True, eq=False)
class Contents(Bundle):
    settings: Settings
    written: Value

    @staticmethod
    def empty(settings: Settings, size: Size) -> Contents:
        return Blank(settings, ir.zeros([size], ir.BOOL)).with_shape(settings.element_shape, 1)

    @property
    def size(self) -> Size:
        return self.written.shape[0]

    def grown(self, size: Size) -> Contents:
        """With room for at least `size` elements."""
        extra = ir.sizes.maximum(size - self.size, 0)
        rows = {name: x for name, x in self.parts().items() if name != "heap"}
        return self.replace(**{name: _extended(x, extra) for name, x in rows.items()})

    def filled(self, rows: Value) -> Dense:
        """With all of its elements, none written before, at once."""
        shape = (self.size, *self.settings.declared(rows.shape[1:]))
        buffer = ir.expect_shape(rows, shape, "what is unstacked into a TensorArray")
        return Dense(self.settings, ir.full([self.size], True, ir.BOOL), buffer)

    def claimed(self, indices: Value) -> Contents:
        """With these elements marked as written."""
        ir.check_indices(indices, self.size, "writing to a TensorArray: index")
        if not self.settings.overwrites:
            self._check_unwritten(indices)
        return self.replace(written=ir.scatter(self.written, [indices], ir.constant(True)))

    def _check_unwritten(self, indices: Value) -> None:
        taken = ir.gather(self.written, [indices])
        if indices.rank:
            uses = ir.scatter(
                ir.zeros([self.size], ir.I32), [indices], ir.constant(1, ir.I32), "add"
            )
            taken |= ir.gather(uses, [indices]) > 1
        message = "Could not write to TensorArray index {} because it has already been written to."
        ir.check(~taken, message, ir.reduce_max(ir.select(taken, indices, 0)))

    def put(self, indices: Value, elements: Item) -> Contents:
        """With one element, or a vector of them, at indices that have been `claimed`."""
        if isinstance(elements, Unranked):
            sizes = self.settings.element_shape.sizes
            if sizes is None:
                return self.ragged(TensorShape(None)).append(indices, elements)
            elements = elements.shaped(sizes, "a TensorArray's element")
        assert isinstance(elements, Value)
        shape = self.settings.declared(elements.shape[indices.rank :])
        dense = self.dense(shape)
        if dense is not None:
            shape = dense.buffer.shape[1:]
        elements = ir.expect_shape(
            elements, indices.shape + shape, "what is written to a TensorArray"
        )
        if dense is None:
            flat = Unranked(ir.flatten(elements), ir.from_sizes(shape))
            return self.ragged(_static(shape)).append(indices, flat)
        buffer = ir.scatter(dense.buffer, [indices], elements)
        if not self.settings.overwrites:
            (buffer,) = ir.with_derivative(
                [buffer],
                [dense.buffer, elements, indices],
                lambda grads, _, inputs: [grads[0], ir.gather(grads[0], inputs[2:]), None],
            )
        return dense.replace(buffer=buffer)

    def read(self, indices: Value, shape: TensorShape | None = None) -> Item:
        """One element, or a vector of them stacked. `shape` is for an array never written to."""
        ir.check_indices(indices, self.size, "reading from a TensorArray: index")
        return self.with_shape(TensorShape(shape), indices.size).take(indices)

    def stacked(self, shape: TensorShape) -> Item:
        contents = self.with_shape(shape, self.size)
        return (
            contents.buffer if isinstance(contents, Dense) else contents.take(ir.iota([self.size]))
        )

    def with_shape(self, shape: TensorShape, count: Size) -> Contents:
        """Ready for `count` elements to be read, if their shape is known well enough for that."""
        return self

    def dense(self, shape: ir.Shape) -> Dense | None:
        """As one buffer that an element of this shape belongs in, if there can be one."""
        return None

    def ragged(self, shape: TensorShape | None = None) -> Ragged:
        """In the general form, with room for an element of this shape too."""
        raise NotImplementedError

    def take(self, indices: Value) -> Item:
        """`read`, for indices that have been checked."""
        raise NotImplementedError

    def joined(self) -> tuple[Item, Value]:
        """All elements concatenated, and the length of each."""
        raise NotImplementedError

    def covering(self, other: Item, hidden: Collection[Symbol]) -> Item:
        if isinstance(other, Ragged):
            return self.ragged(other.element_shape)
        if not isinstance(other, Dense):
            return self
        shape = other.buffer.shape[1:]
        if isinstance(self, Dense) and self.buffer.rank == other.buffer.rank:
            return self
        if isinstance(self, Blank) and ir.sizes.symbols_in(shape).isdisjoint(hidden):
            return self.dense(shape)
        return self.ragged(_static(shape))


def contents_of(flow: Item, dtype: ir.DType | None = None) -> Contents:
    if not isinstance(flow, Contents):
        raise ir.ShapeError("this is not a TensorArray's flow: one cannot be fed or computed")
    if dtype is not None and dtype != flow.settings.dtype:
        raise ir.ShapeError(f"the TensorArray holds {flow.settings.dtype}, not {dtype}")
    return flow


@dataclass(frozen=True, eq=False)
class Blank(Contents):
    def with_shape(self, shape: TensorShape, count: Size) -> Contents:
        """Unwritten elements are zeros if their shape is given. Of no elements, a rank will do."""
        declared = self.settings.element_shape
        sizes = (
            declared.merge_with(shape) if declared.is_compatible_with(shape) else declared
        ).sizes
        if sizes is not None and (None not in sizes or count == 0):
            return self.dense(tuple(n or 0 for n in sizes))
        return self

    def dense(self, shape: ir.Shape) -> Dense:
        buffer = ir.zeros((self.size, *shape), self.settings.dtype)
        return Dense(self.settings, self.written, buffer)

    def ragged(self, shape: TensorShape | None = None) -> Ragged:
        heap, layout = ir.zeros([0], self.settings.dtype), ir.zeros([self.size, _COLUMNS], ir.I64)
        return Ragged(self.settings, self.written, heap, layout, TensorShape(shape))

    def take(self, indices: Value) -> Item:
        raise ir.ShapeError(
            "Could not read from a TensorArray that has not yet been written to. "
            "With a full element_shape, what is unwritten reads as zeros."
        )

    def joined(self) -> tuple[Item, Value]:
        return self.take(self.written), self.written


@dataclass(frozen=True, eq=False)
class Dense(Contents):
    buffer: Value

    def dense(self, shape: ir.Shape) -> Dense | None:
        settings = self.settings
        must_agree = settings.identical_element_shapes or settings.element_shape.is_fully_defined()
        return self if must_agree or shape == self.buffer.shape[1:] else None

    def ragged(self, shape: TensorShape | None = None) -> Ragged:
        own = self.buffer.shape[1:]
        layout = _layout(ir.iota([self.size]) * ir.sizes.product(own), ir.from_sizes(own))
        heap = ir.flatten(self.buffer)
        return Ragged(self.settings, self.written, heap, layout, _static(own)).ragged(shape)

    def take(self, indices: Value) -> Item:
        return ir.gather(self.buffer, [indices])

    def joined(self) -> tuple[Item, Value]:
        if self.buffer.rank < 2:
            raise ir.ShapeError("a TensorArray of scalars cannot be concatenated; stack it")
        count, length, *rest = self.buffer.shape
        return ir.reshape(self.buffer, (count * length, *rest)), ir.full([count], length, ir.I64)


def _layout(starts: Value, shape: Value) -> Value:
    """Rows of `Ragged.layout`. `shape` is one for all, or has a row for each of `starts`."""
    rank = shape.shape[-1]
    ir.require_at_most(
        rank, MAX_RANK, "these TensorArray elements can have rank {} at most", MAX_RANK
    )
    sizes = ir.pad_axis(shape, -1, 0, MAX_RANK - rank, 1)
    columns = [
        ir.expand_dims(starts, -1),
        ir.full((*starts.shape, 1), rank, ir.I64),
        ir.broadcast_to(sizes, (*starts.shape, MAX_RANK)),
    ]
    return ir.concat(columns, -1)


def _column(rows: Value, column: int) -> Value:
    return ir.index_axis(rows, -1, column)


def _counts(rows: Value) -> Value:
    return ir.reduce(ir.slice_axis(rows, -1, _SIZES, MAX_RANK), "mul", [-1])


@dataclass(frozen=True, eq=False)
class Ragged(Contents):
    """The elements lie flat in `heap`, in the order of their writes."""

    heap: Value
    layout: Value
    # What is known of all the elements' shapes.
    element_shape: TensorShape

    def ragged(self, shape: TensorShape | None = None) -> Ragged:
        if shape is None:
            return self
        return self.replace(element_shape=self.element_shape.most_specific_compatible_shape(shape))

    def append(self, indices: Value, new: Unranked) -> Ragged:
        """`new.shape` is that of each element, or has a row for each."""
        rows = _layout(ir.zeros_like(indices), new.shape)
        counts = _counts(rows)
        starts = ir.cumulative(counts, "add", 0, exclusive=True) if indices.rank else counts * 0
        layout = ir.scatter(self.layout, [indices], _layout(starts + self.heap.size, new.shape))
        return self.replace(heap=ir.concat([self.heap, new.elements], 0), layout=layout)

    def _rows(self, indices: Value, first_equal: int) -> tuple[Value, Value]:
        """The rows for these elements, and their shape, in which they agree from an axis on."""
        written = ir.gather(self.written, [indices])
        message = "Could not read from TensorArray index {}, which has not yet been written to."
        ir.check(written, message, ir.reduce_max(ir.select(written, 0, indices)))
        rows = first = ir.gather(self.layout, [indices])
        if indices.rank:
            first = ir.gather(rows, [ir.constant(0, ir.I64)])
            column = ir.iota([_COLUMNS])
            free = ir.not_equal(column, _RANK) & (column < _SIZES + first_equal)
            ir.check(ir.equal(rows, first) | free, "The TensorArray has inconsistent shapes.")
        known = self.element_shape.sizes
        if known is None:
            rank = ir.sizes.clamp(ir.to_integer(_column(first, _RANK)), 0, MAX_RANK)
            return rows, ir.slice_axis(first, 0, _SIZES, rank)
        sizes = [
            ir.to_size(_column(first, _SIZES + a)) if n is None else n for a, n in enumerate(known)
        ]
        return rows, ir.from_sizes(sizes)

    def _result(self, elements: Value, shape: Value) -> Item:
        if self.element_shape.sizes is None:
            return Unranked(ir.flatten(elements), shape)
        return ir.reshape(elements, ir.to_shape(shape))

    def take(self, indices: Value) -> Item:
        rows, shape = self._rows(indices, 0)
        count = ir.to_size(ir.reduce(shape, "mul"))
        places = ir.expand_dims(_column(rows, _START), -1) + ir.iota([count])
        whole = ir.concat([ir.from_sizes(indices.shape), shape], 0)
        return self._result(ir.gather(self.heap, [places]), whole)

    def joined(self) -> tuple[Item, Value]:
        rows, shape = self._rows(ir.iota([self.size]), 1)
        message = "a TensorArray of scalars cannot be concatenated; stack it"
        ir.require_at_most(1, shape.size, message)
        counts, lengths = _counts(rows), _column(rows, _SIZES)
        total = ir.to_size(ir.reduce_sum(counts))
        # From the start of each element on, the result is so far ahead of or behind the heap.
        starts = ir.cumulative(counts, "add", 0, exclusive=True)
        shifts = _column(rows, _START) - starts
        changes = shifts - ir.gather(shifts, [ir.iota([self.size]) - 1])
        marks = ir.scatter(ir.zeros([total], ir.I64), [starts], changes, "add")
        elements = ir.gather(self.heap, [ir.iota([total]) + ir.cumulative(marks, "add", 0)])
        rest = ir.slice_axis(shape, 0, 1, shape.size - 1)
        whole = ir.concat([ir.reduce_sum(lengths, keepdims=True), rest], 0)
        return self._result(elements, whole), lengths
