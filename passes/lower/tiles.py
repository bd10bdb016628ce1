"""The loop of a `tiled` node: every nest in turn on one tile of rows, then the next tile."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Mapping, Sequence

from graphc import ir
from graphc.ir import Node, Shape, Size, Value, sizes
from graphc.ir.loop_builder import Builder
from graphc.ir.loops import Var
from graphc.ir.reductions import identity_of
from graphc.ir.target import Target
from graphc.passes.heap import Heap
from graphc.passes.lower.arithmetic import memory_dtype, register_dtype, to_memory
from graphc.passes.lower.launch import Launch, room_for
from graphc.passes.lower.vectors import vector_loop
from graphc.passes.plan_memory import LINE
from graphc.passes.stage import squeezed
from graphc.passes.tuning import lanes_for, nominal, round_up

_LONG_ROW = 48


def row_axis(shape: Shape) -> int:
    return next(axis for axis, size in enumerate(shape) if size != 1)


def tile_shape(shape: Shape, rows: int) -> Shape:
    """The room for some rows of a tensor. Long rows each start on a cache line."""
    shape = ir.replaced(shape, row_axis(shape), rows)
    is_matrix = len(squeezed(shape)) == 2 and rows > 1
    is_long = isinstance(shape[-1], int) and shape[-1] >= _LONG_ROW
    if is_matrix and row_axis(shape) < len(shape) - 1 and is_long:
        return (*shape[:-1], round_up(nominal(shape[-1]), LINE // 4))
    return shape


class TiledLoop:
    """`launches` are those of each nest in the node. What only they use lives in scratch memory."""

    def __init__(self, node: Node, launches: Sequence[Sequence[Launch]]) -> None:
        (region,) = node.regions
        self.rows, self.tile = node["rows"], node["tile"]
        self.launches = [launch for group in launches for launch in group]
        members = set(region.nodes)
        made = [x for member in region.nodes for x in member.results]
        read = [x for launch in self.launches for x in launch.inputs]
        self.inputs = [x for x in dict.fromkeys(read) if x.node not in members]
        self.outputs = region.results
        self.partials = {
            m.result: m.root
            for m, axis in zip(region.nodes, node["summed"], strict=True)
            if axis is not None
        }
        self.tiles = sizes.ceil_div(self.rows, self.tile)
        self.tasks: Size = next((x.shape[0] for x in self.partials), self.tiles)
        self.work = sizes.total(launch.kernel.work for launch in self.launches)
        numbers = {x: number for number, x in enumerate(self.inputs + made)}

        def tensors(launch: Launch) -> list[int]:
            return [numbers[x] for x in (*launch.inputs, *launch.outputs)]

        wiring = [
            (x.kernel.procedure, *x.kernel.symbols, x.offset, *x.picks, *tensors(x))
            for x in self.launches
        ]
        self.key = (self.rows, self.tile, self.tasks, *wiring, *map(numbers.get, self.outputs))
        self._plan_scratch(set(made) - set(self.outputs))

    def _plan_scratch(self, local: set[Value]) -> None:
        """First the nests' own scratch, which they all share. Last the tiles of unknown size."""
        heap = Heap()
        heap.take(max(launch.kernel.scratch_bytes for launch in self.launches))
        last_use = {
            x: launch for launch in self.launches for x in (*launch.outputs, *launch.inputs)
        }
        held: dict[Value, tuple[int, int]] = {}
        # A place for a tile of unknown size can go only to another of the same size.
        self.growing: list[Shape] = []
        places: dict[Value, int] = {}
        free: dict[Size, list[int]] = defaultdict(list)
        for launch in self.launches:
            for x in (
                x for x in launch.outputs if x in local and x not in held and x not in places
            ):
                factors = (*tile_shape(x.shape, self.tile), x.dtype.itemsize)
                if isinstance(size := room_for(factors), int):
                    held[x] = heap.take(size), size
                elif free[size]:
                    places[x] = free[size].pop()
                else:
                    places[x] = len(self.growing)
                    self.growing.append(factors)
            for x in dict.fromkeys((*launch.inputs, *launch.outputs)):
                if x in held and last_use[x] is launch:
                    heap.release(*held[x])
                elif x in places and last_use[x] is launch:
                    free[room_for(self.growing[places[x]])].append(places[x])
        self.scratch_bytes = heap.top
        starts = list(itertools.accumulate([heap.top, *map(room_for, self.growing)]))
        self.offsets = {x: starts[at] for x, at in places.items()} | {x: held[x][0] for x in held}

    def emit(
        self, b: Builder, target: Target, given: Mapping[Value, Var], scratch: Var, task: Size
    ) -> None:
        pointers = dict(given)
        for x, node in self.partials.items():
            own = task * sizes.product(x.shape[1:])
            pointers[x] = b.address(given[x], memory_dtype(x.dtype), own)
            _clear(b, target, pointers[x], node)
        arguments = b.local(max(launch.word_count for launch in self.launches))

        def pointer_of(x: Value) -> Var:
            return pointers.get(x) or b.address(scratch, ir.U8, self.offsets[x])

        first, end = (
            at * self.tiles // self.tasks if self.partials else at for at in (task, task + 1)
        )
        for tile in b.loop(first, end, limit=self.tiles, name="rows"):
            count = b.index(sizes.minimum(self.tile, self.rows - tile * self.tile))
            for launch in self.launches:
                launch.pass_arguments(b, arguments, pointer_of)
                b.call(launch.kernel.procedure.name, None, arguments, b.index(tile), count, scratch)


def _clear(b: Builder, target: Target, pointer: Var, partials: Node) -> None:
    (x,) = partials.operands
    identity = b.constant(identity_of(partials["combine"], x.dtype), register_dtype(x.dtype))
    lanes = lanes_for(target, x.dtype, x.size)
    vectors = 0, sizes.ceil_div(x.size, lanes)
    for index, mask in vector_loop(b, vectors, x.size, lanes, target.cheap_masks):
        b.store(pointer, index, to_memory(identity, x.dtype), mask)
