"""Runs chains of nests over the same rows a tile at a time, while the tile is in cache.

Softmax, layer norm, attention and whole narrow networks become one parallel loop, and what they
pass between their nests never leaves the core. A nest that sums over the rows, such as a weight's
gradient, takes part by keeping one partial result for each task; a later nest combines those.
"""

from __future__ import annotations

from dataclasses import dataclass, field

from graphc import ir
from graphc.ir import Node, Region, Size, Symbol, Value, sizes
from graphc.ir.core import clone
from graphc.ir.target import Target
from graphc.passes.fuse import STANDALONE, group_node, squeezed
from graphc.passes.grouping import Group, Timeline, is_fence
from graphc.passes.stage import Stage
from graphc.passes.tuning import TASK_WORK, ceil_div, nominal, round_up

# Chains over fewer elements than this fit in the first-level cache as they are.
_MIN_ELEMENTS = 8192
# The largest result that each task keeps a partial copy of.
_MAX_PARTIAL = 16384
_MAX_NESTS = 128


@dataclass(eq=False)
class _Chain:
    # Each node, with the position of the rows among its reduced axes, or None if it keeps them.
    members: dict[Node, int | None]
    # None where nothing can join.
    rows: Size | None = None
    stages: list[Stage] = field(default_factory=list)


def _row_position(x: Value, index: tuple[Size, ...]) -> Size:
    return next((i for i, size in zip(index, x.shape, strict=True) if size != 1), 0)


def tile_rows(function: ir.Function, target: Target) -> None:
    _Tiler(function, target).region(function)


class _Tiler:
    def __init__(self, function: ir.Function, target: Target) -> None:
        self.target = target
        self.updates = set(function.updates.values())
        self.lanes = target.vector_bytes // 4

    def region(self, region: Region) -> None:
        timeline: Timeline[_Chain] = Timeline()
        groups: dict[Value, Group[_Chain]] = {}
        for node in region.nodes:
            stage = self._stage_of(node)
            if stage is None or not self._join(node, stage, timeline, groups):
                for inner in node.regions if node.primitive is not ir.FUSED else ():
                    self.region(inner)
                self._start(node, stage, timeline, groups)
        chains = timeline.in_order()
        escaping = set(region.results)
        for chain in chains:
            escaping.update(
                x
                for node in chain.members
                for x in node.inputs
                if x in groups and groups[x].content is not chain
            )
        region.nodes = [self._build(chain, escaping) for chain in chains]

    def _stage_of(self, node: Node) -> Stage | None:
        if node.primitive is not ir.FUSED or node.regions[0].nodes[-1].primitive in STANDALONE:
            return None
        (body,) = node.regions
        return Stage(body, body.results)

    def _keeps_rows(self, node: Node, stage: Stage) -> bool:
        if not stage.shape or not self.updates.isdisjoint(node.results):
            return False
        rows, *rest = stage.shape
        if (
            not all(isinstance(size, int) for size in rest)
            or nominal(rows) < 2 * self.target.threads
        ):
            return False
        return self._shares_little(stage, stage.kept[0])

    def _shares_little(self, stage: Stage, row: Symbol) -> bool:
        """Whether what every tile reads again, such as weights, stays in cache beside the tile."""
        shared = {
            r.source for r in stage.reads if r.source and row not in sizes.symbols_in(r.index)
        }
        return sum(nominal(x.size) * x.dtype.itemsize for x in shared) <= self.target.l2_bytes // 4

    def _start(
        self,
        node: Node,
        stage: Stage | None,
        timeline: Timeline[_Chain],
        groups: dict[Value, Group[_Chain]],
    ) -> None:
        needs = [groups[x] for x in node.inputs if x in groups]
        chain = _Chain({node: None})
        is_fixed = node.primitive.type_rule is None and node.primitive is not ir.FUSED
        if stage is not None and self._is_large(stage) and self._keeps_rows(node, stage):
            chain.rows, chain.stages = stage.shape[0], [stage]
        group = timeline.start(
            chain,
            needs,
            is_fixed=is_fixed or not self.updates.isdisjoint(node.results),
            is_fence=is_fence(node),
        )
        groups.update(dict.fromkeys(node.results, group))

    def _is_large(self, stage: Stage) -> bool:
        return nominal(sizes.product(stage.shape + stage.reduced_shape)) >= _MIN_ELEMENTS and (
            stage.reduction is None
            or stage.reduction.primitive is ir.REDUCE
            or nominal(sizes.product(stage.shape)) >= _MIN_ELEMENTS
        )

    def _join(
        self,
        node: Node,
        stage: Stage,
        timeline: Timeline[_Chain],
        groups: dict[Value, Group[_Chain]],
    ) -> bool:
        if stage.reduction is not None and stage.reduction.result.dtype in (ir.F16, ir.BF16):
            return False  # Partial sums would be rounded to half precision.
        needs = {groups[x] for x in stage.inputs if x in groups}
        has_symbols = bool(node.symbols())
        for group in sorted(needs, key=lambda g: g.place, reverse=True):
            chain = group.content
            if chain.rows is None or len(chain.members) == _MAX_NESTS:
                continue
            reads = [r for r in stage.reads if r.source and groups.get(r.source) is group]
            positions = {_row_position(r.source, r.index) for r in reads if r.source}
            row = positions.pop()
            if positions or not isinstance(row, Symbol) or row.limit != chain.rows:
                continue
            if stage.kept[:1] == [row] and self._keeps_rows(node, stage):
                if timeline.join(group, needs, is_fixed=False, has_symbols=has_symbols):
                    chain.members[node] = None
                    chain.stages.append(stage)
                    groups.update(dict.fromkeys(node.results, group))
                    return True
            elif row in stage.reduced and sizes.at_most(sizes.product(stage.shape), _MAX_PARTIAL):
                summed = {
                    groups[r.source] for r in stage.reads if r.in_reduction and r.source in groups
                }
                if timeline.join(group, summed, is_fixed=False, has_symbols=has_symbols):
                    self._add_partial(
                        node, stage, stage.reduced.index(row), group, timeline, groups
                    )
                    return True
        if not self._needs_splitting(stage):
            return False
        summed = {groups[r.source] for r in stage.reads if r.in_reduction and r.source in groups}
        group = timeline.start(_Chain({}, stage.reduced_shape[0]), summed, is_fixed=False)
        self._add_partial(node, stage, 0, group, timeline, groups)
        return True

    def _needs_splitting(self, stage: Stage) -> bool:
        """A long reduction to few results has no other way to use many threads."""
        if not stage.reduced_shape or not sizes.at_most(
            sizes.product(stage.shape),
            256
            * self.target.threads
            * (8 if stage.reduction and stage.reduction.primitive is ir.DOT else 1),
        ):
            return False
        rows = nominal(stage.reduced_shape[0])
        outer_first = all(
            sizes.stride_of(r.offset, stage.reduced[0]) != 1 for r in stage.reads if r.in_reduction
        )
        few = outer_first or nominal(sizes.product(stage.shape)) < 2 * self.target.threads
        unbounded = not isinstance(stage.reduced_shape[0], int) and not stage.shape
        return (
            few
            and rows >= 4 * self.target.threads
            and (unbounded or nominal(stage.work(self.lanes)) >= 4 * TASK_WORK)
        )

    def _add_partial(
        self,
        node: Node,
        stage: Stage,
        axis: int,
        group: Group[_Chain],
        timeline: Timeline[_Chain],
        groups: dict[Value, Group[_Chain]],
    ) -> None:
        """Move the reduction in `node` to the chain, and make `node` finish it."""
        reduction, (body,) = stage.reduction, node.regions
        assert reduction is not None
        copies: dict[Value, Value] = {}
        first = Region(
            [], [clone(inner, copies, {}) for inner in Stage(body, reduction.results).nodes]
        )
        with ir.building(first, reduction.origin):
            first.results = [
                ir.PARTIALS.emit(
                    copies[reduction.result], combine=stage.combine, count=self._tasks()
                )
            ]
        partials = Value(first.results[0].type)
        member = group_node(ir.FUSED, first, [partials])
        group.content.members[member] = axis
        group.content.stages.append(Stage(first, [copies[reduction.result]]))
        groups[partials] = group
        reduction.primitive, reduction.operands = ir.REDUCE, [partials]
        reduction.attributes = {"combine": first.nodes[-1]["combine"], "axes": (0,)}
        body.nodes = Stage(body, body.results).nodes
        self._start(node, None, timeline, groups)

    def _tasks(self) -> int:
        return 4 * self.target.threads

    def _tile(self, chain: _Chain) -> int:
        """As many rows as stay in cache, in whole register tiles and vectors, with some for each task."""
        assert chain.rows is not None
        rows = nominal(chain.rows)
        values = {
            x
            for stage in chain.stages
            for x in (*stage.inputs, *stage.outputs)
            if squeezed(x.shape)[:1] == (chain.rows,)
        }
        row_bytes = sorted(nominal(x.size // chain.rows) * x.dtype.itemsize for x in values) or [4]
        has_products = any(
            stage.reduction and stage.reduction.primitive is ir.DOT for stage in chain.stages
        )
        fitting = (self.target.l2_bytes // 4 if has_products else self.target.l1_bytes) // max(
            sum(row_bytes[-8:]), 1
        )
        if has_products and not isinstance(chain.rows, int):
            fitting = min(fitting, 48)
        each = ceil_div(rows, self._tasks()) if isinstance(chain.rows, int) else max(fitting, 1)
        tile = ceil_div(each, ceil_div(each, max(fitting, 1)))
        return next(
            round_up(tile, step) for step in (48, 16, 8, 1) if tile >= 3 * step or step == 1
        )

    def _build(self, chain: _Chain, escaping: set[Value]) -> Node:
        nodes = list(chain.members)
        if len(nodes) == 1 and chain.members[nodes[0]] is None:
            return nodes[0]
        # Inside, the nests get values of their own. The originals become the whole node's results.
        results = [x for node in nodes for x in node.results if x in escaping]
        copies: dict[Value, Value] = {}
        inner = [clone(node, copies, {}) for node in nodes]
        region = Region([], inner, [copies[x] for x in results])
        return group_node(
            ir.TILED,
            region,
            results,
            rows=chain.rows,
            tile=self._tile(chain),
            summed=tuple(chain.members.values()),
        )
