"""Common subexpression elimination."""

from __future__ import annotations

from typing import Any

from graphc import ir
from graphc.ir import Node, Region, Value

# Larger constants are compared by identity: reading all their bytes would cost more than it saves.
_COMPARED_ELEMENTS = 256


def merge_duplicates(function: ir.Function) -> None:
    """Nodes that apply one primitive to the same operands become one. So do equal constants."""
    _Merger().region(function)


def constant_key(array: ir.Array) -> Any:
    """Bytes, not values, so that 0.0 and -0.0 differ and NaN equals itself."""
    elements = tuple(array.flat) if array.dtype == ir.STRING else array.tobytes()
    return array.dtype, array.shape, elements


def _work_of(node: Node) -> Any:
    """Equal for nodes of which the later is not needed. None for one that always is."""
    if node.primitive is ir.CHECK:  # Of two checks of one condition, the second can never fail.
        return node.primitive, node.operands[0], "guards_sizes" in node.attributes
    return (node.primitive, *node.operands, *node.attributes.values()) if node.is_plain else None


class _Merger:
    def __init__(self) -> None:
        self.earlier: dict[Any, Node] = {}
        self.constants: dict[Any, Value] = {}
        self.replaced: dict[Value, Value] = {}

    def canonical(self, x: Value) -> Value:
        if x.constant is not None and x not in self.replaced:
            is_small = x.constant.size <= _COMPARED_ELEMENTS
            key = constant_key(x.constant) if is_small else id(x.constant)
            self.replaced[x] = self.constants.setdefault(key, x)
        return self.replaced.get(x, x)

    def region(self, region: Region) -> None:
        kept, added = [], []
        for node in region.nodes:
            node.operands = list(map(self.canonical, node.operands))
            for inner in node.regions:
                self.region(inner)
            if (key := _work_of(node)) is not None:
                if (twin := self.earlier.setdefault(key, node)) is not node:
                    self.replaced.update(zip(node.results, twin.results, strict=True))
                    continue
                added.append(key)
            kept.append(node)
        region.nodes = kept
        region.results = list(map(self.canonical, region.results))
        for key in added:
            del self.earlier[key]
