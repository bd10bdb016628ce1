"""Convolutions and pooling. Images have their channels first."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from graphc import ir
from graphc.ir import Shape, Size, Value, sizes
from graphc.ops.arrays.gradients import pull_back
from graphc.ops.arrays.shapes import exact_div, expect_min_rank
from graphc.ops.nn import pooling
from graphc.ops.nn.convolution import Convolution
from graphc.ops.nn.streams import positions
from graphc.ops.nn.windows import Axis, Sliding, region, tap_axes, windows
from graphc.ops.onnx import Lowering, rule
from graphc.ops.onnx.elementwise import one_of
from graphc.ops.onnx.normalization import p_norm
from graphc.ops.onnx.sizes import along, integers
from graphc.ops.precision import widen

_MAX_SPATIAL_AXES = 3


@dataclass(frozen=True)
class Geometry:
    """The attributes that all these operators have. `pads` has all the fronts, then the backs."""

    auto_pad: str = "NOTSET"
    ceil_mode: int = 0
    dilations: Sequence[int] = ()
    kernel_shape: Sequence[int] = ()
    pads: Sequence[int] = ()
    strides: Sequence[int] = ()

    def sliding(self, rank: int) -> Sliding:
        """With the padding that is stated, which automatic padding overrides."""
        one_of(self.auto_pad, "auto_pad", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER")
        spatial = rank - 2
        pads = self.pads if self.pads and self.auto_pad == "NOTSET" else [0] * (2 * spatial)
        if spatial < 1 or len(pads) != 2 * spatial:
            raise ir.ShapeError(f"an input of rank {rank} does not fit {len(pads)} pads")
        amounts = [0] * 4 + [n for axis in range(spatial) for n in pads[axis::spatial]]
        strides, dilations = ([1, 1, *(x or [1] * spatial)] for x in (self.strides, self.dilations))
        return Sliding.parse(rank, strides, "EXPLICIT", amounts, dilations)

    def axes(self, shape: Shape, widths: Sequence[Size] = ()) -> dict[int, Axis]:
        """With `ceil_mode` the last window may reach past `high`."""
        sliding, widths = self.sliding(len(shape)), widths or self.kernel_shape
        if len(widths) != len(shape) - 2:
            raise ir.ShapeError(f"a kernel of {len(widths)} axes does not fit the input")
        if self.auto_pad.startswith("SAME"):
            sliding = Sliding(sliding.strides, sliding.dilations, None)
        found = {}
        for at, width in enumerate(widths, 2):
            if self.ceil_mode and self.auto_pad == "NOTSET":
                found[at] = _rounded_up(sliding, at, shape[at], width)
                continue
            found[at] = axis = sliding.axis(at, shape[at], width)
            if self.auto_pad == "SAME_LOWER":
                found[at] = axis._replace(low=axis.high, high=axis.low)
        return found


def _rounded_up(sliding: Sliding, at: int, size: Size, width: Size) -> Axis:
    """A partial window counts, unless it would begin in the padding."""
    assert sliding.paddings is not None
    (low, high), stride, dilation = sliding.paddings[at], sliding.strides[at], sliding.dilations[at]
    ir.require_at_most(1, width, "a window must have at least one element, not {}", width)
    count = sizes.ceil_div(size + low + high - (width - 1) * dilation - 1, stride) + 1
    count -= sizes.is_negative(size + low - 1 - (count - 1) * stride)
    return Axis(ir.non_negative(count, "the number of windows"), width, stride, dilation, low, high)


def _covering(shape: Shape, axes: dict[int, Axis]) -> dict[int, Axis]:
    """`axes` with enough padding for their last windows."""

    def high(axis: Axis, size: Size) -> Size:
        end = (axis.windows - 1) * axis.stride + (axis.width - 1) * axis.dilation + 1
        return sizes.maximum(axis.high, end - size - axis.low)

    return {at: axis._replace(high=high(axis, shape[at])) for at, axis in axes.items()}


def sliding_rule(*operators: str) -> Callable[[Lowering], Lowering]:
    """For a rule that takes the attributes of `Geometry` as one, named `geometry`."""
    names = list(Geometry.__dataclass_fields__)

    def register(lower: Lowering) -> Lowering:
        @functools.wraps(lower)
        def gathered(*inputs: Value, **attributes: Any) -> Any:
            given = {name: attributes.pop(name) for name in names if name in attributes}
            return lower(*inputs, geometry=Geometry(**given), **attributes)

        rule(*operators, attributes=names)(gathered)
        return lower

    return register


def _filter(x: Value, weights: Value, geometry: Geometry) -> Value:
    """`weights` with their first two axes last, and swapped."""
    if x.rank - 2 > _MAX_SPATIAL_AXES:
        raise NotImplementedError(f"convolutions over {x.rank - 2} axes are not supported")
    weights = ir.expect_rank(weights, expect_min_rank(x, 3, "the input").rank, "the weights")
    if geometry.kernel_shape:
        shape = (*weights.shape[:2], *geometry.kernel_shape)
        weights = ir.expect_shape(weights, shape, "the weights")
    return ir.transpose(weights, [*range(2, x.rank), 1, 0])


def _biased(y: Value, bias: Value | None) -> Value:
    if bias is None:
        return y
    return y + along(ir.expect_shape(bias, y.shape[1:2], "the bias"), 1, y.rank)


@sliding_rule("Conv")
def convolve(
    x: Value, weights: Value, bias: Value | None = None, *, geometry: Geometry, group: int = 1
) -> Value:
    filter, sliding = _filter(x, weights, geometry), geometry.sliding(x.rank)
    x = ir.expect_shape(x, ir.replaced(x.shape, 1, weights.shape[1] * group), "the input")
    if geometry.auto_pad.startswith("SAME"):
        axes = geometry.axes(x.shape, filter.shape[:-2]).values()
        x = ir.pad(x, [0, 0, *(a.low for a in axes)], [0, 0, *(a.high for a in axes)])
    return _biased(Convolution(sliding, channels_first=True).convolve(x, filter), bias)


@sliding_rule("ConvTranspose")
def convolve_transposed(
    x: Value,
    weights: Value,
    bias: Value | None = None,
    *,
    geometry: Geometry,
    group: int = 1,
    output_padding: Sequence[int] = (),
    output_shape: Sequence[int] = (),
) -> Value:
    """The gradient of an unpadded convolution's input, and then the part of that which is wanted."""
    filter, stated = _filter(x, weights, geometry), geometry.sliding(x.rank)
    assert stated.paddings is not None
    spatial = x.rank - 2
    exact_div(x.shape[1], group, "the depth")
    if len(output_padding) not in (0, spatial) or 0 < len(output_shape) < spatial:
        raise ir.ShapeError("output_padding and output_shape need a size for each spatial axis")
    whole: list[Size] = [x.shape[0], weights.shape[1] * group]
    starts: list[Size] = [0, 0]
    shape = list(whole)
    for at in range(2, x.rank):
        stride, (low, high) = stated.strides[at], stated.paddings[at]
        ir.require_at_most(1, x.shape[at], "the input must not be empty")
        whole.append(
            (x.shape[at] - 1) * stride + (weights.shape[at] - 1) * stated.dilations[at] + 1
        )
        padded = whole[at] + (output_padding[at - 2] if output_padding else 0)
        start: Size = low
        size = padded - low - high
        if output_shape or geometry.auto_pad.startswith("SAME"):
            size = output_shape[at - x.rank] if output_shape else x.shape[at] * stride
            cut = sizes.maximum(padded - size, 0)
            start = cut // 2 if geometry.auto_pad == "SAME_UPPER" else cut - cut // 2
        starts.append(start)
        shape.append(ir.non_negative(size, "a size of the result"))
    unpadded = Sliding(stated.strides, stated.dilations, ((0, 0),) * x.rank)
    y = Convolution(unpadded, channels_first=True).input_gradient(tuple(whole), filter, x)
    return _biased(region(y, starts, shape), bias)


@sliding_rule("MaxPool")
def max_pool(
    x: Value, *, geometry: Geometry, storage_order: int = 0, types: Sequence[ir.DType]
) -> list[Value]:
    axes = _covering(x.shape, geometry.axes(x.shape))
    top = pooling.max_pool(x, axes)
    if len(types) == 1:
        return [top]
    order = [0, 1, *range(2, x.rank)[:: -1 if storage_order else 1]]
    places = ir.transpose(ir.convert(positions([x.shape[at] for at in order]), ir.I64), order)
    return [top, pooling.places_of_maxima(x, top, places, axes)]


def _window_sums(x: Value, axes: dict[int, Axis]) -> Value:
    return ir.reduce_sum(windows(x, _covering(x.shape, axes)), tap_axes(axes))


@sliding_rule("AveragePool")
def average_pool(x: Value, *, geometry: Geometry, count_include_pad: int = 0) -> Value:
    axes = geometry.axes(x.shape)
    if count_include_pad:
        if max(geometry.dilations, default=1) > 1 and _covering(x.shape, axes) != axes:
            # The standard's reference and ONNX Runtime disagree on whether those taps count.
            raise NotImplementedError(
                "count_include_pad with dilations and a partial window is not supported"
            )
        x = ir.pad(
            x, [0, 0, *(a.low for a in axes.values())], [0, 0, *(a.high for a in axes.values())]
        )
        axes = {at: axis._replace(low=0, high=0) for at, axis in axes.items()}
    return pooling.average_pool(x, _covering(x.shape, axes))


@sliding_rule("LpPool")
def lp_pool(x: Value, *, geometry: Geometry, p: int = 2) -> Any:
    return p_norm(x, p, lambda y: _window_sums(y, geometry.axes(x.shape)))


@rule("GlobalAveragePool")
def global_average_pool(x: Value) -> Value:
    return ir.reduce_sum(widen(x), range(2, x.rank), True) / sizes.product(x.shape[2:])


@rule("GlobalMaxPool")
def global_max_pool(x: Value) -> Value:
    return ir.reduce_max(x, range(2, x.rank), True)


@rule("GlobalLpPool")
def global_lp_pool(x: Value, *, p: int = 2) -> Any:
    return p_norm(x, p, lambda y: ir.reduce_sum(y, range(2, x.rank), True))


@sliding_rule("MaxUnpool")
def max_unpool(
    x: Value, places: Value, output_shape: Value | None = None, *, geometry: Geometry
) -> Value:
    sliding = geometry.sliding(x.rank)
    assert sliding.paddings is not None
    shape = list(x.shape[:2])
    for at, width in zip(range(2, x.rank), geometry.kernel_shape, strict=True):
        size = (x.shape[at] - 1) * sliding.strides[at] + width - sum(sliding.paddings[at])
        shape.append(ir.non_negative(size, "a size of the result"))
    if output_shape is not None:
        shape = list(ir.to_shape(output_shape))
    x, places = ir.same_shape(x, places)
    ir.check_indices(places, sizes.product(shape))
    return ir.reshape(ir.scatter(ir.zeros([sizes.product(shape)], x.dtype), [places], x), shape)


@sliding_rule("Col2Im")
def columns_to_image(x: Value, image: Value, block: Value, *, geometry: Geometry) -> Value:
    """The gradient of cutting an image into blocks."""
    widths = integers(block)
    batch, rows, _ = ir.expect_rank(x, 3, "the input").shape
    shape = (batch, exact_div(rows, sizes.product(widths), "the depth"), *ir.to_shape(image))

    def columns(image: Value) -> Value:
        axes = geometry.axes(image.shape, widths)
        taps = tap_axes(axes)
        blocks = ir.transpose(windows(image, axes), [0, 1, *taps, *(at - 1 for at in taps)])
        return ir.reshape(blocks, [batch, rows, sizes.product(a.windows for a in axes.values())])

    return pull_back(columns, ir.zeros(shape, x.dtype), x)
