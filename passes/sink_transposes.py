"""Keeps images in the layout that convolutions compute in, whatever layout the graph names.

A convolution with channels first is one with channels last, between two transpositions. The second
sinks here through whatever follows, until it meets the first of the next convolution and both go.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from graphc import ir
from graphc.ir import Node, Value
from graphc.passes.fold_constants import FOLDING
from graphc.passes.rewrite import Rules
from graphc.passes.simplify import ELEMENTWISE, merge_transposes

# Rebuilds a node on operands whose axis `order[a]` is the node's axis `a`. Gives the same for its result.
_Rebuild = Callable[[Node, list[Value], Sequence[int]], tuple[Value, Sequence[int]]]


def _by_axis(
    node: Node, operands: list[Value], order: Sequence[int]
) -> tuple[Value, Sequence[int]]:
    """For a node that keeps its axes. Its tuples have an item for each."""
    back = ir.inverse_permutation(order)
    attributes: dict[str, Any] = {
        key: tuple(item[axis] for axis in back) if isinstance(item, tuple) else item
        for key, item in node.attributes.items()
    }
    if "axis" in attributes:
        attributes["axis"] = order[node["axis"]]
    return node.primitive.emit(*operands, **attributes), order


def _window(node: Node, operands: list[Value], order: Sequence[int]) -> tuple[Value, Sequence[int]]:
    split = order[node["axis"]]
    shifted = [axis + (axis > split) for axis in order]
    result = ir.WINDOW.emit(*operands, **node.attributes | {"axis": split})
    return result, ir.replaced(shifted, node["axis"], split, split + 1)


def _reduce(node: Node, operands: list[Value], order: Sequence[int]) -> tuple[Value, Sequence[int]]:
    gone = [order[axis] for axis in node["axes"]]
    kept = [axis for axis in order if axis not in gone]
    return ir.reduce(operands[0], node["combine"], gone), list(map(sorted(kept).index, kept))


_REBUILD: dict[ir.Primitive, _Rebuild] = {
    **dict.fromkeys([*ELEMENTWISE, ir.PAD, ir.SLICE, ir.CONCAT], _by_axis),
    ir.WINDOW: _window,
    ir.REDUCE: _reduce,
}


def _transposed(x: Value, order: Sequence[int]) -> Value:
    if not x.rank:
        return x
    if (node := x.made_by(ir.BROADCAST)) is not None:
        return ir.stretch_to(_transposed(node.operands[0], order), [x.shape[a] for a in order])
    return ir.transpose(x, order)


def sink_transposes(function: ir.Function) -> None:
    rules = Rules(FOLDING)
    rules.on(ir.TRANSPOSE)(merge_transposes)
    # What convolutions make, and what is computed from that in the same layout.
    images: set[Value] = set()

    @rules.on(*_REBUILD)
    def work_before_transposing(node: Node) -> Value | None:
        for x in node.operands:
            if (inner := x.made_by(ir.TRANSPOSE)) and inner.operands[0] in images:
                back = ir.inverse_permutation(inner["permutation"])
                operands = [_transposed(operand, back) for operand in node.operands]
                return ir.transpose(*_REBUILD[node.primitive](node, operands, inner["permutation"]))
        return None

    @rules.on(ir.DOT, ir.RESHAPE, ir.ASSUME_SHAPE, *_REBUILD)
    def note_images(node: Node) -> None:
        if node.primitive is ir.DOT:
            if any(x.made_by(ir.WINDOW) for x in node.operands):
                images.add(node.result)
        elif not images.isdisjoint(node.operands):
            images.add(node.result)

    if any(node.primitive is ir.WINDOW for node in function.walk()):
        rules.apply(function)
