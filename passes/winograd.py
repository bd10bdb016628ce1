"""Winograd's minimal filtering for 3x3 and 5x5 convolutions of stride 1, and their filters' gradients.

A 6x6 patch and the filter are each transformed, multiplied at 36 points, and transformed back to
4x4 or 2x2 outputs: 4 or 2.8 times fewer multiplications. Every step is a `dot`, so the rest of the
compiler needs to know nothing of it.

This changes float results: rounding errors are a few times those of the direct sum. A NaN or an
infinity would reach all the outputs of its patch, so those are mended. A filter's gradient is not:
its taps sum the whole image, and so hold that NaN already, but for a pixel on the border.
"""

from __future__ import annotations

import functools
from dataclasses import dataclass

import numpy as np
from numpy.polynomial import polynomial

from graphc import ir
from graphc.ir import Node, Value
from graphc.ir.reductions import dot_labels
from graphc.ir.target import Target
from graphc.passes.rewrite import Rules
from graphc.passes.tuning import ceil_div, nominal

# With infinity, the six points. These keep the transforms' entries close to 1, and errors small.
_POINTS = (0.0, 2 / 3, -2 / 3, 1.5, -1.5)
_PATCH = len(_POINTS) + 1
# A transform's short products run this much slower than the main one.
_TRANSFORM_COST = 2
# The least saving that is worth the extra code and memory.
_GAIN = 1.3


def _evaluation(degree: int) -> ir.Array:
    """Takes a polynomial's coefficients to its values at the points."""
    return np.vstack([np.vander(_POINTS, degree, increasing=True), np.eye(degree)[-1]])


@functools.cache
def _matrices(taps: int) -> tuple[ir.Array, ir.Array, ir.Array]:
    """The transforms of a patch, a filter and an output tile, each with the points as its rows."""
    others = [[q for q in _POINTS if q != p] for p in _POINTS]
    patch = np.array(
        [
            *([*polynomial.polyfromroots(rest), 0] for rest in others),
            polynomial.polyfromroots(_POINTS),
        ]
    )
    scales = [*(np.prod(np.subtract(p, rest)) for p, rest in zip(_POINTS, others, strict=True)), 1]
    return patch, _evaluation(taps) / np.array(scales)[:, None], _evaluation(_PATCH + 1 - taps)


@dataclass
class _Convolution:
    """The windows of a padded `[batch, height, width, channels]` image."""

    image: Value
    height: int
    width: int
    taps: int
    # Whether the transformed tensors' first axis takes in the rows of tiles, for smaller tiles.
    by_rows: bool = False

    def __post_init__(self) -> None:
        self.step = _PATCH + 1 - self.taps
        self.down, self.across = (ceil_div(size, self.step) for size in (self.height, self.width))
        self.patch, self.filter, self.output = (
            ir.constant(x, self.image.dtype) for x in _matrices(self.taps)
        )

    def pays(self, features: int, filter_cost: int) -> bool:
        batch, channels = nominal(self.image.shape[0]), nominal(self.image.shape[3])
        transforms = _PATCH * (_PATCH + self.step) * (_PATCH * channels + self.step * features)
        each_tile = _PATCH**2 * channels * features + _TRANSFORM_COST * transforms
        cost = (
            batch * self.down * self.across * each_tile
            + filter_cost * _PATCH**2 * channels * features
        )
        return _GAIN * cost < batch * self.height * self.width * self.taps**2 * channels * features

    def _rows(self, x: Value) -> Value:
        """`[n, rows, ...]` as `[n * rows, 1, ...]`, if it goes by rows."""
        return ir.reshape(x, [x.shape[0] * x.shape[1], 1, *x.shape[2:]]) if self.by_rows else x

    def _whole_tiles(self, x: Value, margin: int) -> Value:
        wanted = [tiles * self.step + margin for tiles in (self.down, self.across)]
        x = ir.slice(
            x, [0] * 4, [x.shape[0], self.height + margin, self.width + margin, x.shape[3]]
        )
        return ir.pad(x, [0] * 4, [0, wanted[0] - x.shape[1], wanted[1] - x.shape[2], 0])

    def patches(self) -> Value:
        bands = ir.window(
            self._whole_tiles(self.image, self.taps - 1), 1, self.down, _PATCH, self.step
        )
        half = ir.dot(self.patch, self._rows(bands), "ai,nuiwc->nuawc")
        return ir.dot(
            self.patch, ir.window(half, 3, self.across, _PATCH, self.step), "bj,nuavjc->nabuvc"
        )

    def apply(self, filter: Value) -> Value:
        points = ir.dot(self.filter, ir.dot(self.filter, filter, "ai,ijcf->ajcf"), "bj,ajcf->abcf")
        products = ir.dot(self.patches(), points, "nabuvc,abcf->nabuvf")
        half = ir.dot(self.output, products, "ax,nabuvf->nuxvbf")
        tiles = ir.dot(self.output, half, "by,nuxvbf->nuxvyf")
        batch, features = self.image.shape[0], filter.shape[3]
        whole = ir.reshape(tiles, [batch, self.down * self.step, self.across * self.step, features])
        return ir.slice(whole, [0] * 4, [batch, self.height, self.width, features])

    def filter_gradient(self, grad: Value) -> Value:
        batch, features = grad.shape[0], grad.shape[3]
        tiles = ir.reshape(
            self._whole_tiles(grad, 0),
            [batch, self.down, self.step, self.across, self.step, features],
        )
        half = ir.dot(self.output, self._rows(tiles), "ax,nuxvyf->nuavyf")
        products = ir.dot(self.output, half, "by,nuavyf->nabuvf")
        points = ir.dot(self.patches(), products, "nabuvc,nabuvf->abcf")
        return ir.dot(self.filter, ir.dot(self.filter, points, "ai,abcf->ibcf"), "bj,ibcf->ijcf")


def _match(windows: Value, target: Target) -> _Convolution | None:
    rows = windows.made_by(ir.WINDOW)
    columns = rows and rows.operands[0].made_by(ir.WINDOW)
    if (
        rows is None
        or columns is None
        or (rows["axis"], columns["axis"], windows.rank) != (1, 2, 6)
    ):
        return None
    _, height, taps, width, other_taps, channels = windows.shape
    is_dense = all(node["stride"] == node["dilation"] == 1 for node in (rows, columns))
    if not (
        is_dense and taps == other_taps and taps in (3, 5) and windows.dtype in (ir.F32, ir.F64)
    ):
        return None
    if not (isinstance(height, int) and isinstance(width, int) and isinstance(channels, int)):
        return None
    convolution = _Convolution(columns.operands[0], height, width, nominal(taps))
    image_bytes = (
        convolution.down * convolution.across * _PATCH**2 * channels * windows.dtype.itemsize
    )
    convolution.by_rows = (
        image_bytes > target.l2_bytes // 2 or nominal(windows.shape[0]) < 2 * target.threads
    )
    return convolution


def use_winograd(function: ir.Function, target: Target) -> None:
    rules = Rules()

    @rules.on(ir.DOT)
    def transform_convolution(node: Node) -> Value | None:
        (windows, other), (left, right, result) = node.operands, dot_labels(node["spec"])
        convolution = _match(windows, target)
        new_labels = set(right) - set(left)
        if convolution is None or len(new_labels) != 1:
            return None
        n, x, i, y, j, c, f = *left, *new_labels
        filter_labels, image_labels = i + j + c + f, n + x + y + f
        features = nominal(other.shape[right.index(f)])
        # Reading the transformed filter costs about as much as using it on this many tiles.
        if not convolution.pays(features, filter_cost=8 if other.constant is not None else 24):
            return None
        for given, wanted, compute in [
            (filter_labels, image_labels, convolution.apply),
            (image_labels, filter_labels, convolution.filter_gradient),
        ]:
            if (sorted(right), sorted(result)) == (sorted(given), sorted(wanted)):
                answer = compute(ir.transpose(other, list(map(right.index, given))))
                answer = ir.transpose(answer, list(map(wanted.index, result)))
                if wanted == filter_labels:
                    return answer
                return ir.MEND.emit(answer, windows, other, spec=node["spec"])
        return None

    rules.apply(function)
