"""The loop of a `tiled` node: every nest in turn on one tile of rows, then the next tile."""

from __future__ import annotations

from collections.abc import Mapping

from graphc import ir
from graphc.ir import Node, Size, Value, sizes
from graphc.ir.loop_builder import Builder
from graphc.ir.loops import Var
from graphc.ir.reductions import identity_of
from graphc.ir.target import Target
from graphc.passes.lower.arithmetic import memory_dtype, register_dtype, to_memory
from graphc.passes.lower.elements import Place
from graphc.passes.lower.nest import Nest, vector_loop
from graphc.passes.lower.schedule import Schedule
from graphc.passes.plan_memory import LINE, Heap
from graphc.passes.stage import Stage
from graphc.passes.tuning import lanes_for, nominal, round_up


class TiledLoop:
    def __init__(self, node: Node, target: Target) -> None:
        (region,) = node.regions
        self.target = target
        self.rows, self.tile = node["rows"], node["tile"]
        # For each nest, the reduced axis that is the rows, or None if it keeps them.
        self.summed = node["summed"]
        self.members = region.nodes
        self.stages = []
        for member, axis in zip(self.members, self.summed, strict=True):
            (body,) = member.regions
            self.stages.append(
                Stage(body, body.results if axis is None else body.nodes[-1].operands)
            )
        made = {x for member in self.members for x in member.results}
        self.inputs = list(
            dict.fromkeys(x for stage in self.stages for x in stage.inputs if x not in made)
        )
        self.outputs = region.results
        numbers = {
            x: n
            for n, x in enumerate([*self.inputs, *(x for m in self.members for x in m.results)])
        }
        wiring = [(stage.key, *map(numbers.get, stage.inputs)) for stage in self.stages]
        self.key = (*node.attributes.values(), *wiring, *map(numbers.get, self.outputs))
        self._last_use = {x: at for at, stage in enumerate(self.stages) for x in stage.inputs}
        self._partials = [
            m for m, axis in zip(self.members, self.summed, strict=True) if axis is not None
        ]
        self.tiles = sizes.ceil_div(self.rows, self.tile)
        self.tasks: Size = self._partials[0].result.shape[0] if self._partials else self.tiles
        self.work: Size = 0
        self.scratch_bytes = 0

    def emit(self, b: Builder, given: Mapping[Value, Place], scratch: Var, task: Size) -> None:
        places = dict(given)
        for member in self._partials:
            x = member.result
            pointer = b.address(
                given[x].pointer, memory_dtype(x.dtype), task * (x.size // self.tasks)
            )
            places[x] = Place(pointer, x.shape[1:])
            self._clear(b, pointer, member.regions[0].nodes[-1])
        share = (
            (task * self.tiles // self.tasks, (task + 1) * self.tiles // self.tasks)
            if self._partials
            else (task, task + 1)
        )
        for tile in b.loop(*share, limit=self.tiles, name="rows"):
            start = tile * self.tile
            count = sizes.minimum(self.tile, self.rows - start)
            if not isinstance(count, int):
                count = 1 + b.symbol(b.index(count - 1), self.tile, "last")
            self._emit_tile(b, places, scratch, start, count)

    def _clear(self, b: Builder, pointer: Var, partials: Node) -> None:
        (x,) = partials.operands
        identity = b.constant(identity_of(partials["combine"], x.dtype), register_dtype(x.dtype))
        lanes = lanes_for(self.target, x.dtype, x.size)
        for index, mask in vector_loop(
            b, (0, sizes.ceil_div(x.size, lanes)), x.size, lanes, self.target.cheap_masks
        ):
            b.store(pointer, index, to_memory(identity, x.dtype), mask)

    def _emit_tile(
        self, b: Builder, places: dict[Value, Place], scratch: Var, start: Size, count: Size
    ) -> None:
        heap = Heap()
        held: dict[Value, tuple[int, int]] = {}

        def take(size: int) -> tuple[int, int]:
            return heap.take(size := round_up(size, LINE)), size

        for at, (member, stage, axis) in enumerate(
            zip(self.members, self.stages, self.summed, strict=True)
        ):
            for x in member.results:
                if x not in places:
                    row_axis = next(a for a, size in enumerate(x.shape) if size != 1)
                    shape = ir.replaced(x.shape, row_axis, self.tile)
                    held[x] = take(nominal(sizes.product(shape)) * x.dtype.itemsize)
                    places[x] = Place(
                        b.address(scratch, ir.U8, held[x][0]),
                        shape,
                        ir.replaced([0] * x.rank, row_axis, start),
                    )
            shapes = [stage.shape, stage.reduced_shape]
            origins = [(0,) * len(shape) for shape in shapes]
            side = axis is not None
            shapes[side], origins[side] = (
                ir.replaced(items[side], axis or 0, new)
                for items, new in [(shapes, count), (origins, start)]
            )
            written = [sizes.linearize(stage.kept, stage.shape)]
            schedule = Schedule(stage, self.target, shapes[0], shapes[1], written, threads=1)
            block = take(schedule.scratch_bytes)
            b.memory_changed()
            outputs = [places[x] for x in member.results]
            nest = Nest(
                b,
                schedule,
                places,
                outputs,
                b.address(scratch, ir.U8, block[0]),
                *origins,
                accumulates=side,
            )
            for part in b.loop(0, schedule.tasks, never_empty=True, name="block"):
                nest.emit(part)
            self.work += schedule.work
            heap.release(*block)
            for x in [x for x in held if self._last_use.get(x, at) == at]:
                heap.release(*held.pop(x))
        self.scratch_bytes = heap.top
