"""Puts each scatter's updates to one place next to each other, and keeps their order.

A GPU then gives each place to one thread. It needs no atomics, whose order changes between runs.
"""

from __future__ import annotations

from graphc import ir
from graphc.ir import Node, Symbol, Value
from graphc.passes.rewrite import Rules
from graphc.passes.stage import position_in


def _are_distinct(indices: list[Value]) -> bool:
    """Whether each update's own position is among its indices."""
    index = tuple(0 if size == 1 else Symbol("i", size) for size in indices[0].shape)
    return set(index) <= {0, *(position_in(x, index) for x in indices)}


def _keys(indices: list[Value], shape: ir.Shape) -> Value:
    """Equal for the updates to one place, and for no other update."""
    wide = [ir.convert(x, ir.I64) for x in indices]
    key, is_inside = wide[0], (wide[0] >= 0) & (wide[0] < shape[0])
    for index, size in zip(wide[1:], shape[1:], strict=False):
        key, is_inside = key * size + index, is_inside & (index >= 0) & (index < size)
    return ir.select(is_inside, key, -1)


def sort_scatters(function: ir.Function) -> None:
    rules, done = Rules(), set()

    @rules.on(ir.SCATTER)
    def sort_updates(node: Node) -> Value | None:
        x, updates, *indices = node.operands
        if node in done or _are_distinct(indices):
            return None
        indices = list(map(ir.flatten, indices))
        order = [ir.argsort(_keys(indices, x.shape))]
        rows = ir.reshape(updates, (indices[0].size, *x.shape[len(indices) :]))
        picked = [ir.gather(index, order) for index in indices]
        result = ir.scatter(x, picked, ir.gather(rows, order), node["combine"])
        done.add(result.node)
        return result

    rules.apply(function)
