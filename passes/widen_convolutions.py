"""A convolution with too few output channels to fill a vector computes neighbouring pixels together.

They become the channels of one pixel, under a wider filter that holds a shifted copy for each. The
zeros beside the copies would spread a NaN or an infinity over the group, so the result is mended.
"""

from __future__ import annotations

import numpy as np

from graphc import ir
from graphc.ir import Node, Value
from graphc.ir.reductions import dot_labels
from graphc.ir.target import Target
from graphc.passes.rewrite import Rules
from graphc.passes.tuning import ceil_div

# With fewer channels, vectors along the input's channels do better.
_LEAST_FEATURES = 3
# How much wider the filter may get before its zeros cost what full vectors save.
_GROWTH = 1.5


def _banded(filter: ir.Array, group: int) -> ir.Array:
    """`[rows, taps, channels, features]` with `group` times the features, and the taps for all."""
    margins = ([(0, 0), (at, group - 1 - at), (0, 0), (0, 0)] for at in range(group))
    return np.concatenate([np.pad(filter, x) for x in margins], axis=-1)


def widen_convolutions(function: ir.Function, target: Target) -> None:
    rules = Rules()

    @rules.on(ir.DOT)
    def widen(node: Node) -> Value | None:
        (windows, filter), (left, right, result) = node.operands, dot_labels(node["spec"])
        rows = windows.made_by(ir.WINDOW)
        columns = rows and rows.operands[0].made_by(ir.WINDOW)
        if rows is None or columns is None or filter.constant is None or filter.dtype != ir.F32:
            return None
        if (rows["axis"], columns["axis"], windows.rank, filter.rank) != (1, 2, 6, 4):
            return None
        n, x, i, y, j, c, f = *left, right[-1]
        if f in left or (right, result) != (i + j + c + f, n + x + y + f):
            return None
        (_, taps, _, features), width = filter.constant.shape, columns["count"]
        group = target.vector_bytes // filter.dtype.itemsize // max(features, 1)
        is_dense = columns["stride"] == columns["dilation"] == 1
        if not (is_dense and isinstance(width, int) and features >= _LEAST_FEATURES):
            return None
        if not 2 <= group <= width // 4 or taps + group - 1 > _GROWTH * taps:
            return None
        image, count = columns.operands[0], ceil_div(width, group)
        if count * group > width:
            image = ir.pad(image, [0] * 4, [0, 0, count * group - width, 0])
        wide = ir.window(image, 2, count, taps + group - 1, group)
        wide = ir.window(wide, 1, rows["count"], rows["width"], rows["stride"], rows["dilation"])
        product = ir.dot(wide, ir.constant(_banded(filter.constant, group)), node["spec"])
        pixels = ir.reshape(product, [*product.shape[:2], count * group, features])
        guess = ir.slice(pixels, [0] * 4, [*product.shape[:2], width, features])
        return ir.MEND.emit(guess, windows, filter, spec=node["spec"])

    rules.apply(function)
