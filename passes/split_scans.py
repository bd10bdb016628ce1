"""Cuts a few long scans into many short ones, since a GPU gives each line at most one block."""

from __future__ import annotations

from graphc import ir
from graphc.ir import Node, Value, sizes
from graphc.ir.reductions import identity_of
from graphc.passes.rewrite import Rules
from graphc.passes.tuning import ceil_div, nominal

_PIECE, _MIN_PIECES, _ENOUGH_LINES = 2048, 8, 128
RULES = Rules()


@RULES.on(ir.SCAN)
def scan_in_pieces(node: Node) -> Value | None:
    """Floats are combined in another order."""
    (x,), axis, combine = node.operands, node["axis"], node["combine"]
    length, lines = x.shape[axis], nominal(sizes.product(ir.replaced(x.shape, axis)))
    if not isinstance(length, int) or length < _MIN_PIECES * _PIECE or lines >= _ENOUGH_LINES:
        return None
    if x.dtype in (ir.F16, ir.BF16):
        return None  # Each of their partial sums is rounded.
    count = ceil_div(length, _PIECE)
    padded = ir.pad_axis(x, axis, 0, count * _PIECE - length, identity_of(combine, x.dtype))
    pieces = ir.reshape(padded, ir.replaced(x.shape, axis, count, _PIECE))
    within = ir.cumulative(pieces, combine, axis + 1)
    totals = ir.slice_axis(within, axis + 1, _PIECE - 1, 1)
    before = ir.stretch_to(ir.cumulative(totals, combine, axis, exclusive=True), within.shape)
    joined = ir.reshape(ir.PRIMITIVES[combine].emit(before, within), padded.shape)
    return ir.slice_axis(joined, axis, 0, length)


def split_scans(function: ir.Function) -> None:
    RULES.apply(function)
