"""Emits the loops that a `Schedule` describes.

A reduction leaves each block of results in scratch memory, and the epilogue is then a plain map
over that block. So there is one micro-kernel, with no edge cases and no copy of the epilogue.
Only a trivial epilogue is applied to the register tile itself.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import product

from graphc import ir
from graphc.ir import Size, Symbol, Value, sizes
from graphc.ir.loop_builder import Builder
from graphc.ir.loops import Var
from graphc.passes.lower import arithmetic
from graphc.passes.lower.axes import Axes
from graphc.passes.lower.elements import Elements, Place, all_of
from graphc.passes.lower.prefetch import prefetcher
from graphc.passes.lower.task import Task, block_range
from graphc.passes.lower.terms import add_term, empty_total
from graphc.passes.lower.vectors import Range, fold_together, turn, vector_loop
from graphc.passes.stage import Index, unsqueezed
from graphc.passes.tuning import lanes_for, nominal

# A loop body this costly is not worth a second copy without masks, where masks are cheap.
_MASKED_BODY_COST = 8
# Reductions with no more terms than this in a whole register tile are unrolled.
_UNROLLED_TERMS = 16


class Nest:
    """Emits one task of a stage."""

    def __init__(
        self,
        b: Builder,
        task: Task,
        places: Mapping[Value, Place],
        outputs: Sequence[Place],
        scratch: Var,
    ) -> None:
        self.b = b
        self.task = task
        self.schedule = task.schedule
        self.stage = task.schedule.stage
        self.places = places
        self.outputs = outputs
        self.scratch = scratch

    def emit(self) -> None:
        b, s = self.b, self.schedule
        if s.kind == "transpose":
            self._transpose()
            return
        if s.kind != "map":
            self._reduce()
        if s.finishes_in_registers:
            return
        masked = s.target.cheap_masks and (
            self.stage.cost(False) >= _MASKED_BODY_COST or nominal(s.vectors) <= 2
        )
        for row in b.loop(*self.task.rows, limit=s.rows.count, never_empty=True):
            for column, mask in vector_loop(b, self.task.vectors, s.columns.count, s.lanes, masked):
                total = self._recall(row, column) if s.kind != "map" else None
                self._finish([(self.task.index(row, column), mask, total)])

    def _finish(
        self,
        vectors: Sequence[tuple[Index, Var | None, Var | None]],
        tail_symbols: frozenset[Symbol] = frozenset(),
    ) -> None:
        """Store the outputs at some indices, each with its mask and its reduction's result."""
        stores = []
        for index, mask, total in vectors:
            elements = Elements(self.b, self.places, mask, tail_symbols)
            if total is not None and (reduction := self.stage.reduction):
                elements.given[reduction.result] = arithmetic.rounded(total, reduction.result.dtype)
            for x, place in zip(self.stage.outputs, self.outputs, strict=True):
                result = elements.at(x, at := unsqueezed(index, x.shape))
                if self.schedule.extent.accumulates:
                    result = self._combine(result, place.load(x.dtype, at, mask))
                stores.append((place, x.dtype, at, result, mask))
        # Every load comes before any store: an output may be overwriting an input.
        for place, dtype, at, result, mask in stores:
            place.store(dtype, at, result, mask)

    # Transposing

    def _transpose(self) -> None:
        b, s = self.b, self.schedule
        side, (x,), (place,) = s.lanes, self.stage.outputs, self.outputs
        tiles, task = sizes.ceil_div(s.rows.count, side), self.task

        def index(row: Size, column: Size) -> Index:
            return unsqueezed(task.index(row, column), x.shape)

        for tile in b.loop(*task.row_tiles(), limit=tiles, never_empty=True):
            for vector in b.loop(*task.vectors, limit=s.vectors, never_empty=True, name="j"):
                rows, columns = (start * side + b.lane(side) for start in (tile, vector))
                elements = Elements(b, self.places, b.is_below(rows, s.rows.count))
                each_column = (b.clamped(vector * side + j, s.columns.count) for j in range(side))
                square = [b.splat(elements.at(x, index(rows, j)), side) for j in each_column]
                for i, turned in enumerate(turn(b, square)):
                    row = tile * side + i
                    inside = b.is_below(row, s.rows.count), b.is_below(columns, s.columns.count)
                    place.store(x.dtype, index(row, columns), turned, all_of(inside))

    # Reducing

    def _recall(self, row: Size, column: Size) -> Var:
        dtype, offset = self.schedule.accumulator, self.task.scratch_offset(row, column)
        stored = self.b.load(self.scratch, arithmetic.memory_dtype(dtype), offset)
        return arithmetic.from_memory(stored, dtype)

    def _set_aside(self, row: Size, column: Size, value: Var, is_partial: bool) -> None:
        if is_partial:
            value = self._combine(value, self._recall(row, column))
        offset = self.task.scratch_offset(row, column)
        self.b.store(self.scratch, offset, arithmetic.to_memory(value, value.dtype))

    def _combine(self, term: Var, total: Var) -> Var:
        return arithmetic.COMBINERS[self.stage.combine](term, total)

    def _accumulate(
        self, total: Var, elements: Elements, index: Index, positions: Sequence[Size]
    ) -> Var:
        terms = self.stage.terms(index, self.task.reduced_index(positions))
        (x, at), *_ = terms
        is_sum = len(terms) == 1 and self.stage.combine == "add"
        if is_sum and x not in self.places and (multiplied := x.made_by(ir.mul)):
            terms = [(factor, at) for factor in multiplied.operands]
        factors = [elements.at(*term) for term in terms]
        return add_term(self.schedule.target, self.stage, total, factors)

    def _reduce(self) -> None:
        b, s = self.b, self.schedule
        reduce_part = self._across if s.kind == "across" else self._along
        count, step = s.reduced[0].count, s.reduction_step()
        if step is None:
            reduce_part((0, count), is_partial=False)
            return
        for vector in b.loop(0, s.block_rows * s.block_vectors):
            nothing = arithmetic.to_memory(empty_total(b, self.stage, s.lanes), s.accumulator)
            b.store(self.scratch, vector * s.lanes + b.lane(s.lanes), nothing)
        for part in b.loop(0, sizes.ceil_div(count, step), name="part"):
            reduce_part(block_range(part, step, count), is_partial=True)

    def _reduction_loops(
        self, runs: Sequence[Axes], first: Range, totals: list[Var], unroll: bool = False
    ) -> Iterator[tuple[Size, ...]]:
        """A nest over `runs` that carries `totals`. The first of them covers only `first`."""
        if not runs:
            yield ()
            return
        start, stop = first
        positions: Iterable[Size]
        if unroll and isinstance(start, int) and isinstance(stop, int):
            positions = range(start, stop)
        else:
            positions = self.b.loop(start, stop, totals, limit=runs[0].count, name="k")
        second = 0, runs[1].count if runs[1:] else 0
        for position in positions:
            for inner in self._reduction_loops(runs[1:], second, totals, unroll):
                yield (position, *inner)

    def _panels(self) -> Iterator[tuple[Size, int]]:
        """Loops over the block's panels, each with its vectors.

        Where masks are dear, a last panel that needs them has code of its own.
        """
        b, s, (first, end) = self.b, self.schedule, self.task.panels()
        width, count = s.tile[1], s.columns.count
        whole, panels = count // (width * s.lanes), sizes.ceil_div(s.vectors, width)
        is_ragged = isinstance(count, int) and whole not in (0, panels) and not s.panels
        if s.target.cheap_masks or not is_ragged:
            for panel in b.loop(first, end, limit=panels, never_empty=True, name="panel"):
                yield panel, width
            return
        for panel in b.loop(first, sizes.minimum(end, whole), limit=whole, name="panel"):
            yield panel, width
        with b.when(b.is_below(whole, end)):
            yield whole, nominal(s.vectors - whole * width)

    def _register_tiles(self) -> Iterator[tuple[Size, Size, int]]:
        """Loops over the block: each register tile's number down the rows, and its panel."""
        s = self.schedule
        tiles = sizes.ceil_div(s.rows.count, s.tile[0])
        down = functools.partial(
            self.b.loop, *self.task.row_tiles(), limit=tiles, never_empty=True, name="tile"
        )
        if s.goes_by_rows:
            return ((tile, *panel) for tile in down() for panel in self._panels())
        return ((tile, *panel) for panel in self._panels() for tile in down())

    def _overhang(self, start: Size) -> int:
        """Where masks are dear, the last vector is summed this far back, so that all of it is inside."""
        s, count = self.schedule, self.schedule.columns.count
        if (
            s.target.cheap_masks
            or s.panels
            or not (isinstance(start, int) and isinstance(count, int))
        ):
            return 0
        return max(start + s.lanes - count, 0) if count > s.lanes else 0

    def _across(self, part: Range, is_partial: bool) -> None:
        b, s = self.b, self.schedule
        for tile, panel, width in self._register_tiles():
            rows = [tile * s.tile[0] + i for i in range(s.tile[0])]
            starts = [(panel * s.tile[1] + j) * s.lanes for j in range(width)]
            inside = [b.clamped(row, s.rows.count) for row in rows]
            prefetch = prefetcher(b, self.task, self.places, tile, panel, part)
            overrunning = sizes.symbols_in(panel)
            totals = self._sum_tile(inside, starts, part, prefetch, overrunning)
            columns = [start + b.lane(s.lanes) for start in starts]
            if s.finishes_in_registers:
                finished = [
                    (self.task.index(row, column), b.is_below(column, s.columns.count), total)
                    for (row, column), total in zip(product(inside, columns), totals, strict=True)
                ]
                self._finish(finished, overrunning)
                continue
            for place, total in zip(product(rows, columns), totals, strict=True):
                self._set_aside(*place, total, is_partial)

    def _sum_tile(
        self,
        rows: Sequence[Size],
        starts: Sequence[Size],
        part: Range,
        prefetch: Callable[[Sequence[Size]], None],
        overrunning: frozenset[Symbol],
    ) -> list[Var]:
        """The micro-kernel: for each row, a vector of totals from each of the columns `starts`."""
        b, s = self.b, self.schedule
        shifts = list(map(self._overhang, starts))
        columns = [x - shift + b.lane(s.lanes) for x, shift in zip(starts, shifts, strict=True)]
        masks = [b.is_below(column, s.columns.count) for column in columns]
        indices = [self.task.index(*place) for place in product(rows, columns)]
        totals = [empty_total(b, self.stage, s.lanes)] * len(indices)
        unroll = sizes.at_most(s.terms * len(indices), _UNROLLED_TERMS)
        for positions in self._reduction_loops(s.reduced, part, totals, unroll):
            prefetch(positions)
            elements = [Elements(b, self.places, mask, overrunning) for mask in masks]
            totals[:] = [
                self._accumulate(*vector, positions)
                for vector in zip(totals, elements * len(rows), indices, strict=True)
            ]
        return [
            b.shuffle(x, x, range(shift, shift + s.lanes)) if shift else x
            for x, shift in zip(totals, shifts * len(rows), strict=True)
        ]

    def _groups(self, within: Range, size: int, axes: Axes) -> Iterator[list[Size]]:
        """Loops over a range `size` positions at a time. The last group may repeat one."""
        b, (start, stop) = self.b, within
        if size == 1:
            yield from ([i] for i in b.loop(start, stop, limit=axes.count, never_empty=True))
            return
        for group in b.loop(0, sizes.ceil_div(stop - start, size), never_empty=True):
            positions = (sizes.minimum(start + group * size + i, stop - 1) for i in range(size))
            yield [b.symbol(b.index(position), axes.count) for position in positions]

    def _along(self, part: Range, is_partial: bool) -> None:
        s, (first, end) = self.schedule, self.task.vectors
        within = first * s.lanes, sizes.minimum(end * s.lanes, s.columns.count)
        for rows in self._groups(self.task.rows, s.results[0], s.rows):
            for columns in self._groups(within, s.results[1], s.columns):
                indices = [self.task.index(row, column) for row in rows for column in columns]
                vectors = self._along_vectors(indices, part)
                totals = fold_together(self.b, vectors, len(columns), self._combine)
                places = [(row, columns[0] + self.b.lane(totals[0].lanes)) for row in rows]
                if is_partial:  # All before any is stored, since a repeated row must count once.
                    earlier = (self._recall(*place) for place in places)
                    totals = list(map(self._combine, totals, earlier))
                for place, total in zip(places, totals, strict=True):
                    self._set_aside(*place, total, is_partial=False)

    def _along_vectors(self, indices: Sequence[Index], part: Range) -> list[Var]:
        b, s = self.b, self.schedule
        *outer, inner = s.reduced
        lanes = lanes_for(s.target, s.widest, inner.count)
        start, stop = (0, inner.count) if outer else part
        # A lone result gets several accumulators, to hide the latency of each step.
        is_lone = len(indices) == 1 and nominal(inner.count) >= 8 * lanes
        ways = 4 if is_lone and self.stage.cost(True) <= 12 else 1
        totals = [empty_total(b, self.stage, lanes)] * (ways * len(indices))

        def step(positions: Sequence[Size], vector: Size, way: int, is_last: bool) -> None:
            k = vector * lanes + b.lane(lanes)
            mask = b.is_below(k, stop) if is_last else None
            elements = Elements(b, self.places, mask)
            for at, index in enumerate(indices, way * len(indices)):
                total = self._accumulate(totals[at], elements, index, (*positions, k))
                totals[at] = total if mask is None else b.select(mask, total, totals[at])

        stride = ways * lanes
        for positions in self._reduction_loops(outer, part, totals):
            whole = start // stride, stop // stride
            for group in b.loop(*whole, totals, limit=inner.count // stride, name="k"):
                for way in range(ways):
                    step(positions, group * ways + way, way, is_last=False)
            if inner.count % stride != 0:
                rest = stop // stride * ways, sizes.ceil_div(stop, lanes)
                limit = sizes.ceil_div(inner.count, lanes)
                for vector in b.loop(*rest, totals, limit=limit, name="k"):
                    step(positions, vector, 0, is_last=True)
        by_result = (totals[at :: len(indices)] for at in range(len(indices)))
        joined = [functools.reduce(self._combine, parts) for parts in by_result]
        return [b.splat(total, lanes) for total in joined]
