"""Computes at compile time what depends on constants alone."""

from __future__ import annotations

import numpy as np

from graphc import ir
from graphc.ir import Node, Value, sizes
from graphc.passes.rewrite import Rules
from graphc.weights import shelf

FOLDING = Rules()
# A result may outgrow its operands up to this many elements: beyond it, code beats a table.
_SMALL = 64


def _array_of(x: Value) -> ir.Array | None:
    node = x.made_by(ir.BROADCAST)
    if node is not None and x.type.is_static and node.operands[0].constant is not None:
        return np.broadcast_to(node.operands[0].constant, ir.static_shape(x))
    return x.constant


# Kernels see through a broadcast or an iota, but not through the table that it would become.
@FOLDING.on(*(p for p in ir.PRIMITIVES.values() if p.numpy and p not in (ir.BROADCAST, ir.IOTA)))
def fold(node: Node) -> Value | None:
    arrays = [array for x in node.operands if (array := _array_of(x)) is not None]
    if len(arrays) < len(node.operands) or node.symbols():
        return None
    stored = sum(x.constant.size for x in node.operands if x.constant is not None)
    # A product's result is worth its room: that is how a filter is transformed.
    growth = 4 if node.primitive is ir.DOT else 2
    if not sizes.at_most(node.result.size, max(_SMALL, stored * growth)):
        return None
    return ir.constant(shelf.derived(ir.evaluate(node, arrays, node.attributes), *arrays))


def fold_constants(function: ir.Function) -> None:
    FOLDING.apply(function)
