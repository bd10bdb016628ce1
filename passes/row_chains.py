"""A chain of nests over the same rows, and into how many tasks and tiles its rows are cut."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field

from graphc import ir
from graphc.ir import Node, Size, Value, sizes
from graphc.ir.target import Target
from graphc.passes.fuse_into_pads import has_margins
from graphc.passes.stage import Stage, squeezed
from graphc.passes.tuning import TASK_WORK, ceil_div, evened, full_lanes, nominal, round_up

# A product rereads its weights for each tile, so a tile needs this many of its rows.
_MIN_PRODUCT_ROWS = 12
# The vectors in each column of a tile whose rows are in lanes.
_NARROW_VECTORS = 16
# The rows of a tile with products when the batch is unknown. It divides the usual batch sizes.
_USUAL_TILE = 16
# In `RowUse.follows`, the stage's own rows.
OWN_ROWS = -1


class RowUse:
    """How a stage goes through rows. Stages with one key share this, so inputs go by position."""

    def __init__(self, stage: Stage, target: Target) -> None:
        self.shape, self.reduced_shape = stage.shape, stage.reduced_shape
        self.is_product = stage.is_product
        self.work = nominal(stage.work(full_lanes(target, ir.F32)))
        # For each input, the axis that its rows follow: `OWN_ROWS`, a reduced axis, or no one axis.
        self.follows = [_followed_axis(stage, x) for x in stage.inputs]
        # For each input, whether the reduction reads it.
        self.summed = [any(r.in_reduction for r in stage.reads_of(x)) for x in stage.inputs]
        # The bytes that every tile would read again, such as weights.
        self.shared_bytes = sum(
            nominal(x.size) * x.dtype.itemsize for x in stage.inputs if _ignores_rows(stage, x)
        )
        self.runs_down_columns = bool(stage.reduced) and all(
            sizes.stride_of(r.offset, stage.reduced[0]) != 1 for r in stage.reads if r.in_reduction
        )
        # The rows of the stage that one register tile of a product takes.
        each_row = nominal(sizes.product(stage.shape[1:-1]))
        self.least_rows = ceil_div(_MIN_PRODUCT_ROWS, each_row) if self.is_product else 1


def _followed_axis(stage: Stage, x: Value) -> int | None:
    first = next((axis for axis, size in enumerate(x.shape) if size != 1), None)
    if first is None:
        return None
    rows = {read.index[first] for read in stage.reads_of(x)}
    axes = [*((OWN_ROWS, symbol) for symbol in stage.kept[:1]), *enumerate(stage.reduced)]
    return next((at for at, i in axes if rows == {i} and i.limit == x.shape[first]), None)


def _ignores_rows(stage: Stage, x: Value) -> bool:
    used = sizes.symbols_in(tuple(read.index for read in stage.reads_of(x)))
    return bool(stage.kept) and stage.kept[0] not in used


@dataclass(eq=False)
class Chain:
    # Each node, with the position of the rows among its reduced axes, or None if it keeps them.
    members: dict[Node, int | None]
    rows: Size = 0
    # Those of its members' stages. A chain without any is one node that nothing can join.
    uses: list[RowUse] = field(default_factory=list)
    # Whether each thread takes one fixed share of the rows, as one tile.
    is_pinned: bool = False

    def has_rows(self, x: Value) -> bool:
        return squeezed(x.shape)[:1] == (self.rows,)

    def _widths(self, values: Iterable[Value]) -> dict[Value, int]:
        return {x: nominal(x.size // self.rows) for x in values if self.has_rows(x)}

    def tasks(self, threads: int) -> Size:
        """Up to four for each thread, so that one that runs late does not hold up the rest."""
        if self.is_pinned:
            return threads
        work = sum(use.work for use in self.uses)
        keeping = [use for use in self.uses if use.shape[:1] == (self.rows,)]
        if any(sizes.symbols_in(use.shape[1:]) for use in keeping):
            work = max(work, 2 * TASK_WORK * nominal(self.rows))  # Its rows may turn out very long.
        by_work = max(TASK_WORK * nominal(self.rows) // max(work, 1), 1)
        least = max([by_work, *(2 * use.least_rows for use in keeping)])
        if not isinstance(self.rows, int):
            return sizes.clamp(self.rows // min(least, max(by_work, _USUAL_TILE)), 1, 4 * threads)
        if work < 2 * TASK_WORK:
            return 1
        return threads * min(max(self.rows // (least * threads), 1), 4)

    def has_narrow_rows(self, target: Target, escaping: set[Value]) -> bool:
        """Whether vectors should run down the rows: each row fills them badly, and nearly all the
        tensors stay inside the chain, where their layout is free."""
        lanes = full_lanes(target, ir.F32)
        made = {x for node, summed in self.members.items() if summed is None for x in node.results}
        read = {x for node in self.members for x in node.inputs}
        widths = self._widths(x for x in made | read if x.size != self.rows)
        # Rows that may turn out few would fill vectors badly too.
        fullest = 0.9 if isinstance(self.rows, int) else 0.7
        outside = sum(x in escaping or x not in made for x in widths)
        return (
            nominal(self.rows) >= 4 * lanes * target.threads
            and all(len(squeezed(x.shape)) == 2 for x in widths)
            and all(isinstance(squeezed(x.shape)[1], int) for x in widths)
            and not any(x.root.primitive is ir.CONCAT or has_margins(x) for x in self.members)
            and 4 * outside < len(widths)
            and sum(widths.values()) < fullest * sum(round_up(n, lanes) for n in widths.values())
        )

    def tile(self, target: Target, rows_in_lanes: bool) -> int:
        """As many rows as stay in cache, cut evenly, in whole vectors where there are enough."""
        share = ceil_div(nominal(self.rows), nominal(self.tasks(target.threads)))
        if self.is_pinned:
            return share
        if rows_in_lanes:
            lanes = full_lanes(target, ir.F32)
            share = share if isinstance(self.rows, int) else 8 * lanes
            return round_up(evened(share, _NARROW_VECTORS * lanes), 4 * lanes)
        widths = self._widths(x for node in self.members for x in (*node.inputs, *node.results))
        row_bytes = sorted(width * x.dtype.itemsize for x, width in widths.items())
        has_products = any(use.is_product for use in self.uses)
        room = target.l2_bytes // 4 if has_products else target.l1_bytes
        fitting = max(room // max(sum(row_bytes[-8:]), 1), 1)
        if isinstance(self.rows, int):
            tile = evened(share, fitting)
        elif any(use.least_rows == _MIN_PRODUCT_ROWS for use in self.uses):
            tile = _USUAL_TILE  # Rereading weights for every few rows costs more than spilling.
        else:
            tile = min(fitting, _USUAL_TILE) if has_products else fitting
        return round_up(tile, 16) if tile >= 96 else tile
