"""Vectors whose lanes are close together in memory, but not adjacent.

A gather or a scatter costs about an instruction for each lane. These take a few whole vectors.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, TypeGuard

from graphc.ir import sizes
from graphc.ir.loops import Var
from graphc.ir.sizes import Size
from graphc.ir.types import BOOL, DType

if TYPE_CHECKING:
    from graphc.ir.loop_builder import Builder


def is_short(stride: Size | None, lanes: int) -> TypeGuard[int]:
    """Whether the vectors that cover so many lanes are at most half as many."""
    return isinstance(stride, int) and 2 <= stride <= min(4, lanes // 2)


def _covering(lanes: int, stride: int) -> list[tuple[int, dict[int, int]]]:
    """Where each vector starts, and which lane it holds at which place. None passes the last lane."""
    starts = [min(n * lanes, (lanes - 1) * (stride - 1)) for n in range(stride)]
    return [
        (start, {x * stride - start: x for x in range(lanes) if x * stride // lanes == n})
        for n, start in enumerate(starts)
    ]


def _spread_mask(b: Builder, mask: Var | None, lanes: int, held: dict[int, int]) -> Var:
    used = b.constant(tuple(int(at in held) for at in range(lanes)), BOOL, lanes)
    if mask is None or mask.lanes == 1:
        return used if mask is None else used & mask
    return used & b.shuffle(mask, mask, [held.get(at, 0) for at in range(lanes)])


def load(
    b: Builder, pointer: Var, dtype: DType, offset: Size, mask: Var | None, shared: bool
) -> Var | None:
    """None where only a gather will do."""
    (first, stride), lanes = b.progression(offset) or (0, None), b.lanes_of(offset)

    def read(at: Size, mask: Var | None) -> Var:
        return b.load(pointer, dtype, at, mask, shared=shared)

    if stride is not None and sizes.bounds(stride) == (0, 1):  # An axis that may be broadcast.
        is_adjacent = b.index(stride).equals(1)
        masks = [x if mask is None else x & mask for x in (is_adjacent, ~is_adjacent)]
        return b.select(is_adjacent, read(first + b.lane(lanes), masks[0]), read(first, masks[1]))
    lane_mask = mask if mask is not None and mask.lanes > 1 else None
    if not is_short(stride, lanes) or (lane_mask and not b.cheap_masks):
        return None
    result = b.constant(0, dtype, lanes)
    for start, held in _covering(lanes, stride):
        wanted = _spread_mask(b, mask, lanes, held) if lane_mask else mask
        part = read(first + start + b.lane(lanes), wanted)
        picks = {lane: lanes + at for at, lane in held.items()}
        result = b.shuffle(result, part, [picks.get(lane, lane) for lane in range(lanes)])
    return result


def store(b: Builder, pointer: Var, offset: Size, value: Var, mask: Var | None) -> bool:
    """False where only a scatter will do."""
    (first, stride), lanes = b.progression(offset) or (0, None), b.lanes_of(offset)
    if not (is_short(stride, lanes) and b.cheap_masks):
        return False
    value = b.splat(value, lanes)
    for start, held in _covering(lanes, stride):
        part = b.shuffle(value, value, [held.get(at, 0) for at in range(lanes)])
        b.store(pointer, first + start + b.lane(lanes), part, _spread_mask(b, mask, lanes, held))
    return True
