"""Makes one GPU kernel of a chain of nests over the same rows: softmax, normalisation, attention.

A chain becomes a `tiled` node. Its `rows` are the leading axes that all its nests share, and a
block takes `tile` positions of the last of those. What the nests pass on lies at `places` in
`bytes` of shared memory, as far as there is room; the rest becomes results. Nests that are all
small need share no axis: one block runs them, which saves their launches.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, field

from graphc import ir
from graphc.ir import Node, Region, Value, sizes
from graphc.passes.grouping import (
    Timeline,
    group_node,
    latest_first,
    regions_of_nests,
)
from graphc.passes.heap import Heap
from graphc.passes.stage import STANDALONE, Stage, squeezed
from graphc.passes.tuning import ceil_div, nominal, round_up

# Shared memory for a chain's tensors. A product's panels take most of the rest.
_LOCAL_BYTES, _ALIGNMENT = 56 << 10, 16
# The elements that are worth a block, and the fewest to make do with if blocks would be few.
_TILE_ELEMENTS, _LEAST_ELEMENTS, _ENOUGH_BLOCKS = 4096, 512, 256
# The work on a row that one block may always do, and that which it may if there are enough rows.
_SHORT_ROW, _LONG_ROW, _ENOUGH_ROWS = 1 << 13, 1 << 18, 64
# A product with more terms and more columns than this needs larger tiles than a chain has.
_NARROW, _PRODUCT_ROWS = 128, 16
# A product with fewer rows, columns or terms than this is a plain reduction.
_MIN_EXTENT = 8
# A kernel takes at most 512 arguments, and LLVM slows down on long ones.
_MAX_TENSORS, _MAX_NESTS = 400, 24
# The depth of a chain that nothing can join.
_CLOSED = -1


def product_axes(stage: Stage) -> list[list[int]]:
    """The kept axes that both operands have, those of only the first, and of only the second."""
    first, second = (sizes.symbols_in(index) for _, index in stage.terms(stage.kept, stage.reduced))
    return [
        [axis for axis, symbol in enumerate(stage.kept) if symbol in symbols]
        for symbols in (first & second, first - second, second - first)
    ]


def matrix_sizes(stage: Stage) -> tuple[int, int] | None:
    """About how many terms and columns a stage has, if it is worth treating as a matrix product."""
    if not stage.is_product or stage.reduced_dtype not in ir.FLOATS or stage.words is not None:
        return None
    groups = sorted(product_axes(stage)[1:], key=lambda axes: axes[-1:])
    rows, columns = (nominal(sizes.product(stage.shape[axis] for axis in x)) for x in groups)
    terms = nominal(sizes.product(stage.reduced_shape))
    return (terms, columns) if min(rows, columns, terms) >= _MIN_EXTENT else None


@dataclass(eq=False)
class _Chain:
    nodes: list[Node]
    stages: list[Stage] = field(default_factory=list)
    # How many leading axes may be its rows. With none, one block does it all.
    depth: int = _CLOSED


def group_rows(function: ir.Function) -> None:
    for region in regions_of_nests(function):
        _group(region, set(function.updates.values()))


def _group(region: Region, updates: set[Value]) -> None:
    timeline: Timeline[_Chain] = Timeline()
    for node in region.nodes:
        is_update = not updates.isdisjoint(node.results)
        if is_update or (stage := _stage_of(node)) is None:
            timeline.start_with(_Chain([node]), node, is_update)
        elif not _join(timeline, node, stage):
            timeline.start_with(_Chain([node], [stage], _own_depth(stage)), node, is_update)
    escaping = timeline.crossing(lambda chain: chain.nodes).union(region.results)
    region.nodes = [_build(x, escaping) if x.nodes[1:] else x.nodes[0] for x in timeline.in_order()]


def _join(timeline: Timeline[_Chain], node: Node, stage: Stage) -> bool:
    needs, has_symbols = timeline.makers_of(node.inputs), bool(node.symbols())
    for group in latest_first(needs):
        chain, passed = group.content, {x for x in stage.inputs if timeline.makers.get(x) is group}
        depth = _depth_with(chain, stage, passed)
        if depth != _CLOSED and timeline.join(group, needs, has_symbols=has_symbols):
            chain.nodes.append(node)
            chain.stages.append(stage)
            chain.depth = depth
            timeline.credit(group, node.results)
            return True
    return False


def _stage_of(node: Node) -> Stage | None:
    if node.primitive is not ir.FUSED or node.root.primitive in STANDALONE:
        return None
    # The host may follow a counter or a condition, but only if that has a nest of its own.
    is_control = any(x.dtype in ir.BITS and not x.rank for x in node.results)
    (body,) = node.regions
    return None if is_control or node.result.size == 0 else Stage(body, body.results)


def _own_depth(stage: Stage) -> int:
    if (matrix := matrix_sizes(stage)) is None:
        return len(stage.shape)
    return len(stage.shape) - 1 if min(matrix) <= _NARROW else _CLOSED


def _depth_with(chain: _Chain, stage: Stage, passed: set[Value]) -> int:
    """How many leading axes are left as rows if `stage` joins: it reads only its own of those."""
    stages, depth = [*chain.stages, stage], min(chain.depth, _own_depth(stage))
    tensors = sum(len(x.inputs) + len(x.outputs) for x in stages)
    if depth == _CLOSED or len(stages) > _MAX_NESTS or tensors > _MAX_TENSORS:
        return _CLOSED
    own = list(zip(stage.kept, stage.shape, strict=True))
    for read in stage.reads:
        if read.source is not None and read.source in passed:
            axes = [(i, n) for i, n in zip(read.index, read.source.shape, strict=True) if n != 1]
            depth = next((at for at in range(depth) if axes[at] != own[at]), depth)
    return depth if all(_suits(x, depth) for x in stages) else _CLOSED


def _suits(stage: Stage, depth: int) -> bool:
    """Whether a row has a fixed size, and is not too much for one block."""
    row, rows = sizes.product(stage.shape[depth:]), nominal(sizes.product(stage.shape[:depth]))
    work = row * sizes.product(stage.reduced_shape)
    most = _LONG_ROW if rows >= _ENOUGH_ROWS else _SHORT_ROW
    return isinstance(row, int) and sizes.at_most(work, most)


def _row_elements(stage: Stage, depth: int) -> int:
    """The results that a row has, or the terms, where those are not a product's."""
    terms = () if matrix_sizes(stage) else stage.reduced_shape
    return nominal(sizes.product(stage.shape[depth:] + terms))


def _choose_tile(chain: _Chain) -> tuple[int, int]:
    """The depth and the tile. Short axes become part of the rows, so that blocks have enough to do."""
    depth, shape = chain.depth, chain.stages[0].shape
    if not depth:
        return 0, 1

    def widest(depth: int) -> int:
        return max(_row_elements(x, depth) for x in chain.stages)

    while depth > 1 and isinstance(shape[depth - 1], int) and widest(depth - 1) <= _LEAST_ELEMENTS:
        depth -= 1
    tile = 1 << max(_TILE_ELEMENTS // widest(depth), 1).bit_length() - 1
    rows = nominal(sizes.product(shape[:depth]))
    while tile > 1 and rows < tile * _ENOUGH_BLOCKS and tile * widest(depth) > _LEAST_ELEMENTS:
        tile //= 2
    for stage in chain.stages:
        if matrix := matrix_sizes(stage):
            tile = max(tile, ceil_div(_PRODUCT_ROWS * matrix[1], _row_elements(stage, depth)))
    return depth, int(min(tile, sizes.bounds(shape[depth - 1])[1]))


def _place_locals(
    chain: _Chain, escaping: set[Value], depth: int, tile: int
) -> dict[Value, tuple[int, int]]:
    """The start and the length of each tensor that stays in shared memory."""
    heap, held = Heap(), dict[Value, tuple[int, int]]()
    last_use = {x: stage for stage in chain.stages for x in stage.inputs}
    for node, stage in zip(chain.nodes, chain.stages, strict=True):
        dying = [x for x in stage.inputs if x in held and last_use[x] is stage]
        for position, x in enumerate(node.results):
            row = math.prod(map(nominal, squeezed(x.shape)[depth:]))
            size = round_up(tile * row * x.dtype.itemsize, _ALIGNMENT)
            if x in escaping:
                continue
            if old := next((y for y in dying if stage.can_overwrite(y, position)), None):
                held[x] = held[old]
                dying.remove(old)
            elif (start := heap.take(size)) + size <= _LOCAL_BYTES:
                held[x] = start, size
            else:
                heap.release(start, size)
        for x in dying:
            heap.release(*held[x])
    return held


def _build(chain: _Chain, escaping: set[Value]) -> Node:
    depth, tile = _choose_tile(chain)
    held = _place_locals(chain, escaping, depth, tile)
    rows = chain.stages[0].shape[:depth]
    if rows and any(map(matrix_sizes, chain.stages)) and sizes.at_most(2 * tile, rows[-1]):
        # Each tile loads a product's other operand again, so taller ones are better if they fit.
        taller = _place_locals(chain, escaping, depth, 2 * tile)
        if len(taller) == len(held) and nominal(sizes.product(rows)) >= 2 * tile * _ENOUGH_BLOCKS:
            held, tile = taller, 2 * tile
    results = [x for node in chain.nodes for x in node.results if x not in held]
    places = tuple(start for start, _ in held.values())
    room = max(map(sum, held.values()), default=0)
    return group_node(
        ir.TILED, chain.nodes, results, rows=rows, tile=tile, places=places, bytes=room
    )
