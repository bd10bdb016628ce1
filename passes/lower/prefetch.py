"""Each step of a register tile asks for a little of the next panel, which may be far away."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

from graphc.ir import Size, Value, sizes
from graphc.ir.loop_builder import Builder
from graphc.passes.lower import arithmetic
from graphc.passes.lower.elements import Place
from graphc.passes.lower.task import Task
from graphc.passes.lower.vectors import Range
from graphc.passes.plan_memory import LINE
from graphc.passes.tuning import ceil_div


def prefetcher(
    b: Builder, task: Task, places: Mapping[Value, Place], tile: Size, panel: Size, part: Range
) -> Callable[[Sequence[Size]], None]:
    """What to emit at each step of the reduction over `part`, given that step's positions."""
    s, read = task.schedule, task.schedule.prefetched
    if read is None or read.source is None or s.goes_by_rows:
        return lambda positions: None
    symbols = [*s.stage.kept, *s.stage.reduced]
    if not sizes.symbols_in(read.offset) <= {*symbols, *b.symbols}:
        return lambda positions: None  # Where a gathered panel lies is not known ahead.
    dtype, pointer = arithmetic.memory_dtype(read.source.dtype), places[read.source].pointer
    (height, vectors), line = s.tile, LINE // dtype.itemsize
    width = vectors * s.lanes

    def offset(panel: Size, *positions: Size) -> Size:
        index = [*task.index(0, panel * width), *task.reduced_index(positions)]
        found: Size = sizes.substitute(read.offset, dict(zip(symbols, index, strict=True)))
        return found

    following = b.index(offset(panel + 1, part[0]))
    if s.reduction_step() is not None:
        first, end = (sizes.ceil_div(at, vectors) for at in task.vectors)
        after_block = b.select(
            b.index(part[1]) < b.index(s.reduced[0].count),
            b.index(offset(first, part[1])),
            b.index(offset(panel + 1, 0)),
        )
        following = b.select(b.index(panel + 1) < b.index(end), following, after_block)
    lines = ceil_div(width, line)
    each = ceil_div(lines, s.block_rows // height)
    steps = (part[1] - part[0]) * sizes.product(axes.count for axes in s.reduced[1:])
    share = sizes.minimum(tile - task.row_tiles()[0], ceil_div(lines, each) - 1)
    start = b.symbol(following, signed=True)

    def prefetch(positions: Sequence[Size]) -> None:
        down = offset(panel, *positions) - offset(panel, part[0])
        # A tile's share is one stretch of a packed panel, or some lines of each row of another.
        if s.panels:
            first = start + (share * steps + down // width) * each * line
        else:
            first = start + down + share * each * line
        for at in range(each):
            address = b.address(pointer, dtype, first + at * line)
            # Rows that lie far apart may all compete for a few places in the nearest cache.
            b.effect("prefetch", address, attribute=1 if s.panels else 2)

    return prefetch
