"""The inner loop of a product: two panels in shared memory, multiplied into threads' registers."""

from __future__ import annotations

import itertools

from graphc import ir
from graphc.backends.ptx.block import BlockBuilder
from graphc.backends.ptx.target import THREADS, VECTOR_BYTES, WARP
from graphc.ir import Size, sizes
from graphc.ir.loops import Var
from graphc.passes.lower.arithmetic import memory_dtype
from graphc.passes.lower.elements import Place


class Panel:
    """Some rows of an operand, `depth` terms of each, in each of several slots."""

    def __init__(
        self, b: BlockBuilder, dtype: ir.DType, slots: int, rows: int, depth: int, along_terms: bool
    ) -> None:
        self.b = b
        self.dtype = dtype
        self.rows = rows
        self.depth = depth
        # Whether a row's terms are adjacent, or else the rows' elements for one term.
        self.along_terms = along_terms
        slow, fast = (rows, depth) if along_terms else (depth, rows)
        # A spare vector after each line starts eight successive lines in different banks.
        self._place = b.shared_tensor(dtype, slots, slow, fast + VECTOR_BYTES // dtype.itemsize)

    def address(self, slot: Size, row: Size, term: Size) -> Var:
        offset = self._place.offset((slot, row, term) if self.along_terms else (slot, term, row))
        return self.b.address(self._place.pointer, memory_dtype(self.dtype), offset)

    def load(self, slot: Size, row: Size, term: Size, count: int = 1) -> list[Var]:
        """Elements that are adjacent in shared memory."""
        b = self.b
        return b.lanes(b.load(self.address(slot, row, term), self.dtype, b.lane(count)))


class Scalars:
    """The threads form a square, and each keeps a small tile of sums that it adds to with `fma`."""

    _SIDE = 16

    def __init__(self, b: BlockBuilder, left: Panel, right: Panel) -> None:
        self.b = b
        self.panels = left, right
        self.lanes = VECTOR_BYTES // left.dtype.itemsize
        self.rows = list(
            map(self._rows, self.panels, sizes.delinearize(b.thread, [self._SIDE] * 2))
        )
        self.totals = [b.constant(0, left.dtype)] * (len(self.rows[0]) * len(self.rows[1]))

    def _run(self, panel: Panel) -> int:
        """How many of a thread's rows come in one load."""
        return 1 if panel.along_terms else min(panel.rows // self._SIDE, self.lanes)

    def _rows(self, panel: Panel, position: Size) -> list[Size]:
        """Runs of rows go round the threads, so that neighbours read different banks."""
        run, count = self._run(panel), panel.rows // self._SIDE
        return [(i // run * self._SIDE + position) * run + i % run for i in range(count)]

    def _factors(self, panel: Panel, rows: list[Size], slot: Size, first: Size) -> list[list[Var]]:
        """For each of a vector of terms, the element of each row."""
        if panel.along_terms:
            vectors = [panel.load(slot, row, first, self.lanes) for row in rows]
            return list(map(list, zip(*vectors, strict=True)))
        run = self._run(panel)
        return [
            [x for row in rows[::run] for x in panel.load(slot, row, first + term, run)]
            for term in range(self.lanes)
        ]

    def multiply(self, slot: Size) -> None:
        b = self.b
        for vector in b.loop(0, self.panels[0].depth // self.lanes, self.totals, name="k"):
            factors = (
                self._factors(panel, rows, slot, vector * self.lanes)
                for panel, rows in zip(self.panels, self.rows, strict=True)
            )
            for pair in zip(*factors, strict=True):
                products = zip(itertools.product(*pair), self.totals, strict=True)
                self.totals[:] = [b.fma(x, y, total) for (x, y), total in products]

    def set_aside(self, tile: Place) -> None:
        for index, total in zip(itertools.product(*self.rows), self.totals, strict=True):
            tile.store(total.dtype, index, total, None)


class TensorCores:
    """Each warp keeps a tile of 16x8 fragments, which `mma` adds to.

    An operand comes as 16 rows of 32 bytes, in four registers: the upper and the lower rows of
    the first 16 bytes, then those of the second. Thread `t` of the warp has the word `t % 4` of
    row `t // 4` of each. Of a sum it has two columns from `2 * (t % 4)`, in that row and 8 below.
    """

    _SIDE, _HALF = 16, 8
    LEAST_AREA = _SIDE * _SIDE * THREADS // WARP

    def __init__(self, b: BlockBuilder, left: Panel, right: Panel) -> None:
        self.b = b
        self.panels = left, right
        self.shares = [left.rows, right.rows]
        for _ in range((THREADS // WARP).bit_length() - 1):
            self.shares[self.shares.index(max(self.shares))] //= 2
        warps = [x.rows // share for x, share in zip(self.panels, self.shares, strict=True)]
        # The first rows of the warp's squares in each panel.
        self.starts = [
            [at * share + row for row in range(0, share, self._SIDE)]
            for at, share in zip(
                sizes.delinearize(b.thread // WARP, warps), self.shares, strict=True
            )
        ]
        self.lane = b.thread % WARP
        self.totals = [b.constant(0, ir.F32, 4)] * (2 * len(self.starts[0]) * len(self.starts[1]))

    def _square(self, panel: Panel, slot: Size, row: Size, term: int) -> list[Var]:
        b, lane, half = self.b, self.lane, self._HALF
        if panel.dtype == ir.F32:
            spots = [(row + i + lane // 4, term + k + lane % 4) for k in (0, 4) for i in (0, half)]
            return [b.emit("to_tf32", ir.U32, 1, *panel.load(slot, *spot)) for spot in spots]
        # Each group of eight threads points to the lines of one register's matrix.
        across, down, line = sizes.delinearize(lane, (2, 2, half))
        i, k = (line, 0) if panel.along_terms else (0, line)
        start = panel.address(slot, row + down * half + i, term + across * half + k)
        return b.lanes(b.emit("load_matrices", ir.U32, 4, start, attribute=not panel.along_terms))

    def multiply(self, slot: Size) -> None:
        dtype = self.panels[0].dtype
        for term in range(0, self.panels[0].depth, 2 * VECTOR_BYTES // dtype.itemsize):
            lefts, rights = (
                [self._square(panel, slot, row, term) for row in starts]
                for panel, starts in zip(self.panels, self.starts, strict=True)
            )
            products = zip(itertools.product(lefts, rights, (0, 1)), self.totals, strict=True)
            self.totals[:] = [
                self.b.emit("mma", ir.F32, 4, *left, *right[half::2], total, attribute=dtype)
                for (left, right, half), total in products
            ]

    def set_aside(self, tile: Place) -> None:
        b, fragments = self.b, itertools.product(*self.starts, (0, self._HALF))
        for (row, column, across), total in zip(fragments, self.totals, strict=True):
            for down, pair in (0, (0, 1)), (self._HALF, (2, 3)):
                index = row + down + self.lane // 4, column + across + self.lane % 4 * 2 + b.lane(2)
                tile.store(ir.F32, index, b.shuffle(total, total, pair), None)
