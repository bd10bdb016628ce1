"""The arithmetic and the memory traffic that a kernel stands for, to measure its speed against."""

from __future__ import annotations

from collections import defaultdict

from graphc import ir
from graphc.ir import Node, Size, Value, sizes
from graphc.passes.storage import ALIASES, updated_operand

_MOVE_OR_CHOOSE = (ir.CONVERT, ir.BITCAST, ir.SELECT)


def operations(node: Node) -> Size:
    """Floating-point operations: two for a multiply-add, and one for any other, `exp` included."""
    if node.regions:
        return sum(operations(inner) for region in node.regions for inner in region.nodes)
    if not node.operands or node.operands[0].dtype not in ir.FLOATS:
        return 0
    if node.primitive is ir.DOT:
        letters = node["spec"].partition("->")[0].replace(",", "")
        extents = dict(zip(letters, (n for x in node.operands for n in x.shape), strict=True))
        return 2 * sizes.product(tuple(extents.values()))
    if node.primitive in (ir.REDUCE, ir.SCAN):
        return node.operands[0].size
    is_arithmetic = isinstance(node.primitive, ir.Elementwise)
    return node.result.size if is_arithmetic and node.primitive not in _MOVE_OR_CHOOSE else 0


def traffic(node: Node) -> Size:
    """The bytes that a kernel must read and write, each counted once."""
    if not node.regions:
        return 0
    inner = [x for x in node.regions[0].walk() if not x.regions]
    sources: dict[Value, Value] = {}
    touched: dict[Value, Size] = defaultdict(int)
    for member in inner:
        for x in member.operands:
            if member.primitive in ALIASES:
                sources[member.result] = sources.get(x, x)
            elif x is not updated_operand(member):
                picks = member.primitive in (ir.SLICE, ir.GATHER) and x is member.operands[0]
                touched[sources.get(x, x)] += member.result.size if picks else x.size
    read = sum(
        sizes.minimum(touched.get(x, 0), x.size) * x.dtype.itemsize for x in node.inputs if x.shape
    )
    if node.primitive is ir.FUSED and (updated := updated_operand(inner[-1])) is not None:
        is_scatter = inner[-1].primitive is ir.SCATTER
        written = inner[-1].operands[1].size if is_scatter else node.result.size - updated.size
        return read + written * updated.dtype.itemsize
    return read + sum(x.nbytes for x in node.results)
