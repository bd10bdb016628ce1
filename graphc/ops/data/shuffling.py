"""Shuffling through a buffer, in TensorFlow's order for the same seeds."""

from __future__ import annotations

import numpy as np

from graphc import ir
from graphc.graph.errors import OpError
from graphc.ir.loop_builder import Builder
from graphc.ir.loops import Var
from graphc.ops.data.blocks import Block, Stream, block_length, element_bytes
from graphc.ops.input.randomness import Words
from graphc.runtime.routines import Memory, counting, routine


@routine(rows=ir.U8, picks=ir.I64, drawn=ir.U8)
def _draw(
    b: Builder, rows: Memory, size: Var, first: Var, picks: Memory, count: Var, drawn: Memory
) -> int:
    """Swap each pick with the next row from `first` on, by way of `drawn`, which keeps the picks."""
    with counting(b, count) as at:
        picked, front = rows.address(picks[at] * size), rows.address((first + at) * size)
        spare = drawn.address(at * size)
        # Objects only change places, so their counts of references stay right.
        for target, source in [(spare, picked), (picked, front), (front, spare)]:
            with b.when(picked.differs(front)):
                b.copy(target, source, size)
    return 0


class _Buffer:
    """The elements between `_start` and `_end` of arrays that have room for more."""

    def __init__(self, size: int, words: Words) -> None:
        self._size, self._words = size, words
        self._columns: Block = []
        self._start = self._end = 0

    def __len__(self) -> int:
        return self._end - self._start

    def add(self, block: Block) -> None:
        count, kept = len(block[0]), len(self)
        if not self._columns or self._end + count > len(self._columns[0]):
            old, room = self._columns, kept + count + kept // 2
            self._columns = [np.empty((room, *x.shape[1:]), x.dtype) for x in block]
            for column, source in zip(self._columns, old, strict=False):
                column[:kept] = source[self._start : self._end]
            self._start, self._end = 0, kept
        for column, source in zip(self._columns, block, strict=True):
            column[self._end : self._end + count] = source
        self._end += count

    def draw(self, count: int) -> Stream:
        """Each comes from among the `size` first of those that are left."""
        while count > 0:
            some = min(count, block_length(element_bytes(self._columns)))
            places = np.arange(self._start, self._start + some)
            picks = places + self._words.take(some) % np.minimum(self._end - places, self._size)
            for column in self._columns:
                size = column[:1].nbytes
                _draw.call(column, size, self._start, picks, some, np.empty(size * some, ir.U8))
            self._start, count = self._start + some, count - some
            yield [x[self._start - some : self._start] for x in self._columns]


def shuffled(stream: Stream, size: int, words: Words) -> Stream:
    """All elements have one shape."""
    buffer = _Buffer(size, words)
    for block in stream:
        if isinstance(block, OpError):
            yield block
        else:
            buffer.add(block)
            yield from buffer.draw(len(buffer) - size + 1)
    yield from buffer.draw(len(buffer))
