"""TensorFlow's random words, for shuffling outside a compiled step."""

from __future__ import annotations

import os
from collections.abc import Iterator

import numpy as np

from graphc import ir
from graphc.ir.elementwise import philox_words
from graphc.ir.loop_builder import Builder
from graphc.ir.loops import Var
from graphc.runtime.routines import Memory, counting, routine


@routine(words=ir.I64)
def _fill(b: Builder, words: Memory, fours: Var, position: Var, key: Var, stream: Var) -> int:
    with counting(b, fours) as at:
        unsigned = [x.bitcast(ir.U64) for x in (position + at * 4, key, stream)]
        for lane, word in enumerate(philox_words(*unsigned)):
            words[at * 4 + lane] = word
    return 0


class Words:
    """The Philox stream of two seeds. Two zeros stand for new seeds."""

    def __init__(self, seed: int, seed2: int) -> None:
        self.seeds = (
            (seed, seed2) if seed or seed2 else np.frombuffer(os.urandom(16), ir.I64).tolist()
        )
        self._position = 0

    def take(self, count: int) -> ir.Array:
        skipped = self._position % 4
        words = np.empty((skipped + count + 3) // 4 * 4, ir.I64)
        _fill.call(words, len(words) // 4, self._position - skipped, *self.seeds)
        self._position += count
        return words[skipped : skipped + count]

    def __iter__(self) -> Iterator[int]:
        while True:
            yield from self.take(1024).tolist()
