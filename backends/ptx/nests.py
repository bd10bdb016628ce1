"""What all schedules share, and the two for stages without a reduction."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from graphc import ir
from graphc.backends.ptx.block import BlockBuilder, dividing
from graphc.backends.ptx.target import THREADS, VECTOR_BYTES, WARP
from graphc.ir import Shape, Size, Value, sizes
from graphc.ir.loops import Var
from graphc.passes.lower import arithmetic
from graphc.passes.lower.axes import Axes, index_from
from graphc.passes.lower.elements import Elements, Place, all_of
from graphc.passes.stage import Index, Read, Stage, unsqueezed
from graphc.passes.tuning import nominal

_MAX_LANES = 8
# A shorter side would leave most of a transposition's tile empty.
_MIN_TRANSPOSED = 8


@dataclass
class Nest:
    """A stage in a kernel: where its tensors are, and at which result this block's part starts."""

    b: BlockBuilder
    stage: Stage
    places: Mapping[Value, Place]
    outputs: Sequence[Place]
    origin: Index
    # Where the blocks that divide a long reduction leave their results.
    partials: Place | None = None

    def index(self, *positions: tuple[Axes, Size]) -> Index:
        return index_from(self.origin, *positions)

    def elements(self) -> Elements:
        return Elements(self.b, self.places)

    def finish(self, index: Index, total: Var | None = None) -> None:
        """Store the outputs at an index, given the reduction's result there."""
        elements = self.elements()
        if total is not None and (reduction := self.stage.reduction):
            elements.given[reduction.result] = arithmetic.rounded(total, reduction.result.dtype)
        # Every load comes before any store: an output may be overwriting an input.
        results = [elements.at(x, unsqueezed(index, x.shape)) for x in self.stage.outputs]
        for x, place, result in zip(self.stage.outputs, self.outputs, results, strict=True):
            place.store(x.dtype, unsqueezed(index, x.shape), result, None)

    def deliver(self, index: Index, total: Var, split: Size) -> None:
        """Take the reduction's result over one split of its terms."""
        if self.partials is None:
            self.finish(index, total)
        else:
            self.partials.store(total.dtype, (split, *index), total, None)


class Schedule:
    """How blocks go through the part of a stage that has `shape`. A task is one block's work."""

    name: str
    tasks: Size
    # Into how many parts the reduction's terms are divided. With several, `Partials` follows.
    splits: Size = 1

    def __init__(self, stage: Stage, shape: Shape) -> None:
        self.stage = stage
        self.shape = shape
        self.results = self.axes(range(len(shape)))

    def axes(self, positions: Iterable[int]) -> Axes:
        return Axes.of(self.shape, positions)

    def lanes_along(self, size: Size) -> int:
        """Vectors divide their axis, so that none needs a mask."""
        tensors = [x for x in (*self.stage.inputs, *self.stage.outputs) if x.size != 1]
        widest = max((x.dtype.itemsize for x in tensors), default=VECTOR_BYTES)
        return dividing(size, min(VECTOR_BYTES // widest, _MAX_LANES))

    def emit(self, nest: Nest, task: Size) -> None:
        raise NotImplementedError


def volume_along(symbol: ir.Symbol, reads: Iterable[Read]) -> int:
    """The elements of the tensors in which a step of `symbol` is a step to the next element."""
    return sum(
        nominal(x.source.size)
        for x in reads
        if x.source is not None and sizes.stride_of(x.offset, symbol) in (1, -1)
    )


class Map(Schedule):
    """A vector of results for each thread."""

    name = "map"

    def __init__(self, stage: Stage, shape: Shape) -> None:
        super().__init__(stage, shape)
        count = self.results.count
        self.lanes = 1 if sizes.at_most(count, THREADS) else self.lanes_along(count)
        self.vectors = count // self.lanes
        self.tasks = sizes.ceil_div(self.vectors, THREADS)

    def emit(self, nest: Nest, task: Size) -> None:
        b = nest.b
        vector = task * THREADS + b.thread
        with b.when(b.is_below(vector, self.vectors)):
            position = b.below(vector, self.vectors) * self.lanes + b.lane(self.lanes)
            nest.finish(nest.index((self.results, position)))


def transposed_axis(stage: Stage) -> int | None:
    """The axis that a map's input runs along, if that is not the one that its output does."""
    if len(stage.outputs) > 1 or len(stage.shape) < 2 or nominal(stage.shape[-1]) < _MIN_TRANSPOSED:
        return None
    volumes = [volume_along(i, stage.reads) for i in stage.kept]
    axis = volumes.index(max(volumes))
    is_worth_it = volumes[axis] > max(volumes[-1], nominal(stage.outputs[0].size) // 2)
    return axis if is_worth_it and nominal(stage.shape[axis]) >= _MIN_TRANSPOSED else None


class Transposition(Schedule):
    """A square of results is computed down its columns and stored along its rows."""

    name = "transpose"

    def __init__(self, stage: Stage, shape: Shape, axis: int) -> None:
        super().__init__(stage, shape)
        *others, last = range(len(shape))
        self.outer = self.axes(x for x in others if x != axis)
        self.rows, self.columns = self.axes([axis]), self.axes([last])
        sides = (sizes.ceil_div(x.count, WARP) for x in (self.rows, self.columns))
        self.grid = (self.outer.count, *sides)
        self.tasks = sizes.product(self.grid)

    def emit(self, nest: Nest, task: Size) -> None:
        b, (x,), (output,) = nest.b, self.stage.outputs, nest.outputs
        outer, down, across = map(b.below, sizes.delinearize(task, self.grid), self.grid)
        # The spare column puts the elements of each column in different banks.
        square = b.shared_tensor(x.dtype, WARP, WARP + 1)

        def each_element(is_turned: bool) -> Iterable[tuple[Index, Index]]:
            for turn in range(WARP * WARP // THREADS):
                slow, fast = turn * (THREADS // WARP) + b.thread // WARP, b.thread % WARP
                i, j = (fast, slow) if is_turned else (slow, fast)
                sides = (self.rows, down * WARP + i), (self.columns, across * WARP + j)
                with b.when(all_of(b.is_below(at, axes.count) for axes, at in sides)):
                    inside = ((axes, b.below(at, axes.count)) for axes, at in sides)
                    yield (i, j), unsqueezed(nest.index((self.outer, outer), *inside), x.shape)

        for spot, index in each_element(is_turned=True):
            square.store(x.dtype, spot, nest.elements().at(x, index), None)
        b.barrier()
        for spot, index in each_element(is_turned=False):
            output.store(x.dtype, index, square.load(x.dtype, spot, None), None)
