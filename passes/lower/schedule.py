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
from graphc.ir.target import Target
from graphc.passes.lower.arithmetic import register_dtype
from graphc.passes.stage import Index, Read, Stage
from graphc.passes.tuning import (
    TASK_WORK,
    ceil_div,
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
_SHALLOW_DEPTH = 16
_INTERLEAVED_COSTS, _WAYS = (12, 100), 2
# The instructions of an epilogue that is worth repeating for each vector of a register tile.
_TRIVIAL_EPILOGUE = 4
# Below this many elements, gathering is cheaper than compiling a transposition.
_MIN_TRANSPOSED = 256


@dataclass
class Axes:
    """Some of a stage's axes, walked by one loop in row-major order."""

    positions: list[int]
    shape: Shape

    @property
    def count(self) -> Size:
        return sizes.product(self.shape)

    def fill(self, index: list[Size], position: Size) -> None:
        for axis, part in zip(self.positions, sizes.delinearize(position, self.shape), strict=True):
            index[axis] += part


def _axes(positions: Sequence[int], shape: Shape) -> Axes:
    return Axes(list(positions), tuple(shape[axis] for axis in positions))


def _runs(symbols: Sequence[Symbol], shape: Shape, offsets: Sequence[Size]) -> list[Axes]:
    """Neighbouring axes are one where every offset steps evenly from one to the next."""
    runs: list[list[int]] = []
    for axis, symbol in enumerate(symbols):
        strides = (
            (sizes.stride_of(x, symbols[axis - 1]), sizes.stride_of(x, symbol)) for x in offsets
        )
        if axis and all(
            inner is not None and outer == inner * shape[axis] for outer, inner in strides
        ):
            runs[-1].append(axis)
        else:
            runs.append([axis])
    return [_axes(run, shape) for run in runs]


def _vector_stride(offset: Size, symbol: Symbol, lanes: int) -> Size | None:
    """The step between a vector's lanes. Packed panels are even only within each vector."""
    stride = sizes.stride_of(offset, symbol)
    if stride is None:
        lane = Symbol("lane", lanes)
        return sizes.stride_of(sizes.substitute(offset, {symbol: Symbol("t") * lanes + lane}), lane)
    return stride


def _load_cost(read: Read, symbol: Symbol, lanes: int) -> float:
    stride = _vector_stride(read.offset, symbol, lanes)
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
        return cls(
            stage.shape,
            stage.reduced_shape,
            (0,) * len(stage.shape),
            (0,) * len(stage.reduced_shape),
        )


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
        runs = _runs(stage.kept, shape, [*offsets, *written])
        self.columns = runs.pop(0 if extent.rows_in_lanes else -1) if runs else Axes([], ())
        self.rows = runs[-1] if runs else Axes([], ())
        self.lanes = lanes_for(target, self.widest, self.columns.count)
        # Outermost first. With "along", vectors run over the last.
        self.reduced = _runs(stage.reduced, reduced_shape, offsets) or [Axes([], ())]
        if stage.reduction is None:
            self._consider_transposing(runs)
            self._consider_interleaving()
        else:
            self._choose_for_reduction(shape, runs)
        taken = self.rows.positions + self.columns.positions
        self.outer = _axes([axis for axis in range(len(shape)) if axis not in taken], shape)
        self.vectors = sizes.ceil_div(self.columns.count, self.lanes)
        self._choose_blocks(threads)

    def _consider_transposing(self, runs: Sequence[Axes]) -> None:
        stage = self.stage
        if (
            not runs
            or self.extent.rows_in_lanes
            or len(stage.outputs) > 1
            or stage.cost(False) > 4
            or nominal(stage.outputs[0].size) < _MIN_TRANSPOSED
        ):
            return

        def cost(axes: Axes) -> float:
            return sum(
                _load_cost(read, stage.kept[axes.positions[-1]], self.lanes) for read in self.reads
            )

        best = min(runs, key=cost)
        side = min(
            self.lanes,
            lanes_for(self.target, self.widest, best.count),
            16 if nominal(stage.outputs[0].size) > 4096 else 8,
        )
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

    def _choose_for_reduction(self, shape: Shape, runs: Sequence[Axes]) -> None:
        stage = self.stage
        reads = [read for read in self.reads if read.in_reduction]
        cost = stage.cost(True)
        terms = nominal(sizes.product(axes.count for axes in self.reduced))

        def price(axes: Axes, symbols: Sequence[Symbol], reuse: int = 1) -> float:
            """Instructions for each term of each result, with vectors along `axes`."""
            if not axes.positions:
                return cost + len(reads)
            count, lanes = nominal(axes.count), lanes_for(self.target, self.widest, axes.count)
            loads = sum(_load_cost(read, symbols[axes.positions[-1]], lanes) for read in reads)
            return (cost / 2 + loads / reuse) * ceil_div(count, lanes) / count

        # With few columns, another axis may fill vectors so much better that scattering pays.
        other = min(runs, key=lambda axes: price(axes, stage.kept, 3), default=self.columns)
        if not self.extent.rows_in_lanes and 2 * (price(other, stage.kept, 3) + 4 / terms) < price(
            self.columns, stage.kept, 3
        ):
            self.columns, self.lanes = other, lanes_for(self.target, self.widest, other.count)
        # Rows of a register tile share the vectors that they load, so they are the axes that
        # those loads ignore.
        columns = {stage.kept[axis] for axis in self.columns.positions}
        streamed = [
            symbols for read in reads if (symbols := sizes.symbols_in(read.offset)) & columns
        ]
        others = [axis for axis in range(len(shape)) if axis not in self.columns.positions]
        shared = [
            axis for axis in others if any(stage.kept[axis] not in symbols for symbols in streamed)
        ]
        self.rows = _axes(shared or others, shape)
        sharing = nominal(self.rows.count) if shared else 1
        inner = min(reversed(self.reduced), key=lambda axes: price(axes, stage.reduced))
        is_product = stage.reduction is not None and stage.reduction.primitive is ir.DOT
        # Folding a vector's lanes into one result takes about ten instructions.
        along = price(inner, stage.reduced, min(sharing, 3) if is_product else 1) + 10 / terms
        if not columns or along < price(self.columns, stage.kept, min(sharing, 6)):
            self.kind = "along"
            self.reduced = [*(axes for axes in self.reduced if axes is not inner), inner]
            lanes = lanes_for(self.target, self.widest, inner.count)
            # Neighbouring results are folded together, which costs short rows far less.
            width = min(nominal(self.columns.count), 4, lanes, self.lanes) if cost <= 12 else 1
            if not is_product:
                self.results = 1, width if terms < 8 * lanes else 1
            else:
                self.results = min(sharing, self.target.vector_registers // 2 // width, 6), width
            return
        self.kind = "across"
        vectors = ceil_div(nominal(self.columns.count), self.lanes)
        # The width must be the one that `pack_operands` chose, whatever rows this tile has.
        all_rows = nominal(sizes.product(stage.shape[axis] for axis in shared))
        height, width = register_tile(self.target, all_rows, vectors, cost)
        if packed := self._constant_panel_width(cost):
            # With one tile of rows nothing is prefetched, so it may as well span several panels.
            width = packed * (max(1, width // packed) if height == all_rows else 1)
        self.tile = register_tile(self.target, sharing, vectors, cost, width)

    def _constant_panel_width(self, cost: int) -> int | None:
        """In vectors. Versions for other rows may share a constant, so it need not suit these."""
        source = self.panels and self.panels.source
        if cost > 1 or source is None or source.constant is None:
            return None
        width, rest = divmod(source.constant.shape[-1], self.lanes)
        return width if not rest and 2 * width < self.target.vector_registers else None

    def _choose_blocks(self, threads: int) -> None:
        """Blocks as large as caches allow, then halved until every thread has several tasks."""
        stage, (height, width) = self.stage, self.tile
        row_tiles, panels = (
            ceil_div(nominal(self.rows.count), height),
            ceil_div(nominal(self.vectors), width),
        )
        tall, wide = row_tiles, panels
        if stage.reduction is not None:
            tall = min(
                tall,
                ceil_div(
                    _BLOCK_ROWS if isinstance(self.rows.count, int) else _BLOCK_ROWS // 2, height
                ),
            )
            columns = max(_BLOCK_COLUMNS, _BLOCK_ELEMENTS // (tall * height))
            wide = min(wide, ceil_div(columns, width * self.lanes))
        elif self.kind == "transpose":
            tall, wide = min(tall, 8), min(wide, 8)
        else:
            # Sizes that are guesses could turn out small, or huge.
            wide = wide if isinstance(self.vectors, int) or self.vectors.bounds[1] < 4096 else 256
        self.work = stage.work(full_lanes(self.target, self.widest))
        wanted = 1 if threads == 1 else min(4 * threads, nominal(self.work) // TASK_WORK)

        if self.kind == "map" and threads > 1 and not isinstance(self.work, int):
            wanted = nominal(self.work) // TASK_WORK  # However few rows there turn out to be.
        if self.kind == "across" and self._across_depth < _ACROSS_DEPTH:
            wanted = min(wanted, threads)  # Rows that come from memory are best read in long runs.
        # Each thread keeps to the panels that it packed, or that it used in the last run.
        self.columns_first = (
            wanted > 1 and panels >= threads and self.outer.count == 1 and bool(self.panels)
        )
        if self.columns_first:
            wide = ceil_div(panels, round_up(ceil_div(panels, wide), threads))

        def tasks() -> int:
            return nominal(self.outer.count) * ceil_div(row_tiles, tall) * ceil_div(panels, wide)

        while (
            tasks() < wanted or (wanted > 1 and tasks() % threads and tasks() < 8 * threads)
        ) and tall * wide > 1:
            # A product halves its longer side, to reread the least. Others keep whole rows.
            by_rows = wide == 1 or (
                tall > 1
                and (
                    self.kind != "across"
                    or height == 1
                    or tall * height > wide * width * self.lanes
                )
            )
            if by_rows:
                tall = min(tall - 1, ceil_div(row_tiles, ceil_div(row_tiles, tall) + 1))
            else:
                wide = min(wide - 1, ceil_div(panels, ceil_div(panels, wide) + 1))
        self.block_rows = ceil_div(row_tiles, ceil_div(row_tiles, tall)) * height
        self.block_vectors = (
            ceil_div(panels, ceil_div(panels, wide)) if wide <= panels else wide
        ) * width
        self.blocks = (
            self.outer.count,
            sizes.ceil_div(self.rows.count, self.block_rows),
            sizes.ceil_div(self.vectors, self.block_vectors),
        )

    @functools.cached_property
    def panels(self) -> Read | None:
        """The read of the operand that has been packed in panels, if one has."""
        columns = [self.stage.kept[axis] for axis in self.columns.positions]
        reads = (read for read in self.reads if read.in_reduction and self.kind == "across")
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
        assert self.stage.reduction is not None
        return register_dtype(self.stage.reduction.result.dtype)

    @property
    def finishes_in_registers(self) -> bool:
        is_trivial = len(self.stage.outputs) == 1 and self.stage.cost(False) <= _TRIVIAL_EPILOGUE
        return self.kind == "across" and is_trivial and self.reduction_step() is None

    @property
    def scratch_bytes(self) -> int:
        if self.stage.reduction is None or self.finishes_in_registers:
            return 0
        return round_up(
            self.block_rows * self.block_vectors * self.lanes * self.accumulator.itemsize, 64
        )

    @functools.cached_property
    def _across_depth(self) -> int:
        """A large operand that is not packed has to be read along its rows, a few at a time.

        Going down its columns would defeat the prefetchers, and few rows cannot hide that.
        """
        stage, itemsize = self.stage, self.widest.itemsize
        column = stage.kept[self.columns.positions[-1]]
        for read in self.reads:
            if (
                read.source is not None
                and read.in_reduction
                and sizes.stride_of(read.offset, column) == 1
            ):
                stride = sizes.stride_of(read.offset, stage.reduced[-1]) if stage.reduced else 0
                is_large = nominal(read.source.size) * itemsize > self.target.l2_bytes
                if is_large and nominal(stride or 0) >= 4 * self.tile[1] * self.lanes:
                    return min(
                        max(_SHALLOW_DEPTH, nominal(self.rows.count) if self.tile[0] > 1 else 0),
                        _ACROSS_DEPTH,
                    )
        return _ACROSS_DEPTH

    @property
    def goes_by_rows(self) -> bool:
        """Whether all of a block's panels stay in the nearest cache, so rows can be finished in turn."""
        terms = sizes.product(axes.count for axes in self.reduced)
        return sizes.at_most(
            terms * self.block_vectors * self.lanes * self.widest.itemsize,
            self.target.l1_bytes * 3 // 4,
        )

    def reduction_step(self) -> int | None:
        """How much of the outermost reduced loop one block covers, or None if one covers it all."""
        first, *rest = (axes.count for axes in self.reduced)
        depth = _ALONG_DEPTH if self.kind == "along" else self._across_depth
        if sizes.at_most(first * nominal(sizes.product(rest)), 2 * depth) or first == 1:
            return None
        step = max(1, depth // nominal(sizes.product(rest)))
        if isinstance(first, int):
            step = ceil_div(first, ceil_div(first, step))
        return round_up(step, 64) if self.kind == "along" and not rest else step
