"""How a stage's loops are arranged: which axis is the vector, the register tile, the blocks.

The kept axes are split three ways, into outer axes, rows and columns. A task is one block of
rows and columns at one outer position. There are four ways to work through it:

    map        no reduction: vectors along the columns
    transpose  no reduction, and the input runs along the rows: square tiles, turned in registers
    across     a register tile of rows by column vectors, which steps through the reduction
    along      a few results at a time, with vectors along the reduction
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from graphc import ir
from graphc.ir import Shape, Size, Symbol, sizes
from graphc.ir.loop_strides import is_short
from graphc.ir.target import Target
from graphc.passes.lower.axes import Axes, even_runs
from graphc.passes.lower.terms import accumulator_of
from graphc.passes.stage import Index, Read, Stage
from graphc.passes.tuning import (
    TASK_WORK,
    ceil_div,
    evened,
    full_lanes,
    lanes_for,
    nominal,
    register_tile,
    round_up,
)

# The terms of a sum that go into one accumulator before it is set aside. Blocks keep a product's
# panel in cache, and the rounding error of a long sum small.
_ACROSS_DEPTH, _ALONG_DEPTH = 512, 8192
# The largest block of results that a reduction keeps in scratch memory.
_BLOCK_ROWS, _BLOCK_COLUMNS, _BLOCK_ELEMENTS = 96, 512, 16384
_UNPACKED_DEPTH, _SHALLOW_DEPTH = 256, 16
# A tile with fewer rows than this waits for memory however early it asks.
_ROWS_TO_PREFETCH = 3
_INTERLEAVED_COSTS, _WAYS = (12, 100), 2
# The instructions of an epilogue that is worth repeating for each vector of a register tile.
_TRIVIAL_EPILOGUE = 4
# Below this many elements, gathering is cheaper than compiling a transposition.
_MIN_TRANSPOSED = 256
# The instructions that fold a vector's lanes into one result.
_FOLDING_COST = 10


def _vector_stride(offset: Size, symbol: Symbol, lanes: int) -> Size | None:
    """The step between a vector's lanes. Packed panels are even only within each vector."""
    stride = sizes.stride_of(offset, symbol)
    if stride is None:
        lane = Symbol("lane", lanes)
        return sizes.stride_of(sizes.substitute(offset, {symbol: Symbol("t") * lanes + lane}), lane)
    return stride


def _for_one_more_block(count: int, step: int) -> int:
    return min(step - 1, ceil_div(count, ceil_div(count, step) + 1))


def _load_cost(read: Read, symbol: Symbol, lanes: int) -> float:
    stride = _vector_stride(read.offset, symbol, lanes)
    if read.source is not None and is_short(stride, lanes):
        return 1.2 * stride
    if stride is None or not -1 <= sizes.bounds(stride)[0] <= sizes.bounds(stride)[1] <= 1:
        return 0.6 if read.source is None else lanes
    return 0.25 if stride == 0 else 0.6


@dataclass
class Extent:
    """The part of a stage that one call covers: all of it, or one tile of its rows."""

    shape: Shape
    reduced_shape: Shape
    origin: Index
    reduced_origin: Index
    # Whether its results are combined into what the output already holds.
    accumulates: bool = False
    # Whether vectors run down the first axis, since the others are too short to fill them.
    rows_in_lanes: bool = False

    @classmethod
    def whole(cls, stage: Stage) -> Extent:
        kept, reduced = stage.shape, stage.reduced_shape
        return cls(kept, reduced, (0,) * len(kept), (0,) * len(reduced))


class Schedule:
    kind: Literal["map", "transpose", "across", "along"] = "map"
    # The register tile, in rows and vectors.
    tile = (1, 1)
    # For "along", the rows and columns of the results that share their loads.
    results = (1, 1)

    def __init__(
        self,
        stage: Stage,
        target: Target,
        extent: Extent,
        reads: Sequence[Read],
        written: Sequence[Size],
        threads: int,
    ) -> None:
        """`reads` are the stage's, in the layouts at hand. `written` are the offsets it stores to."""
        shape, reduced_shape = extent.shape, extent.reduced_shape
        self.extent = extent
        self.reads = reads
        self.stage = stage
        self.target = target
        values = [*stage.outputs, *(x for node in stage.nodes for x in node.operands if x.rank)]
        self.widest = max(
            (x.dtype for x in values if x.dtype in ir.FLOATS or x in stage.outputs),
            key=lambda dtype: dtype.itemsize,
        )
        offsets = [read.offset for read in self.reads]
        runs = even_runs(stage.kept, shape, [*offsets, *written])
        self.columns = runs.pop(0 if extent.rows_in_lanes else -1) if runs else Axes([], ())
        self.rows = runs[-1] if runs else Axes([], ())
        self.lanes = self._lanes_along(self.columns)
        # Outermost first. With "along", vectors run over the last.
        self.reduced = even_runs(stage.reduced, reduced_shape, offsets) or [Axes([], ())]
        if stage.reduction is None:
            self._consider_transposing(runs)
            self._consider_interleaving()
        else:
            self._choose_for_reduction(runs)
        taken = self.rows.positions + self.columns.positions
        self.outer = Axes.of(shape, (axis for axis in range(len(shape)) if axis not in taken))
        self.vectors = sizes.ceil_div(self.columns.count, self.lanes)
        self.work = stage.work(full_lanes(target, self.widest))
        self._choose_blocks(threads)

    def _lanes_along(self, axes: Axes) -> int:
        return lanes_for(self.target, self.widest, axes.count)

    def _consider_transposing(self, runs: Sequence[Axes]) -> None:
        stage, size = self.stage, nominal(self.stage.outputs[0].size)
        is_a_copy = len(stage.outputs) == 1 and stage.cost(False) <= 4
        if not runs or self.extent.rows_in_lanes or not is_a_copy or size < _MIN_TRANSPOSED:
            return

        def cost(axes: Axes) -> float:
            symbol = stage.kept[axes.positions[-1]]
            return sum(_load_cost(read, symbol, self.lanes) for read in self.reads)

        best = min(runs, key=cost)
        side = min(self.lanes, self._lanes_along(best), 16 if size > 4096 else 8)
        if side >= 4 and 2 * cost(best) < cost(self.columns):
            self.kind, self.rows, self.lanes, self.tile = "transpose", best, side, (side, 1)

    def _consider_interleaving(self) -> None:
        """A long chain of dependent instructions leaves a core idle. Wider vectors than its own
        are split by LLVM into chains that run side by side."""
        is_long = _INTERLEAVED_COSTS[0] <= self.stage.cost(False) <= _INTERLEAVED_COSTS[1]
        if self.kind == "map" and is_long and self.widest.itemsize >= 4:
            ways = min(_WAYS, self.target.vector_registers // 8)
            if nominal(self.columns.count) >= 8 * ways * self.lanes:
                self.lanes *= ways

    @property
    def terms(self) -> Size:
        """Of each result."""
        return sizes.product(axes.count for axes in self.reduced)

    @functools.cached_property
    def _term_reads(self) -> list[Read]:
        return [read for read in self.reads if read.in_reduction]

    def _price(self, axes: Axes, symbols: Sequence[Symbol], reuse: int = 1) -> float:
        """Instructions for each term of each result, with vectors along `axes`."""
        cost, reads = self.stage.cost(True), self._term_reads
        if not axes.positions:
            return cost + len(reads)
        count, lanes = nominal(axes.count), self._lanes_along(axes)
        loads = sum(_load_cost(read, symbols[axes.positions[-1]], lanes) for read in reads)
        return (cost / 2 + loads / reuse) * ceil_div(count, lanes) / count

    def _choose_for_reduction(self, runs: Sequence[Axes]) -> None:
        stage, shape = self.stage, self.extent.shape
        if not self.extent.rows_in_lanes:
            self._consider_other_columns(runs)
        others = [axis for axis in range(len(shape)) if axis not in self.columns.positions]
        shared = self._sharing_loads(others)
        self.rows = Axes.of(shape, shared or others)
        sharing = nominal(self.rows.count) if shared else 1
        inner = min(reversed(self.reduced), key=lambda axes: self._price(axes, stage.reduced))
        along = self._price(inner, stage.reduced, min(sharing, 3) if stage.is_product else 1)
        along += _FOLDING_COST / nominal(self.terms)
        if (
            self.columns.positions
            and self._price(self.columns, stage.kept, min(sharing, 6)) <= along
        ):
            self._go_across(sharing, nominal(Axes.of(stage.shape, shared).count))
        else:
            self._go_along(inner, sharing)

    def _consider_other_columns(self, runs: Sequence[Axes]) -> None:
        """With few columns, another axis may fill vectors so much better that scattering pays."""
        price = functools.partial(self._price, symbols=self.stage.kept, reuse=3)
        other = min(runs, key=price, default=self.columns)
        if 2 * (price(other) + 4 / nominal(self.terms)) < price(self.columns):
            self.columns, self.lanes = other, self._lanes_along(other)

    def _sharing_loads(self, axes: Sequence[int]) -> list[int]:
        """Rows of a register tile share the vectors that they load, so they are the axes that
        those loads ignore."""
        kept = self.stage.kept
        columns = {kept[axis] for axis in self.columns.positions}
        used = (sizes.symbols_in(read.offset) for read in self._term_reads)
        streamed = [symbols for symbols in used if symbols & columns]
        return [axis for axis in axes if any(kept[axis] not in symbols for symbols in streamed)]

    def _go_along(self, inner: Axes, sharing: int) -> None:
        self.kind = "along"
        self.reduced = [*(axes for axes in self.reduced if axes is not inner), inner]
        lanes, is_cheap = self._lanes_along(inner), self.stage.cost(True) <= 12
        # Neighbouring results are folded together, which costs short rows far less.
        width = min(nominal(self.columns.count), 4, lanes, self.lanes) if is_cheap else 1
        if self.stage.is_product:
            self.results = min(sharing, (self.target.vector_registers - 2) // width - 1, 6), width
        elif nominal(self.terms) < 8 * lanes:
            self.results = 1, width

    def _go_across(self, sharing: int, all_rows: int) -> None:
        self.kind, cost = "across", self.stage.cost(True)
        vectors = ceil_div(nominal(self.columns.count), self.lanes)
        # The width must be the one that `pack_operands` chose, whatever rows this tile has.
        height, width = register_tile(self.target, all_rows, vectors, cost)
        if packed := self._constant_panel_width(cost):
            # With one tile of rows nothing is prefetched, so it may as well span several panels.
            width = packed * (max(1, width // packed) if height == all_rows else 1)
        self.tile = register_tile(self.target, sharing, vectors, cost, width)

    def _constant_panel_width(self, cost: int) -> int | None:
        """In vectors. Versions for other rows may share a constant, so it need not suit these."""
        source = self.panels.source if self.panels else None
        if cost > 1 or source is None or source.constant is None:
            return None
        width, rest = divmod(source.constant.shape[-1], self.lanes)
        return width if not rest and 2 * width < self.target.vector_registers else None

    def _largest_block(self, row_tiles: int, panels: int) -> tuple[int, int]:
        """What caches allow, in register tiles down and across."""
        height, width = self.tile
        if self.stage.reduction is not None:
            rows = _BLOCK_ROWS if isinstance(self.rows.count, int) else _BLOCK_ROWS // 2
            tall = min(row_tiles, ceil_div(rows, height))
            columns = max(_BLOCK_COLUMNS, _BLOCK_ELEMENTS // (tall * height))
            return tall, min(panels, ceil_div(columns, width * self.lanes))
        if self.kind == "transpose":
            return min(row_tiles, 8), min(panels, 8)
        # Sizes that are guesses could turn out small, or huge.
        is_bounded = isinstance(self.vectors, int) or self.vectors.bounds[1] < 4096
        return row_tiles, panels if is_bounded else 256

    def _wanted_tasks(self, threads: int) -> int:
        worthwhile = nominal(self.work) // TASK_WORK
        if threads == 1:
            return 1
        if self.kind == "map" and not isinstance(self.work, int):
            return worthwhile  # However few rows there turn out to be.
        if self.kind == "across" and self._across_depth < _ACROSS_DEPTH:
            return min(worthwhile, threads)  # Rows from memory are best read in long runs.
        return min(worthwhile, 4 * threads)

    def _choose_blocks(self, threads: int) -> None:
        """Blocks as large as caches allow, then cut down until every thread has several tasks."""
        height, width = self.tile
        row_tiles = ceil_div(nominal(self.rows.count), height)
        panels = ceil_div(nominal(self.vectors), width)
        (tall, wide), wanted = self._largest_block(row_tiles, panels), self._wanted_tasks(threads)
        # Each thread keeps to the panels that it packed, or that it used in the last run.
        self.columns_first = (
            wanted > 1 and panels >= threads and self.outer.count == 1 and bool(self.panels)
        )
        if self.columns_first:
            wide = ceil_div(panels, round_up(ceil_div(panels, wide), threads))
        while tall * wide > 1:
            tasks = nominal(self.outer.count) * ceil_div(row_tiles, tall) * ceil_div(panels, wide)
            is_uneven = wanted > 1 and tasks % threads and tasks < 8 * threads
            if tasks >= wanted and not is_uneven:
                break
            # A product cuts its longer side, to reread the least. Others keep whole rows.
            is_wider = height > 1 and wide * width * self.lanes >= tall * height
            if wide > 1 and (tall == 1 or (self.kind == "across" and is_wider)):
                wide = _for_one_more_block(panels, wide)
            else:
                tall = _for_one_more_block(row_tiles, tall)
        self.block_rows = evened(row_tiles, tall) * height
        self.block_vectors = (evened(panels, wide) if wide <= panels else wide) * width
        self.blocks = (
            self.outer.count,
            sizes.ceil_div(self.rows.count, self.block_rows),
            sizes.ceil_div(self.vectors, self.block_vectors),
        )

    @functools.cached_property
    def panels(self) -> Read | None:
        """The read of the operand that has been packed in panels, if one has."""
        columns = [self.stage.kept[axis] for axis in self.columns.positions]
        reads = self._term_reads if self.kind == "across" else []
        return next(
            (x for x in reads if any(sizes.stride_of(x.offset, c) is None for c in columns)), None
        )

    def block_of(self, task: Size) -> list[Size]:
        """A task's outer position, and its block of rows and of columns."""
        step = -1 if self.columns_first else 1
        return sizes.delinearize(task, list(self.blocks)[::step])[::step]

    @property
    def tasks(self) -> Size:
        return sizes.product(self.blocks)

    @property
    def accumulator(self) -> ir.DType:
        return accumulator_of(self.stage)

    @property
    def finishes_in_registers(self) -> bool:
        is_trivial = len(self.stage.outputs) == 1 and self.stage.cost(False) <= _TRIVIAL_EPILOGUE
        return self.kind == "across" and is_trivial and self.reduction_step() is None

    @property
    def scratch_bytes(self) -> int:
        if self.stage.reduction is None or self.finishes_in_registers:
            return 0
        elements = self.block_rows * self.block_vectors * self.lanes
        return round_up(elements * self.accumulator.itemsize, 64)

    @functools.cached_property
    def unpacked(self) -> Read | None:
        """The read of a large operand that lies in long rows, so that a panel is many short runs."""
        stage, itemsize = self.stage, self.widest.itemsize
        for read in self._term_reads if self.kind == "across" else []:
            column = stage.kept[self.columns.positions[-1]]
            if read.source is None or sizes.stride_of(read.offset, column) != 1:
                continue
            stride = sizes.stride_of(read.offset, stage.reduced[-1]) if stage.reduced else 0
            is_large = nominal(read.source.size) * itemsize > self.target.l2_bytes // 2
            if is_large and nominal(stride or 0) >= 4 * self.tile[1] * self.lanes:
                return read
        return None

    @property
    def prefetched(self) -> Read | None:
        """The operand of which each panel is asked for while the one before it is multiplied."""
        if self.panels:
            return self.panels if self.block_rows > self.tile[0] else None  # One tile streams them.
        return self.unpacked if self.tile[0] >= _ROWS_TO_PREFETCH else None

    @property
    def _across_depth(self) -> int:
        """The processor's own prefetchers follow only a few rows of an unpacked operand at once."""
        if self.unpacked is None:
            return _ACROSS_DEPTH
        return _UNPACKED_DEPTH if self.tile[0] >= _ROWS_TO_PREFETCH else _SHALLOW_DEPTH

    @property
    def goes_by_rows(self) -> bool:
        """Whether all of a block's panels stay in the nearest cache, so rows can be finished in turn."""
        panel_bytes = self.terms * self.block_vectors * self.lanes * self.widest.itemsize
        return sizes.at_most(panel_bytes, self.target.l1_bytes * 3 // 4)

    def reduction_step(self) -> int | None:
        """How much of the outermost reduced loop one block covers, or None if one covers it all."""
        first, *rest = (axes.count for axes in self.reduced)
        depth = _ALONG_DEPTH if self.kind == "along" else self._across_depth
        if sizes.at_most(first * nominal(sizes.product(rest)), 2 * depth) or first == 1:
            return None
        step = max(1, depth // nominal(sizes.product(rest)))
        if isinstance(first, int):
            step = evened(first, step)
        return round_up(step, 64) if self.kind == "along" and not rest else step
