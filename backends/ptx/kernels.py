"""The kernels that run a `fused` or `tiled` node on a GPU. Nodes that do the same work share one.

A kernel's tasks are its blocks, and its scratch is their shared memory. It takes a word for each
tensor, for its workspace and the run's failure record if it has those, and for each pick and symbol.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from graphc import ir
from graphc.backends.ptx import indexed
from graphc.backends.ptx.block import BlockBuilder, dividing
from graphc.backends.ptx.nests import Map, Nest, Schedule, Transposition, transposed_axis
from graphc.backends.ptx.products import Product
from graphc.backends.ptx.reductions import Partials, Reduction
from graphc.backends.ptx.rows import emit_rows
from graphc.backends.ptx.target import VECTOR_BYTES, GpuTarget
from graphc.ir import Node, Shape, Size, Symbol, Value, sizes
from graphc.ir.loops import POINTER
from graphc.passes.group_rows import matrix_sizes
from graphc.passes.lower.elements import Place
from graphc.passes.lower.launch import Kernel, Launch, op_names, pieces_of, symbols_to_pass
from graphc.passes.lower.terms import accumulator_of
from graphc.passes.plan_memory import MemoryPlan, base
from graphc.passes.stage import Stage

# Emits a kernel, given a place for each tensor, and says how many blocks it needs.
Body = Callable[[BlockBuilder, list[Place]], Size]


@dataclass(eq=False)
class Merges(Launch):
    """Is launched with each level as its pick, until the sorted runs are `length` long."""

    length: Size = 0


class Kernels:
    """If a check `can_fail` on the device, every kernel first looks whether one has."""

    def __init__(self, target: GpuTarget, memory: MemoryPlan, can_fail: bool) -> None:
        self.target = target
        self.memory = memory
        self.can_fail = can_fail
        self._by_key: dict[Any, Kernel] = {}
        self._schedules: dict[Any, tuple[Schedule, list[Symbol]]] = {}

    def __iter__(self) -> Iterator[Kernel]:
        return iter(self._by_key.values())

    def kernel(
        self,
        name: str,
        key: Any,
        body: Body,
        tensors: Sequence[tuple[Shape, int]],
        nodes: Sequence[Node] = (),
        picks: Sequence[Symbol] = (),
    ) -> Kernel:
        """`tensors` are shapes with their alignments. The failure record's place comes after theirs."""
        key = (name, key, *tensors)
        if key in self._by_key:
            return self._by_key[key]
        tensors = [*tensors, *[((), VECTOR_BYTES)] * self.can_fail]
        symbols = symbols_to_pass(nodes, [shape for shape, _ in tensors], picks)
        numbers = [*picks, *symbols]
        parameters = {f"tensor{at}": POINTER for at in range(len(tensors))}
        parameters |= {f"{x.name}_{at}": ir.I64 for at, x in enumerate(numbers)}
        b = BlockBuilder(f"{name}_{len(self._by_key)}", parameters)
        b.procedure.comment = op_names(nodes)
        b.symbols.update(zip(numbers, b.parameters[len(tensors) :], strict=True))
        places = []
        for pointer, (shape, alignment) in zip(b.parameters, tensors, strict=False):
            places.append(Place(pointer, shape))
            b.alignments[pointer] = alignment
        if self.can_fail:
            b.leave_if(b.load(places[-1].pointer, ir.I64).differs(0))
        blocks = body(b, places)
        self._by_key[key] = Kernel(b.procedure, symbols, blocks, 0, b.shared_bytes)
        return self._by_key[key]

    def _tensor(self, x: Value, shape: Shape | None = None, offset: Size = 0) -> tuple[Shape, int]:
        buffer = self.memory.buffer(x)
        within = dividing(buffer.position if buffer.whole else 0, VECTOR_BYTES)
        return x.shape if shape is None else shape, dividing(offset * x.dtype.itemsize, within)

    def launches(self, node: Node) -> list[Launch]:
        if node.primitive is ir.TILED:
            return [self._rows(node)]
        (body,) = node.regions
        last = body.nodes[-1]
        if last.primitive is ir.CONCAT:
            return [x for piece, at in pieces_of(last) for x in self._write(node, piece, at)]
        if last.primitive is ir.SCATTER:
            return [*self._write(node, last.operands[0], 0), self._indexed(node, last.operands[1:])]
        if last.primitive is ir.SCAN:
            return [self._indexed(node, last.operands)]
        if last.primitive is ir.ARGSORT:
            return self._sort(node)
        stage = Stage(body, body.results)
        return self._nest(stage, node.results, [self._tensor(x) for x in node.results])

    def _write(self, node: Node, piece: Value, offset: Size) -> list[Launch]:
        """Compute `piece` into its part of the node's result."""
        (body,) = node.regions
        stage = Stage(body, [piece])
        container = self._tensor(node.result, piece.shape[:1] + node.result.shape[1:], offset)
        launches = self._nest(stage, node.results, [container])
        for launch in launches:
            launch.offset = offset
            launch.copies = None if base(piece).node in stage.nodes else base(piece)
        return launches

    def _schedule(self, stage: Stage, shape: Shape, is_alone: bool) -> Schedule:
        if matrix_sizes(stage):
            return Product(stage, shape, is_alone, self.target.allows_tf32)
        if stage.reduction is not None:
            return Reduction(stage, shape, is_alone)
        axis = transposed_axis(stage) if is_alone else None
        return Map(stage, shape) if axis is None else Transposition(stage, shape, axis)

    def _nest(
        self, example: Stage, outputs: Sequence[Value], containers: list[tuple[Shape, int]]
    ) -> list[Launch]:
        if any(x.size == 0 for x in example.outputs):
            return []
        if example.key not in self._schedules:
            general, picks = example.generalized()
            self._schedules[example.key] = self._schedule(general, general.shape, True), picks
        first, picks = self._schedules[example.key]
        stage, count = first.stage, len(example.inputs)
        tensors = [*map(self._tensor, example.inputs), *containers]
        schedules: list[Schedule] = [first]
        workspace: Size = 0
        if is_split := first.splits != 1:
            schedules.append(Partials(stage, first.splits))
            tensors.append(((first.splits, *stage.shape), VECTOR_BYTES))
            workspace = sizes.product(tensors[-1][0]) * accumulator_of(stage).itemsize

        def launch(schedule: Schedule) -> Launch:
            def body(b: BlockBuilder, places: list[Place]) -> Size:
                inputs, end = dict(zip(stage.inputs, places, strict=False)), count + len(outputs)
                nest = Nest(b, stage, inputs, places[count:end], (0,) * len(stage.shape))
                nest.partials = places[end] if is_split else None
                schedule.emit(nest, b.block_number(schedule.tasks))
                return schedule.tasks

            kernel = self.kernel(schedule.name, example.key, body, tensors, stage.nodes, picks)
            return Launch(kernel, example.inputs, outputs, example.picks, workspace=workspace)

        return list(map(launch, schedules))

    def _rows(self, node: Node) -> Launch:
        (region,) = node.regions
        stages = [Stage(x.regions[0], x.regions[0].results) for x in region.nodes]
        made = [x for member in region.nodes for x in member.results]
        inputs = [x for x in dict.fromkeys(x for s in stages for x in s.inputs) if x not in made]

        def body(b: BlockBuilder, places: list[Place]) -> Size:
            given = dict(zip([*inputs, *region.results], places, strict=False))
            schedule_for = functools.partial(self._schedule, is_alone=False)
            return emit_rows(b, node, stages, given, schedule_for)

        numbers = {x: at for at, x in enumerate(inputs + made)}
        wiring = [(x.key, *x.picks, *map(numbers.get, x.inputs)) for x in stages]
        key = (*wiring, *map(numbers.get, region.results), *node.attributes.values())
        tensors = [self._tensor(x) for x in (*inputs, *node.results)]
        kernel = self.kernel("rows", key, body, tensors, list(region.walk()))
        return Launch(kernel, inputs, node.results)

    def _indexed(self, fused: Node, operands: Sequence[Value], workspace: Size = 0) -> Launch:
        (region,) = fused.regions
        node, stage = region.nodes[-1], Stage(region, operands)
        count = len(stage.inputs)

        def body(b: BlockBuilder, places: list[Place]) -> Size:
            inputs = dict(zip(stage.inputs, places, strict=False))
            if node.primitive is ir.ARGSORT:
                spare = places[count + (workspace != 0)].pointer
                return indexed.sort_runs(b, node, inputs, places[count], spare)
            emit = indexed.scatter if node.primitive is ir.SCATTER else indexed.scan
            return emit(b, node, inputs, places[count])

        key = (*node.attributes.values(), node.result.type, stage.key, *stage.picks)
        tensors = [self._tensor(x) for x in (*stage.inputs, fused.result)]
        tensors += [((), VECTOR_BYTES)] * (workspace != 0)
        is_empty = node.result.size == 0 or operands[0].size == 0
        kernel = self.kernel(
            node.primitive.name, key, _nothing if is_empty else body, tensors, [*stage.nodes, node]
        )
        return Launch(kernel, stage.inputs, fused.results, workspace=workspace)

    def _sort(self, fused: Node) -> list[Launch]:
        node, level = fused.root, Symbol("level")
        length = node.result.shape[-1]
        if sizes.at_most(length, indexed.RUN) or node.result.size == 0:
            return [self._indexed(fused, node.operands)]

        def body(b: BlockBuilder, places: list[Place]) -> Size:
            return indexed.merge_runs(b, node, places[0], places[1].pointer, level)

        workspace = node.result.size * indexed.SORT_WORDS * 8
        tensors = [self._tensor(fused.result), ((), VECTOR_BYTES)]
        kernel = self.kernel("merge", None, body, tensors, picks=[level])
        merges = Merges(kernel, [], fused.results, workspace=workspace, length=length)
        return [self._indexed(fused, node.operands, workspace), merges]


def _nothing(b: BlockBuilder, places: list[Place]) -> Size:
    return 0
