"""An optimised function as kernels, and the tensors that pass between them through memory."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import Any

from graphc import ir
from graphc.backends.cpu.timing import timed_nodes
from graphc.ir import Node, Region, Value
from graphc.passes.plan_memory import base
from graphc.probes.profiles import Kernel, chief, members, op_name

_CONTROL = {ir.WHILE: "loop", ir.IF: "branch"}


class Dataflow:
    """`kernels` and `edges` are plain data for the page. An edge names kernels by position."""

    def __init__(self, function: ir.Function, remarks: Mapping[Hashable, str]) -> None:
        self.nodes = timed_nodes(function)
        self.numbers = {node: number for number, node in enumerate(self.nodes)}
        self.remarks = remarks
        self.parameters = set(function.parameters)
        # For a value that control flow hands on, the values that it may be.
        self.stands_for: dict[Value, list[Value]] = {}
        self.regions: dict[Node, Region] = {}
        self.scopes: dict[Node, list[str]] = {}
        self._enter(function, [], [])
        self.kernels = list(map(self._kernel, self.nodes))
        self.edges = [edge for node in self.nodes for edge in self._edges_into(node)]
        for variable, new in function.updates.items():
            for x in self._sources(new):
                if x.node in self.numbers:
                    self.kernels[self.numbers[x.node]]["updates"].append(variable.name)

    def _enter(self, region: Region, path: list[str], prefix: list[str]) -> None:
        """A loop or a branch is a scope, in which names drop the `prefix` that they share with it."""
        seen: dict[tuple[str, ...], int] = {}
        for node in region.nodes:
            origin = chief(node).origin if node in self.numbers else node.origin
            parts = op_name(origin).split("/") if origin else [""]
            if origin and origin.is_gradient and path:
                parts = parts[1:]
            shared = next(
                (at for at, x in enumerate(prefix) if parts[at : at + 1] != [x]), len(prefix)
            )
            scope = [*path, *parts[shared:-1]]
            if node in self.numbers:
                self.scopes[node], self.regions[node] = scope, region
            elif node.primitive in _CONTROL:
                self._follow(node)
                key = (*scope, parts[-1])
                count = seen[key] = seen.get(key, 0) + 1
                kind = _CONTROL[node.primitive] + f" {count}" * (count > 1)
                own = origin.op.split("/") if origin else []
                for inner in node.regions:
                    self._enter(inner, [*scope, f"{parts[-1]} ({kind})".strip()], own)

    def _follow(self, node: Node) -> None:
        if node.primitive is ir.IF:
            for x, *choices in zip(node.results, *(r.results for r in node.regions), strict=True):
                self.stands_for[x] = choices
            return
        (body,) = node.regions
        carried = zip(
            node.results, body.parameters, node.operands[1:], body.results[1:], strict=True
        )
        for result, parameter, first, following in carried:
            self.stands_for[parameter], self.stands_for[result] = [first, following], [following]

    def _sources(self, value: Value) -> list[Value]:
        found, pending = {base(value): None}, [base(value)]
        while pending:
            new = [x for x in map(base, self.stands_for.get(pending.pop(), ())) if x not in found]
            found |= dict.fromkeys(new)
            pending += new
        return [x for x in found if x not in self.stands_for]

    def _kernel(self, node: Node) -> dict[str, Any]:
        kernel = Kernel.of(node, self.numbers[node])
        sources = dict.fromkeys(x for value in node.inputs for x in self._sources(value))
        primitives: dict[str, dict[str, None]] = {op: {} for op in kernel.ops}
        for x in members(node):
            if x.origin:
                primitives[op_name(x.origin)][x.primitive.name] = None
        return {
            "name": kernel.name,
            "op": kernel.op,
            "ops": [[op, " ".join(names)] for op, names in primitives.items()],
            "scope": self.scopes[node],
            "types": [str(x.type) for x in node.results],
            "reads": [f"{x.name} {x.type}" for x in sources if x in self.parameters],
            "updates": [],
            "tiling": f"{len(node.regions[0].nodes)} nests take {node['tile']} rows at a time."
            if node.primitive is ir.TILED
            else "",
        }

    def _edges_into(self, node: Node) -> list[dict[str, Any]]:
        edges: dict[Value, dict[str, Any]] = {}
        for value in node.inputs:
            for x in self._sources(value):
                if x.node in self.numbers and x.node is not node:
                    edges[x] = {
                        "from": self.numbers[x.node],
                        "to": self.numbers[node],
                        "type": str(x.type),
                        "scalar": x.size == 1,
                        "why": self._why(x, node, is_direct=x is base(value)),
                    }
        return list(edges.values())

    def _why(self, x: Value, reader: Node, is_direct: bool) -> str:
        assert x.node is not None
        if ir.HOST_CALL in (reader.primitive, x.node.primitive):
            return "One side of it runs in Python."
        if not is_direct or self.regions[x.node] is not self.regions[reader]:
            return "It passes into or out of a loop or a branch, or from one trip to the next."
        apart = (self.remarks.get((x, member.origin)) for member in members(reader))
        reasons = [self.remarks.get(x), next(filter(None, apart), None)]
        if not any(reasons) and any(y.primitive is ir.PARTIALS for y in members(x.node)):
            return "Each thread sums its own rows, and the reader combines those partial results."
        return " ".join(filter(None, reasons)) or "A pass after fusion put it in memory."
