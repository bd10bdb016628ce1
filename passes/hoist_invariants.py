"""Moves out of each loop the work that every trip would repeat."""

from __future__ import annotations

from graphc import ir
from graphc.ir import Node, Region, sizes
from graphc.passes.rewrite import move_out_of_loops


def hoist_invariants(region: Region) -> None:
    """A node whose size is symbolic stays if it may count on a check inside the loop."""
    move_out_of_loops(region, _take_invariants)


def _is_safe_at_any_size(node: Node) -> bool:
    """These are the steps of packing an operand."""
    if node.primitive is ir.RESHAPE:
        return node.result.size == node.operands[0].size
    if node.primitive is ir.PAD:
        return all(sizes.at_most(0, n) for n in node["low"] + node.result.shape)
    return node.primitive in (ir.TRANSPOSE, ir.STORE)


def _take_invariants(loop: Node) -> list[Node]:
    (body,) = loop.regions
    varying, unsteady = set(body.parameters), {*loop.binds, *ir.control.bound_in(body)}
    hoisted, kept = [], []
    for node in body.nodes:
        symbols = node.symbols()
        is_safe = not symbols or (_is_safe_at_any_size(node) and unsteady.isdisjoint(symbols))
        if node.is_plain and is_safe and varying.isdisjoint(node.operands):
            hoisted.append(node)
        else:
            kept.append(node)
            varying.update(node.results)
    body.nodes = kept
    return hoisted
