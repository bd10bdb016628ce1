"""The kernels that run a `fused` or `tiled` node. Nodes that do the same work share one."""

from __future__ import annotations

import functools
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from graphc import ir
from graphc.ir import Node, Shape, Size, Symbol, Value, sizes
from graphc.ir.loops import Procedure
from graphc.ir.target import Target
from graphc.passes.fuse_into_pads import has_margins, margins
from graphc.passes.lower import indexed
from graphc.passes.lower.elements import Place
from graphc.passes.lower.launch import Kernel, KernelBuilder, Launch, pieces_of
from graphc.passes.lower.nest import Nest
from graphc.passes.lower.schedule import Extent, Schedule
from graphc.passes.lower.sort import RowSort, workspace_words
from graphc.passes.lower.task import Task
from graphc.passes.lower.tiles import TiledLoop, row_axis, tile_shape
from graphc.passes.plan_memory import base
from graphc.passes.stage import Stage, squeezed, unsqueezed


class _Tiling(NamedTuple):
    """How a nest sits in a `tiled` node."""

    rows: Size
    tile: int
    # The reduced axis that is the rows, or None if it keeps them.
    summed: int | None
    # Whether vectors run down the rows. Then local tensors have their rows innermost.
    rows_in_lanes: bool
    # The tensors of which only the current tile exists.
    local: frozenset[Value]


def _restrict_to_tile(
    k: KernelBuilder, tiling: _Tiling, extent: Extent, local: Sequence[Place]
) -> None:
    rows, tile, summed = tiling[:3]
    start = k.b.symbol(k.first, sizes.ceil_div(rows, tile)) * tile
    count = tile if rows % tile == 0 else 1 + k.b.symbol(k.end - 1, tile, "last")
    if summed is None:
        extent.shape, extent.origin = (count, *extent.shape[1:]), (start, *extent.origin[1:])
        extent.rows_in_lanes = tiling.rows_in_lanes
    else:
        extent.reduced_shape = ir.replaced(extent.reduced_shape, summed, count)
        extent.reduced_origin = ir.replaced(extent.reduced_origin, summed, start)
        extent.accumulates = True
    for place in local:
        axis = row_axis(place.shape)
        place.shape = tile_shape(place.shape, tile)
        place.origin = ir.replaced([0] * len(place.shape), axis, start)
        place.is_flipped = tiling.rows_in_lanes


def _pads_rows(node: Node) -> bool:
    """Then its margins belong to no tile."""
    pad = node.root
    return squeezed(pad.operands[0].shape)[0] != squeezed(pad.result.shape)[0]


@functools.cache
def _standard_symbol(rank: int, signed: bool) -> Symbol:
    return Symbol("n", signed=signed)


def _standard_names(symbols: Collection[Symbol]) -> dict[Symbol, Symbol]:
    if any(x.limit is not None for x in symbols):
        return {}  # Code may count on how one bounds another.
    ranked = enumerate(sizes.in_order(symbols))
    return {x: _standard_symbol(rank, x.bounds[0] < 0) for rank, x in ranked}


class Kernels:
    """`ready` are kernels that have code already.

    The names of those `built` here end in `suffix`, and `on_built` gets each as it is made.
    """

    def __init__(
        self,
        target: Target,
        ready: Mapping[Any, Kernel] | None = None,
        suffix: str = "",
        on_built: Callable[[Procedure], None] = lambda procedure: None,
    ) -> None:
        self.target = target
        self.built: dict[Any, Kernel] = {}
        self._ready, self._suffix, self._on_built = ready or {}, suffix, on_built
        # In standard symbols, as are those above; and in the function's own.
        self._by_key: dict[Any, Kernel] = {}
        self._launched: dict[Any, Kernel] = {}

    def __iter__(self) -> Iterator[Kernel]:
        return iter(self._by_key.values())

    def _name(self, stem: str) -> str:
        return f"{stem}_{len(self._by_key)}{self._suffix}"

    def _kernel(self, key: Any, build: Callable[[], Kernel]) -> Kernel:
        """Keys that differ only in the names of their symbols get one procedure."""
        if key not in self._launched:
            names = _standard_names(sizes.symbols_in(key))
            standard = sizes.substitute(key, names)
            kernel = self._by_key.get(standard) or self._ready.get(standard)
            if kernel is None:
                kernel = self.built[standard] = build().renamed(names)
                self._on_built(kernel.procedure)
            self._by_key[standard] = kernel
            self._launched[key] = kernel.renamed({new: old for old, new in names.items()})
        return self._launched[key]

    def launches(self, node: Node, tiling: _Tiling | None = None) -> list[Launch]:
        if node.primitive is ir.TILED:
            return self._tiled(node)
        (body,) = node.regions
        last, inside = body.nodes[-1], set(body.nodes)
        if last.primitive is ir.CONCAT:
            return [self._write(node, x, inside, offset, tiling) for x, offset in pieces_of(last)]
        if has_margins(node):
            offset = sizes.linearize(last["low"], last.result.shape)
            inner = self._write(node, last.operands[0], inside, offset, tiling)
            is_apart = tiling is not None and _pads_rows(node)
            return [inner] if is_apart else [inner, *self._margins(last, node.results, tiling)]
        if last.primitive is ir.SCATTER:
            copy = self._write(node, last.operands[0], inside, 0, None)
            return [copy, self._indexed(node, last.operands[1:])]
        if last.primitive in (ir.SCAN, ir.ARGSORT):
            return [self._indexed(node, last.operands)]
        outputs = last.operands if last.primitive is ir.PARTIALS else body.results
        stage = Stage(body, outputs, inside)
        return [self._nest(stage, node.results, [x.shape for x in stage.outputs], tiling)]

    def _write(
        self, node: Node, piece: Value, inside: set[Node], offset: Size, tiling: _Tiling | None
    ) -> Launch:
        """Compute `piece` into its part of the node's result."""
        stage = Stage(node.regions[0], [piece], inside)
        # No offset depends on the result's first size.
        launch = self._nest(stage, node.results, [piece.shape[:1] + node.result.shape[1:]], tiling)
        launch.offset = offset
        launch.copies = None if base(piece).node in inside else base(piece)
        return launch

    def _margins(self, pad: Node, outputs: Sequence[Value], tiling: _Tiling | None) -> list[Launch]:
        launches = []
        for shape, offset in margins(pad):
            with ir.building(region := ir.Region(), pad.origin):
                stage = Stage(region, [ir.stretch_to(pad.operands[1], shape)])
            launches.append(self._nest(stage, outputs, [shape[:1] + pad.result.shape[1:]], tiling))
            launches[-1].offset = offset
        return launches

    def _nest(
        self,
        stage: Stage,
        outputs: Sequence[Value],
        containers: Sequence[Shape],
        tiling: _Tiling | None,
    ) -> Launch:
        """`containers` are the shapes of the tensors that the stage writes into."""
        is_local = tuple(x in (tiling.local if tiling else ()) for x in (*stage.inputs, *outputs))
        key = (stage.key, *containers, tiling and tiling[:-1], is_local)
        kernel = self._kernel(key, lambda: self._build_nest(stage, containers, tiling, is_local))
        return Launch(kernel, stage.inputs, outputs, stage.picks)

    def _build_nest(
        self,
        example: Stage,
        containers: Sequence[Shape],
        tiling: _Tiling | None,
        is_local: Sequence[bool],
    ) -> Kernel:
        stage, picks = example.generalized()
        shapes = [*(x.shape for x in stage.inputs), *containers]
        stem = stage.reduction.primitive.name if stage.reduction else "map"
        k = KernelBuilder(self._name(stem), stage.nodes, shapes, picks)
        k.b.converts_float16 = self.target.converts_float16
        k.b.cheap_masks = self.target.cheap_masks
        places = list(map(Place, k.pointers, shapes))
        extent = Extent.whole(stage)
        if tiling is not None:
            local = [place for place, chosen in zip(places, is_local, strict=True) if chosen]
            _restrict_to_tile(k, tiling, extent, local)
        inputs, outputs = dict(zip(stage.inputs, places, strict=False)), places[len(stage.inputs) :]
        reads = [
            replace(x, offset=inputs[x.source].offset(x.index)) if x.source and tiling else x
            for x in stage.reads
            if not x.is_rare
        ]
        written = [
            place.offset(unsqueezed(stage.kept, x.shape))
            for x, place in zip(stage.outputs, outputs, strict=True)
        ]
        threads = 1 if tiling else self.target.threads
        schedule = Schedule(stage, self.target, extent, reads, written, threads)
        numbers = k.b.loop(0, schedule.tasks, name="block") if tiling else k.tasks(schedule.tasks)
        for number in numbers:
            Nest(k.b, Task(k.b, schedule, number), inputs, outputs, k.scratch).emit()
        return k.finish(schedule.tasks, schedule.work, schedule.scratch_bytes)

    def _tiled(self, node: Node) -> list[Launch]:
        (region,) = node.regions
        made = frozenset(x for member in region.nodes for x in member.results)
        local = made.difference(region.results)
        tilings = (
            _Tiling(node["rows"], node["tile"], summed, node["rows_in_lanes"], local)
            for summed in node["summed"]
        )
        loop = TiledLoop(node, list(map(self.launches, region.nodes, tilings)))

        def build() -> Kernel:
            tensors = [*loop.inputs, *loop.outputs]
            k = KernelBuilder(self._name("rows"), [node], [x.shape for x in tensors], straight=True)
            pointers = dict(zip(tensors, k.pointers, strict=True))
            for task in k.tasks(loop.tasks):
                loop.emit(k.b, self.target, pointers, k.scratch, task)
            kernel = k.finish(loop.tasks, loop.work, loop.scratch_bytes)
            return replace(kernel, growing_scratch=loop.growing)

        launches = [Launch(self._kernel(loop.key, build), loop.inputs, node.results)]
        for inner, result in zip(region.results, node.results, strict=True):
            if inner.node is not None and has_margins(inner.node) and _pads_rows(inner.node):
                launches += self._margins(inner.node.root, [result], None)
        return launches

    def _indexed(self, fused: Node, operands: Sequence[Value]) -> Launch:
        (body,) = fused.regions
        node, example = body.nodes[-1], Stage(body, operands)
        is_sort = node.primitive is ir.ARGSORT

        def build() -> Kernel:
            shapes = [*(x.shape for x in example.inputs), node.result.shape, *[()] * is_sort]
            k = KernelBuilder(self._name(node.primitive.name), [*example.nodes, node], shapes)
            places = list(map(Place, k.pointers, shapes))
            inputs = dict(zip(example.inputs, places, strict=False))
            output = places[len(example.inputs)]
            if is_sort:
                rows = sizes.product(node.result.shape[:-1])
                for row in k.tasks(rows):
                    sort = RowSort(k.b, node, self.target, output.pointer, k.pointers[-1], row)
                    sort.emit(inputs)
                return k.finish(rows, node.result.size * 50)
            count, emit = (
                (indexed.scatter_tasks, indexed.scatter)
                if node.primitive is ir.SCATTER
                else (indexed.scan_tasks, indexed.scan)
            )
            for task in k.tasks(count(node, self.target)):
                emit(k.b, node, self.target, inputs, output, task)
            return k.finish(count(node, self.target), operands[0].size)

        work = node.primitive, *node.attributes.values(), node.result.type
        key = (*work, example.key, *example.picks)
        workspace = 8 * node.result.size * workspace_words(node) if is_sort else 0
        return Launch(self._kernel(key, build), example.inputs, fused.results, workspace=workspace)
