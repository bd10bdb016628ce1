"""Loops over vectors, and the shuffles that fold and transpose them."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from graphc.ir import Size, sizes
from graphc.ir.loop_builder import Builder
from graphc.ir.loops import Var

Range = tuple[Size, Size]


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


def fold_together(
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


def turn(b: Builder, square: list[Var]) -> list[Var]:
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
