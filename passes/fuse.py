"""Fusion: afterwards all tensor arithmetic is inside `fused` nodes, one for each loop nest.

First `choose_stored` picks the values that are computed once; every other value is recomputed by
its readers, at whatever index they need. Then values of one shape that read each other element
for element are put in one nest, where they pass in registers. A nest has at most one reduction,
its first value, so the others are that reduction's epilogue.
"""

from __future__ import annotations

from dataclasses import dataclass, field

from graphc import ir, trail
from graphc.ir import Node, Region, Shape, Value, sizes
from graphc.passes.grouping import Group, Timeline, group_node, is_fence, latest_first
from graphc.passes.stage import STANDALONE, squeezed
from graphc.passes.storage import ALIASES, choose_stored, is_recomputable

# The most nodes in one nest: LLVM slows down on huge loop bodies.
_MAX_NEST = 160
# With no more elements than this, a nest's call costs more than its work.
_TINY = 64


@dataclass(eq=False)
class _Nest:
    """The values that one loop nest computes, or with none, one node that is left as it is."""

    nodes: set[Node]
    values: list[Value] = field(default_factory=list)
    # None where nothing else can join.
    shape: Shape | None = None
    inputs: set[Value] = field(default_factory=set)


def fuse(function: ir.Function, for_cpu: bool = True) -> None:
    """`for_cpu` also stores what vectors would be slow to read in place, such as padded operands."""
    _Fuser(function, for_cpu).region(function)


class _Fuser:
    def __init__(self, function: ir.Function, for_cpu: bool) -> None:
        self.stored = choose_stored(function, for_cpu)
        self.order = {node: position for position, node in enumerate(function.walk())}
        self.updates = set(function.updates.values())
        # The stored values that something outside their own nest reads.
        self.escaping: set[Value] = set()
        self.producers = {x: node for node in function.walk() for x in node.results}

    def _trace(self, root: Node) -> tuple[set[Node], dict[Value, bool]]:
        """The nodes that compute `root`, and whether each stored value is read only in step with it."""
        nodes: set[Node] = set()
        in_step: dict[Value, bool] = {}
        seen: set[tuple[Node, bool]] = set()
        pending = [(root, True)]
        while pending:
            node, aligned = item = pending.pop()
            if item in seen:
                continue
            seen.add(item)
            nodes.add(node)
            if not isinstance(node.primitive, ir.Elementwise):
                aligned &= node.primitive in ALIASES
            for x in node.operands:
                same = aligned and squeezed(x.shape) == squeezed(root.result.shape)
                source = self.producers.get(x)
                if source is not None and (x not in self.stored or source.primitive in ALIASES):
                    pending.append((source, same))
                else:
                    in_step[x] = in_step.get(x, True) and same
        return nodes, in_step

    def region(self, region: Region) -> None:
        timeline: Timeline[_Nest] = Timeline()
        latest: Group[_Nest] | None = None
        self.escaping.update(region.results)
        for node in region.nodes:
            is_alias = node.primitive in ALIASES
            is_renaming = is_alias and {node.result, *node.operands} <= self.stored
            if is_renaming or not node.is_plain:
                for inner in node.regions:
                    self.region(inner)
                self.escaping.update(inputs := node.inputs)
                needs = timeline.makers_of(inputs)
                group = timeline.start(
                    _Nest({node}), needs, is_fixed=not is_alias, is_fence=is_fence(node)
                )
                timeline.credit(group, node.results)
            elif node.result in self.stored:
                latest = self._place(node, timeline, latest)
                timeline.credit(latest, node.results)
        region.nodes = [
            self._build(nest) if nest.values else nest.nodes.pop()
            for nest in timeline.in_order()
            # Without `dce` first, nothing may read a nest.
            if not nest.values or not self.escaping.isdisjoint(nest.values)
        ]

    def _place(
        self, node: Node, timeline: Timeline[_Nest], latest: Group[_Nest] | None
    ) -> Group[_Nest]:
        value, shape, groups = node.result, squeezed(node.result.shape), timeline.makers
        nodes, in_step = self._trace(node)
        needs = timeline.makers_of(in_step)
        is_update = value in self.updates
        has_symbols = any(member.symbols() for member in nodes)
        for group in _nests_to_try(node, in_step, timeline, latest):
            nest = group.content
            fits = nest.shape == shape and len(nest.nodes | nodes) <= _MAX_NEST
            if fits and timeline.join(group, needs, is_fixed=is_update, has_symbols=has_symbols):
                nest.nodes |= nodes
                break
        else:
            closed = node.primitive in (*STANDALONE, ir.STORE)
            nest = _Nest(nodes, [], None if closed else shape)
            group = timeline.start(nest, needs, is_fixed=is_update)
        group.content.values.append(value)
        group.content.inputs.update(in_step)
        for x in (x for x in in_step if groups.get(x) is not group):
            self.escaping.add(x)
            if x in groups:
                trail.remark((x, node.origin), _why_apart, node, nodes, in_step, groups[x].content)
        return group

    def _build(self, nest: _Nest) -> Node:
        nodes = sorted(nest.nodes, key=self.order.__getitem__)
        return group_node(ir.FUSED, nodes, [x for x in nest.values if x in self.escaping])


def _nests_to_try(
    root: Node, in_step: dict[Value, bool], timeline: Timeline[_Nest], latest: Group[_Nest] | None
) -> list[Group[_Nest]]:
    """The nests that `root` might join, the best first."""
    if not is_recomputable(root):
        return []
    found = latest_first(timeline.makers_of(in_step))
    # Siblings share a nest too: they load their common inputs once, and save a call.
    if latest is not None and not latest.is_needed and latest not in found:
        has_common_input = any(x.rank and x in latest.content.inputs for x in in_step)
        if has_common_input or sizes.at_most(root.result.size, _TINY):
            found.append(latest)
    out_of_step = timeline.makers_of(x for x, same in in_step.items() if not same)
    return [group for group in found if group not in out_of_step]


def _why_apart(root: Node, nodes: set[Node], in_step: dict[Value, bool], source: _Nest) -> str:
    """Why `root`, which `nodes` compute, is not in the nest of one of its inputs."""
    if source.shape is None:
        maker = source.values[0].node if source.values else next(iter(source.nodes))
        assert maker is not None
        if maker.primitive is ir.STORE:
            return "It is a copy, laid out in the order in which a product reads it."
        return f"It comes from a {maker.primitive}, which runs by itself and takes no epilogue."
    if root.primitive is ir.STORE:
        return "The reader copies it into the order in which a product reads it."
    if not is_recomputable(root):
        return f"The reader is a {root.primitive}, which has loops of its own and so starts a nest."
    if source.shape != squeezed(root.result.shape):
        shapes = [list(shape) for shape in (squeezed(root.result.shape), source.shape)]
        return f"The reader loops over {shapes[0]}, and the writer over {shapes[1]}."
    if not all(in_step.get(x, True) for x in source.values):
        return "The reader takes elements at other positions than the one being written."
    if len(source.nodes | nodes) > _MAX_NEST:
        return f"One nest for both would have more than {_MAX_NEST} operations."
    return "The reader must also wait for a later kernel, so it cannot run in this one."
