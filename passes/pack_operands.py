"""Lays out the operand that a register tile loads as vectors, so that it streams from cache.

Packing is ordinary IR: a transposition, a `store`, and the views that undo it. So a constant is
packed at compile time, and weights that several products or trips share are packed once.
"""

from __future__ import annotations

from collections import Counter

import numpy as np

from graphc import ir
from graphc.ir import Node, Size, Symbol, Value, sizes
from graphc.ir.reductions import dot_labels
from graphc.ir.target import Target
from graphc.ir.views import behind_views, element_behind_views
from graphc.passes.plan_memory import LINE
from graphc.passes.rewrite import Rules
from graphc.passes.tuning import ceil_div, full_lanes, lanes_for, nominal, register_tile
from graphc.weights import shelf
from graphc.weights.copies import shared_copy

# How often each element must be used for a copy to pay: one that transposes, one into panels.
_REUSE_TO_TRANSPOSE = 4
_REUSE_FOR_PANELS = 192
_USUAL_TRIPS = 16
# A model with more constants than this packs them for these rows, whatever rows it has: its
# versions for other sizes then share one copy. A smaller one gains more from panels that fit.
_LARGE_MODEL_BYTES, _USUAL_ROWS = 1 << 24, 256


def _stride(x: Value, axis: int) -> Size | None:
    """The step in memory along an axis of `x`, supposing that what is behind its views is stored."""
    index = [Symbol("i", size) for size in x.shape]
    source, position = element_behind_views(x, index)
    return sizes.stride_of(sizes.linearize(position, source.shape), index[axis])


def _stored(x: Value) -> Value:
    """A constant is folded here and now: later folding would undo its layout.

    Its array stays a view. The one copy is made by whoever loads or exports the code.
    """
    if x.type.is_static and (array := _evaluate(x)) is not None:
        return ir.constant(array)
    return ir.STORE.emit(x)


def _evaluate(x: Value) -> ir.Array | None:
    node = x.node
    if node is None or not (node.primitive.reindex or node.primitive is ir.PAD) or node.symbols():
        return x.constant
    arrays = list(map(_evaluate, node.operands))
    return None if any(a is None for a in arrays) else ir.evaluate(node, arrays, node.attributes)


def _with_last(x: Value, axis: int) -> Value:
    """`x`, stored with `axis` innermost."""
    return ir.move_axis(_stored(ir.move_axis(x, axis, -1)), -1, axis)


def _constant_panels(array: ir.Array, width: int, leading: int) -> ir.Array:
    """A view if the panels are whole. Otherwise the very copy that code will read."""
    *others, count = array.shape

    def panels(x: ir.Array) -> ir.Array:
        return np.moveaxis(x.reshape(*others, x.shape[-1] // width, width), -2, leading)

    whole, rest = np.split(array, [count - count % width], -1)
    if not rest.size:
        return panels(array)
    last = np.zeros((*others, width), array.dtype)
    shelf.copy_out(rest, last[..., : count % width])
    return shared_copy(panels(whole), panels(last), axis=leading)


def _in_panels(x: Value, axis: int, width: int, leading: int) -> Value:
    """`x`, stored as panels that each hold `width` positions of `axis`, innermost."""
    moved = ir.move_axis(x, axis, -1)
    *others, count = moved.shape
    panels = sizes.ceil_div(count, width)
    if (array := _evaluate(moved)) is not None and array.size:
        packed = ir.constant(_constant_panels(array, width, leading))
    else:
        padded = ir.pad_axis(moved, -1, 0, panels * width - count)
        panelled = ir.reshape(padded, [*others, panels, width])
        packed = ir.STORE.emit(ir.move_axis(panelled, -2, leading))
    restored = ir.reshape(ir.move_axis(packed, leading, -2), [*others, panels * width])
    return ir.move_axis(ir.slice_axis(restored, -1, 0, count), -1, axis)


def _streamed(dot: Node) -> list[tuple[int, int]]:
    """The operand that runs along the result's last axis, and its axis, if only one does."""
    *terms, result = dot_labels(dot["spec"])
    columns = [label for label, size in zip(result, dot.result.shape, strict=True) if size != 1]
    found = [
        (side, term.index(c)) for c in columns[-1:] for side, term in enumerate(terms) if c in term
    ]
    return found if len(found) == 1 else []


class _Product:
    """A `dot`, seen from the operand that runs along its result's columns."""

    def __init__(self, node: Node, side: int, axis: int, target: Target) -> None:
        self.node, self.side, self.axis, self.target = node, side, axis, target
        *terms, self.result = dot_labels(node["spec"])
        self.labels, self.other_labels = terms[side], terms[not side]
        self.streamed, self.other = node.operands[side], node.operands[not side]
        self.columns = self.streamed.shape[axis]
        extents = zip(self.result, node.result.shape, strict=True)
        self.rows = nominal(sizes.product(n for label, n in extents if label not in self.labels))
        self.is_constant = behind_views(self.streamed).constant is not None
        self.is_strided = _stride(self.streamed, axis) not in (0, 1)
        self.lanes = lanes_for(target, self.streamed.dtype, self.columns)

    def summed_axis_for_vectors(self) -> int | None:
        """With too few columns to fill a vector, vectors run along the sum if `other` lets them."""
        full = full_lanes(self.target, self.streamed.dtype)
        if self.rows >= _REUSE_TO_TRANSPOSE and sizes.at_most(2 * self.columns, full):
            for at, label in enumerate(self.other_labels):
                is_long = label not in self.result and nominal(self.other.shape[at]) >= 2 * full
                if is_long and _stride(self.other, at) == 1:
                    return self.labels.index(label)
        return None

    def is_better_flipped(self) -> bool:
        """Whether transposing the other operand and the result moves less than transposing this."""
        is_larger = nominal(self.streamed.size) > nominal(self.other.size + self.node.result.size)
        return (
            self.is_strided
            and is_larger
            and not self.is_constant
            and len(self.result) == 2
            and self.rows >= self.lanes
        )

    def packed(self, sharers: int, is_large_model: bool) -> Value:
        """The streamed operand in its best layout, given how many products use it this way."""
        x, target = self.streamed, self.target
        if (summed := self.summed_axis_for_vectors()) is not None:
            return x if _stride(x, summed) == 1 else _with_last(x, summed)
        vectors = ceil_div(nominal(self.columns), self.lanes)
        rows = _USUAL_ROWS if self.is_constant and is_large_model else self.rows
        width = self.lanes * register_tile(target, rows, vectors)[1]
        reuse = _REUSE_FOR_PANELS if self.is_constant else self.rows * sharers
        # A copy made only for one product also has to travel between the cores.
        is_copied_anyway = self.is_constant or self.is_strided or sharers > 1
        room = target.l1_bytes if is_copied_anyway else target.l2_bytes // 2
        spills = nominal(x.size) * x.dtype.itemsize > room and nominal(self.columns) > width
        # The more cache lines across, the better a panel reads where it lies.
        lines = 1 if is_copied_anyway else max(1, width * x.dtype.itemsize // LINE)
        least = lines * _REUSE_FOR_PANELS
        if spills and reuse >= (_REUSE_TO_TRANSPOSE if self.is_strided else least):
            leading = ir.replaced(self.labels, self.axis)[: len(self.result) - 2]
            return _in_panels(x, self.axis, width, sum(label in self.result for label in leading))
        return _with_last(x, self.axis) if self.is_strided and reuse >= _REUSE_TO_TRANSPOSE else x


def _count_sharers(function: ir.Function) -> Counter[tuple[Value, int]]:
    """How many products stream each value along each axis. A loop's trips share what is outside it."""
    sharers: Counter[tuple[Value, int]] = Counter()
    for node in function.walk():
        if node.primitive is ir.DOT:
            sharers.update((node.operands[side], axis) for side, axis in _streamed(node))
        elif node.primitive is ir.WHILE:
            outside = set(node.inputs[len(node.operands) :])
            for dot in (inner for inner in node.regions[0].nodes if inner.primitive is ir.DOT):
                streamed = ((dot.operands[side], axis) for side, axis in _streamed(dot))
                sharers.update({(x, axis): _USUAL_TRIPS for x, axis in streamed if x in outside})
    return sharers


def pack_operands(function: ir.Function, target: Target) -> None:
    rules = Rules()
    sharers, variables = _count_sharers(function), function.updates
    constants = (x.constant for x in function.captures() if x.constant is not None)
    is_large_model = sum(x.nbytes for x in constants) > _LARGE_MODEL_BYTES
    done: set[Node | None] = set()

    def final(x: Value) -> Value:
        done.add(x.node)
        return x

    @rules.on(ir.DOT)
    def pack_dot(node: Node) -> Value | None:
        for side, axis in [] if node in done else _streamed(node):
            product = _Product(node, side, axis, target)
            count = sharers[product.streamed, axis] or 1
            stands_alone = count == 1 and product.summed_axis_for_vectors() is None
            if stands_alone and product.is_better_flipped():
                spec = f"{node['spec'].partition('->')[0]}->{product.result[::-1]}"
                flipped = ir.DOT.emit(*node.operands, **node.attributes | {"spec": spec})
                return _stored(ir.transpose(flipped, [1, 0]))
            # A training batch is rarely large enough to pay for copying the weights at every step.
            is_trained = product.streamed in variables and not node.result.type.is_static
            if stands_alone and is_trained and not product.is_strided:
                return None
            if (packed := product.packed(count, is_large_model)) is not product.streamed:
                operands = ir.replaced(node.operands, side, packed)
                return final(ir.DOT.emit(*operands, **node.attributes))
        return None

    @rules.on(ir.REDUCE)
    def pack_broadcast_operands(node: Node) -> Value | None:
        """A short reduction over broadcast operands is a product in all but name."""
        (x,) = node.operands
        kept = [axis for axis, size in enumerate(x.shape) if axis not in node["axes"] and size != 1]
        if node in done or len(kept) < 2 or not sizes.at_most(8, x.shape[kept[-1]]):
            return None
        repacked = _repack(x, kept[-1], {}, depth=4)
        return None if repacked is x else final(ir.REDUCE.emit(repacked, **node.attributes))

    @rules.on(ir.MEND)
    def leave_on_the_shelf(node: Node) -> Value | None:
        """These weights are hardly ever read, and code reads a contiguous array where it is."""
        array = node.operands[-1].constant
        if array is None or array.flags.c_contiguous or not shelf.is_shelved(array):
            return None
        weights = ir.constant(shelf.derived(np.ascontiguousarray(array), array))
        return ir.MEND.emit(*node.operands[:-1], weights, **node.attributes)

    rules.apply(function)


def _repack(x: Value, axis: int, seen: dict[Value, Value], depth: int) -> Value:
    """`x`, with `axis` innermost in the broadcast operands of the arithmetic that makes it."""
    node = x.node
    if x in seen or node is None or not x.rank:
        return seen.get(x, x)
    seen[x] = x
    if node.primitive is ir.BROADCAST and (small := node.operands[0]).rank:
        reused = nominal(x.size) >= 4 * _REUSE_TO_TRANSPOSE * nominal(small.size)
        if reused and _stride(x, axis) not in (0, 1):
            seen[x] = ir.stretch_to(_with_last(small, axis), x.shape)
    elif isinstance(node.primitive, ir.Elementwise) and depth:
        operands = [_repack(operand, axis, seen, depth - 1) for operand in node.operands]
        if operands != node.operands:
            seen[x] = node.primitive.emit(*operands, **node.attributes)
    return seen[x]
