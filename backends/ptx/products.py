"""Matrix products and convolutions: one generator, since a convolution is a product of windows.

A block makes one tile of the result. The two operands' panels pass through a ring of slots in
shared memory, so later ones load while the current ones multiply. The finished tile takes the
ring's place, and the epilogue is a plain map over it.
"""

from __future__ import annotations

from collections.abc import Sequence

from graphc import ir
from graphc.backends.ptx.block import dividing
from graphc.backends.ptx.multipliers import Panel, Scalars, TensorCores
from graphc.backends.ptx.nests import Nest, Schedule, volume_along
from graphc.backends.ptx.reductions import splits_for
from graphc.backends.ptx.target import BUSY_BLOCKS, THREADS, VECTOR_BYTES
from graphc.ir import Node, Shape, Size, Value, sizes
from graphc.ir.loops import Var
from graphc.passes.group_rows import product_axes
from graphc.passes.lower.arithmetic import memory_dtype, to_memory
from graphc.passes.lower.elements import all_of, is_zero
from graphc.passes.lower.terms import accumulator_of
from graphc.passes.stage import Index, Stage
from graphc.passes.tuning import ceil_div, nominal, power_of_two

_SLOTS = 3
# The rows of tiles that successive blocks go down, before they move one column on.
_BAND = 8
# The bytes of each row of a panel.
_DEPTH_BYTES = 64
# The least side of a tile, and the largest. In a kernel with other stages there is less room.
_MIN_SIDE, _MAX_SIDE, _MAX_SHARING_HEIGHT = 16, 128, 32
# The panels that make a split of the terms worth a block.
_STEPS_OF_A_SPLIT = 8


class Product(Schedule):
    name = "product"

    def __init__(self, stage: Stage, shape: Shape, is_alone: bool, allows_tf32: bool) -> None:
        super().__init__(stage, shape)
        assert stage.reduction is not None
        batch, *groups = product_axes(stage)
        # The operand that gives the rows, and the one that gives the columns, which are adjacent.
        self.operands = sorted((0, 1), key=lambda at: groups[at][-1])
        self.batch, self.sides = self.axes(batch), [self.axes(groups[at]) for at in self.operands]
        self.dtype = dtype = stage.reduction.result.dtype
        self.uses_tensor_cores = dtype.itemsize == 2 or (dtype == ir.F32 and allows_tf32)
        self.tile = self._choose_tile(is_alone)
        # If no operand of tensor cores passes through registers, there are enough for two blocks.
        is_copied = all(map(_is_copy, stage.nodes[: stage.nodes.index(stage.reduction)]))
        axes = (*(x.shape[-1] for x in self.sides), stage.reduced_shape[-1])
        in_vectors = dtype.itemsize == 2 and all(2 * x % VECTOR_BYTES == 0 for x in axes)
        self.resident_blocks = 2 if is_alone and is_copied and in_vectors else 1
        self.depth = _DEPTH_BYTES // dtype.itemsize
        self.terms = sizes.product(stage.reduced_shape)
        self.steps = sizes.ceil_div(self.terms, self.depth)
        tiles = [sizes.ceil_div(x.count, n) for x, n in zip(self.sides, self.tile, strict=True)]
        if is_alone:
            blocks = self.batch.count * sizes.product(tiles)
            self.splits = splits_for(blocks, self.steps // _STEPS_OF_A_SPLIT)
        # Blocks that run at once share rows and columns, and so find them in the cache.
        self.band = dividing(tiles[0], _BAND)
        self.grid = (self.splits, self.batch.count, tiles[0] // self.band, tiles[1], self.band)
        self.tasks = sizes.product(self.grid)

    def _choose_tile(self, is_alone: bool) -> list[int]:
        """Large tiles load least, but there must be enough of them to go round."""
        most = _MAX_SIDE // 2 if self.dtype == ir.F64 else _MAX_SIDE
        limits = most if is_alone else _MAX_SHARING_HEIGHT, most
        tile = [
            max(power_of_two(x.count, limit), _MIN_SIDE)
            for x, limit in zip(self.sides, limits, strict=True)
        ]

        def blocks() -> int:
            down, across = map(ceil_div, (nominal(x.count) for x in self.sides), tile)
            return nominal(self.batch.count) * down * across

        while is_alone and max(tile) > _MAX_SIDE // 2 and blocks() < BUSY_BLOCKS // 2:
            tile[tile.index(max(tile))] //= 2
        while self.uses_tensor_cores and tile[0] * tile[1] < TensorCores.LEAST_AREA:
            tile[1] *= 2
        return tile

    def emit(self, nest: Nest, task: Size) -> None:
        b, (height, width), dtype = nest.b, self.tile, accumulator_of(self.stage)
        spot = sizes.delinearize(task, self.grid)
        split, batch, band, across, down = map(b.below, spot, self.grid)
        corner = (band * self.band + down) * height, across * width
        b.resident_blocks = self.resident_blocks
        with b.borrowing():
            multiplier = self._multiply(nest, split, batch, corner)
        b.barrier()
        tile = b.shared_tensor(dtype, height, width + VECTOR_BYTES // dtype.itemsize)
        multiplier.set_aside(tile)
        b.barrier()
        rows, columns = self.sides
        lanes = self.lanes_along(columns.shape[-1])
        for vector in b.spread(height * width // lanes):
            i, j = sizes.delinearize(vector, (height, width // lanes))
            row, column, vectors = corner[0] + i, corner[1] // lanes + j, columns.count // lanes
            with b.when(all_of([b.is_below(row, rows.count), b.is_below(column, vectors)])):
                index = nest.index(
                    (self.batch, batch),
                    (rows, b.below(row, rows.count)),
                    (columns, b.below(column, vectors) * lanes + b.lane(lanes)),
                )
                nest.deliver(index, tile.load(dtype, (i, j * lanes + b.lane(lanes)), None), split)

    def _multiply(
        self, nest: Nest, split: Size, batch: Size, corner: Sequence[Size]
    ) -> Scalars | TensorCores:
        """Take one split of the terms through the ring. The sums are left in registers."""
        b, panels = nest.b, [self._panel(nest, side) for side in (0, 1)]
        multiplier = (TensorCores if self.uses_tensor_cores else Scalars)(b, *panels)
        share = sizes.ceil_div(self.steps, self.splits)
        first = split * share
        count = share if self.splits == 1 else sizes.minimum(share, self.steps - first)

        def start_loading(step: Size) -> None:
            with b.when(b.is_below(step, count)):
                for side, panel in enumerate(panels):
                    start = corner[side], (first + step) * self.depth
                    self._load(nest, side, panel, step % _SLOTS, batch, start)
            b.effect("commit")

        for step in b.loop(0, _SLOTS - 1, name="step"):
            start_loading(step)
        for step in b.loop(0, count, multiplier.totals, name="step"):
            b.effect("await", attribute=_SLOTS - 2)
            # Now this step's slot is full, and no thread still reads the last step's.
            b.barrier()
            start_loading(step + _SLOTS - 1)
            multiplier.multiply(step % _SLOTS)
        return multiplier

    def _panel(self, nest: Nest, side: int) -> Panel:
        """A panel runs the way that its operand does in memory, so that it can be copied as it is."""
        stage, own = self.stage, self.stage.kept[self.sides[side].positions[-1]]
        reads = [x for x in stage.reads if x.in_reduction and own in sizes.symbols_in(x.offset)]
        along_terms = volume_along(stage.reduced[-1], reads) >= volume_along(own, reads)
        return Panel(nest.b, self.dtype, _SLOTS, self.tile[side], self.depth, along_terms)

    def _load(
        self, nest: Nest, side: int, panel: Panel, slot: Size, batch: Size, start: Sequence[Size]
    ) -> None:
        """Fill a slot from the row and the term at `start`, with zeros past the operand's ends."""
        b, axes, dtype = nest.b, self.sides[side], self.dtype
        adjacent = (self.stage.reduced_shape if panel.along_terms else axes.shape)[-1]
        lanes = dividing(adjacent, VECTOR_BYTES // dtype.itemsize)
        # Below, each pair is for the rows and for the terms, counted in vectors.
        widths = (1, lanes) if panel.along_terms else (lanes, 1)
        extents = [panel.rows // widths[0], self.depth // widths[1]]
        counts = axes.count // widths[0], self.terms // widths[1]
        order = slice(None, None, 1 if panel.along_terms else -1)
        total = extents[0] * extents[1]
        for turn in range(ceil_div(total, THREADS)):
            vector = turn * THREADS + b.thread
            with b.when(b.is_below(vector, total)):
                spot = sizes.delinearize(b.below(vector, total), extents[order])[order]
                wanted = [at // n + i for at, n, i in zip(start, widths, spot, strict=True)]
                valid = all_of(map(b.is_below, wanted, counts))
                row, term = (
                    b.clamped(at, count) * n + b.lane(n)
                    for at, count, n in zip(wanted, counts, widths, strict=True)
                )
                kept = nest.index((self.batch, batch), (axes, row))
                reduced = sizes.delinearize(term, self.stage.reduced_shape)
                x, index = self.stage.terms(kept, reduced)[self.operands[side]]
                destination = panel.address(slot, spot[0] * widths[0], spot[1] * widths[1])
                if not _start_copy(nest, x, index, destination, lanes, valid):
                    element = to_memory(nest.elements().at(x, index), dtype)
                    kept_element = element if valid is None else b.select(valid, element, 0)
                    b.store(destination, b.lane(lanes), kept_element)


def _is_copy(node: Node) -> bool:
    return bool(node.primitive.reindex) or (node.primitive is ir.PAD and is_zero(node.operands[1]))


def _start_copy(
    nest: Nest, x: Value, index: Index, destination: Var, lanes: int, valid: Var | None
) -> bool:
    """False unless the vector lies in memory as it is, or is all padding."""
    while x not in nest.places and (node := x.node) is not None and _is_copy(node):
        x = node.operands[0]
        if node.primitive.reindex:
            index = node.source_index(index)
        else:
            index, inside = nest.elements().within_pad(node, index)
            valid = all_of([valid, inside])
    if (place := nest.places.get(x)) is None or (valid is not None and valid.lanes > 1):
        return False
    b, offset = nest.b, place.offset(index)
    is_whole = b.lanes_of(offset) == lanes
    return is_whole and b.start_copy(destination, place, memory_dtype(x.dtype), offset, valid)
