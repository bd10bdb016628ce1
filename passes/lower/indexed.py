"""The loops of scatter and scan, which go through their elements in order."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from graphc import ir
from graphc.ir import Node, Size, Value, sizes
from graphc.ir.loop_builder import Builder
from graphc.ir.loops import Var
from graphc.ir.reductions import identity_of
from graphc.ir.target import Target
from graphc.passes.lower import arithmetic
from graphc.passes.lower.elements import Elements, Place
from graphc.passes.lower.vectors import vector_loop
from graphc.passes.stage import Index
from graphc.passes.tuning import lanes_for

# Updates to one place must stay in order, so a scatter's tasks are bands of this many vectors.
_BAND = 16


def _split(node: Node, axis: int, target: Target) -> tuple[ir.Shape, Size, int]:
    """The axes from `axis` on, their elements, and the lanes that cover those."""
    trailing = node.result.shape[axis:]
    count = sizes.product(trailing)
    return trailing, count, lanes_for(target, node.result.dtype, count)


def scatter_tasks(node: Node, target: Target) -> Size:
    _, count, lanes = _split(node, len(node.operands) - 2, target)
    return sizes.ceil_div(count, _BAND * lanes)


def scatter(
    b: Builder, node: Node, target: Target, places: Mapping[Value, Place], output: Place, task: Size
) -> None:
    """`output` already holds the operand."""
    x, updates, *indices = node.operands
    trailing, count, lanes = _split(node, len(indices), target)
    band = task * _BAND, sizes.minimum(task * _BAND + _BAND, sizes.ceil_div(count, lanes))
    for position in b.loop(0, indices[0].size):
        outer = tuple(sizes.delinearize(position, indices[0].shape))
        picked, valid = Elements(b, places).positions(indices, x.shape, outer)
        with b.when(valid):
            for column, mask in vector_loop(b, band, count, lanes, always_masked=False):
                inner = sizes.delinearize(column, trailing)
                value = Elements(b, places, mask).at(updates, (*outer, *inner))
                update(node, output, (*picked, *inner), value, mask)


def update(scatter: Node, output: Place, index: Index, value: Var, mask: Var | None) -> None:
    dtype, combine = scatter.result.dtype, scatter["combine"]
    if combine != "set":
        value = arithmetic.COMBINERS[combine](value, output.load(dtype, index, mask))
    output.store(dtype, index, value, mask)


def scan_tasks(node: Node, target: Target) -> Size:
    _, count, lanes = _split(node, node["axis"] + 1, target)
    return sizes.product(node.result.shape[: node["axis"]]) * sizes.ceil_div(count, lanes)


def scan(
    b: Builder, node: Node, target: Target, places: Mapping[Value, Place], output: Place, task: Size
) -> None:
    (x,), axis = node.operands, node["axis"]
    trailing, count, lanes = _split(node, axis + 1, target)
    *outer, vector = sizes.delinearize(task, (*x.shape[:axis], sizes.ceil_div(count, lanes)))
    column = b.below(vector, sizes.ceil_div(count, lanes)) * lanes + b.lane(lanes)
    line = (*outer, *sizes.delinearize(column, trailing))
    scan_line(b, node, places, output, line, b.is_below(column, count), lanes)


def scan_start(b: Builder, node: Node, lanes: int = 1) -> Var:
    """Adding -0.0 leaves even the sign of a zero as it is."""
    dtype, combine = arithmetic.register_dtype(node.result.dtype), node["combine"]
    return b.constant(-0.0 if combine == "add" else identity_of(combine, dtype), dtype, lanes)


def scan_line(
    b: Builder,
    node: Node,
    places: Mapping[Value, Place],
    output: Place,
    line: Sequence[Size],
    mask: Var | None = None,
    lanes: int = 1,
) -> None:
    """`line` is an index without the scanned axis."""
    (x,), axis, total = node.operands, node["axis"], [scan_start(b, node, lanes)]
    for position in b.loop(0, x.shape[axis], total, name="k"):
        index = (*line[:axis], position, *line[axis:])
        term = Elements(b, places, mask).at(x, index)
        combined = arithmetic.COMBINERS[node["combine"]](term, total[0])
        total[0] = arithmetic.rounded(combined, x.dtype)
        output.store(x.dtype, index, total[0], mask)
