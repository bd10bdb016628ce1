"""The block of a stage's results that one task covers."""

from __future__ import annotations

from collections.abc import Sequence

from graphc.ir import Size, sizes
from graphc.ir.loop_builder import Builder
from graphc.passes.lower.axes import index_from
from graphc.passes.lower.schedule import Schedule
from graphc.passes.lower.vectors import Range
from graphc.passes.stage import Index


def block_range(position: Size, step: int, count: Size) -> Range:
    return position * step, sizes.minimum(position * step + step, count)


class Task:
    def __init__(self, b: Builder, schedule: Schedule, number: Size) -> None:
        self.schedule = s = schedule
        self._outer, self._down, self._across = map(b.below, s.block_of(number), s.blocks)
        self.rows = block_range(self._down, s.block_rows, s.rows.count)
        self.vectors = block_range(self._across, s.block_vectors, s.vectors)

    def row_tiles(self) -> Range:
        """Its register tiles, counted down the rows."""
        s, height = self.schedule, self.schedule.tile[0]
        return block_range(self._down, s.block_rows // height, sizes.ceil_div(s.rows.count, height))

    def panels(self) -> Range:
        """Its register tiles, counted along the columns."""
        s, width = self.schedule, self.schedule.tile[1]
        return block_range(self._across, s.block_vectors // width, sizes.ceil_div(s.vectors, width))

    def index(self, row: Size, column: Size) -> Index:
        s = self.schedule
        return index_from(
            s.extent.origin, (s.outer, self._outer), (s.rows, row), (s.columns, column)
        )

    def reduced_index(self, positions: Sequence[Size]) -> Index:
        s = self.schedule
        return index_from(s.extent.reduced_origin, *zip(s.reduced, positions, strict=False))

    def scratch_offset(self, row: Size, column: Size) -> Size:
        s = self.schedule
        return (row - self.rows[0]) * s.block_vectors * s.lanes + column - self.vectors[0] * s.lanes
