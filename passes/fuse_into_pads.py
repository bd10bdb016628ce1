"""Has a reduction write straight into the padded tensor that the next convolution reads.

After `fuse`, a stored `pad` copies what the nest before it made. Here the two become one node, whose
nest covers the inside of the result. Its margins are filled apart.
"""

from __future__ import annotations

from collections import Counter

from graphc import ir
from graphc.ir import Node, Region, Shape, Size, sizes
from graphc.passes.grouping import regions_of_nests
from graphc.passes.stage import REDUCTIONS, STANDALONE, Stage, is_literal, squeezed


def _reduces(fused: Node) -> bool:
    return any(node.primitive in REDUCTIONS for node in fused.regions[0].nodes)


def _root_kind(node: Node) -> ir.Primitive | None:
    return node.root.primitive if node.primitive is ir.FUSED else None


def has_margins(node: Node) -> bool:
    return "margins" in node.attributes


def margins(pad: Node) -> list[tuple[Shape, Size]]:
    """The boxes round the operand, as shapes and offsets into the result."""
    inner, outer = pad.operands[0].shape, pad.result.shape
    return [
        (
            (*inner[:axis], count, *outer[axis + 1 :]),
            sizes.linearize([*pad["low"][:axis], start, *[0] * (len(outer) - axis - 1)], outer),
        )
        for axis, (low, high) in enumerate(zip(pad["low"], pad["high"], strict=True))
        for start, count in [(0, low), (low + inner[axis], high)]
        if count != 0
    ]


def _is_plain(pad: Node) -> bool:
    x, fill = pad.operands
    return (
        is_literal(fill)
        and not any(pad["interior"])
        and all(isinstance(amount, int) for amount in (*pad["low"], *pad["high"]))
        and len(squeezed(x.shape)) == len(squeezed(pad.result.shape)) > 2
    )


def fuse_into_pads(function: ir.Function) -> None:
    for region in regions_of_nests(function):
        _merge_producers(region)


def _merge_producers(region: Region) -> None:
    readers = region.readers() + Counter(region.results)
    producers = {
        node.result: node
        for node in region.nodes
        if _root_kind(node) not in (None, *STANDALONE) and len(node.results) == 1 and _reduces(node)
    }
    merged = set()
    for node in region.nodes:
        if _root_kind(node) is not ir.PAD or len(node.results) > 1 or _reduces(node):
            continue
        (body,) = node.regions
        if not _is_plain(pad := node.root):
            continue
        stage = Stage(body, pad.operands[:1])
        for x in stage.inputs:
            is_own = x in producers and readers[x] == 1 and squeezed(x.shape) == stage.shape
            if is_own and stage.can_overwrite(x, 0):
                (earlier,) = producers[x].regions
                for member in body.nodes:
                    member.operands = [earlier.results[0] if y is x else y for y in member.operands]
                body.nodes[:0] = earlier.nodes
                node.attributes["margins"] = True
                merged.add(producers[x])
                break
    region.nodes = [node for node in region.nodes if node not in merged]
