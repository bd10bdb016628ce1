"""Emits the loops that a `Schedule` describes.

A reduction leaves each block of results in scratch memory, and the epilogue is then a plain map
over that block. So there is one micro-kernel, with no edge cases and no copy of the epilogue.
Only a trivial epilogue is applied to the register tile itself.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from graphc import ir
from graphc.ir import Size, Symbol, Value, sizes
from graphc.ir.loop_builder import Builder
from graphc.ir.loops import Var
from graphc.ir.reductions import identity_of
from graphc.passes.lower import arithmetic
from graphc.passes.lower.elements import Elements, Place, all_of
from graphc.passes.lower.prefetch import prefetcher
from graphc.passes.lower.schedule import Axes, Schedule
from graphc.passes.lower.words import add_word_products
from graphc.passes.stage import Index, unsqueezed
from graphc.passes.tuning import lanes_for, nominal

Range = tuple[Size, Size]
# A loop body this costly is not worth a second copy without masks, where masks are cheap.
_MASKED_BODY_COST = 8
# Reductions with no more terms than this in a whole register tile are unrolled.
_UNROLLED_TERMS = 16


def vector_loop(
    b: Builder, vectors: Range, count: Size, lanes: int, always_masked: bool
) -> Iterator[tuple[Size, Var | None]]:
    """Loops over some vectors of `count` elements: the index, with lanes, and the mask."""
    start, stop = vectors
    full = count // lanes
    if always_masked or full * lanes == count or full == 0:
        for vector in b.loop(start, stop, limit=sizes.ceil_div(count, lanes), name="j"):
            index = vector * lanes + b.lane(lanes)
            yield index, None if full * lanes == count else b.is_below(index, count)
        return
    for vector in b.loop(start, sizes.minimum(stop, full), limit=full, name="j"):
        yield vector * lanes + b.lane(lanes), None
    index = full * lanes + b.lane(lanes)
    with b.when(b.is_below(full, stop)):
        yield index, b.is_below(index, count)


def _block(position: Size, step: int, count: Size) -> Range:
    return position * step, sizes.minimum(position * step + step, count)


class Nest:
    """Emits one task of a stage."""

    def __init__(
        self,
        b: Builder,
        schedule: Schedule,
        places: Mapping[Value, Place],
        outputs: Sequence[Place],
        scratch: Var,
    ) -> None:
        self.b = b
        self.schedule = schedule
        self.stage = schedule.stage
        self.extent = schedule.extent
        self.places = places
        self.outputs = outputs
        self.scratch = scratch

    def emit(self, task: Size) -> None:
        b, s = self.b, self.schedule
        self.outer, self.row_block, self.column_block = map(b.below, s.block_of(task), s.blocks)
        self.rows = _block(self.row_block, s.block_rows, s.rows.count)
        self.vectors = _block(self.column_block, s.block_vectors, s.vectors)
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
        for row in b.loop(*self.rows, limit=s.rows.count, never_empty=True):
            for column, mask in vector_loop(b, self.vectors, s.columns.count, s.lanes, masked):
                total = self._recall(row, column) if s.kind != "map" else None
                self._finish([(self.index(row, column), mask, total)])

    def index(self, row: Size, column: Size) -> Index:
        index, s = list(self.extent.origin), self.schedule
        for axes, position in [(s.outer, self.outer), (s.rows, row), (s.columns, column)]:
            axes.fill(index, position)
        return tuple(index)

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
                if self.extent.accumulates:
                    result = self._combine(result, place.load(x.dtype, at, mask))
                stores.append((place, x.dtype, at, result, mask))
        # Every load comes before any store: an output may be overwriting an input.
        for place, dtype, at, result, mask in stores:
            place.store(dtype, at, result, mask)

    # Transposing

    def _transpose(self) -> None:
        b, s = self.b, self.schedule
        side, (x,), (place,) = s.lanes, self.stage.outputs, self.outputs
        for tile in b.loop(
            *self.row_tiles(), limit=sizes.ceil_div(s.rows.count, side), never_empty=True
        ):
            for vector in b.loop(*self.vectors, limit=s.vectors, never_empty=True, name="j"):
                rows, columns = (start * side + b.lane(side) for start in (tile, vector))
                elements = Elements(b, self.places, b.is_below(rows, s.rows.count))
                square = [
                    b.splat(
                        elements.at(
                            x,
                            unsqueezed(
                                self.index(rows, self._clamped(vector * side + j, s.columns)),
                                x.shape,
                            ),
                        ),
                        side,
                    )
                    for j in range(side)
                ]
                for i, turned in enumerate(_turn(b, square)):
                    row = tile * side + i
                    mask = all_of(
                        [b.is_below(row, s.rows.count), b.is_below(columns, s.columns.count)]
                    )
                    place.store(
                        x.dtype, unsqueezed(self.index(row, columns), x.shape), turned, mask
                    )

    def _clamped(self, position: Size, axes: Axes) -> Size:
        """Past the end a tile repeats the last position, and its results there go unused."""
        if sizes.at_most(position + 1, axes.count):
            return position
        return self.b.symbol(self.b.index(sizes.minimum(position, axes.count - 1)), axes.count)

    def row_tiles(self) -> Range:
        s, height = self.schedule, self.schedule.tile[0]
        return _block(self.row_block, s.block_rows // height, sizes.ceil_div(s.rows.count, height))

    # Reducing

    def _scratch_offset(self, row: Size, column: Size) -> Size:
        s = self.schedule
        return (row - self.rows[0]) * s.block_vectors * s.lanes + column - self.vectors[0] * s.lanes

    def _recall(self, row: Size, column: Size) -> Var:
        dtype = self.schedule.accumulator
        return arithmetic.from_memory(
            self.b.load(
                self.scratch, arithmetic.memory_dtype(dtype), self._scratch_offset(row, column)
            ),
            dtype,
        )

    def _set_aside(self, row: Size, column: Size, value: Var, is_partial: bool) -> None:
        if is_partial:
            value = self._combine(value, self._recall(row, column))
        self.b.store(
            self.scratch,
            self._scratch_offset(row, column),
            arithmetic.to_memory(value, value.dtype),
        )

    def _combine(self, term: Var, total: Var) -> Var:
        return arithmetic.COMBINERS[self.stage.combine](term, total)

    def _identity(self, lanes: int) -> Var:
        dtype = self.schedule.accumulator
        return self.b.constant(identity_of(self.stage.combine, dtype), dtype, lanes)

    def reduced_index(self, positions: Sequence[Size]) -> list[Size]:
        index = list(self.extent.reduced_origin)
        for axes, position in zip(self.schedule.reduced, positions, strict=False):
            axes.fill(index, position)
        return index

    def _accumulate(
        self, total: Var, elements: Elements, index: Index, positions: Sequence[Size]
    ) -> Var:
        terms = self.stage.terms(index, self.reduced_index(positions))
        (x, at), *_ = terms
        if (
            len(terms) == 1
            and self.stage.combine == "add"
            and x not in self.places
            and (product := x.made_by(ir.mul))
        ):
            terms = [(factor, at) for factor in product.operands]
        factors = [elements.at(*term) for term in terms]
        if self.stage.words is not None:
            return add_word_products(self.schedule.target, self.stage.words, total, *factors)
        if len(factors) == 2 and total.dtype.kind == "f":
            return self.b.fma(factors[0], factors[1], total)
        return self._combine(functools.reduce(Var.__mul__, factors), total)

    def _reduce(self) -> None:
        b, s = self.b, self.schedule
        reduce_part = self._across if s.kind == "across" else self._along
        count, step = s.reduced[0].count, s.reduction_step()
        if step is None:
            reduce_part((0, count), is_partial=False)
            return
        for vector in b.loop(0, s.block_rows * s.block_vectors):
            b.store(
                self.scratch,
                vector * s.lanes + b.lane(s.lanes),
                arithmetic.to_memory(self._identity(s.lanes), s.accumulator),
            )
        for part in b.loop(0, sizes.ceil_div(count, step), name="part"):
            reduce_part(_block(part, step, count), is_partial=True)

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
        for position in positions:
            for inner in self._reduction_loops(
                runs[1:], (0, runs[1].count if runs[1:] else 0), totals, unroll
            ):
                yield (position, *inner)

    def _register_tiles(self) -> Iterator[tuple[Size, Size]]:
        """Loops over the block: each register tile's number down the rows, and its panel."""
        b, s = self.b, self.schedule
        height, width = s.tile
        tiles, panels = sizes.ceil_div(s.rows.count, height), sizes.ceil_div(s.vectors, width)
        in_block = _block(self.column_block, s.block_vectors // width, panels)
        down = functools.partial(
            b.loop, *self.row_tiles(), limit=tiles, never_empty=True, name="tile"
        )
        across = functools.partial(b.loop, *in_block, limit=panels, never_empty=True, name="panel")
        if s.goes_by_rows:
            return ((tile, panel) for tile in down() for panel in across())
        return ((tile, panel) for panel in across() for tile in down())

    def _across(self, part: Range, is_partial: bool) -> None:
        b, s = self.b, self.schedule
        height, width = s.tile
        terms = sizes.product(axes.count for axes in s.reduced)
        unroll = sizes.at_most(terms * height * width, _UNROLLED_TERMS)
        for tile, panel in self._register_tiles():
            rows = [self._clamped(tile * height + i, s.rows) for i in range(height)]
            columns = [(panel * width + j) * s.lanes + b.lane(s.lanes) for j in range(width)]
            masks = [b.is_below(column, s.columns.count) for column in columns]
            indices = [self.index(row, column) for row in rows for column in columns]
            totals = [self._identity(s.lanes)] * len(indices)
            prefetch = prefetcher(self, tile, panel, part)
            for positions in self._reduction_loops(s.reduced, part, totals, unroll):
                prefetch(positions)
                elements = [
                    Elements(b, self.places, mask, sizes.symbols_in(panel)) for mask in masks
                ]
                totals[:] = [
                    self._accumulate(totals[at], elements[at % width], index, positions)
                    for at, index in enumerate(indices)
                ]
            if s.finishes_in_registers:
                self._finish(
                    list(zip(indices, masks * height, totals, strict=True)), sizes.symbols_in(panel)
                )
                continue
            for at, total in enumerate(totals):
                self._set_aside(tile * height + at // width, columns[at % width], total, is_partial)

    def _groups(self, within: Range, size: int, axes: Axes) -> Iterator[list[Size]]:
        """Loops over a range `size` positions at a time. The last group may repeat one."""
        start, stop = within
        if size == 1:
            return ([i] for i in self.b.loop(start, stop, limit=axes.count, never_empty=True))
        return (
            [
                self.b.symbol(
                    self.b.index(sizes.minimum(start + group * size + i, stop - 1)), axes.count
                )
                for i in range(size)
            ]
            for group in self.b.loop(0, sizes.ceil_div(stop - start, size), never_empty=True)
        )

    def _along(self, part: Range, is_partial: bool) -> None:
        s = self.schedule
        within = (
            self.vectors[0] * s.lanes,
            sizes.minimum(self.vectors[1] * s.lanes, s.columns.count),
        )
        for rows in self._groups(self.rows, s.results[0], s.rows):
            for columns in self._groups(within, s.results[1], s.columns):
                indices = [self.index(row, column) for row in rows for column in columns]
                totals = _fold_together(
                    self.b, self._along_vectors(indices, part), len(columns), self._combine
                )
                places = [(row, columns[0] + self.b.lane(totals[0].lanes)) for row in rows]
                if is_partial:  # All before any is stored, since a repeated row must count once.
                    totals = [
                        self._combine(x, self._recall(*at))
                        for x, at in zip(totals, places, strict=True)
                    ]
                for place, total in zip(places, totals, strict=True):
                    self._set_aside(*place, total, is_partial=False)

    def _along_vectors(self, indices: Sequence[Index], part: Range) -> list[Var]:
        b, s = self.b, self.schedule
        *outer, inner = s.reduced
        lanes = lanes_for(s.target, s.widest, inner.count)
        start, stop = (0, inner.count) if outer else part
        # A lone result gets several accumulators, to hide the latency of each step.
        is_slow = (
            len(indices) == 1 and nominal(inner.count) >= 8 * lanes and self.stage.cost(True) <= 12
        )
        ways = 4 if is_slow else 1
        totals = [self._identity(lanes)] * (ways * len(indices))

        def step(positions: Sequence[Size], vector: Size, way: int, is_last: bool) -> None:
            k = vector * lanes + b.lane(lanes)
            mask = b.is_below(k, stop) if is_last else None
            elements = Elements(b, self.places, mask)
            for at, index in enumerate(indices, way * len(indices)):
                total = self._accumulate(totals[at], elements, index, (*positions, k))
                totals[at] = total if mask is None else b.select(mask, total, totals[at])

        stride = ways * lanes
        for positions in self._reduction_loops(outer, part, totals):
            for group in b.loop(
                start // stride, stop // stride, totals, limit=inner.count // stride, name="k"
            ):
                for way in range(ways):
                    step(positions, group * ways + way, way, is_last=False)
            if inner.count % stride != 0:
                rest = stop // stride * ways, sizes.ceil_div(stop, lanes)
                for vector in b.loop(
                    *rest, totals, limit=sizes.ceil_div(inner.count, lanes), name="k"
                ):
                    step(positions, vector, 0, is_last=True)
        joined = [
            functools.reduce(self._combine, totals[at :: len(indices)])
            for at in range(len(indices))
        ]
        return [b.splat(total, lanes) for total in joined]


def _fold_together(
    b: Builder, vectors: list[Var], width: int, combine: Callable[[Var, Var], Var]
) -> list[Var]:
    """Fold each vector's lanes to one, and give each `width` of the results as one vector.

    Two vectors are halved into one by the instructions that would halve either alone.
    """
    lanes = 1 << (width - 1).bit_length()
    folded = []
    for start in range(0, len(vectors), width):
        group = vectors[start : start + width] + [vectors[start]] * (lanes - width)
        run = group[0].lanes  # The lanes that belong to one result.
        while run > 1:
            pairs = list(zip(group[::2], group[1::2], strict=False)) or [(group[0], group[0])]
            picks = range(group[0].lanes * min(len(group), 2))
            halves = [[k for k in picks if k % run // (run // 2) == half] for half in (0, 1)]
            group = [combine(*(b.shuffle(x, y, half) for half in halves)) for x, y in pairs]
            run //= 2
        folded += group
    return folded


def _turn(b: Builder, square: list[Var]) -> list[Var]:
    """Transpose a square of vectors, by swapping ever larger blocks across its diagonal."""
    side, step = len(square), 1
    while step < side:
        low = [side + k - step if k & step else k for k in range(side)]
        high = [side + k if k & step else k + step for k in range(side)]
        square = [
            b.shuffle(square[i & ~step], square[i | step], high if i & step else low)
            for i in range(side)
        ]
        step *= 2
    return square
