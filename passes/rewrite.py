"""The one driver behind every pass that is a set of local rules."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence

from graphc import ir
from graphc.ir import Node, Primitive, Region, Value

# Gives what replaces a node's results, built from new nodes if need be, or None to leave it.
Rule = Callable[[Node], "Value | Sequence[Value] | None"]
# Rules that are still replacing their own replacements at this depth are going round in circles.
_MAX_DEPTH = 100


def count_readers(function: ir.Function) -> Counter[Value]:
    """How many operands and results each value is."""
    readers = Counter(x for node in function.walk() for x in node.operands)
    for region in function.walk_regions():
        readers.update(region.results)
    return readers


def move_out_of_loops(region: Region, take: Callable[[Node], list[Node]]) -> None:
    """Put what `take` gives for each loop just before it. Inner loops go first."""
    nodes: list[Node] = []
    for node in region.nodes:
        for inner in node.regions:
            move_out_of_loops(inner, take)
        if node.primitive is ir.WHILE:
            nodes += take(node)
        nodes.append(node)
    region.nodes = nodes


class Rules:
    def __init__(self, *others: Rules) -> None:
        self._by_primitive: dict[Primitive, list[Rule]] = defaultdict(list)
        for other in others:
            for primitive, rules in other._by_primitive.items():
                self._by_primitive[primitive] += rules

    def on(self, *primitives: Primitive) -> Callable[[Rule], Rule]:
        def register(rule: Rule) -> Rule:
            for primitive in primitives:
                self._by_primitive[primitive].append(rule)
            return rule

        return register

    def apply(self, region: Region) -> None:
        """Rewrite until no rule fires. Replaced nodes' operands stay, for dead code removal."""
        self._region(region, {}, ())

    def _region(self, region: Region, replaced: dict[Value, Value], fired: tuple[str, ...]) -> None:
        if len(fired) > _MAX_DEPTH:
            names = ", ".join(sorted(set(fired[-10:])))
            raise ir.InvalidIRError(f"these rules never settle: {names}")
        kept: list[Node] = []
        new = Region()
        for node in region.nodes:
            node.operands = [replaced.get(x, x) for x in node.operands]
            for inner in node.regions:
                self._region(inner, replaced, fired)
            for rule in self._by_primitive.get(node.primitive, ()):
                new.nodes = []
                with ir.building(new, node.origin):
                    answer = rule(node)
                if answer is not None:
                    new.results = [answer] if isinstance(answer, Value) else list(answer)
                    self._region(new, replaced, (*fired, rule.__name__))
                    replaced.update(zip(node.results, new.results, strict=True))
                    kept += new.nodes
                    break
            else:
                kept.append(node)
        region.nodes = kept
        region.results = [replaced.get(x, x) for x in region.results]
