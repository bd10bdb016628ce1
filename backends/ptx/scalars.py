"""Which scalars the host can work out for itself, and so need not wait for the device to tell.

They are the integers and booleans that follow from sizes and literals alone: the checks on
shapes, and the counter and the condition of a loop with a fixed number of trips. If that number
is the device's, the host fetches it once, in place of the condition on every trip.
"""

from __future__ import annotations

from graphc import ir
from graphc.ir import Node, Region, Value
from graphc.passes.stage import Stage, is_literal


def _plain_stages(function: ir.Function) -> dict[Value, Stage]:
    """The results of nests that read only scalars, and compute only integers and booleans."""

    def is_plain(x: Value) -> bool:
        return x.dtype in ir.BITS and not x.rank

    stages = {
        result: Stage(node.regions[0], [x])
        for node in function.walk()
        if node.primitive is ir.FUSED
        for result, x in zip(node.results, node.regions[0].results, strict=True)
        if is_plain(x)
    }
    return {
        result: stage
        for result, stage in stages.items()
        if all(is_plain(x.result) for x in stage.nodes) and not any(x.rank for x in stage.inputs)
    }


class HostScalars:
    def __init__(self, function: ir.Function) -> None:
        self.stages = _plain_stages(function)
        loops = [node for node in function.walk() if node.primitive is ir.WHILE]
        self._bounds = {x for loop in loops for x in self._bounds_of(loop)}
        # Those of `_bounds` that only the device can compute. The host reads them once they exist.
        self.fetched = self._bounds.intersection(function.parameters)
        self._known = set(self.fetched)
        self._find(function)
        self._on_device = set(self.fetched)
        # The nests whose results the device has no use for.
        self.host_only: set[Node] = set()
        self._trace_uses(function)

    def __contains__(self, x: Value) -> bool:
        return x in self._known or is_literal(x)

    def _bounds_of(self, loop: Node) -> set[Value]:
        """The scalars from before a loop that its condition follows from, if it needs no others."""
        (body,) = loop.regions
        inside = {x for node in body.nodes for x in node.results}
        sources = zip(loop.operands[1:], body.results[1:], strict=True)
        carried = dict(zip(body.parameters, sources, strict=True))
        pending, seen = [body.results[0]], set[Value]()
        while pending:
            if (x := pending.pop()) in seen:
                continue
            seen.add(x)
            if x in inside and x not in self.stages:
                return set()
            pending += self.stages[x].inputs if x in inside else carried.get(x, ())
        return seen.difference(inside, carried)

    def _find(self, region: Region) -> None:
        for node in region.nodes:
            self._known.difference_update(node.results)
            if node.primitive is ir.WHILE:
                self._find_in_loop(node)
            for branch in node.regions if node.primitive is ir.IF else ():
                self._find(branch)
            for x in node.results:
                if x in self.stages and all(y in self for y in self.stages[x].inputs):
                    self._known.add(x)
                elif x in self._bounds and x not in self:
                    self._known.add(x)
                    self.fetched.add(x)

    def _find_in_loop(self, node: Node) -> None:
        """Suppose that all which start known stay so, and drop those that do not until it is true."""
        (body,) = node.regions
        carried = list(zip(node.operands[1:], body.parameters, body.results[1:], strict=True))
        self._known.difference_update(body.parameters)
        self._known.update(x for first, x, _ in carried if first in self and x.dtype in ir.BITS)
        while True:
            self._find(body)
            lost = {x for _, x, following in carried if x in self and following not in self}
            if not lost:
                break
            self._known -= lost
        pairs = zip(body.parameters, node.results, strict=True)
        self._known.update(result for x, result in pairs if x in self)

    def _trace_uses(self, region: Region) -> None:
        self._on_device.update(region.results)
        for node in reversed(region.nodes):
            if node.primitive is ir.FUSED and all(
                x in self and x not in self._on_device for x in node.results
            ):
                self.host_only.add(node)
            elif node.primitive in (ir.IF, ir.WHILE):
                self._on_device.update(node.operands[1:])
                for inner in node.regions:
                    self._trace_uses(inner)
            elif node.primitive not in (ir.CHECK, ir.BIND):
                self._on_device.update(node.inputs)
