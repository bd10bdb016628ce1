"""Multiplies all the rows that a loop will read by their weights at once, before the loop.

With a small batch, a recurrent cell's product spends its time loading weights. The inputs' share of
them is then loaded once and not on every trip. This reorders the product's sum.
"""

from __future__ import annotations

import functools

from graphc import ir
from graphc.ir import Node, Region, Value, sizes
from graphc.passes.rewrite import Rules, move_out_of_loops
from graphc.passes.tuning import nominal

# From so many rows on, a trip's product is bound by its arithmetic, and moving it gains nothing.
_FEW_ROWS = 8
# Weights smaller than this stay in the first-level cache.
_MANY_WEIGHTS = 4096


def hoist_products(region: Region) -> None:
    """Needs invariants hoisted, and leaves dead code."""
    move_out_of_loops(region, _take_products)


def _counted(loop: Node) -> tuple[Value, Value] | None:
    """The counter and the limit of a loop that runs from zero, by ones, while below that limit."""
    (body,) = loop.regions
    test = body.results[0].made_by(ir.less)
    if test is None or test.operands[0] not in body.results[1:]:
        return None
    following, limit = test.operands
    position, step = body.results.index(following), following.made_by(ir.add)
    counter = body.parameters[position - 1]
    if step is None or step.operands[0] is not counter or ir.splat_of(step.operands[1]) != 1:
        return None
    return (counter, limit) if ir.splat_of(loop.operands[position]) == 0 else None


def _take_products(loop: Node) -> list[Node]:
    (body,) = loop.regions
    outer, counted = set(body.captures()), _counted(loop)
    if counted is None or counted[1] not in outer:
        return []
    counter, limit = counted
    before, rules = Region(), Rules()

    def is_current_row(x: Value) -> bool:
        gather = x.made_by(ir.GATHER)
        if gather is None or len(gather.operands) != 2 or gather.operands[0] not in outer:
            return False
        index = gather.operands[1]
        widened = index.made_by(ir.CONVERT)
        return (widened.operands[0] if widened and index.dtype == ir.I64 else index) is counter

    def from_before(row: Value, weights: Value) -> Value:
        assert row.node is not None
        sequence, index = row.node.operands
        with ir.building(before):
            # A loop that starts at all takes one trip, whatever its limit.
            count = sizes.minimum(sizes.maximum(ir.to_integer(limit), 1), sequence.shape[0])
            used = ir.slice_axis(sequence, 0, 0, count)
            rows = ir.reshape(used, (count * row.shape[0], row.shape[1]))
            products = ir.reshape(ir.matmul(rows, weights), (count, row.shape[0], weights.shape[1]))
        return ir.gather(products, [index])

    @rules.on(ir.DOT)
    def split_off_the_inputs(node: Node) -> Value | None:
        x, weights = node.operands
        if node["spec"] != "mk,kn->mn" or weights not in outer or not weights.type.is_static:
            return None
        if not sizes.at_most(x.shape[0], _FEW_ROWS - 1) or nominal(weights.size) < _MANY_WEIGHTS:
            return None
        joined = x.made_by(ir.CONCAT)
        parts = joined.operands if joined and joined["axis"] == 1 else [x]
        if not any(map(is_current_row, parts)) or not all(part.type.is_static for part in parts):
            return None
        with ir.building(before):
            shares = ir.split(weights, 0, [part.shape[1] for part in parts])
        terms = [
            from_before(part, share) if is_current_row(part) else ir.matmul(part, share)
            for part, share in zip(parts, shares, strict=True)
        ]
        return functools.reduce(ir.add, terms)

    rules.apply(body)
    return before.nodes
