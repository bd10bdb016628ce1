"""Runs chains of nests over the same rows a tile at a time, while the tile is in cache.

Softmax, layer norm, attention and whole narrow networks become one parallel loop, and what they
pass between their nests never leaves the core. A nest that sums over the rows, such as a weight's
gradient, takes part by keeping one partial result for each task; a later nest combines those.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from graphc import ir
from graphc.ir import Node, Region, Size, Value, sizes
from graphc.ir.core import clone
from graphc.ir.target import Target
from graphc.passes.fuse import STANDALONE, group_node, squeezed
from graphc.passes.fuse_into_pads import has_margins
from graphc.passes.grouping import Group, Timeline, is_fence
from graphc.passes.stage import Stage
from graphc.passes.tuning import TASK_WORK, ceil_div, nominal, round_up

# A chain over fewer elements than this fits in the first-level cache as it is.
_MIN_ELEMENTS = 4096
# The largest result that each task keeps a partial copy of: for a short sum, and for a long one.
_SMALL_PARTIAL, _MAX_PARTIAL, _LONG_SUM = 1024, 16384, 256
# A product rereads its weights for each tile, so a tile needs this many of its rows.
_MIN_PRODUCT_ROWS = 12
# The vectors in each column of a tile whose rows are in lanes.
_NARROW_VECTORS = 16
# A variable with more readers than its product, gradient and update is worth copying to each core.
_MAX_READERS = 3
# The rows of a tile with products when the batch is unknown. It divides the usual batch sizes.
_USUAL_TILE = 16
_MAX_NESTS = 1024


class _Use:
    """How a stage goes through rows. Stages with one key share this, so inputs go by position."""

    def __init__(self, stage: Stage, target: Target) -> None:
        self.shape, self.reduced_shape = stage.shape, stage.reduced_shape
        self.is_product = stage.reduction is not None and stage.reduction.primitive is ir.DOT
        self.work = nominal(stage.work(target.vector_bytes // 4))
        axes: list[Size] = [*stage.kept[:1], *stage.reduced]
        extents = stage.shape[:1] + stage.reduced_shape
        # For each input, the axis that its rows follow: -1 for the stage's own rows, else a
        # reduced axis. None if there is no one such axis.
        self.follows: list[int | None] = []
        # The bytes that every tile would read again, such as weights.
        self.shared_bytes = 0
        for x in stage.inputs:
            reads = [read for read in stage.reads if read.source is x]
            rows = {
                next((i for i, n in zip(r.index, x.shape, strict=True) if n != 1), 0) for r in reads
            }
            follows = (
                len(rows) == 1
                and (row := rows.pop()) in axes
                and squeezed(x.shape)[0] == extents[axes.index(row)]
            )
            self.follows.append(axes.index(row) - len(stage.kept[:1]) if follows else None)
            if stage.kept and all(stage.kept[0] not in sizes.symbols_in(r.index) for r in reads):
                self.shared_bytes += nominal(x.size) * x.dtype.itemsize
        self.summed = [
            any(r.source is x and r.in_reduction for r in stage.reads) for x in stage.inputs
        ]
        self.runs_down_columns = bool(stage.reduced) and all(
            sizes.stride_of(r.offset, stage.reduced[0]) != 1 for r in stage.reads if r.in_reduction
        )
        # The rows of the stage that one register tile of a product takes.
        self.least_rows = (
            ceil_div(_MIN_PRODUCT_ROWS, nominal(sizes.product(stage.shape[1:-1])))
            if self.is_product
            else 1
        )


@dataclass(eq=False)
class _Chain:
    # Each node, with the position of the rows among its reduced axes, or None if it keeps them.
    members: dict[Node, int | None]
    # None where nothing can join.
    rows: Size | None = None
    uses: list[_Use] = field(default_factory=list)
    # Whether each thread takes one fixed share of the rows, as one tile.
    is_pinned: bool = False


def tile_rows(function: ir.Function, target: Target) -> None:
    _Tiler(function, function.updates, target, {})


class _Tiler:
    def __init__(
        self, region: Region, updates: dict[Value, Value], target: Target, uses: dict[Any, _Use]
    ) -> None:
        self.target = target
        self.updates = set(updates.values())
        readers = Counter(x for node in region.nodes for x in node.inputs)
        self.variables = {x for x in updates if readers[x] <= _MAX_READERS}
        self.uses = uses
        self.timeline: Timeline[_Chain] = Timeline()
        self.groups: dict[Value, Group[_Chain]] = {}
        for node in region.nodes:
            for inner in node.regions if node.primitive is not ir.FUSED else ():
                _Tiler(inner, updates, target, uses)
            stages = _stages_of(node)
            if not (
                stages
                and (
                    self._split_weights(node, stages[0])
                    or self._join(node, stages)
                    or self._split(node, stages[0])
                )
            ):
                self._start(node, stages)
        chains = self.timeline.in_order()
        escaping = set(region.results)
        for chain in chains:
            used = (x for node in chain.members for x in node.inputs if x in self.groups)
            escaping.update(x for x in used if self.groups[x].content is not chain)
        region.nodes = [self._build(chain, escaping) for chain in chains]

    def _use(self, stage: Stage) -> _Use:
        if stage.key not in self.uses:
            self.uses[stage.key] = _Use(stage, self.target)
        return self.uses[stage.key]

    def _needs(self, values: Iterable[Value]) -> set[Group[_Chain]]:
        return {self.groups[x] for x in values if x in self.groups}

    def _keeps_rows(self, node: Node, uses: list[_Use]) -> bool:
        rows, *rest = squeezed(node.result.shape) or (1,)
        row_bytes = nominal(sizes.product(rest)) * node.result.dtype.itemsize
        if not isinstance(rows, int) and row_bytes > self.target.l2_bytes // 2:
            return False  # It would not stay in cache, and a batch of one would have one task.
        return self.updates.isdisjoint(node.results) and all(
            use.shape
            and all(isinstance(size, int) for size in squeezed(node.result.shape)[1:])
            and nominal(use.shape[0]) >= self.target.threads * max(2, use.least_rows)
            and use.shared_bytes <= self.target.l2_bytes * 0.6
            for use in uses
        )

    def _start(self, node: Node, stages: list[Stage]) -> None:
        chain, uses = _Chain({node: None}), list(map(self._use, stages))
        is_large = any(
            nominal(sizes.product(x.shape + x.reduced_shape * (not x.is_product))) >= _MIN_ELEMENTS
            for x in uses
        )
        if is_large and self._keeps_rows(node, uses):
            chain.rows, chain.uses = uses[0].shape[0], uses
        is_fixed = not self.updates.isdisjoint(node.results) or (
            node.primitive.type_rule is None and node.primitive is not ir.FUSED
        )
        group = self.timeline.start(
            chain, self._needs(node.inputs), is_fixed=is_fixed, is_fence=is_fence(node)
        )
        self.groups.update(dict.fromkeys(node.results, group))

    def _join(self, node: Node, stages: list[Stage]) -> bool:
        needs = self._needs(x for stage in stages for x in stage.inputs)
        uses = list(map(self._use, stages))
        for group in sorted(needs, key=lambda g: g.place, reverse=True):
            chain = group.content
            if chain.rows is None or len(chain.members) == _MAX_NESTS:
                continue
            axes = {
                axis if squeezed(x.shape)[:1] == (chain.rows,) else None
                for stage, use in zip(stages, uses, strict=True)
                for x, axis in zip(stage.inputs, use.follows, strict=True)
                if self.groups.get(x) is group
            }
            axis = axes.pop()
            if axes or axis is None:
                continue
            has_symbols = bool(node.symbols())
            if axis >= 0:
                fits = _can_be_partial(stages[0]) and self._has_room_for_partials(uses[0], axis)
                if fits and self.timeline.join(
                    group, self._summed_needs(stages[0]), is_fixed=False, has_symbols=has_symbols
                ):
                    self._add_partial(node, stages[0], axis, group)
                    return True
            elif self._keeps_rows(node, uses) and self.timeline.join(
                group, needs, is_fixed=False, has_symbols=has_symbols
            ):
                chain.members[node] = None
                chain.uses += uses
                self.groups.update(dict.fromkeys(node.results, group))
                return True
        return False

    def _has_room_for_partials(self, use: _Use, axis: int) -> bool:
        """Each tile adds to the whole partial result, so a large one needs many terms."""
        each_row = nominal(sizes.product(ir.replaced(use.reduced_shape, axis)))
        is_long = each_row * nominal(use.reduced_shape[axis]) >= _LONG_SUM
        most = (
            self.target.l2_bytes // 12
            if each_row >= 32
            else _MAX_PARTIAL
            if is_long
            else _SMALL_PARTIAL
        )
        return sizes.at_most(sizes.product(use.shape), most)

    def _summed_needs(self, stage: Stage) -> set[Group[_Chain]]:
        return self._needs(
            x for x, summed in zip(stage.inputs, self._use(stage).summed, strict=True) if summed
        )

    def _split_weights(self, node: Node, stage: Stage) -> bool:
        """Give each thread the rows of a large variable that it also updates, to multiply by.

        They then stay in its cache from step to step, and only the small sums cross between cores.
        """
        use, threads = self._use(stage), self.target.threads
        if (
            threads == 1
            or not use.is_product
            or len(use.reduced_shape) != 1
            or not _can_be_partial(stage)
        ):
            return False
        least = max(threads * nominal(sizes.product(use.shape)), self.target.l2_bytes // 32)
        weights = (x for x, axis in zip(stage.inputs, use.follows, strict=True) if axis == 0)
        if not any(x in self.variables and sizes.at_most(least, x.size) for x in weights):
            return False
        (rows,) = use.reduced_shape
        chain = _Chain({}, rows, is_pinned=True)
        self._add_partial(
            node, stage, 0, self.timeline.start(chain, self._summed_needs(stage), is_fixed=False)
        )
        return True

    def _split(self, node: Node, stage: Stage) -> bool:
        """A long reduction to few results has no other way to use many threads."""
        use, threads = self._use(stage), self.target.threads
        if not use.reduced_shape or not _can_be_partial(stage):
            return False
        rows, results = use.reduced_shape[0], sizes.product(use.shape)
        few = 512 * threads if use.runs_down_columns else 2 * threads - 1
        is_long = (
            use.work >= 3 * TASK_WORK and nominal(sizes.product(use.reduced_shape)) >= _LONG_SUM
        ) or (not isinstance(rows, int) and not use.shape)
        if not (is_long and sizes.at_most(results, few) and nominal(rows) >= 8):
            return False
        self._add_partial(
            node,
            stage,
            0,
            self.timeline.start(_Chain({}, rows), self._summed_needs(stage), is_fixed=False),
        )
        return True

    def _add_partial(self, node: Node, stage: Stage, axis: int, group: Group[_Chain]) -> None:
        """Move the reduction in `node` to the chain, and make `node` finish it."""
        chain, reduction, (body,) = group.content, stage.reduction, node.regions
        assert reduction is not None
        combine = stage.combine
        copies: dict[Value, Value] = {}
        first = Region(
            [], [clone(inner, copies, {}) for inner in Stage(body, reduction.results).nodes]
        )
        chain.uses.append(self._use(stage))
        # How many there are is settled once the chain is complete.
        with ir.building(first, reduction.origin):
            first.results = [ir.PARTIALS.emit(copies[reduction.result], combine=combine, count=1)]
        partials = Value(first.results[0].type)
        chain.members[group_node(ir.FUSED, first, [partials])] = axis
        self.groups[partials] = group
        reduction.primitive, reduction.operands = ir.REDUCE, [partials]
        reduction.attributes = {"combine": combine, "axes": (0,)}
        body.nodes = Stage(body, body.results).nodes
        self._start(node, [])

    def _tasks(self, chain: _Chain) -> Size:
        """Up to four for each thread, so that one that runs late does not hold up the rest."""
        assert chain.rows is not None
        threads, work = self.target.threads, sum(use.work for use in chain.uses)
        keeping = [use for use in chain.uses if use.shape[:1] == (chain.rows,)]
        by_work = max(TASK_WORK * nominal(chain.rows) // max(work, 1), 1)
        least = max([by_work, *(2 * use.least_rows for use in keeping)])
        if chain.is_pinned:
            return threads
        if not isinstance(chain.rows, int):
            return sizes.clamp(chain.rows // min(least, max(by_work, _USUAL_TILE)), 1, 4 * threads)
        return (
            threads * min(max(chain.rows // (least * threads), 1), 4)
            if work >= 2 * TASK_WORK
            else 1
        )

    def _has_narrow_rows(self, chain: _Chain, escaping: set[Value]) -> bool:
        """Whether vectors should run down the rows: each row fills them badly, and nearly all the
        tensors stay inside the chain, where their layout is free."""
        assert chain.rows is not None
        lanes = self.target.vector_bytes // 4
        made = {x for node, summed in chain.members.items() if summed is None for x in node.results}
        read = {
            x
            for node in chain.members
            for x in node.inputs
            if squeezed(x.shape)[:1] == (chain.rows,)
        }
        widths = {x: nominal(x.size // chain.rows) for x in made | read if x.size != chain.rows}
        # Rows that may turn out few would fill vectors badly too.
        fullest = 0.9 if isinstance(chain.rows, int) else 0.7
        outside = sum(x in escaping or x not in made for x in widths)
        return (
            nominal(chain.rows) >= 4 * lanes * self.target.threads
            and all(len(squeezed(x.shape)) == 2 for x in widths)
            and all(node.regions[0].nodes[-1].primitive is not ir.CONCAT for node in chain.members)
            and not any(map(has_margins, chain.members))
            and 4 * outside < len(widths)
            and sum(widths.values())
            < fullest * sum(round_up(width, lanes) for width in widths.values())
        )

    def _tile(self, chain: _Chain, rows_in_lanes: bool) -> int:
        """As many rows as stay in cache, cut evenly, in whole vectors where there are enough."""
        assert chain.rows is not None
        values = {
            x
            for node in chain.members
            for x in (*node.inputs, *node.results)
            if squeezed(x.shape)[:1] == (chain.rows,)
        }
        row_bytes = sorted(nominal(x.size // chain.rows) * x.dtype.itemsize for x in values)
        has_products = any(use.is_product for use in chain.uses)
        room = self.target.l2_bytes // 4 if has_products else self.target.l1_bytes
        fitting = max(room // max(sum(row_bytes[-8:]), 1), 1)
        tasks = nominal(self._tasks(chain))
        if chain.is_pinned:
            return ceil_div(nominal(chain.rows), tasks)
        if rows_in_lanes:
            lanes = self.target.vector_bytes // 4
            each = ceil_div(chain.rows, tasks) if isinstance(chain.rows, int) else 8 * lanes
            return round_up(ceil_div(each, ceil_div(each, _NARROW_VECTORS * lanes)), 4 * lanes)
        if isinstance(chain.rows, int):
            each = ceil_div(chain.rows, tasks)
            tile = ceil_div(each, ceil_div(each, fitting))
        elif any(use.least_rows == _MIN_PRODUCT_ROWS for use in chain.uses):
            tile = _USUAL_TILE  # Rereading weights for every few rows costs more than spilling.
        else:
            tile = min(fitting, _USUAL_TILE) if has_products else fitting
        return round_up(tile, 16) if tile >= 96 else tile

    def _build(self, chain: _Chain, escaping: set[Value]) -> Node:
        nodes = list(chain.members)
        if len(nodes) == 1 and chain.members[nodes[0]] is None:
            return nodes[0]
        for node in (node for node in nodes if chain.members[node] is not None):
            partials, count = node.regions[0].nodes[-1], self._tasks(chain)
            partials.attributes["count"] = count
            shape = (count, *partials.operands[0].shape)
            node.result.type = partials.result.type = ir.TensorType(node.result.dtype, shape)
        # Inside, the nests get values of their own. The originals become the whole node's results.
        results = [x for node in nodes for x in node.results if x in escaping]
        copies: dict[Value, Value] = {}
        region = Region(
            [], [clone(node, copies, {}) for node in nodes], [copies[x] for x in results]
        )
        summed = tuple(chain.members.values())
        in_lanes = self._has_narrow_rows(chain, escaping)
        return group_node(
            ir.TILED,
            region,
            results,
            rows=chain.rows,
            tile=self._tile(chain, in_lanes),
            summed=summed,
            rows_in_lanes=in_lanes,
        )


def _stages_of(node: Node) -> list[Stage]:
    """The nests of a node, if it can be run on some of its rows."""
    if node.primitive is not ir.FUSED:
        return []
    (body,) = node.regions
    last = body.nodes[-1]
    if last.primitive is ir.CONCAT and squeezed(last.result.shape[: last["axis"]]):
        inside = set(body.nodes)
        return [Stage(body, [piece], inside) for piece in last.operands]
    if has_margins(node):
        return [Stage(body, last.operands[:1])]
    return [] if last.primitive in STANDALONE else [Stage(body, body.results)]


def _can_be_partial(stage: Stage) -> bool:
    """Partial sums in half precision would be rounded too often."""
    return stage.reduction is not None and stage.reduction.result.dtype not in (ir.F16, ir.BF16)
