"""Fusion: afterwards all tensor arithmetic is inside `fused` nodes, one for each loop nest.

First `choose_stored` picks the values that are computed once; every other value is recomputed by
its readers, at whatever index they need. Then values of one shape that read each other element
for element are put in one nest, where they pass in registers. A nest has at most one reduction,
its first value, so the others are that reduction's epilogue.
"""

from __future__ import annotations

import math
from collections import defaultdict
from dataclasses import dataclass, field

from graphc import ir
from graphc.ir import Node, Region, Shape, Value, sizes
from graphc.ir.core import clone
from graphc.passes.grouping import Group, Timeline, is_fence
from graphc.passes.tuning import nominal

REDUCTIONS = (ir.REDUCE, ir.DOT)
# These have loops of their own. Their operands fuse into them, but no reader does.
STANDALONE = (ir.CONCAT, ir.SCATTER, ir.SCAN, ir.ARGSORT)
# The same bytes under another type. Left outside a nest, such a node costs nothing.
ALIASES = (ir.RESHAPE, ir.ASSUME_SHAPE)
# Bounds on one value's expression and on one nest: LLVM slows down on huge loop bodies.
_MAX_EXPRESSION, _MAX_NEST = 64, 160
# What may be spent again on a value that reads no tensor: positions, and scalars.
_FREE_COST = 16


def _is_recomputable(node: Node) -> bool:
    primitive = node.primitive
    return (
        isinstance(primitive, ir.Elementwise)
        or primitive.reindex is not None
        or primitive in (ir.PAD, ir.GATHER, ir.IOTA, ir.SIZE)
    )


def squeezed(shape: Shape) -> Shape:
    return tuple(size for size in shape if size != 1)


def _count_reads(region: Region, reads: dict[Value, float], stored: set[Value]) -> None:
    """How often each element is read. Adds to `stored` what has to be in memory."""
    stored.update(region.results)
    for node in reversed(region.nodes):
        for inner in node.regions:
            _count_reads(inner, reads, stored)
            if node.primitive is ir.WHILE:
                reads.update(dict.fromkeys(inner.captures(), math.inf))
        primitive = node.primitive
        if not _is_recomputable(node):
            stored.update(node.results)
        if primitive.type_rule is None or (primitive in ALIASES and node.result in stored):
            stored.update(node.operands)
        for position, x in enumerate(dict.fromkeys(node.operands) if primitive.type_rule else ()):
            if primitive is ir.DOT and (source := _behind_views(x)).made_by(ir.PAD):
                stored.add(source)  # A micro-kernel has no time for guards.
            repeats = primitive in (ir.DOT, ir.BROADCAST) or (
                primitive is ir.GATHER and not position
            )
            if repeats or (
                primitive is ir.WINDOW and not ir.sizes.at_most(node["width"], node["stride"])
            ):
                reads[x] = math.inf
            elif primitive is ir.SLICE and node.result not in stored:
                # The slices of a split read each element once between them.
                reads[x] += reads[node.result] * _share(node.result, x)
            else:
                reads[x] += (
                    reads[node.result] if primitive.reindex and node.result not in stored else 1
                )


def _share(part: Value, whole: Value) -> float:
    return min(1.0, nominal(part.size) / nominal(whole.size))


def _behind_views(x: Value) -> Value:
    while x.node is not None and x.node.primitive.reindex:
        x = x.node.operands[0]
    return x


@dataclass
class _Expression:
    """What recomputing one element of a value takes."""

    nodes: int = 0
    cost: int = 0
    loads: int = 0


def _updated_operand(node: Node) -> Value | None:
    """The tensor that a scatter or an append can write into."""
    appends = node.primitive is ir.CONCAT and node["axis"] == 0 and not node.result.type.is_static
    return node.operands[0] if appends or node.primitive is ir.SCATTER else None


def choose_stored(function: ir.Function) -> set[Value]:
    reads: dict[Value, float] = defaultdict(float)
    stored: set[Value] = set()
    _count_reads(function, reads, stored)
    in_place = {*function.updates, *filter(None, map(_updated_operand, function.walk()))}
    expressions: dict[Value, _Expression] = {}
    for node in function.walk():
        if not _is_recomputable(node) or node.result in stored:
            continue
        total = _Expression(
            1, node.primitive.cost if isinstance(node.primitive, ir.Elementwise) else 0
        )
        for x in dict.fromkeys(node.operands):
            part = expressions.get(x) or _Expression(loads=x.size != 1)
            total = _Expression(
                total.nodes + part.nodes, total.cost + part.cost, total.loads + part.loads
            )
        is_cheap = not total.cost or (not total.loads and total.cost <= _FREE_COST)
        # Rows read from a tensor are set aside, so that it can then be updated in place.
        picks_rows = node.primitive is ir.GATHER or (
            node.primitive is ir.SLICE and bool(sizes.symbols_in(node["starts"]))
        )
        pins_variable = picks_rows and node.operands[0] in in_place
        is_shared = reads[node.result] > 1.001
        if (
            pins_variable
            or total.nodes > _MAX_EXPRESSION
            or (is_shared and not is_cheap and not node.primitive.reindex)
        ):
            stored.add(node.result)
        else:
            expressions[node.result] = total
    return stored


@dataclass(eq=False)
class _Nest:
    """The values that one loop nest computes, or with none, one node that is left as it is."""

    nodes: set[Node]
    values: list[Value] = field(default_factory=list)
    # None where nothing else can join.
    shape: Shape | None = None
    inputs: set[Value] = field(default_factory=set)


def fuse(function: ir.Function) -> None:
    _Fuser(function).region(function)


class _Fuser:
    def __init__(self, function: ir.Function) -> None:
        self.stored = choose_stored(function)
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
        groups: dict[Value, Group[_Nest]] = {}
        latest: Group[_Nest] | None = None
        self.escaping.update(region.results)
        for node in region.nodes:
            if node.primitive.type_rule is None or (
                node.primitive in ALIASES
                and node.result in self.stored
                and node.operands[0] in self.stored
            ):
                for inner in node.regions:
                    self.region(inner)
                inputs = node.inputs
                self.escaping.update(inputs)
                needs = [groups[x] for x in inputs if x in groups]
                group = timeline.start(
                    _Nest({node}),
                    needs,
                    is_fixed=node.primitive not in ALIASES,
                    is_fence=is_fence(node),
                )
                groups.update(dict.fromkeys(node.results, group))
            elif node.result in self.stored:
                latest = groups[node.result] = self._place(node, timeline, groups, latest)
        region.nodes = [
            self._build(nest) if nest.values else nest.nodes.pop() for nest in timeline.in_order()
        ]

    def _place(
        self,
        node: Node,
        timeline: Timeline[_Nest],
        groups: dict[Value, Group[_Nest]],
        latest: Group[_Nest] | None,
    ) -> Group[_Nest]:
        value, shape = node.result, squeezed(node.result.shape)
        nodes, in_step = self._trace(node)
        needs = {groups[x] for x in in_step if x in groups}
        is_update = value in self.updates
        has_symbols = any(member.symbols() for member in nodes)
        candidates = []
        if _is_recomputable(node):
            out_of_step = {groups.get(x) for x, same in in_step.items() if not same}
            # Siblings share a nest too: they load their common inputs once, and save a call.
            nearby = set()
            if latest is not None and not latest.is_needed:
                common = any(x.rank and x in latest.content.inputs for x in in_step)
                nearby = {latest} if common or sizes.at_most(value.size, 64) else set()
            candidates = sorted(
                (g for g in needs | nearby if g not in out_of_step),
                key=lambda g: (g in needs, g.place),
            )
        for group in reversed(candidates):
            nest = group.content
            fits = nest.shape == shape and len(nest.nodes | nodes) <= _MAX_NEST
            if fits and timeline.join(group, needs, is_fixed=is_update, has_symbols=has_symbols):
                nest.nodes |= nodes
                break
        else:
            closed = node.primitive in (*STANDALONE, ir.STORE)
            group = timeline.start(
                _Nest(nodes, [], None if closed else shape), needs, is_fixed=is_update
            )
        group.content.values.append(value)
        group.content.inputs.update(in_step)
        self.escaping.update(x for x in in_step if groups.get(x) is not group)
        return group

    def _build(self, nest: _Nest) -> Node:
        copies: dict[Value, Value] = {}
        nodes = [clone(node, copies, {}) for node in sorted(nest.nodes, key=self.order.__getitem__)]
        results = [x for x in nest.values if x in self.escaping]
        return group_node(ir.FUSED, Region([], nodes, [copies[x] for x in results]), results)


def group_node(
    primitive: ir.Primitive, region: Region, results: list[Value], **attributes: object
) -> Node:
    """A node that takes over `results`, so that their readers need no change."""
    node = Node(primitive, [], attributes, [], [region])
    node.origin = region.nodes[-1].origin
    node.results = results
    for x in results:
        x.node = node
    return node
