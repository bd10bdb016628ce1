"""Which values reach memory. Every other one is recomputed by its readers, inside their loops."""

from __future__ import annotations

import math
from collections import defaultdict
from typing import NamedTuple

from graphc import ir, trail
from graphc.ir import Node, Region, Value, sizes
from graphc.ir.views import behind_views
from graphc.passes.tuning import nominal

# The same bytes under another type. Left outside a nest, such a node costs nothing.
ALIASES = (ir.RESHAPE, ir.ASSUME_SHAPE)
# The most nodes behind one value: LLVM slows down on huge loop bodies.
_MAX_EXPRESSION = 64
# What may be spent again on a value that reads no tensor: positions, and scalars.
_FREE_COST = 16
# Gathering fewer elements than this costs less than a kernel to copy them.
_MIN_COPIED = 4096
# Runs that are multiples of this hold whole vectors on every target.
_MOST_LANES = 16


def is_recomputable(node: Node) -> bool:
    return (
        isinstance(node.primitive, ir.Elementwise)
        or node.primitive.reindex is not None
        or node.primitive in (ir.PAD, ir.GATHER, ir.MEND, ir.IOTA, ir.SIZE)
    )


def updated_operand(node: Node) -> Value | None:
    """The tensor that a scatter or an append can write into."""
    appends = node.primitive is ir.CONCAT and node["axis"] == 0 and not node.result.type.is_static
    return node.operands[0] if appends or node.primitive is ir.SCATTER else None


class _Expression(NamedTuple):
    """What recomputing one element of a value takes."""

    nodes: int = 0
    cost: int = 0
    loads: int = 0


def choose_stored(function: ir.Function, for_cpu: bool = True) -> set[Value]:
    """Results, reductions, what control flow passes on, and whatever is costly and read twice."""
    reads: dict[Value, float] = defaultdict(float)
    stored: set[Value] = set()
    _count_reads(function, reads, stored, for_cpu)
    in_place = {*function.updates, *filter(None, map(updated_operand, function.walk()))}
    expressions: dict[Value, _Expression] = {}
    for node in function.walk():
        if not is_recomputable(node) or node.result in stored:
            continue
        parts = [expressions.get(x) or _Expression(loads=x.size != 1) for x in set(node.operands)]
        total = _Expression(*map(sum, zip(_Expression(1, _cost(node)), *parts, strict=True)))
        is_cheap = not total.cost or (not total.loads and total.cost <= _FREE_COST)
        is_wasteful = reads[node.result] > 1.001 and not is_cheap and not node.primitive.reindex
        is_too_long = total.nodes > _MAX_EXPRESSION and node.primitive not in ALIASES
        # Rows read from a tensor are set aside, so that it can then be updated in place.
        if is_wasteful or is_too_long or (_picks_rows(node) and node.operands[0] in in_place):
            stored.add(node.result)
            trail.remark(node.result, _why_stored, reads[node.result], is_wasteful, is_too_long)
        else:
            expressions[node.result] = total
    return stored


def _why_stored(reads: float, is_wasteful: bool, is_too_long: bool) -> str:
    if is_wasteful:
        times = "many" if math.isinf(reads) else f"{reads:.3g}"
        return f"Each element is read {times} times, so storing it is cheaper than recomputing it."
    if is_too_long:
        return f"It ends a chain of more than {_MAX_EXPRESSION} operations."
    return "It is copied out of a tensor that is then updated in place."


def _cost(node: Node) -> int:
    if isinstance(node.primitive, ir.Elementwise):
        return node.primitive.cost
    return int(node.primitive in (ir.GATHER, ir.MEND))


def _picks_rows(node: Node) -> bool:
    return node.primitive is ir.GATHER or (
        node.primitive is ir.SLICE and bool(sizes.symbols_in(node["starts"]))
    )


def _breaks_vectors(node: Node) -> bool:
    """Whether a reshape joins runs of a view into long rows, with breaks inside their vectors."""
    x = node.operands[0] if node.primitive is ir.RESHAPE else None
    if x is None or x.node is None or x.node.primitive not in (ir.BROADCAST, ir.TRANSPOSE):
        return False
    source = behind_views(x)
    is_packed = source.constant is not None or source.made_by(ir.STORE)
    if is_packed or source.size == 1 or nominal(x.size) < _MIN_COPIED:
        return False
    run, row = (next(n for n in y.shape[::-1] if n != 1) for y in (x, node.result))
    return run % _MOST_LANES != 0 and nominal(row) > nominal(run)


def _count_reads(
    region: Region, reads: dict[Value, float], stored: set[Value], for_cpu: bool
) -> None:
    """How often each element is read. Adds to `stored` what has to be in memory."""
    stored.update(region.results)
    for node in reversed(region.nodes):
        for inner in node.regions:
            _count_reads(inner, reads, stored, for_cpu)
            if node.primitive is ir.WHILE:
                reads.update(dict.fromkeys(inner.captures(), math.inf))
        if not is_recomputable(node):
            stored.update(node.results)
        if not node.is_plain or (node.primitive in ALIASES and node.result in stored):
            stored.update(node.operands)
        if not node.is_plain:
            continue
        if for_cpu and _breaks_vectors(node):
            stored.add(node.operands[0])
            trail.remark(node.operands[0], lambda: "Reshaped as it is, it could only be gathered.")
        is_looked_through = node.primitive.reindex and node.result not in stored
        for x in set(node.operands):
            reads[x] += _reads_of(node, x) * (reads[node.result] if is_looked_through else 1)
            if for_cpu and node.primitive is ir.DOT and behind_views(x).made_by(ir.PAD):
                stored.add(padded := behind_views(x))  # A micro-kernel has no time for guards.
                trail.remark(padded, lambda: "A product's inner loop cannot test for padding.")


def _reads_of(node: Node, x: Value) -> float:
    """How often computing all of `node` reads an element of its operand `x`, on average."""
    primitive = node.primitive
    overlaps = primitive is ir.WINDOW and not sizes.at_most(node["width"], node["stride"])
    is_gathered = primitive is ir.GATHER and x is node.operands[0]
    if overlaps or is_gathered or primitive in (ir.DOT, ir.BROADCAST):
        return math.inf
    # The slices of a split read each element once between them.
    return min(1, nominal(node.result.size) / nominal(x.size)) if primitive is ir.SLICE else 1
