"""What a dataset is while a session runs: something that gives streams of blocks.

A block is some elements: an array for each component, with the elements along axis 0, or a `Ragged`
where their shapes differ. A failure is an item of the stream too, since a dataset goes on after one.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from graphc import ir
from graphc.graph.errors import OpError
from graphc.ops.input.stacking import Ragged, column_of, rows_of

Block = list[Any]
Element = list[ir.Array]
Stream = Iterator[Block | OpError]

# Large enough that Python's work for a block does not show, and small enough to stay in cache.
BLOCK_BYTES = 1 << 20
MAX_BLOCK = 1 << 14


def block_length(element_bytes: int) -> int:
    return min(max(BLOCK_BYTES // max(element_bytes, 1), 1), MAX_BLOCK)


def element_bytes(block: Sequence[ir.Array]) -> int:
    return sum(x.nbytes // max(len(x), 1) for x in block)


def part(block: Block, start: int, stop: int | None = None, step: int = 1) -> Block:
    return [x[start:stop:step] for x in block]


def alone(element: Sequence[ir.Array]) -> Block:
    return [x[None] for x in element]


def block_of(some: Sequence[Element]) -> Block:
    return [column_of([x[()] for x in rows], rows[0].dtype) for rows in zip(*some, strict=True)]


def held(value: Any) -> ir.Array:
    """A Python object as a scalar."""
    array = np.empty((), object)
    array[()] = value
    return array


def elements_of(block: Block) -> Iterator[Element]:
    return map(list, zip(*map(rows_of, block), strict=True))


def elements(stream: Stream) -> Iterator[Element | OpError]:
    for block in stream:
        yield from [block] if isinstance(block, OpError) else elements_of(block)


def each_block(stream: Stream, change: Callable[[Block], Any]) -> Stream:
    """`change` gives a stream for a block. Failures go past it."""
    for block in stream:
        yield from [block] if isinstance(block, OpError) else change(block)


def is_ragged(block: Block) -> bool:
    return Ragged in map(type, block)


def evenly(stream: Stream) -> Stream:
    """The same elements, in blocks that hold arrays alone."""
    return each_block(stream, lambda x: map(alone, elements_of(x)) if is_ragged(x) else [x])


@dataclass(eq=False)
class Dataset:
    """With a `table`, what `start` gives are row numbers in that.

    Shuffling, repeating and batching then move only those, and each row is copied once at the end.
    """

    start: Callable[[], Stream]
    table: Block | None = None
    # The number of elements, if it is known without reading them. -1 is endless.
    length: int | None = None
    # Whether each element is one row of the table, and not a batch of them.
    is_flat: bool = True

    def rearranged(self, start: Callable[[], Stream], length: int | None = None) -> Dataset:
        return Dataset(start, self.table, length, self.is_flat)

    def open(self) -> Stream:
        stream = self.start()
        return stream if self.table is None else each_block(evenly(stream), self._look_up)

    def _look_up(self, block: Block) -> Stream:
        assert self.table is not None
        (rows,) = block
        count = block_length(element_bytes(self.table) * rows[0].size)
        for start in range(0, len(rows), count):
            yield [x.take(rows[start : start + count], 0) for x in self.table]


class Cursor:
    """Takes elements from a stream in any numbers."""

    def __init__(self, stream: Stream) -> None:
        self._stream = stream
        self._block: Block = []
        self._at = self._end = 0

    @property
    def at_hand(self) -> int:
        return self._end - self._at

    @property
    def shapes(self) -> tuple[Any, ...]:
        return tuple(x.shape[1:] for x in self._block)

    def available(self) -> int:
        """How many elements are at hand, after waiting for some. None are at the end only."""
        while self._at == self._end:
            block = next(self._stream, None)
            if block is None:
                return 0
            if isinstance(block, OpError):
                raise block
            self._block, self._at, self._end = block, 0, len(block[0])
        return self.at_hand

    def take(self, count: int) -> Block:
        """No more than are `available`."""
        start, self._at = self._at, min(self._at + count, self._end)
        return part(self._block, start, self._at)

    def next(self) -> Element | None:
        if self._at == self._end and not self.available():
            return None
        at = self._at
        self._at = at + 1
        return [x[at, ...] for x in self._block]
