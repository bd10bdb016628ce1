"""The kernel of a `tiled` node: a block takes a tile of rows through every nest in turn."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

from graphc import ir
from graphc.backends.ptx.block import BlockBuilder
from graphc.backends.ptx.nests import Nest, Schedule
from graphc.ir import Node, Shape, Size, Value, sizes
from graphc.passes.lower.elements import Place
from graphc.passes.stage import Stage, squeezed, unsqueezed


class _Tile:
    """This block's rows. With no axes of rows, there is one block and it has everything."""

    def __init__(self, b: BlockBuilder, rows: Shape, height: int) -> None:
        self.room: Shape = (1,) * (len(rows) - 1) + (height,) if rows else ()
        grid = list(map(sizes.ceil_div, rows, self.room))
        self.count = sizes.product(grid)
        position = map(b.below, sizes.delinearize(b.block_number(self.count), grid), grid)
        self.start = tuple(at * step for at, step in zip(position, self.room, strict=True))
        self.extent: Shape = self.room
        if rows and rows[-1] % height != 0:
            last = b.index(sizes.minimum(height, rows[-1] - self.start[-1]) - 1)
            self.extent = (*self.room[:-1], 1 + b.symbol(last, height, "last"))

    def part_of(self, shape: Shape) -> Shape:
        return self.extent + shape[len(self.start) :]

    def origin_in(self, shape: Shape) -> Shape:
        return self.start + (0,) * (len(shape) - len(self.start))

    def place(self, b: BlockBuilder, memory: Place, position: int, x: Value) -> Place:
        """For a tensor of which only these rows exist."""
        shape, pointer = squeezed(x.shape), b.address(memory.pointer, ir.U8, position)
        b.in_shared_memory.add(pointer)
        held = iter(self.room + shape[len(self.room) :])
        room = tuple(1 if size == 1 else next(held) for size in x.shape)
        return Place(pointer, room, unsqueezed(self.origin_in(shape), x.shape))


def emit_rows(
    b: BlockBuilder,
    node: Node,
    stages: Sequence[Stage],
    given: Mapping[Value, Place],
    schedule_for: Callable[[Stage, Shape], Schedule],
) -> Size:
    """Gives the count of blocks. See `graphc.passes.group_rows` for the node's attributes."""
    members, tile, places = node.regions[0].nodes, _Tile(b, node["rows"], node["tile"]), dict(given)
    memory = b.shared_tensor(ir.U8, node["bytes"])
    local = [x for member in members for x in member.results if x not in given]
    for x, position in zip(local, node["places"], strict=True):
        places[x] = tile.place(b, memory, position, x)
    for member, stage in zip(members, stages, strict=True):
        schedule = schedule_for(stage, tile.part_of(stage.shape))
        outputs = [places[x] for x in member.results]
        nest = Nest(b, stage, places, outputs, tile.origin_in(stage.shape))
        with b.borrowing() as has_borrowed:
            for task in b.loop(0, schedule.tasks, name="task"):
                schedule.emit(nest, task)
                if has_borrowed() and schedule.tasks != 1:
                    b.barrier()
        if member is not members[-1]:
            b.barrier()
    return tile.count
