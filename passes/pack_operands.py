"""Lays out the operand that a register tile loads as vectors, so that it streams from cache.

Packing is ordinary IR: a transposition, a `store`, and the views that undo it. So a constant is
packed at compile time, and weights that several products or trips share are packed once.
"""

from __future__ import annotations

from collections import Counter

from graphc import ir
from graphc.ir import Node, Size, Symbol, Value, sizes
from graphc.ir.reductions import dot_labels
from graphc.ir.target import Target
from graphc.passes.rewrite import Rules
from graphc.passes.tuning import lanes_for, nominal, register_tile

# How often each element must be used for a copy to pay: one that transposes, one into panels.
_REUSE_TO_TRANSPOSE = 4
_REUSE_FOR_PANELS = 192


def _behind_views(x: Value, index: list[Size]) -> tuple[Value, list[Size]]:
    while x.node is not None and x.node.primitive.reindex:
        node, x = x.node, x.node.operands[0]
        assert node.primitive.reindex is not None
        index = list(node.primitive.reindex(index, x.shape, **node.attributes))
    return x, index


def _stride(x: Value, axis: int) -> Size | None:
    """The step in memory along an axis of `x`, supposing that what is behind its views is stored."""
    index = [Symbol("i", size) for size in x.shape]
    source, position = _behind_views(x, list(index))
    return sizes.stride_of(sizes.linearize(position, source.shape), index[axis])


def _stored(x: Value) -> Value:
    """A constant is folded here and now: later folding would undo its layout."""
    if x.type.is_static and (array := _evaluate(x)) is not None:
        return ir.constant(array.copy())
    return ir.STORE.emit(x)


def _evaluate(x: Value) -> ir.Array | None:
    if (
        x.node is None
        or not (x.node.primitive.reindex or x.node.primitive is ir.PAD)
        or x.node.symbols()
    ):
        return x.constant
    arrays = [_evaluate(operand) for operand in x.node.operands]
    return (
        None if any(a is None for a in arrays) else ir.evaluate(x.node, arrays, x.node.attributes)
    )


def _with_last(x: Value, axis: int) -> Value:
    """`x`, stored with `axis` innermost."""
    return ir.move_axis(_stored(ir.move_axis(x, axis, -1)), -1, axis)


def _in_panels(x: Value, axis: int, width: int, leading: int) -> Value:
    """`x`, stored as panels that each hold `width` positions of `axis`, innermost."""
    moved = ir.move_axis(x, axis, -1)
    *others, count = moved.shape
    panels = sizes.ceil_div(count, width)
    padded = ir.pad_axis(moved, -1, 0, panels * width - count)
    packed = _stored(ir.move_axis(ir.reshape(padded, [*others, panels, width]), -2, leading))
    restored = ir.reshape(ir.move_axis(packed, leading, -2), padded.shape)
    return ir.move_axis(ir.slice_axis(restored, -1, 0, count), -1, axis)


def _streamed(dot: Node) -> list[tuple[int, int]]:
    """The operand that runs along the result's last axis, and its axis, if only one does."""
    *terms, result = dot_labels(dot["spec"])
    columns = [label for label, size in zip(result, dot.result.shape, strict=True) if size != 1]
    found = [
        (side, term.index(c)) for c in columns[-1:] for side, term in enumerate(terms) if c in term
    ]
    return found if len(found) == 1 else []


def pack_operands(function: ir.Function, target: Target) -> None:
    rules = Rules()
    dots = [node for node in function.walk() if node.primitive is ir.DOT]
    sharers = Counter(
        (node.operands[side], axis) for node in dots for side, axis in _streamed(node)
    )
    done: set[Node | None] = set()

    def final(x: Value) -> Value:
        done.add(x.node)
        return x

    @rules.on(ir.DOT)
    def pack_dot(node: Node) -> Value | None:
        *terms, result = dot_labels(node["spec"])
        extents = dict(zip(result, node.result.shape, strict=True))
        if node in done or not _streamed(node):
            return None
        ((side, axis),) = _streamed(node)
        operands, column = list(node.operands), terms[side][axis]
        streamed, other = operands[side], operands[not side]
        rows = nominal(sizes.product(n for label, n in extents.items() if label not in terms[side]))
        full = target.vector_bytes // max(4, streamed.dtype.itemsize)
        if rows >= _REUSE_TO_TRANSPOSE and sizes.at_most(2 * extents[column], full):
            # Too few columns to fill a vector. If they can, vectors run along the sum instead.
            for at, label in enumerate(terms[not side]):
                if (
                    label not in result
                    and nominal(other.shape[at]) >= 2 * full
                    and _stride(other, at) == 1
                ):
                    summed = terms[side].index(label)
                    if _stride(streamed, summed) == 1:
                        return None
                    operands[side] = _with_last(streamed, summed)
                    return final(ir.DOT.emit(*operands, **node.attributes))
        lanes = lanes_for(target, streamed.dtype, extents[column])
        width = lanes * register_tile(target, rows, -(-nominal(extents[column]) // lanes))[1]
        is_constant = _behind_views(streamed, [0] * streamed.rank)[0].constant is not None
        reuse = _REUSE_FOR_PANELS if is_constant else rows * (sharers[streamed, axis] or 1)
        strided = _stride(streamed, axis) not in (0, 1)
        elements = nominal(streamed.size)
        if (
            strided
            and not is_constant
            and (sharers[streamed, axis] or 1) == 1
            and len(result) == 2
            and rows >= lanes
            and elements > 2 * nominal(other.size + node.result.size)
        ):
            # Transposing the other operand and the result moves less.
            flipped = ir.DOT.emit(*operands, spec=f"{','.join(terms)}->{result[::-1]}")
            return _stored(ir.transpose(final(pack_dot_of(flipped)), [1, 0]))
        spills = (
            elements * streamed.dtype.itemsize > target.l1_bytes
            and nominal(extents[column]) > width
        )
        if spills and reuse >= (_REUSE_TO_TRANSPOSE if strided else _REUSE_FOR_PANELS):
            batch = sum(
                label in result for label in terms[side].replace(column, "")[: len(result) - 2]
            )
            operands[side] = _in_panels(streamed, axis, width, batch)
        elif strided and reuse >= _REUSE_TO_TRANSPOSE:
            operands[side] = _with_last(streamed, axis)
        else:
            return None
        return final(ir.DOT.emit(*operands, **node.attributes))

    def pack_dot_of(product: Value) -> Value:
        assert product.node is not None
        packed = pack_dot(product.node)
        return packed if isinstance(packed, Value) else product

    @rules.on(ir.REDUCE)
    def pack_broadcast_operands(node: Node) -> Value | None:
        """A short reduction over broadcast operands is a product in all but name."""
        (x,) = node.operands
        kept = [axis for axis, size in enumerate(x.shape) if axis not in node["axes"] and size != 1]
        if node in done or len(kept) < 2 or not sizes.at_most(8, x.shape[kept[-1]]):
            return None
        repacked = _repack(x, kept[-1], {}, depth=4)
        return None if repacked is x else final(ir.REDUCE.emit(repacked, **node.attributes))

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
