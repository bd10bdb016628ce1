"""The loops of argsort: a short row is ranked by comparing all pairs, and a long one by radix."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from graphc import ir
from graphc.ir import Node, Size, Value, sizes
from graphc.ir.loop_builder import Builder
from graphc.ir.loops import Var
from graphc.ir.target import Target
from graphc.passes.lower.elements import Elements, Place
from graphc.passes.lower.vectors import vector_loop
from graphc.passes.tuning import lanes_for

# Up to this many vectors of keys, comparing all pairs costs less than summing the buckets.
_SHORT_VECTORS = 14
_DIGIT_BITS = 8
_BUCKETS = 1 << _DIGIT_BITS


def sort_key(x: Var) -> Var:
    """An i64 that orders as `x` does, with NaN last and the two zeros equal."""
    if x.dtype.kind != "f":
        lowest = -(2 ** (8 * x.dtype.itemsize - 1))
        return x.convert(ir.I64) + lowest if x.dtype.kind == "u" else x.convert(ir.I64)
    dtype = ir.I64 if x.dtype == ir.F64 else ir.I32
    bits, largest = (x + 0.0).bitcast(dtype), ir.types.limits(dtype)[1]
    ordered = bits ^ ((bits >> (8 * dtype.itemsize - 1)) & largest)
    return x.builder.select(x.differs(x), largest, ordered).convert(ir.I64)


def _position_bits(node: Node) -> int:
    """Where both fit, an element's position goes in the low bits of its key's word."""
    (x,) = node.operands
    return 32 if x.dtype.itemsize <= 4 and sizes.at_most(x.shape[-1], 2**32) else 0


def workspace_words(node: Node) -> int:
    """For each element. The sort needs two copies of its arrays, and one array is the result."""
    return 1 if _position_bits(node) else 3


class RowSort:
    def __init__(
        self, b: Builder, node: Node, target: Target, result: Var, workspace: Var, row: Size
    ) -> None:
        (self.x,) = node.operands
        self.b, self.row, self.count = b, row, self.x.shape[-1]
        self.lanes = lanes_for(target, ir.I64, self.count)
        self.shift = _position_bits(node)
        self.result = b.address(result, ir.I64, row * self.count)
        words = workspace_words(node)
        spare = [b.address(workspace, ir.I64, (row * words + n) * self.count) for n in range(words)]
        # The keys, then the positions if those are apart; and the same again, to move them to.
        self.arrays = [*spare, self.result]

    def _vectors(self, count: Size) -> Iterator[tuple[Size, Var | None]]:
        vectors = 0, sizes.ceil_div(count, self.lanes)
        return vector_loop(self.b, vectors, count, self.lanes, always_masked=True)

    def emit(self, places: Mapping[Value, Place]) -> None:
        b, outer = self.b, sizes.delinearize(self.row, self.x.shape[:-1])
        for i, mask in self._vectors(self.count):
            key = sort_key(Elements(b, places, mask).at(self.x, (*outer, i)))
            if self.shift:
                b.store(self.arrays[0], i, (key << self.shift) | b.index(i), mask)
            else:
                b.store(self.arrays[0], i, key, mask)
                b.store(self.arrays[1], i, b.index(i), mask)
        longest = _SHORT_VECTORS * self.lanes
        if not sizes.at_most(longest + 1, self.count):
            with b.when(b.is_below(self.count, longest + 1)):
                self._rank()
        if not sizes.at_most(self.count, longest):
            with b.when(b.is_below(longest, self.count)):
                self._radix()

    def _rank(self) -> None:
        """An element's place is the number of those that go before it."""
        b, keys = self.b, self.arrays[0]
        for i, mask in self._vectors(self.count):
            mine, place = b.load(keys, ir.I64, i, mask), [b.constant(0, ir.I64, self.lanes)]
            for j in b.loop(0, self.count, place, name="k"):
                other = b.load(keys, ir.I64, j)
                goes_first = other < mine
                if not self.shift:
                    goes_first |= other.equals(mine) & (b.index(j) < b.index(i))
                place[0] = b.select(goes_first, place[0] + 1, place[0])
            b.store(self.result, b.symbol(place[0]), b.index(i), mask)

    def _key_range(self) -> tuple[Var, Var]:
        """The least key, and how many digits the others' distances from it have."""
        b, keys = self.b, self.arrays[0]
        ends = [b.load(keys, ir.I64, 0) >> self.shift] * 2
        for i in b.loop(1, self.count, ends):
            key = b.load(keys, ir.I64, i) >> self.shift
            ends[:] = b.minimum(key, ends[0]), b.maximum(key, ends[1])
        span = (ends[1] - ends[0]).bitcast(ir.U64)
        digits = [(span >> n).differs(0) for n in range(0, 64 - self.shift, _DIGIT_BITS)]
        return ends[0], sum((x.convert(ir.I64) for x in digits), b.constant(0, ir.I64))

    def _radix(self) -> None:
        """A stable pass for each digit, lowest first."""
        b, arrays, half = self.b, list(self.arrays), len(self.arrays) // 2
        (least, digits), buckets = self._key_range(), b.local(_BUCKETS)

        def claim_place(key: Var, digit: Size) -> Size:
            distance = ((key >> self.shift) - least) >> b.index(digit * _DIGIT_BITS)
            bucket = b.symbol(distance & (_BUCKETS - 1))
            place = b.load(buckets, ir.I64, bucket)
            b.store(buckets, bucket, place + 1)
            return b.symbol(place)

        for digit in b.loop(0, b.symbol(digits), arrays, name="digit"):
            for at, _ in self._vectors(_BUCKETS):
                b.store(buckets, at, b.constant(0, ir.I64))
            for i in b.loop(0, self.count):  # From zero, that counts each bucket.
                claim_place(b.load(arrays[0], ir.I64, i), digit)
            start = [b.constant(0, ir.I64)]
            for at in b.loop(0, _BUCKETS, start):
                size = b.load(buckets, ir.I64, at)
                b.store(buckets, at, start[0])
                start[0] += size
            for i in b.loop(0, self.count):
                words = [b.load(source, ir.I64, i) for source in arrays[:half]]
                place = claim_place(words[0], digit)
                for destination, word in zip(arrays[half:], words, strict=True):
                    b.store(destination, place, word)
            arrays[:] = arrays[half:] + arrays[:half]
        for i, mask in self._vectors(self.count):
            word = b.load(arrays[half - 1], ir.I64, i, mask)
            b.store(self.result, i, word & (2**self.shift - 1) if self.shift else word, mask)
