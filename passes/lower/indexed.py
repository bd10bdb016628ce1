"""The loops of scatter, scan and argsort, which go through their elements in order."""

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
# A sort keeps two keys and one position for each element beside its result.
SORT_WORDS = 3
# The length of the runs that a sort starts from.
_RUN = 32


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


def sort_key(x: Var) -> Var:
    """An i64 that orders as `x` does, with NaN last and the two zeros equal."""
    if x.dtype.kind != "f":
        return x.convert(ir.I64) ^ -(2**63) if x.dtype == ir.U64 else x.convert(ir.I64)
    bits = (x + 0.0).convert(ir.F64).bitcast(ir.I64)
    return x.builder.select(x.differs(x), 2**63 - 1, bits ^ ((bits >> 63) & (2**63 - 1)))


def argsort(
    b: Builder,
    node: Node,
    target: Target,
    places: Mapping[Value, Place],
    output: Place,
    workspace: Var,
    row: Size,
) -> None:
    """One row: short runs are sorted by counting, then merged. No inner loop has a branch."""
    (x,) = node.operands
    count = x.shape[-1]
    outer = sizes.delinearize(row, x.shape[:-1])
    result = b.address(output.pointer, ir.I64, row * count)
    keys, other_keys, other_order = (
        b.address(workspace, ir.I64, (row * SORT_WORDS + part) * count)
        for part in range(SORT_WORDS)
    )
    passes = _count_passes(b, count)
    # The passes alternate between two arrays. Start so that the last one fills the result.
    odd = b.index(passes % 2).differs(0)
    order, spare_order = b.select(odd, other_order, result), b.select(odd, result, other_order)
    arrays = [keys, order, other_keys, spare_order]
    lanes = lanes_for(target, ir.I64, count)
    vectors = 0, sizes.ceil_div(count, lanes)
    for i, mask in vector_loop(b, vectors, count, lanes, always_masked=True):
        b.store(other_keys, i, sort_key(Elements(b, places, mask).at(x, (*outer, i))), mask)
    for run in b.loop(0, sizes.ceil_div(count, _RUN)):
        _sort_run(b, arrays, run * _RUN, sizes.minimum(run * _RUN + _RUN, count), lanes)
    for level in b.loop(0, passes, arrays, name="level"):
        width = b.symbol(b.apply("shift_left", _RUN, b.index(level)), name="width")
        for pair in b.loop(0, sizes.ceil_div(count, 2 * width)):
            _merge(b, arrays, 2 * pair * width, width, count)
        arrays[:] = arrays[2:] + arrays[:2]


def _count_passes(b: Builder, count: Size) -> Size:
    if isinstance(count, int):
        return ((count - 1) // _RUN).bit_length()
    passes = [b.constant(0, ir.I64)]
    for level in b.loop(0, 48, passes):
        passes[0] += (b.apply("shift_left", _RUN, b.index(level)) < b.index(count)).convert(ir.I64)
    return b.symbol(passes[0])


def _sort_run(b: Builder, arrays: list[Var], start: Size, end: Size, lanes: int) -> None:
    """An element's place is the number of those that go before it."""
    keys, order, unsorted, _ = arrays
    for vector in b.loop(0, sizes.ceil_div(end - start, lanes)):
        i = start + vector * lanes + b.lane(lanes)
        mask = b.is_below(i, end)
        mine, place = b.load(unsorted, ir.I64, i, mask), [b.splat(b.index(start), lanes)]
        for j in b.loop(start, end, place, name="j"):
            other = b.load(unsorted, ir.I64, j)
            goes_first = (other < mine) | (other.equals(mine) & (b.index(j) < b.index(i)))
            place[0] = b.select(goes_first, place[0] + 1, place[0])
        b.store(keys, b.symbol(place[0]), mine, mask)
        b.store(order, b.symbol(place[0]), b.index(i), mask)


def _merge(b: Builder, arrays: list[Var], start: Size, width: Size, count: Size) -> None:
    """From both ends at once: each step waits for the last one's loads, but the ends overlap."""
    keys, order, new_keys, new_order = arrays
    first, middle, end = (b.index(sizes.minimum(start + n * width, count)) for n in range(3))
    heads = [first, middle, middle - 1, end - 1]

    def key_at(head: Var) -> Var:
        return b.load(keys, ir.I64, b.symbol(head))

    def take(to: Var, from_left: Var, left: Var, right: Var) -> None:
        # Arithmetic, because LLVM would turn a select into a branch that nothing can predict.
        source = b.symbol(right + (left - right) * from_left.convert(ir.I64))
        b.store(new_keys, b.symbol(to), b.load(keys, ir.I64, source))
        b.store(new_order, b.symbol(to), b.load(order, ir.I64, source))

    for i in b.loop(0, b.symbol((end - first + 1) >> 1), heads):
        left, right, last_left, last_right = heads
        is_less = key_at(left) <= key_at(b.minimum(right, end - 1))
        is_greater = key_at(b.maximum(last_left, first)) > key_at(last_right)
        front = (left < middle) & ((end <= right) | is_less)
        back = (first <= last_left) & ((last_right < middle) | is_greater)
        take(first + b.index(i), front, left, right)
        take(end - 1 - b.index(i), back, last_left, last_right)
        ahead, behind = front.convert(ir.I64), back.convert(ir.I64)
        heads[:] = left + ahead, right + 1 - ahead, last_left - behind, last_right - 1 + behind
