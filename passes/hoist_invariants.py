"""Moves out of each loop the work that every trip would repeat."""

from __future__ import annotations

from graphc import ir
from graphc.ir import Node, Region, sizes


def hoist_invariants(region: Region) -> None:
    """A node whose size is symbolic stays if it may count on a check inside the loop."""
    nodes: list[Node] = []
    for node in region.nodes:
        for inner in node.regions:
            hoist_invariants(inner)
        if node.primitive is ir.WHILE:
            nodes += _take_invariants(node)
        nodes.append(node)
    region.nodes = nodes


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
        if (
            node.primitive.type_rule
            and varying.isdisjoint(node.operands)
            and (
                not node.symbols()
                or (_is_safe_at_any_size(node) and unsteady.isdisjoint(node.symbols()))
            )
        ):
            hoisted.append(node)
        else:
            kept.append(node)
            varying.update(node.results)
    body.nodes = kept
    return hoisted
