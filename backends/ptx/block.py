"""Builds the code of one thread of a block, with what the block's threads do together.

It adds these instructions to the loop IR:

    thread, block   the thread's number in its block, and the block's in the grid
    shared          the start of the block's shared memory
    barrier         waits for all the block's threads, and makes their stores visible
    exchange        a 32-bit word from the thread of the warp that its operand names
    copy_async      starts to copy bytes to shared memory, and to fill the rest with zeros
    commit, await   closes a group of those copies; waits until at most so many groups are open
    load_matrices   four 8x8 matrices of 16-bit elements, spread over the warp's registers
    to_tf32, mma    rounds a float32 for tensor cores; multiplies fragments and adds them
"""

from __future__ import annotations

import contextlib
import functools
import math
from collections.abc import Callable, Iterator, Sequence

from graphc import ir
from graphc.backends.ptx.target import THREADS, VECTOR_BYTES, WARP
from graphc.ir import Size, sizes
from graphc.ir.loop_builder import Builder
from graphc.ir.loops import POINTER, Scalar, Var
from graphc.passes.lower.elements import Place
from graphc.passes.tuning import round_up

Combiner = Callable[[Var, Var], Var]
# The procedures that take a float remainder. LLVM's own divides, which loses a large one's digits.
REMAINDERS = {ir.F32: "remainder_f32", ir.F64: "remainder_f64"}


def dividing(size: Size, most: int) -> int:
    """The largest power of two, up to `most`, that is sure to divide `size`."""
    return math.gcd(most, *(coefficient for _, coefficient in sizes.terms_of(size)))


class BlockBuilder(Builder):
    converts_float16 = True

    def __init__(self, name: str, parameters: dict[str, ir.DType]) -> None:
        super().__init__(name, parameters, exported=True)
        self.thread = self.symbol(self.emit("thread", ir.I64, 1), THREADS, "thread")
        # What each pointer is known to be a multiple of. Only aligned vectors move as one.
        self.alignments: dict[Var, int] = {}
        # The blocks that must fit on a multiprocessor. Left to guess, ptxas spills to fit more.
        self.resident_blocks = 1
        self.shared_bytes = 0
        self._shared_top = 0
        # The pointers that `allocate` has given.
        self.in_shared_memory: set[Var] = set()

    def block_number(self, count: Size) -> Size:
        return 0 if count == 1 else self.symbol(self.emit("block", ir.I64, 1), count, "block")

    def blocks_for(self, threads: Size) -> Size:
        return sizes.ceil_div(threads, THREADS)

    def each_thread(self, shape: Sequence[Size]) -> Iterator[list[Size]]:
        """Gives each thread of the grid an index into `shape`, as long as there are any."""
        count = sizes.product(shape)
        number = self.block_number(self.blocks_for(count)) * THREADS + self.thread
        with self.when(self.is_below(number, count)):
            yield list(map(self.below, sizes.delinearize(self.below(number, count), shape), shape))

    def spread(self, count: int) -> Iterator[Size]:
        """Loops over this thread's share of the block's items. Neighbours take neighbouring ones."""
        for turn in self.loop(0, sizes.ceil_div(count - self.thread, THREADS), name="turn"):
            yield self.below(turn * THREADS + self.thread, count)

    def lanes(self, x: Var) -> list[Var]:
        return [x] if x.lanes == 1 else [self.shuffle(x, x, [at]) for at in range(x.lanes)]

    def _each_lane(self, function: Callable[..., Var], *vectors: Var) -> Var:
        results = list(map(function, *map(self.lanes, vectors)))
        count = len(results)
        joined = self.splat(results[0], count)
        for at, x in enumerate(results[1:], 1):
            picks = ir.replaced(range(count), at, count)
            joined = self.shuffle(joined, self.splat(x, count), picks)
        return joined

    def apply(self, op: str, *operands: Scalar) -> Var:
        aligned = self._aligned(operands)
        if op != "remainder" or (dtype := aligned[0].dtype) not in REMAINDERS:
            return super().apply(op, *aligned)
        return self._each_lane(functools.partial(self.call, REMAINDERS[dtype], dtype), *aligned)

    # Memory

    def address(self, pointer: Var, dtype: ir.DType, offset: Size) -> Var:
        result = super().address(pointer, dtype, offset)
        self.alignments[result] = dividing(offset * dtype.itemsize, self.alignments.get(pointer, 1))
        return result

    def select(self, condition: Var, if_true: Scalar, if_false: Scalar) -> Var:
        result = super().select(condition, if_true, if_false)
        if isinstance(if_true, Var) and if_true in self.alignments:
            # The other choice is a masked load's zeros, or another buffer of the same kind.
            self.alignments[result] = self.alignments[if_true]
        return result

    def allocate(self, size: int) -> Var:
        """Bytes of shared memory, until the enclosing `borrowing` ends."""
        start = self.pure("shared", POINTER, 1)
        self.alignments[start] = VECTOR_BYTES
        pointer = self.address(start, ir.U8, self._shared_top)
        self._shared_top += round_up(size, VECTOR_BYTES)
        self.shared_bytes = max(self.shared_bytes, self._shared_top)
        self.in_shared_memory.add(pointer)
        return pointer

    def shared_tensor(self, dtype: ir.DType, *shape: int) -> Place:
        return Place(self.allocate(math.prod(shape) * dtype.itemsize), shape)

    @contextlib.contextmanager
    def borrowing(self) -> Iterator[Callable[[], bool]]:
        """What is allocated inside is free after the next barrier. Gives a test for any such."""
        top = self._shared_top
        yield lambda: self._shared_top > top
        self._shared_top = top

    def start_copy(
        self, destination: Var, place: Place, dtype: ir.DType, offset: Size, valid: Var | None
    ) -> bool:
        """Copy a vector to shared memory in the background, or zeros. False if that cannot be."""
        run = self._run_of(offset)
        if run is None or run.is_reversed or place.pointer in self.in_shared_memory:
            return False
        size, source = run.lanes * dtype.itemsize, self.address(place.pointer, dtype, run.first)
        if not 4 <= size <= self.alignments[source]:
            return False
        taken = self.constant(size, ir.I32)
        if valid is not None:
            # No byte is read then, but the address is kept a valid one all the same.
            zeros = self.pure("zeros", POINTER, 1)
            taken, source = self.select(valid, taken, 0), self.select(valid, source, zeros)
        self.effect("copy_async", destination, source, taken, attribute=size)
        return True

    # Working together. Every thread of the block must get to each of these.

    def barrier(self) -> None:
        self.effect("barrier")
        self.memory_changed()

    def exchange(self, x: Var, source: Var) -> Var:
        """`x` as another thread of the warp has it: the one that `source` names, modulo 32."""
        if x.lanes > 1:
            return self._each_lane(lambda lane: self.exchange(lane, source), x)
        if x.dtype.itemsize == 8:
            bits = x.bitcast(ir.U64)
            low, high = (
                self.exchange(half.convert(ir.U32), source).convert(ir.U64)
                for half in (bits, bits >> 32)
            )
            return (low | (high << 32)).bitcast(x.dtype)
        word = x.bitcast(ir.U32) if x.dtype.itemsize == 4 else x.convert(ir.U32)
        word = self.emit("exchange", ir.U32, 1, word, source.convert(ir.I32))
        return word.bitcast(x.dtype) if x.dtype.itemsize == 4 else word.convert(x.dtype)

    def fold(self, x: Var, combine: Combiner, count: int, step: int) -> Var:
        """Combine `x` over groups of `count` threads, `step` apart. A group's first gets the result."""
        while count > 1 and step < WARP:
            x = combine(x, self.exchange(x, self.index(self.thread) ^ step))
            count, step = count // 2, step * 2
        if count == 1:
            return x
        board, lane = self.shared_tensor(x.dtype, THREADS, x.lanes), self.lane(x.lanes)
        board.store(x.dtype, (self.thread, lane), x, None)
        self.barrier()
        first = self.thread // (count * step) * (count * step) + self.thread % step
        parts = [board.load(x.dtype, (first + at * step, lane), None) for at in range(count)]
        return functools.reduce(combine, parts)
