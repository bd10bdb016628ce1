"""Reading many serialised Examples at once, with generated code that never leaves their bytes.

A span is a start and an end within the joined messages. One that starts at -1 is absent.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from graphc import ir
from graphc.formats.streams import bounds_of, cut
from graphc.ir.loop_builder import Builder
from graphc.ir.loops import Var
from graphc.runtime.routines import Cell, Memory, counting, routine

# The fields of a Feature, which hold its list.
_KINDS = {ir.STRING: 1, ir.F32: 2, ir.I64: 3}
_VARINT, _FIXED64, _DELIMITED, _FIXED32 = 0, 1, 2, 5
# What routines return. Otherwise it is the number of the span at fault, times two, plus its fault.
_SUCCESS, _MALFORMED, _OTHER_KIND = -1, 0, 1


class _Field(NamedTuple):
    tag: Var
    start: Var
    end: Var

    def is_message(self, number: Var | int) -> Var:
        return self.tag.equals(number * 8 + _DELIMITED)


class _Wire:
    """Emits the code that reads protocol buffers. It returns `failure` at anything malformed."""

    def __init__(self, b: Builder, data: Memory, failure: Var) -> None:
        self.b, self.data, self.failure = b, data, failure

    def fail_if(self, condition: Var, fault: int = _MALFORMED) -> None:
        with self.b.when(condition):
            self.b.leave(self.failure + fault)

    def varint(self, position: Cell, end: Var) -> Var:
        b, value, shift = self.b, Cell(self.b), Cell(self.b)
        with b.repeat():
            at, bits = position.value, shift.value
            self.fail_if((at >= end) | (bits > 63))
            byte = self.data[at]
            position.set(at + 1)
            value.set(value.value | ((byte & 127) << bits))
            b.break_if(byte < 128)
            shift.set(bits + 7)
        return value.value

    @contextlib.contextmanager
    def until(self, start: Var, end: Var) -> Iterator[Cell]:
        position = Cell(self.b, start)
        with self.b.repeat():
            self.b.break_if(position.value >= end)
            yield position

    @contextlib.contextmanager
    def fields(self, start: Var, end: Var) -> Iterator[_Field]:
        b = self.b
        with self.until(start, end) as position:
            tag = self.varint(position, end)
            form, first = tag & 7, Cell(b, position.value)
            length = Cell(b, b.select(form.equals(_FIXED32), b.index(4), 8))
            with b.when(form.equals(_DELIMITED) | form.equals(_VARINT)):
                number = self.varint(position, end)
                length.set(b.select(form.equals(_VARINT), position.value - first.value, number))
                first.set(b.select(form.equals(_VARINT), first.value, position.value))
            with b.otherwise():
                self.fail_if(form.differs(_FIXED32) & form.differs(_FIXED64))
            self.fail_if((tag < 8) | (length.value < 0) | (length.value > end - first.value))
            position.set(first.value + length.value)
            yield _Field(tag, first.value, position.value)

    @contextlib.contextmanager
    def messages(self, start: Var, end: Var, number: Var | int) -> Iterator[_Field]:
        with self.fields(start, end) as field, self.b.when(field.is_message(number)):
            yield field


@routine(data=ir.U8, bounds=ir.I64, names=ir.U8, name_bounds=ir.I64, spans=ir.I64)
def _find_values(
    b: Builder,
    data: Memory,
    bounds: Memory,
    count: Var,
    number: Var,
    names: Memory,
    name_bounds: Memory,
    name_count: Var,
    spans: Memory,
) -> int:
    """The values under `names`, sorted by length and then bytes, in the map of field `number`."""
    with counting(b, count) as at:
        wire = _Wire(b, data, at * 2)
        with (
            wire.messages(bounds[at], bounds[at + 1], number) as features,
            wire.messages(features.start, features.end, 1) as entry,
        ):
            key, value = ([Cell(b), Cell(b)] for _ in range(2))
            with wire.fields(entry.start, entry.end) as field:
                for part, (start, end) in enumerate([key, value], 1):
                    with b.when(field.is_message(part)):
                        start.set(field.start)
                        end.set(field.end)
            low, high, length = Cell(b), Cell(b, name_count), key[1].value - key[0].value
            with b.repeat():
                b.break_if(low.value >= high.value)
                middle = (low.value + high.value) >> 1
                name = name_bounds[middle]
                order = Cell(b, length - (name_bounds[middle + 1] - name))
                with b.when(order.value.equals(0)):
                    texts = data.address(key[0].value), names.address(name)
                    order.set(b.call("memcmp", ir.I32, *texts, length).convert(ir.I64))
                with b.when(order.value.equals(0)):
                    for side in range(2):
                        spans[(middle * count + at) * 2 + side] = value[side].value
                low.set(b.select(order.value < 0, low.value, middle + 1))
                high.set(b.select(order.value > 0, high.value, middle))
    return _SUCCESS


def _append_items(wire: _Wire, field: _Field, kind: Var, items: Memory, used: Cell) -> None:
    """What one field of a list holds. Numbers may be packed or not, and look the same either way."""
    b, is_packed = wire.b, field.is_message(1)

    def append(*words: Var) -> None:
        for word in words:
            items[used.value] = word
            used.set(used.value + 1)

    with b.when(kind.equals(_KINDS[ir.STRING]) & is_packed):
        append(field.start, field.end)
    has_integers = kind.equals(_KINDS[ir.I64]) & (is_packed | field.tag.equals(8 + _VARINT))
    with b.when(has_integers), wire.until(field.start, field.end) as position:
        append(wire.varint(position, field.end))
    with b.when(kind.equals(_KINDS[ir.F32]) & (is_packed | field.tag.equals(8 + _FIXED32))):
        size = field.end - field.start
        wire.fail_if((size & 3).differs(0))
        target = b.address(items.address(0), ir.F32, b.symbol(used.value))
        b.copy(target, wire.data.address(field.start), size)
        used.set(used.value + (size >> 2))


@routine(data=ir.U8, spans=ir.I64, items=ir.I64, counts=ir.I64)
def _read_lists(
    b: Builder, data: Memory, spans: Memory, count: Var, kind: Var, items: Memory, counts: Memory
) -> int:
    """The items of Features, one after another. One that holds no list counts -1."""
    used = Cell(b)
    with counting(b, count) as at:
        wire, before = _Wire(b, data, at * 2), used.value
        counts[at] = -1
        with wire.fields(spans[at * 2], spans[at * 2 + 1]) as listing:
            wire.fail_if(~listing.is_message(kind), _OTHER_KIND)
            with wire.fields(listing.start, listing.end) as field:
                _append_items(wire, field, kind, items, used)
            words = used.value - before
            counts[at] = b.select(kind.equals(_KINDS[ir.STRING]), words >> 1, words)
    return _SUCCESS


@routine(data=ir.U8, spans=ir.I64, items=ir.I64, counts=ir.I64)
def _read_steps(
    b: Builder, data: Memory, spans: Memory, count: Var, items: Memory, counts: Memory
) -> int:
    """The spans of the Features of FeatureLists."""
    used = Cell(b)
    with counting(b, count) as at:
        before = used.value
        with _Wire(b, data, at * 2).messages(spans[at * 2], spans[at * 2 + 1], 1) as step:
            items[used.value * 2], items[used.value * 2 + 1] = step.start, step.end
            used.set(used.value + 1)
        counts[at] = used.value - before
    return _SUCCESS


class Names:
    """The keys to look for, in the form that `_find_values` takes."""

    def __init__(self, names: Sequence[bytes]) -> None:
        ordered = sorted(set(names), key=lambda name: (len(name), name))
        self.rows = {name: row for row, name in enumerate(ordered)}
        self.table = np.frombuffer(b"".join(ordered), ir.U8), bounds_of(ordered), len(ordered)


class Examples:
    def __init__(self, serialized: Sequence[bytes]) -> None:
        self._serialized = serialized
        self._data, self._bounds = np.frombuffer(b"".join(serialized), ir.U8), bounds_of(serialized)

    def find(self, names: Names, field: int = 1) -> dict[bytes, ir.Array]:
        """For each name, a span in each message. Field 2 holds a SequenceExample's feature lists."""
        count = len(self._serialized)
        spans = np.full((len(names.rows), count, 2), -1, ir.I64)
        status = _find_values.call(self._data, self._bounds, count, field, *names.table, spans)
        if status != _SUCCESS:
            start = self._serialized[status // 2][:60]
            raise ValueError(f"Could not parse example input, value: {start!r}")
        return dict(zip(names.rows, spans, strict=True))

    def _room(self, spans: ir.Array) -> tuple[ir.Array, ir.Array]:
        """No byte gives more than one word. Pages that stay untouched cost nothing."""
        size = len(self._data) if len(spans) < 64 else int((spans[:, 1] - spans[:, 0]).sum())
        return np.empty(size, ir.I64), np.empty(len(spans), ir.I64)

    def lists(self, spans: ir.Array, dtype: ir.DType) -> tuple[ir.Array, ir.Array]:
        """All items of some Features, and how many each has: -1 if it is absent or has no list."""
        items, counts = self._room(spans)
        status = _read_lists.call(self._data, spans, len(spans), _KINDS[dtype], items, counts)
        if status != _SUCCESS:
            is_other = status % 2 == _OTHER_KIND
            raise ValueError("Data types don't match" if is_other else "Can't parse its list")
        total = int(np.maximum(counts, 0).sum())
        if dtype == ir.STRING:
            return cut(self._data, items[: 2 * total].reshape(-1, 2)), counts
        return items.view(dtype)[:total], counts

    def steps(self, spans: ir.Array) -> tuple[ir.Array, ir.Array]:
        """The spans of all Features of some FeatureLists, and how many each has."""
        items, counts = self._room(spans)
        if _read_steps.call(self._data, spans, len(spans), items, counts) != _SUCCESS:
            raise ValueError("Can't parse its feature list")
        return items[: 2 * counts.sum()].reshape(-1, 2), counts
