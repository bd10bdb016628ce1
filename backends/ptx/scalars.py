"""Which scalars the host can work out for itself, and so need not wait for the device to tell.

They are the integers and booleans that follow from sizes and literals alone: the checks on
shapes, and the counter and the condition of a loop with a fixed number of trips.
"""

from __future__ import annotations

from graphc import ir
from graphc.ir import Node, Region, Value
from graphc.passes.stage import Stage, is_literal


class HostScalars:
    def __init__(self, function: ir.Function) -> None:
        # For each that a nest computes, the part of the nest that does.
        self.stages: dict[Value, Stage] = {}
        self._known: set[Value] = set()
        self._find(function)
        self._on_device: set[Value] = set()
        # The nests whose results the device has no use for.
        self.host_only: set[Node] = set()
        self._trace_uses(function)

    def __contains__(self, x: Value) -> bool:
        return x in self._known or is_literal(x)

    def _find(self, region: Region) -> None:
        for node in region.nodes:
            self._known.difference_update(node.results)
            if node.primitive is ir.FUSED:
                self._find_in_nest(node)
            elif node.primitive is ir.WHILE:
                self._find_in_loop(node)
            elif node.primitive is ir.IF:
                for branch in node.regions:
                    self._find(branch)

    def _find_in_nest(self, node: Node) -> None:
        (body,) = node.regions
        for result, x in zip(node.results, body.results, strict=True):
            if x.rank or x.dtype not in ir.BITS:
                continue
            stage = Stage(body, [x])
            is_plain = all(n.result.dtype in ir.BITS and not n.result.rank for n in stage.nodes)
            if is_plain and not stage.reduction and all(y in self for y in stage.inputs):
                self._known.add(result)
                self.stages[result] = stage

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
        self._known.update(
            y for x, y in zip(body.parameters, node.results, strict=True) if x in self
        )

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
            elif node.primitive not in (ir.checks.CHECK, ir.BIND):
                self._on_device.update(node.inputs)
