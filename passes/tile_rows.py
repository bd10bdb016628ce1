"""Runs chains of nests over the same rows a tile at a time, while the tile is in cache.

Softmax, layer norm, attention and whole narrow networks become one parallel loop, and what they
pass between their nests never leaves the core. A nest that sums over the rows, such as a weight's
gradient, takes part by keeping one partial result for each task; a later nest combines those.
"""

from __future__ import annotations

import itertools
from typing import Any

from graphc import ir
from graphc.ir import Node, Region, Value, sizes
from graphc.ir.core import symbols_of
from graphc.ir.target import Target
from graphc.passes.fuse_into_pads import has_margins
from graphc.passes.grouping import Group, Timeline, group_node, latest_first, regions_of_nests
from graphc.passes.row_chains import OWN_ROWS, Chain, RowUse
from graphc.passes.stage import STANDALONE, Stage, squeezed
from graphc.passes.tuning import TASK_WORK, nominal

# A chain over fewer elements than this fits in the first-level cache as it is.
_MIN_ELEMENTS = 4096
# The largest result that each task keeps a partial copy of: for a short sum, and for a long one.
_SMALL_PARTIAL, _MAX_PARTIAL, _LONG_SUM = 1024, 16384, 256
# A variable with more readers than its product, gradient and update is worth copying to each core.
_MAX_READERS = 3
_MAX_NESTS = 1024


def tile_rows(function: ir.Function, target: Target) -> None:
    uses: dict[Any, RowUse] = {}
    for region in regions_of_nests(function):
        region.nodes = _Tiler(region, function, target, uses).tiled_nodes()


class _Tiler:
    def __init__(
        self, region: Region, function: ir.Function, target: Target, uses: dict[Any, RowUse]
    ) -> None:
        self.region = region
        self.target = target
        self.uses = uses
        self.given = symbols_of(function.parameters)
        updates = function.updates
        self.updates = set(updates.values())
        readers = region.readers()
        self.variables = {x for x in updates if readers[x] <= _MAX_READERS}
        self.timeline: Timeline[Chain] = Timeline()

    def tiled_nodes(self) -> list[Node]:
        for node in self.region.nodes:
            stages = _stages_of(node)
            is_placed = stages and (
                self._split_weights(node, stages[0])
                or self._join(node, stages)
                or self._split_sum(node, stages[0])
            )
            if not is_placed:
                self._start(node, stages)
        escaping = self.timeline.crossing(lambda chain: chain.members).union(self.region.results)
        return [_build(chain, self.target, escaping) for chain in self.timeline.in_order()]

    def _use(self, stage: Stage) -> RowUse:
        if stage.key not in self.uses:
            self.uses[stage.key] = RowUse(stage, self.target)
        return self.uses[stage.key]

    def _keeps_rows(self, node: Node, uses: list[RowUse]) -> bool:
        rows, *rest = squeezed(node.result.shape) or (1,)
        unknown = sizes.symbols_in(tuple(rest))
        # Exported code must know the room for a tile before it runs.
        if not self.updates.isdisjoint(node.results) or not unknown <= self.given:
            return False
        row_bytes = nominal(sizes.product(rest)) * node.result.dtype.itemsize
        if not isinstance(rows, int) and (unknown or row_bytes > self.target.l2_bytes // 2):
            return False  # It may not stay in cache, and a batch of one would have one task.
        return all(
            use.shape
            and nominal(use.shape[0]) >= self.target.threads * max(2, use.least_rows)
            and use.shared_bytes <= self.target.l2_bytes * 0.6
            for use in uses
        )

    def _start(self, node: Node, stages: list[Stage]) -> None:
        chain, uses = Chain({node: None}), list(map(self._use, stages))
        shapes = (use.shape if use.is_product else use.shape + use.reduced_shape for use in uses)
        is_large = any(nominal(sizes.product(shape)) >= _MIN_ELEMENTS for shape in shapes)
        if is_large and self._keeps_rows(node, uses):
            chain.rows, chain.uses = uses[0].shape[0], uses
        self.timeline.start_with(chain, node, is_update=not self.updates.isdisjoint(node.results))

    def _join(self, node: Node, stages: list[Stage]) -> bool:
        timeline, uses = self.timeline, list(map(self._use, stages))
        needs = timeline.makers_of(x for stage in stages for x in stage.inputs)
        for group in latest_first(needs):
            chain = group.content
            if not chain.uses or len(chain.members) == _MAX_NESTS:
                continue
            axis, has_symbols = self._axis_of_rows(group, stages), bool(node.symbols())
            if axis == OWN_ROWS:
                fits = self._keeps_rows(node, uses)
                if fits and timeline.join(group, needs, has_symbols=has_symbols):
                    chain.members[node] = None
                    chain.uses += uses
                    timeline.credit(group, node.results)
                    return True
            elif axis is not None and self._has_room_for_partials(stages[0], axis):
                summed_needs = self._summed_needs(stages[0])
                if timeline.join(group, summed_needs, has_symbols=has_symbols):
                    self._add_partial(node, stages[0], axis, group)
                    return True
        return False

    def _axis_of_rows(self, group: Group[Chain], stages: list[Stage]) -> int | None:
        """The one axis of `stages` that runs along the rows of all that they read from a chain."""
        axes = {
            axis if group.content.has_rows(x) else None
            for stage in stages
            for x, axis in zip(stage.inputs, self._use(stage).follows, strict=True)
            if self.timeline.makers.get(x) is group
        }
        return axes.pop() if len(axes) == 1 else None

    def _has_room_for_partials(self, stage: Stage, axis: int) -> bool:
        """Each tile adds to the whole partial result, so a large one needs many terms."""
        each_row = nominal(sizes.product(ir.replaced(stage.reduced_shape, axis)))
        if each_row >= 32:
            most = self.target.l2_bytes // 12
        elif each_row * nominal(stage.reduced_shape[axis]) >= _LONG_SUM:
            most = _MAX_PARTIAL
        else:
            most = _SMALL_PARTIAL
        return _can_be_partial(stage) and sizes.at_most(sizes.product(stage.shape), most)

    def _summed_needs(self, stage: Stage) -> set[Group[Chain]]:
        return self.timeline.makers_of(itertools.compress(stage.inputs, self._use(stage).summed))

    def _split_weights(self, node: Node, stage: Stage) -> bool:
        """Give each thread the rows of a large variable that it also updates, to multiply by.

        They then stay in its cache from step to step, and only the small sums cross between cores.
        """
        use, threads = self._use(stage), self.target.threads
        is_simple_product = use.is_product and len(use.reduced_shape) == 1
        if threads == 1 or not is_simple_product or not _can_be_partial(stage):
            return False
        least = max(threads * nominal(sizes.product(use.shape)), self.target.l2_bytes // 32)
        weights = (x for x, axis in zip(stage.inputs, use.follows, strict=True) if axis == 0)
        if not any(x in self.variables and sizes.at_most(least, x.size) for x in weights):
            return False
        self._start_partial(node, stage, is_pinned=True)
        return True

    def _split_sum(self, node: Node, stage: Stage) -> bool:
        """A long reduction to few results has no other way to use many threads."""
        use, threads = self._use(stage), self.target.threads
        if not use.reduced_shape or not _can_be_partial(stage):
            return False
        rows, terms = use.reduced_shape[0], nominal(sizes.product(use.reduced_shape))
        few = 512 * threads if use.runs_down_columns else 2 * threads - 1
        is_long = use.work >= 3 * TASK_WORK and terms >= _LONG_SUM
        may_be_long = not isinstance(rows, int) and not use.shape
        has_few_results = sizes.at_most(sizes.product(use.shape), few)
        if not ((is_long or may_be_long) and has_few_results and nominal(rows) >= 8):
            return False
        self._start_partial(node, stage, is_pinned=False)
        return True

    def _start_partial(self, node: Node, stage: Stage, is_pinned: bool) -> None:
        chain = Chain({}, self._use(stage).reduced_shape[0], is_pinned=is_pinned)
        self._add_partial(node, stage, 0, self.timeline.start(chain, self._summed_needs(stage)))

    def _add_partial(self, node: Node, stage: Stage, axis: int, group: Group[Chain]) -> None:
        """Move the reduction in `node` to the chain, and make `node` finish it."""
        chain, reduction, (body,) = group.content, stage.reduction, node.regions
        assert reduction is not None
        combine, first = stage.combine, Region([], Stage(body, reduction.results).nodes)
        # How many there are is settled once the chain is complete.
        with ir.building(first, reduction.origin):
            partials = ir.PARTIALS.emit(reduction.result, combine=combine, count=1)
        chain.members[group_node(ir.FUSED, first.nodes, [partials])] = axis
        chain.uses.append(self._use(stage))
        self.timeline.credit(group, [partials])
        reduction.primitive, reduction.operands = ir.REDUCE, [partials]
        reduction.attributes = {"combine": combine, "axes": (0,)}
        body.nodes = Stage(body, body.results).nodes
        self._start(node, [])


def _build(chain: Chain, target: Target, escaping: set[Value]) -> Node:
    nodes, summed = list(chain.members), tuple(chain.members.values())
    if summed == (None,):
        return nodes[0]
    for node in (node for node in nodes if chain.members[node] is not None):
        partials, count = node.root, chain.tasks(target.threads)
        partials.attributes["count"] = count
        shape = (count, *partials.operands[0].shape)
        node.result.type = partials.result.type = ir.TensorType(node.result.dtype, shape)
    results = [x for node in nodes for x in node.results if x in escaping]
    in_lanes = chain.has_narrow_rows(target, escaping)
    tile = chain.tile(target, in_lanes)
    return group_node(
        ir.TILED, nodes, results, rows=chain.rows, tile=tile, summed=summed, rows_in_lanes=in_lanes
    )


def _stages_of(node: Node) -> list[Stage]:
    """The nests of a node, if it can be run on some of its rows."""
    if node.primitive is not ir.FUSED:
        return []
    (body,), root = node.regions, node.root
    if root.primitive is ir.CONCAT and squeezed(root.result.shape[: root["axis"]]):
        inside = set(body.nodes)
        return [Stage(body, [piece], inside) for piece in root.operands]
    if has_margins(node):
        return [Stage(body, root.operands[:1])]
    return [] if root.primitive in STANDALONE else [Stage(body, body.results)]


def _can_be_partial(stage: Stage) -> bool:
    """Partial sums in half precision would be rounded too often."""
    return stage.reduction is not None and stage.reduction.result.dtype not in (ir.F16, ir.BF16)
