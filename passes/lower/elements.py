"""Fusion itself: any value of a nest at any index, found by substituting indices down to loads."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from graphc import ir
from graphc.ir import Node, Shape, Size, Symbol, Value, sizes
from graphc.ir.loop_builder import Builder
from graphc.ir.loops import Var
from graphc.passes.lower import arithmetic
from graphc.passes.stage import (
    Index,
    is_literal,
    pad_source,
    position_in,
    reduced_shape_of,
    terms_of,
)


@dataclass
class Place:
    """Where a tensor's elements are. A tile holds only some rows: `origin` is its first element."""

    pointer: Var
    shape: Shape
    origin: Index | None = None
    # Whether its axes are laid out in reverse order.
    is_flipped: bool = False

    def offset(self, index: Index) -> Size:
        if self.origin is not None:
            index = tuple(i - start for i, start in zip(index, self.origin, strict=True))
        order = slice(None, None, -1 if self.is_flipped else 1)
        return sizes.linearize(index[order], self.shape[order])

    def surely_holds(self, offset: Size) -> bool:
        return sizes.at_most(0, offset) and sizes.at_most(offset + 1, sizes.product(self.shape))

    def load(self, dtype: ir.DType, index: Index, mask: Var | None) -> Var:
        b, offset = self.pointer.builder, self.offset(index)
        stored = b.load(self.pointer, arithmetic.memory_dtype(dtype), offset, mask)
        return arithmetic.from_memory(stored, dtype)

    def store(self, dtype: ir.DType, index: Index, value: Var, mask: Var | None) -> None:
        b, offset = self.pointer.builder, self.offset(index)
        b.store(self.pointer, offset, arithmetic.to_memory(value, dtype), mask)


def all_of(conditions: Iterable[Var | None]) -> Var | None:
    result = None
    for condition in conditions:
        if condition is not None:
            result = condition if result is None else result & condition
    return result


def is_zero(x: Value) -> bool:
    """Whether it is a literal with no bit set."""
    return is_literal(x) and not any(np.asarray(x.constant).tobytes())


class Elements:
    """Evaluates at indices whose lanes are valid where `tail` says so, or with None all valid.

    `tail_symbols` are the loop indices that can carry a whole vector past the end.
    """

    def __init__(
        self,
        b: Builder,
        places: Mapping[Value, Place],
        tail: Var | None = None,
        tail_symbols: frozenset[Symbol] = frozenset(),
    ) -> None:
        self.b = b
        self.places = places
        self.tail = tail
        self.tail_symbols = tail_symbols
        # Values that the loop already has, at the only index that will be asked for.
        self.given: dict[Value, Var] = {}
        self._found: dict[tuple[Value, Index, Var | None], Var] = {}

    def at(self, x: Value, index: Index, guard: Var | None = None) -> Var:
        """Where `guard` is false, the index may be out of range and the result is arbitrary."""
        if x in self.given:
            return self.given[x]
        if not x.rank:
            index, guard = (), None
        key = (x, index, guard)
        if key in self._found:
            return self._found[key]
        node = x.node
        if x in self.places:
            result = self._load(x, index, guard)
        elif is_literal(x):
            result = self.b.constant(x.constant, arithmetic.register_dtype(x.dtype))
        elif node is not None and isinstance(node.primitive, ir.Elementwise):
            operands = []
            for operand in node.operands:
                operands.append(self.at(operand, index, guard))
            result = arithmetic.apply(node, operands)
        else:
            assert node is not None
            result = self._indexed(node, index, guard)
        self._found[key] = result
        return result

    def _load(self, x: Value, index: Index, guard: Var | None, keeps_guard: bool = False) -> Var:
        """With `keeps_guard`, the result is zero where the guard is false."""
        place = self.places[x]
        offset = place.offset(index)
        if self.b.lanes_of(offset) > 1 or self.tail_symbols & sizes.symbols_in(offset):
            guard = all_of([guard, self.tail])
        if guard is not None and not keeps_guard and place.surely_holds(offset):
            guard = None  # What the extra lanes read is never used.
        dtype = arithmetic.memory_dtype(x.dtype)
        stored = self.b.load(place.pointer, dtype, offset, guard, shared=True)
        return arithmetic.from_memory(stored, x.dtype)

    def _indexed(self, node: Node, index: Index, guard: Var | None) -> Var:
        primitive = node.primitive
        if primitive.reindex:
            return self.at(node.operands[0], node.source_index(index), guard)
        if primitive is ir.PAD:
            return self._pad(node, index, guard)
        if primitive is ir.GATHER:
            x, *indices = node.operands
            count = indices[0].rank
            picked, valid = self.positions(indices, x.shape, index[:count], guard)
            element = self.at(x, (*picked, *index[count:]), all_of([guard, valid]))
            return element if valid is None else self.b.select(valid, element, 0)
        if primitive is ir.MEND:
            return self._mend(node, index, guard)
        if primitive is ir.STORE:
            return self.at(node.operands[0], index, guard)
        return self.b.index(index[0] if primitive is ir.IOTA else node["value"])

    def _mend(self, node: Node, index: Index, guard: Var | None) -> Var:
        """The guess. Only a vector with a lane that is not finite enters the loops of the sum."""
        b, shape = self.b, reduced_shape_of(node)
        guess = b.splat(self.at(node.operands[0], index, guard), max(map(b.lanes_of, (0, *index))))
        is_lost = ~(abs(guess) < math.inf)
        result = [guess]
        for _ in b.loop(0, self._trips(1, is_lost), result, name="lost"):
            total = [b.constant(0, guess.dtype, guess.lanes)]
            *outer, inner = shape or (1,)
            for position in b.loop(0, sizes.product(outer), total, name="k"):
                # Nothing changes a NaN, so a network that has diverged skips most of its terms.
                trips = self._trips(inner, is_lost & total[0].equals(total[0]))
                for k in b.loop(0, trips, total, limit=inner, name="k"):
                    elements = Elements(b, self.places, self.tail, self.tail_symbols)
                    terms = terms_of(node, index, [*sizes.delinearize(position, tuple(outer)), k])
                    left, right = (elements.at(*term, guard) for term in terms)
                    total[0] = b.fma(left, right, total[0])
            result[0] = b.select(is_lost, total[0], guess)
        return result[0]

    def _trips(self, count: Size, condition: Var) -> Size:
        """`count` if the condition holds in any lane, or else none."""
        return self.b.symbol(self.b.select(self.b.any(condition), self.b.index(count), 0))

    def _inside(self, position: Size, size: Size) -> list[Var | None]:
        return [self.b.is_below(-1, position), self.b.is_below(position, size)]

    def within_pad(self, node: Node, index: Index) -> tuple[Index, Var | None]:
        """Where in its operand an element of a `pad` would be, and whether it is there."""
        x, source = node.operands[0], pad_source(node, index)
        conditions: list[Var | None] = []
        amounts = zip(node["low"], node["high"], node["interior"], strict=True)
        for axis, (low, high, gap) in enumerate(amounts):
            before, after = self._inside(source[axis], x.shape[axis])
            conditions += [None if low == 0 else before, None if high == 0 else after]
            conditions.append(self.b.is_below((index[axis] - low) % (gap + 1), 1))
        return source, all_of(conditions)

    def _pad(self, node: Node, index: Index, guard: Var | None) -> Var:
        (x, fill), (source, inside) = node.operands, self.within_pad(node, index)
        if inside is not None and x in self.places and is_zero(fill):
            return self._load(x, source, all_of([guard, inside]), keeps_guard=True)
        element = self.at(x, source, all_of([guard, inside]))
        return element if inside is None else self.b.select(inside, element, self.at(fill, ()))

    def positions(
        self, indices: list[Value], shape: Shape, index: Index, guard: Var | None = None
    ) -> tuple[list[Size], Var | None]:
        """What index tensors hold at `index`, and whether that is inside `shape`."""
        picked: list[Size] = []
        conditions: list[Var | None] = []
        for tensor, size in zip(indices, shape, strict=False):
            if (known := position_in(tensor, index)) is not None:
                picked.append(known)
                conditions += self._inside(known, size)
                continue
            value = self.at(tensor, index, guard).convert(ir.I64)
            conditions.append(valid := value.bitcast(ir.U64) < self.b.index(size).bitcast(ir.U64))
            limit = size if sizes.at_most(1, size) else None
            picked.append(self.b.symbol(self.b.select(valid, value, 0), limit, "picked"))
        return picked, all_of(conditions)
