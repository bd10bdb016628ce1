"""The cost model that fusion, packing and loop schedules share."""

from __future__ import annotations

import math

from graphc import ir
from graphc.ir import Size, sizes
from graphc.ir.target import Target

# What a size unknown at compile time is supposed to be, when choosing between schedules.
_USUAL_SIZE = 256
# The vector instructions that make a task worth handing to another thread: about 5 microseconds.
TASK_WORK = 40000
# Each row of a register tile may need a pointer of its own, and x86-64 has few to spare.
_MAX_TILE_ROWS = 8
# A multiply-add takes this many cycles, and a core starts two of them, and two loads, in each.
_LATENCY = 4


def nominal(size: Size) -> int:
    """A size's value, or a plausible one; never zero, so it can be divided by."""
    if isinstance(size, int):
        return max(size, 1)
    if size.bounds[1] < math.inf:
        return max(int(size.bounds[1]), 1)
    guesses = {
        x: nominal(x) if x.limit is not None and x.bounds[1] < math.inf else _USUAL_SIZE
        for x in size.symbols
    }
    return max(int(sizes.substitute(size, guesses)), 1)


def ceil_div(a: int, b: int) -> int:
    return -(-a // b)


def round_up(a: int, step: int) -> int:
    return ceil_div(a, step) * step


def evened(count: int, most: int) -> int:
    """The size of the fewest equal pieces, of at most `most`, that cover `count`."""
    return ceil_div(count, ceil_div(count, most))


def power_of_two(size: Size, most: int) -> int:
    """The least power of two that covers `size`, up to `most`."""
    high = sizes.bounds(size)[1]
    return most if high >= most else 1 << (max(int(high), 1) - 1).bit_length()


def full_lanes(target: Target, dtype: ir.DType) -> int:
    """Narrow types get float32's lanes, since kernels mix them with it."""
    return target.vector_bytes // max(4, dtype.itemsize)


def lanes_for(target: Target, dtype: ir.DType, count: Size) -> int:
    """The width of the vectors that cover `count` elements."""
    return power_of_two(count, full_lanes(target, dtype))


def register_tile(
    target: Target, rows: int, vectors: int, cost: int = 1, only_width: int | None = None
) -> tuple[int, int]:
    """The rows and vectors of the accumulators that cover an output in the fewest cycles.

    Each step loads one operand for each row and one for each vector, and spends `cost`
    instructions on each accumulator.
    """

    def cycles(tile: tuple[int, int]) -> float:
        height, width = tile
        busiest = max(height * width * cost / 2, (height + width) / 2, _LATENCY)
        step = busiest + (height + 2 * width) / 8
        return ceil_div(rows, height) * ceil_div(vectors, width) * step

    spare = 1 if cost == 1 else 3
    return min(
        (
            (height, width)
            for height in range(1, min(rows, _MAX_TILE_ROWS) + 1)
            for width in ([only_width] if only_width else range(1, min(vectors, 8) + 1))
            if height * width + width + spare <= target.vector_registers
            and (height * width == 1 or height * width * cost <= 64)
        ),
        key=cycles,
    )
