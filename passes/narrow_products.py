"""Computes only the part of a product that is used."""

from __future__ import annotations

from graphc import ir
from graphc.ir import Node, Value
from graphc.ir.reductions import dot_labels
from graphc.passes.rewrite import Rules, count_readers


def narrow_products(function: ir.Function) -> None:
    """A slice that is a product's only reader moves to its operands. Needs dead code removed.

    A recurrent cell's gradient is the usual case: that of `concat([x, h])`, where only h has one.
    """
    readers = count_readers(function)
    rules = Rules()

    @rules.on(ir.SLICE)
    def slice_the_operands(node: Node) -> Value | None:
        dot = node.operands[0].made_by(ir.DOT)
        if dot is None or readers[dot.result] != 1:
            return None
        *terms, result = dot_labels(dot["spec"])
        by_axis = zip(node["starts"], node["shape"], node["steps"], strict=True)
        cuts = dict(zip(result, by_axis, strict=True))
        operands = []
        ir.core.cursor.origin = dot.origin  # Profiles must still charge the product for this.
        for x, term in zip(dot.operands, terms, strict=True):
            axes = [
                cuts.get(label, (0, size, 1)) for label, size in zip(term, x.shape, strict=True)
            ]
            operands.append(ir.slice(x, *zip(*axes, strict=True)) if axes else x)
        return ir.DOT.emit(*operands, **dot.attributes)

    rules.apply(function)
