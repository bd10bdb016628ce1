"""Removes what neither a result nor an effect needs, down to the values that a loop carries."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from graphc import ir
from graphc.ir import Node, Region, Symbol, Value, sizes


def remove_dead_code(function: ir.Function) -> None:
    live = _Liveness()
    live.mark_region(function, function.results)
    live.sweep(function)


class _Liveness:
    """Marks backward from results and effects. A loop is marked again until nothing is added."""

    def __init__(self) -> None:
        self.values: set[Value] = set()
        self.symbols: set[Symbol] = set()
        self.nodes: set[Node] = set()

    def _mark(self, values: Iterable[Value]) -> None:
        for x in values:
            if x not in self.values:
                self.values.add(x)
                self.symbols.update(sizes.symbols_in(x.shape))

    def _live_positions(self, node: Node) -> list[int]:
        """A result is needed for its elements, or for a size that it alone gives."""
        needed = self.symbols.intersection(node.binds)
        parameters = node.regions[0].parameters or node.results
        return [
            at
            for at, (x, parameter) in enumerate(zip(node.results, parameters, strict=True))
            if x in self.values or parameter in self.values or not needed.isdisjoint(x.shape)
        ]

    def mark_region(self, region: Region, results: Sequence[Value]) -> None:
        self._mark(results)
        for node in reversed(region.nodes):
            if (
                self.values.isdisjoint(node.results)
                and self.symbols.isdisjoint(node.binds)
                and not node.has_effect
            ):
                continue
            self.nodes.add(node)
            if node.primitive is ir.WHILE:
                self._mark_loop(node)
                continue
            for inner in node.regions:
                self.mark_region(inner, [inner.results[at] for at in self._live_positions(node)])
            self._mark(node.operands if node.regions else [*node.operands, *node.results])
            self.symbols.update(sizes.symbols_in(tuple(node.attributes.values())))

    def _mark_loop(self, node: Node) -> None:
        (body,) = node.regions
        marked = None
        while marked != (positions := self._live_positions(node)):
            self.mark_region(body, [body.results[0], *(body.results[at + 1] for at in positions)])
            marked = positions
        self._mark([node.operands[0], *(node.operands[at + 1] for at in positions)])

    def sweep(self, region: Region) -> None:
        region.nodes = [node for node in region.nodes if node in self.nodes]
        for node in region.nodes:
            if not node.regions:
                continue
            positions = self._live_positions(node)
            node.results = [node.results[at] for at in positions]
            node.binds = tuple(s for s in node.binds if any(s in x.shape for x in node.results))
            if node.primitive is ir.WHILE:
                (body,) = node.regions
                body.parameters = [body.parameters[at] for at in positions]
                positions = [0, *(at + 1 for at in positions)]
                node.operands = [node.operands[at] for at in positions]
            for inner in node.regions:
                inner.results = [inner.results[at] for at in positions]
                self.sweep(inner)
