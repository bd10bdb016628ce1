"""Moves out of each loop the work that every trip would repeat."""

from __future__ import annotations

from graphc import ir
from graphc.ir import Node, Region


def hoist_invariants(region: Region) -> None:
    """Only nodes of static size move: the others may count on a check inside the loop."""
    nodes: list[Node] = []
    for node in region.nodes:
        for inner in node.regions:
            hoist_invariants(inner)
        if node.primitive is ir.WHILE:
            nodes += _take_invariants(node.regions[0])
        nodes.append(node)
    region.nodes = nodes


def _take_invariants(body: Region) -> list[Node]:
    varying = set(body.parameters)
    hoisted, kept = [], []
    for node in body.nodes:
        if node.primitive.type_rule and varying.isdisjoint(node.operands) and not node.symbols():
            hoisted.append(node)
        else:
            kept.append(node)
            varying.update(node.results)
    body.nodes = kept
    return hoisted
