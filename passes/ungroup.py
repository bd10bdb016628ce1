"""Undoes fusion and tiling, so that optimised text can go through the pipeline again.

Code is thus only ever made for groups that the passes themselves have found to be safe.
"""

from __future__ import annotations

from graphc import ir
from graphc.ir import Node, Value
from graphc.ir.reductions import identity_of
from graphc.passes.rewrite import Rules

RULES = Rules()


@RULES.on(ir.FUSED, ir.TILED)
def inline_group(node: Node) -> list[Value]:
    (body,) = node.regions
    ir.control.splice(body)
    return body.results


@RULES.on(ir.STORE)
def drop_store(node: Node) -> Value:
    return node.operands[0]


@RULES.on(ir.MEND)
def drop_guess(node: Node) -> Value:
    return ir.DOT.emit(*node.operands[1:], **node.attributes)


@RULES.on(ir.PARTIALS)
def spell_partials(node: Node) -> Value:
    (x,) = node.operands
    nothing = identity_of(node["combine"], x.dtype)
    rest = ir.full((node["count"] - 1, *x.shape), nothing, x.dtype)
    return ir.concat([ir.reshape(x, (1, *x.shape)), rest], 0)


def ungroup(function: ir.Function) -> None:
    RULES.apply(function)
