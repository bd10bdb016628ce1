"""The kernels of scatter, scan and argsort. Each function emits one, and gives its count of blocks."""

from __future__ import annotations

import itertools
from collections.abc import Mapping

from graphc import ir
from graphc.backends.ptx.block import BlockBuilder, dividing
from graphc.backends.ptx.target import THREADS, VECTOR_BYTES, WARP
from graphc.ir import Node, Size, Value, sizes
from graphc.ir.loops import Var
from graphc.passes.lower import arithmetic
from graphc.passes.lower.elements import Elements, Place, all_of
from graphc.passes.lower.indexed import scan_line, scan_start, update
from graphc.passes.lower.sort import sort_key
from graphc.passes.tuning import nominal, power_of_two

Places = Mapping[Value, Place]
# A sort merges back and forth between two arrays of keys, each with one of positions.
SORT_WORDS = 4
# The length of the runs that a sort starts from.
RUN = THREADS
# The elements of a long scan that each thread takes at a time.
_SCANNED = 8
_LARGEST_KEY = 2**63 - 1


def scatter(b: BlockBuilder, node: Node, places: Places, output: Place) -> Size:
    """`output` already holds the operand, and the updates to one place are adjacent.

    The thread of the first of them applies them all, in order. So no atomics are needed, and the
    result has the same bits as on a CPU.
    """
    x, updates, *indices = node.operands
    count, trailing = indices[0].size, x.shape[len(indices) :]
    lanes = dividing(trailing[-1], VECTOR_BYTES // max(x.dtype.itemsize, 4)) if trailing else 1
    grid = count, sizes.product(trailing) // lanes

    def source(position: Size) -> tuple[Size, ...]:
        return tuple(sizes.delinearize(b.clamped(position, count), indices[0].shape))

    def destination(position: Size) -> tuple[list[Size], Var]:
        """The row's index, and a number for it that is negative if it is out of range."""
        picked, valid = Elements(b, places).positions(indices, x.shape, source(position))
        number = b.index(sizes.linearize(picked, x.shape[: len(picked)]))
        return picked, number if valid is None else b.select(valid, number, -1)

    for position, vector in b.each_thread(grid):
        inner = sizes.delinearize(vector * lanes + b.lane(lanes), trailing)
        picked, own = destination(position)
        previous = destination(b.below(sizes.maximum(position - 1, 0), count))[1]
        with b.when((own >= 0) & (b.index(position).equals(0) | previous.differs(own))):
            b.store(cursor := b.local(), 0, b.index(position))
            with b.repeat():
                at = b.symbol(b.load(cursor, ir.I64), count)
                value = Elements(b, places).at(updates, (*source(at), *inner))
                update(node, output, (*picked, *inner), value, None)
                is_last = b.index(at + 1) >= b.index(count)
                b.break_if(is_last | destination(at + 1)[1].differs(own))
                b.store(cursor, 0, b.index(at + 1))
    return b.blocks_for(sizes.product(grid))


def scan(b: BlockBuilder, node: Node, places: Places, output: Place) -> Size:
    """A thread for each line if there are enough of them, and otherwise a block."""
    (x,), axis = node.operands, node["axis"]
    others = ir.replaced(x.shape, axis)
    are_many = nominal(sizes.product(x.shape[axis + 1 :])) >= WARP * THREADS // 8
    # Half precision is rounded after every element, which only one order reproduces.
    if not (are_many or sizes.at_most(x.shape[axis], WARP) or x.dtype in (ir.F16, ir.BF16)):
        return _scan_together(b, node, places, output)
    for line in b.each_thread(others):
        scan_line(b, node, places, output, line)
    return b.blocks_for(sizes.product(others))


def _scan_together(b: BlockBuilder, node: Node, places: Places, output: Place) -> Size:
    (x,), axis, combine = node.operands, node["axis"], arithmetic.COMBINERS[node["combine"]]
    others, length, neutral = ir.replaced(x.shape, axis), x.shape[axis], scan_start(b, node)
    line = sizes.delinearize(b.block_number(sizes.product(others)), others)
    each = power_of_two(sizes.ceil_div(length, THREADS), _SCANNED)
    warp, lane = sizes.delinearize(b.thread, (THREADS // WARP, WARP))
    board, carried = b.shared_tensor(neutral.dtype, THREADS // WARP), [neutral]
    for chunk in b.loop(0, sizes.ceil_div(length, THREADS * each), carried, name="chunk"):
        positions = [(chunk * THREADS + b.thread) * each + i for i in range(each)]
        indices = [(*line[:axis], b.clamped(at, length), *line[axis:]) for at in positions]
        sums = list(itertools.accumulate((Elements(b, places).at(x, i) for i in indices), combine))
        total = sums[-1]
        for distance in (1, 2, 4, 8, 16):
            earlier = b.exchange(total, b.index(lane - distance))
            total = b.select(b.index(lane) < distance, total, combine(earlier, total))
        board.store(total.dtype, (warp,), total, b.index(lane).equals(WARP - 1))
        in_warp = b.select(b.index(lane) < 1, neutral, b.exchange(total, b.index(lane - 1)))
        b.barrier()
        before = carried[0]
        for other in range(THREADS // WARP):
            carried[0] = combine(carried[0], board.load(total.dtype, (other,), None))
            before = b.select(b.index(warp) > other, carried[0], before)
        for position, index, part in zip(positions, indices, sums, strict=True):
            result = combine(combine(before, in_warp), part)
            output.store(x.dtype, index, result, b.is_below(position, length))
        b.barrier()
    return sizes.product(others)


def _put(
    b: BlockBuilder, node: Node, output: Place, workspace: Var, level: Size, at: Size, *item: Var
) -> None:
    """Leave a key and its position where merge `level` finds them, or the position in the result."""
    size, count = node.result.size, node.result.shape[-1]
    is_last = b.apply("shift_left", RUN, b.index(level)) >= b.index(count)
    with b.when(is_last):
        b.store(output.pointer, at, item[1])
    if not sizes.at_most(count, RUN):
        with b.otherwise():
            for part, word in enumerate(item):
                b.store(workspace, (level % 2 * 2 + part) * size + at, word)


def sort_runs(b: BlockBuilder, node: Node, places: Places, output: Place, workspace: Var) -> Size:
    """An element's place in its run is the number of those that go before it."""
    (x,) = node.operands
    *outer, count = x.shape
    length = power_of_two(count, RUN)
    grid = sizes.product(outer), sizes.ceil_div(count, length)
    blocks = sizes.ceil_div(sizes.product(grid) * length, THREADS)
    run, own = sizes.delinearize(b.block_number(blocks) * THREADS + b.thread, (0, length))
    row, number = map(b.below, sizes.delinearize(b.clamped(run, sizes.product(grid)), grid), grid)
    position = number * length + own
    valid = all_of([b.is_below(run, sizes.product(grid)), b.is_below(position, count)])
    index = (*sizes.delinearize(row, outer), b.clamped(position, count))
    key, keys = sort_key(Elements(b, places).at(x, index)), b.shared_tensor(ir.I64, THREADS)
    padded_key = key if valid is None else b.select(valid, key, _LARGEST_KEY)
    keys.store(ir.I64, (b.thread,), padded_key, None)
    b.barrier()
    with b.when(valid):
        rank = [b.constant(0, ir.I32)]
        for j in b.loop(0, length, rank, name="j"):
            other = keys.load(ir.I64, (b.thread - own + j,), None)
            goes_first = (other < key) | (other.equals(key) & (b.index(j) < b.index(own)))
            rank[0] += goes_first.convert(ir.I32)
        at = row * count + number * length + b.symbol(rank[0].convert(ir.I64))
        _put(b, node, output, workspace, 0, at, key, b.index(position))
    return blocks


def merge_runs(b: BlockBuilder, node: Node, output: Place, workspace: Var, level: Size) -> Size:
    """Each element finds by bisection how many of the neighbouring run go before it."""
    size, count = node.result.size, node.result.shape[-1]
    for row, position in b.each_thread((sizes.product(node.result.shape[:-1]), count)):
        keys, order = (
            b.address(workspace, ir.I64, (level % 2 * 2 + part) * size + row * count)
            for part in (0, 1)
        )
        width, own = b.apply("shift_left", RUN, b.index(level)), b.index(position)
        key, is_right = b.load(keys, ir.I64, position), (own & width).differs(0)
        first = (own ^ width) & -width
        end, found = b.minimum(first + width, b.index(count)), [b.index(0)]
        for bit in b.loop(0, level + RUN.bit_length(), found, name="bit"):
            more = found[0] + (width >> b.index(bit))
            exists = first + more <= end
            other = b.load(keys, ir.I64, b.symbol(b.select(exists, first + more - 1, own)))
            goes_first = (other < key) | (other.equals(key) & is_right)
            found[0] = b.select(exists & goes_first, more, found[0])
        at = row * count + b.symbol((own & ~width) + found[0])
        _put(b, node, output, workspace, level + 1, at, key, b.load(order, ir.I64, position))
    return b.blocks_for(size)
