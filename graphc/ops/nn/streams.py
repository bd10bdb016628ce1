"""Philox streams, and uniform and normal numbers drawn from them as TensorFlow draws them."""

from __future__ import annotations

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from graphc import ir
from graphc.graph.dtypes import float_info
from graphc.graph.slots import Slot
from graphc.graph.tensor import Operation
from graphc.ir import Size, Value, sizes
from graphc.ops.precision import working_dtype

# The words of an op's state that describe its stream. The op may keep more after them.
STATE_SIZE = 3
# TensorFlow moves an op's stream on by 256 blocks of four words for each number it returns.
WORDS_RESERVED = 1024
# The key under which a stateless op's seed is scrambled into a key and a stream.
_SCRAMBLING_KEY = 0x02461E29_3EC8F720
# Box-Muller takes the logarithm of nothing smaller.
_LEAST_UNIFORM = 1e-7
TRUNCATION = 2.0
# A group of truncated numbers has this many words to itself for each of them.
_WORDS_FOR_MEMBER = 256
# Of twelve normal numbers, fewer than four lie within the truncation once in five billion times.
_CANDIDATES = 12
# A small tensor and a large one are drawn this many groups at a time. So candidates stay in cache,
# and all the variables of a model share a few kernels.
_FEW_GROUPS, _MANY_GROUPS = 64, 4096


def first_state(op: Operation) -> ir.Array:
    """Key, stream and position. An op without seeds gets new ones in every session."""
    seeds = np.array([op.attributes["seed"], op.attributes["seed2"]], ir.I64).view(ir.U64)
    return np.append(seeds if seeds.any() else np.frombuffer(os.urandom(16), ir.U64), np.uint64(0))


def positions(shape: Sequence[Size]) -> Value:
    """Each element's row-major position."""
    return ir.reshape(ir.iota([sizes.product(shape)], 0, ir.U64), shape)


@dataclass
class Stream:
    """The random words from `start` on. Its methods give the numbers at the positions `at`."""

    key: Value
    name: Value
    start: Value

    @classmethod
    def reserve(cls, state: Slot, count: Size, words: int = WORDS_RESERVED) -> Stream:
        """An op's stream for one run, which takes `words` for each of `count` numbers."""
        old = state.read()
        # With a copy to draw from, the state moves on at once, and other threads' runs see that.
        own = ir.STORE.emit(ir.slice_axis(old, 0, 0, STATE_SIZE))
        step = ir.from_sizes([0, 0, count * words], ir.U64)
        state.write(old + ir.pad_axis(step, 0, 0, old.size - STATE_SIZE))
        return cls(*(ir.index_axis(own, 0, field) for field in range(STATE_SIZE)))

    @classmethod
    def from_seed(cls, seed: Value) -> Stream:
        seed = ir.bitcast(ir.convert(ir.expect_shape(seed, [2], "seed"), ir.I64), ir.U64)
        first, second = ir.index_axis(seed, 0, 0), ir.index_axis(seed, 0, 1)
        # A position holds 62 bits of the first seed. The other two go into the key.
        scrambler = cls((first >> 62) ^ _SCRAMBLING_KEY, second, first << 2)
        key, name = (scrambler.bits(ir.constant(at, ir.U64), ir.U64) for at in range(2))
        return cls(key, name, ir.constant(0, ir.U64))

    def _word(self, at: Value) -> Value:
        return ir.random_bits(at + self.start, self.key, self.name)

    def _pair(self, at: Value) -> list[Value]:
        return [ir.convert(self._word(word), ir.U64) for word in (at * 2, at * 2 + 1)]

    def bits(self, at: Value, dtype: ir.DType) -> Value:
        if dtype != ir.U64:
            return ir.convert(self._word(at), dtype)
        low, high = self._pair(at)
        return low | (high << 32)

    def uniform(self, at: Value, dtype: ir.DType) -> Value:
        """In [0, 1): random bits as the fraction of a number in [1, 2), less one."""
        unsigned = np.dtype(f"u{dtype.itemsize}")
        if dtype == ir.F64:
            high, low = self._pair(at)
            bits = low | (high << 32)
        else:
            bits = self.bits(at, unsigned)
        fraction = (1 << float_info(dtype).nmant) - 1
        one = int(np.ones((), dtype).view(unsigned))
        return ir.bitcast(bits & fraction | one, dtype) - 1

    def integers(self, at: Value, low: Value, high: Value) -> Value:
        """In [low, high), given that low < high."""
        unsigned = np.dtype(f"u{low.dtype.itemsize}")
        return low + ir.bitcast(
            self.bits(at, unsigned) % ir.bitcast(high - low, unsigned), low.dtype
        )

    def normal(self, at: Value, dtype: ir.DType) -> Value:
        """By Box and Muller's method, which makes two numbers of two uniform ones."""
        wide = working_dtype(dtype)
        odd = at & 1
        even, uneven = _box_muller(self.uniform(at - odd, wide), self.uniform(at | 1, wide))
        return ir.convert(ir.select(ir.equal(odd, 0), even, uneven), dtype)

    def _truncated_groups(self, groups: Value, dtype: ir.DType, members: int) -> Value:
        """A row for each group: the first numbers of its stretch that are within the truncation."""
        stretch = members * _WORDS_FOR_MEMBER // (dtype.itemsize // 4)
        at = positions([_CANDIDATES, 1]) + groups * stretch
        uniform = ir.STORE.emit(self.uniform(at, dtype))
        halves = [ir.slice_axis(uniform, 0, first, _CANDIDATES // 2, 2) for first in range(2)]
        pairs = ir.stack([ir.STORE.emit(x) for x in _box_muller(*halves)], 1)
        candidates = ir.STORE.emit(ir.reshape(pairs, [_CANDIDATES, 1, groups.size]))
        passes = ir.abs(candidates) < TRUNCATION
        passed = ir.cumulative(ir.convert(passes, ir.I32), "add", 0)
        is_chosen = passes & ir.equal(passed, ir.iota([members, 1], 0, ir.I32) + 1)
        return ir.transpose(ir.reduce_sum(ir.select(is_chosen, candidates, 0), [0]), [1, 0])

    def truncated_normal(self, at: Value, dtype: ir.DType) -> Value:
        """Normal within two deviations. Each block's worth of numbers is a group, drawn together."""
        wide = working_dtype(dtype)
        members = 16 // wide.itemsize
        count = sizes.ceil_div(at.size, members)
        batch = _FEW_GROUPS if sizes.at_most(count, _MANY_GROUPS // 2) else _MANY_GROUPS

        def draw(trip: Value, drawn: Value) -> list[Value]:
            groups = positions([batch]) + ir.convert(trip, ir.U64) * batch
            return [ir.scatter(drawn, [trip], self._truncated_groups(groups, wide, members))]

        trips = sizes.ceil_div(count, batch)
        (drawn,) = ir.repeat(trips, draw, [ir.zeros([trips, batch, members], wide)])
        wanted = ir.slice_axis(ir.flatten(drawn), 0, 0, at.size)
        return ir.convert(ir.reshape(wanted, at.shape), dtype)


def _box_muller(first: Value, second: Value) -> tuple[Value, Value]:
    radius = ir.sqrt(ir.log(ir.maximum(first, _LEAST_UNIFORM)) * -2)
    angle = second * (2 * math.pi)
    return ir.sin(angle) * radius, ir.cos(angle) * radius
