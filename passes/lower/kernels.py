"""The kernels that run a `fused` or `tiled` node. Nodes that do the same work share one.

A kernel is a procedure `(arguments, first task, end task, scratch)`. `arguments` points to one
word for each tensor's address and then one for each symbol; `scratch` belongs to the thread.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from graphc import ir
from graphc.ir import Node, Shape, Size, Symbol, Value, sizes
from graphc.ir.loop_builder import Builder
from graphc.ir.loops import POINTER, Procedure
from graphc.ir.target import Target
from graphc.passes.lower import indexed
from graphc.passes.lower.elements import Place
from graphc.passes.lower.nest import Nest
from graphc.passes.lower.schedule import Schedule
from graphc.passes.lower.tiles import TiledLoop
from graphc.passes.plan_memory import base, continued_operand
from graphc.passes.stage import Stage, unsqueezed


@dataclass
class Kernel:
    procedure: Procedure
    symbols: list[Symbol]
    tasks: Size
    # About how many vector instructions all the tasks take.
    work: Size
    scratch_bytes: int


class Launch(NamedTuple):
    kernel: Kernel
    inputs: Sequence[Value]
    outputs: Sequence[Value]
    # How many elements into the output it starts writing.
    offset: Size = 0
    # It only copies this input to the output, so it is not needed if they share a buffer.
    copies: Value | None = None
    # The bytes of a buffer of its own that it needs, passed after the outputs.
    workspace: Size = 0


class _Signature:
    """A kernel being built, with its arguments loaded."""

    def __init__(
        self, name: str, shapes: Sequence[Shape], symbols: list[Symbol], nodes: Sequence[Node]
    ) -> None:
        self.b = b = Builder(
            name, {"arguments": POINTER, "first": ir.I64, "end": ir.I64, "scratch": POINTER}
        )
        arguments, _, _, self.scratch = b.parameters
        self.places = [
            Place(b.load(arguments, POINTER, at), shape) for at, shape in enumerate(shapes)
        ]
        self.symbols = symbols
        for at, symbol in enumerate(symbols, len(shapes)):
            b.symbols[symbol] = b.load(arguments, ir.I64, at)
            b.symbols[symbol].name = symbol.name
        b.procedure.comment = ", ".join(
            dict.fromkeys(node.origin.op for node in nodes if node.origin)
        )

    def tasks(self, count: Size) -> Iterator[Size]:
        first, end = (self.b.symbol(x, signed=False) for x in self.b.parameters[1:3])
        return (
            iter([0])
            if count == 1
            else self.b.loop(first, end, limit=count, never_empty=True, name="task")
        )

    def finish(self, tasks: Size, work: Size, scratch_bytes: int = 0) -> Kernel:
        return Kernel(self.b.procedure, self.symbols, tasks, work, scratch_bytes)


class Kernels:
    def __init__(self, target: Target) -> None:
        self.target = target
        self._by_key: dict[Any, Kernel] = {}
        self._overwrites: dict[Any, bool] = {}

    def __iter__(self) -> Iterator[Kernel]:
        return iter(self._by_key.values())

    def _signature(self, stem: str, nodes: Sequence[Node], shapes: Sequence[Shape]) -> _Signature:
        symbols = sizes.symbols_in(tuple(shapes)).union(*(node.symbols() for node in nodes))
        return _Signature(f"{stem}_{len(self._by_key)}", shapes, sizes.in_order(symbols), nodes)

    def _kernel(self, key: Any, build: Callable[[], Kernel]) -> Kernel:
        if key not in self._by_key:
            self._by_key[key] = build()
        return self._by_key[key]

    def launches(self, node: Node) -> list[Launch]:
        (body,) = node.regions
        if node.primitive is ir.TILED:
            loop = TiledLoop(node, self.target)
            return [
                Launch(self._kernel(loop.key, lambda: self._tiled(loop)), loop.inputs, node.results)
            ]
        last, inside = body.nodes[-1], set(body.nodes)
        if last.primitive is ir.CONCAT:
            return self._concat(node, last, inside)
        if last.primitive not in (ir.SCATTER, ir.SCAN, ir.ARGSORT):
            stage = Stage(body, body.results)
            return [
                Launch(
                    self._nest(stage, [x.shape for x in node.results]), stage.inputs, node.results
                )
            ]
        operands = last.operands[last.primitive is ir.SCATTER :]
        stage = Stage(body, operands, inside)
        key = (last.primitive, *last.attributes.values(), last.result.type, stage.key)
        kernel = self._kernel(key, lambda: self._indexed(last, stage))
        workspace = last.result.size * indexed.SORT_WORDS * 8 * (last.primitive is ir.ARGSORT)
        start = (
            [self._write(node, last.operands[0], inside)] if last.primitive is ir.SCATTER else []
        )
        return [*start, Launch(kernel, stage.inputs, node.results, workspace=workspace)]

    def _write(self, node: Node, piece: Value, inside: set[Node], offset: Size = 0) -> Launch:
        """Compute `piece` into its part of the node's result."""
        stage = Stage(node.regions[0], [piece], inside)
        copies = base(piece) if offset == 0 and base(piece) is continued_operand(node, 0) else None
        return Launch(
            self._nest(stage, [node.result.shape]), stage.inputs, node.results, offset, copies
        )

    def _concat(self, node: Node, concat: Node, inside: set[Node]) -> list[Launch]:
        launches = []
        offset: Size = 0
        for piece in concat.operands:
            launches.append(self._write(node, piece, inside, offset))
            offset += sizes.product(piece.shape[concat["axis"] :])
        return launches

    def _nest(self, stage: Stage, containers: Sequence[Shape]) -> Kernel:
        """`containers` are the shapes of the tensors that the outputs are written into."""
        # No offset depends on a container's first size.
        containers = [
            (*x.shape[:1], *shape[1:]) for x, shape in zip(stage.outputs, containers, strict=True)
        ]

        def build() -> Kernel:
            written = [
                sizes.linearize(unsqueezed(stage.kept, x.shape), shape)
                for x, shape in zip(stage.outputs, containers, strict=True)
            ]
            schedule = Schedule(
                stage, self.target, stage.shape, stage.reduced_shape, written, self.target.threads
            )
            stem = stage.reduction.primitive.name if stage.reduction else schedule.kind
            k = self._signature(stem, stage.nodes, [*(x.shape for x in stage.inputs), *containers])
            nest = Nest(
                k.b,
                schedule,
                dict(zip(stage.inputs, k.places, strict=False)),
                k.places[len(stage.inputs) :],
                k.scratch,
            )
            for task in k.tasks(schedule.tasks):
                nest.emit(task)
            return k.finish(schedule.tasks, schedule.work, schedule.scratch_bytes)

        return self._kernel((stage.key, *containers), build)

    def _tiled(self, loop: TiledLoop) -> Kernel:
        tensors = [*loop.inputs, *loop.outputs]
        nodes = [node for stage in loop.stages for node in stage.nodes]
        k = self._signature("rows", nodes, [x.shape for x in tensors])
        for task in k.tasks(loop.tasks):
            loop.emit(k.b, dict(zip(tensors, k.places, strict=True)), k.scratch, task)
        return k.finish(loop.tasks, loop.work, loop.scratch_bytes)

    def _indexed(self, node: Node, stage: Stage) -> Kernel:
        is_sort = node.primitive is ir.ARGSORT
        shapes = [*(x.shape for x in stage.inputs), node.result.shape, *[()] * is_sort]
        k = self._signature(node.primitive.name, [*stage.nodes, node], shapes)
        places, output = (
            dict(zip(stage.inputs, k.places, strict=False)),
            k.places[len(stage.inputs)],
        )
        if is_sort:
            rows = sizes.product(node.result.shape[:-1])
            for row in k.tasks(rows):
                indexed.argsort(k.b, node, places, output, k.places[-1].pointer, row)
            return k.finish(rows, node.result.size * 100)
        count, emit = (
            (indexed.scatter_tasks, indexed.scatter)
            if node.primitive is ir.SCATTER
            else (indexed.scan_tasks, indexed.scan)
        )
        for task in k.tasks(count(node, self.target)):
            emit(k.b, node, self.target, places, output, task)
        return k.finish(count(node, self.target), stage.outputs[0].size)

    def can_overwrite(self, node: Node, source: Value, position: int) -> bool:
        """Whether a fused node's result can take the memory of an input that nothing else needs."""
        (body,) = node.regions
        last = body.nodes[-1]
        if last.primitive in (ir.CONCAT, ir.SCATTER):
            is_reread = (
                last.primitive is ir.SCATTER and source in Stage(body, last.operands[1:]).inputs
            )
            return source is continued_operand(node, position) and not is_reread
        if last.primitive in (ir.SCAN, ir.ARGSORT):
            return False
        stage = Stage(body, body.results)
        key = (stage.key, stage.inputs.index(source), position)
        if key not in self._overwrites:
            self._overwrites[key] = stage.can_overwrite(source, position)
        return self._overwrites[key]
