"""Reductions over sliding windows, and the windows themselves as patches."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

from graphc import ir
from graphc.graph.registry import INDICES, OpDef, op
from graphc.ir import Operand, Size, Value, sizes
from graphc.ops.arrays.gradients import pull_back
from graphc.ops.nn.streams import positions
from graphc.ops.nn.windows import Axis, Sliding, is_channels_first, tap_axes, windows
from graphc.ops.precision import widen


def _lowest(x: Value) -> Any:
    return ir.types.limits(x.dtype)[0]


def _least_at_maximum(taps: Value, top: Value, numbers: Value, axes: Sequence[int]) -> Value:
    """For each window, the least of `numbers` among the taps that equal its maximum."""
    never = ir.types.limits(numbers.dtype)[1]
    return ir.reduce_min(ir.select(taps < ir.expand_dims(top, *axes), never, numbers), axes)


def _first_maximum(taps: Value, axes: Sequence[int]) -> Value:
    """The maximum along `axes`. Where several taps tie, only the first gets the gradient."""

    def rule(grads: list[Value], outputs: list[Value], inputs: list[Value]) -> list[Value]:
        shape = [size if a in axes else 1 for a, size in enumerate(inputs[0].shape)]
        order = ir.reshape(ir.iota([sizes.product(shape)], 0, ir.I32), shape)
        first = _least_at_maximum(inputs[0], outputs[0], order, axes)
        is_first = ir.equal(order, ir.expand_dims(first, *axes))
        return [ir.select(is_first, ir.expand_dims(grads[0], *axes), 0)]

    return ir.with_derivative([ir.reduce_max(taps, axes)], [taps], rule)[0]


def _axes(
    rank: int,
    shape: Sequence[Size],
    ksize: Sequence[Size],
    strides: Sequence[int],
    padding: str,
    explicit: Sequence[int] = (),
    data_format: str | None = None,
) -> dict[int, Axis]:
    """`ksize` and `strides` are in the order of the input's axes, so its layout changes nothing."""
    if data_format is not None:
        is_channels_first(data_format, rank)
    axes = Sliding.parse(rank, strides, padding, explicit).over(shape, ksize)
    if explicit and not all(
        sizes.at_most(max(pad), ksize[a] - 1)
        for a, pad in enumerate(zip(explicit[::2], explicit[1::2], strict=True))
    ):
        raise ir.ShapeError("explicit padding must be narrower than the window")
    return axes


def max_pool(x: Value, axes: dict[int, Axis]) -> Value:
    return _first_maximum(windows(x, axes, _lowest(x)), tap_axes(axes))


def places_of_maxima(x: Value, top: Value, places: Value, axes: dict[int, Axis]) -> Value:
    """For each window, the least of `places` at which `x` has the window's maximum, `top`."""
    places = windows(ir.views.stretch_to(places, x.shape), axes, ir.types.limits(places.dtype)[1])
    return _least_at_maximum(windows(x, axes, _lowest(x)), top, places, tap_axes(axes))


def average_pool(x: Value, axes: dict[int, Axis]) -> Value:
    """Padding does not count."""
    wide = widen(x)
    total = ir.reduce_sum(windows(wide, axes), tap_axes(axes))
    count: Operand = sizes.product(axis.width for axis in axes.values())
    if any(axis.low != 0 or axis.high != 0 for axis in axes.values()):
        ones = ir.full([n if a in axes else 1 for a, n in enumerate(x.shape)], 1, wide.dtype)
        count = ir.reduce_sum(windows(ones, axes), tap_axes(axes))
    return ir.convert(total / count, x.dtype)


def _max_pool_ops(name: str, rank: int, layout: str, input_type: str) -> OpDef:
    ranks = dict.fromkeys(["input", "orig_input", "orig_output", "grad"], rank)

    @op(name, "T -> T", T=ir.REALS, ranks=ranks)
    def forward(
        input: Value,
        *,
        ksize: Sequence[int],
        strides: Sequence[int],
        padding: str,
        explicit_paddings: Sequence[int] = (),
        data_format: str = layout,
    ) -> Value:
        return max_pool(
            input, _axes(rank, input.shape, ksize, strides, padding, explicit_paddings, data_format)
        )

    @op(f"{name}Grad", f"{input_type}, {input_type}, T -> T", T=ir.FLOATS, ranks=ranks)
    def gradient(
        orig_input: Value,
        orig_output: Value,
        grad: Value,
        *,
        ksize: Sequence[int],
        strides: Sequence[int],
        padding: str,
        explicit_paddings: Sequence[int] = (),
        data_format: str = layout,
    ) -> Value:
        axes = _axes(
            rank, orig_input.shape, ksize, strides, padding, explicit_paddings, data_format
        )
        return pull_back(
            functools.partial(max_pool, axes=axes), ir.convert(orig_input, grad.dtype), grad
        )

    return forward


def _average_pool_ops(name: str, rank: int, layout: str) -> OpDef:
    @op(name, "T -> T", T=ir.FLOATS, ranks={"value": rank})
    def forward(
        value: Value,
        *,
        ksize: Sequence[int],
        strides: Sequence[int],
        padding: str,
        data_format: str = layout,
    ) -> Value:
        return average_pool(
            value, _axes(rank, value.shape, ksize, strides, padding, (), data_format)
        )

    @op(f"{name}Grad", "int32, T -> T", T=ir.FLOATS, ranks={"orig_input_shape": 1, "grad": rank})
    def gradient(
        orig_input_shape: Value,
        grad: Value,
        *,
        ksize: Sequence[int],
        strides: Sequence[int],
        padding: str,
        data_format: str = layout,
    ) -> Value:
        shape = ir.to_shape(ir.expect_shape(orig_input_shape, [rank], "orig_input_shape"))
        axes = _axes(rank, shape, ksize, strides, padding, (), data_format)
        return pull_back(
            functools.partial(average_pool, axes=axes), ir.zeros(shape, grad.dtype), grad
        )

    return forward


MaxPool = _max_pool_ops("MaxPool", 4, "NHWC", "T")
MaxPool3D = _max_pool_ops("MaxPool3D", 5, "NDHWC", "TInput")
AvgPool = _average_pool_ops("AvgPool", 4, "NHWC")
AvgPool3D = _average_pool_ops("AvgPool3D", 5, "NDHWC")


@op("MaxPoolV2", "T, int32, int32 -> T", T=ir.REALS, ranks={"input": 4})
def MaxPoolV2(
    input: Value, ksize: Value, strides: Value, *, padding: str, data_format: str = "NHWC"
) -> Value:
    widths, steps = (ir.to_constant(x).ravel().tolist() for x in (ksize, strides))
    return max_pool(input, _axes(4, input.shape, widths, steps, padding, (), data_format))


@op("MaxPoolGradV2", "T, T, T, int32, int32 -> T", T=ir.FLOATS)
def MaxPoolGradV2(
    orig_input: Value,
    orig_output: Value,
    grad: Value,
    ksize: Value,
    strides: Value,
    *,
    padding: str,
    data_format: str = "NHWC",
) -> Value:
    forward = functools.partial(
        MaxPoolV2.lower, ksize=ksize, strides=strides, padding=padding, data_format=data_format
    )
    return pull_back(forward, orig_input, grad)


@op("MaxPoolWithArgmax", "T -> T, Targmax", T=ir.REALS, Targmax=INDICES, ranks={"input": 4})
def MaxPoolWithArgmax(
    input: Value,
    *,
    ksize: Sequence[int],
    strides: Sequence[int],
    padding: str,
    Targmax: ir.DType = ir.I64,
    include_batch_in_index: bool = False,
) -> list[Value]:
    axes = _axes(4, input.shape, ksize, strides, padding)
    top = max_pool(input, axes)
    places = ir.convert(positions(input.shape[0 if include_batch_in_index else 1 :]), Targmax)
    return [top, places_of_maxima(input, top, places, axes)]


@op(
    "MaxPoolGradWithArgmax",
    "T, T, Targmax -> T",
    T=ir.REALS,
    Targmax=INDICES,
    ranks={"input": 4, "grad": 4, "argmax": 4},
)
def MaxPoolGradWithArgmax(
    input: Value,
    grad: Value,
    argmax: Value,
    *,
    ksize: Sequence[int],
    strides: Sequence[int],
    padding: str,
    include_batch_in_index: bool = False,
) -> Value:
    """`argmax` says where each gradient goes, so the windows' geometry is not needed."""
    grad, argmax = ir.same_shape(ir.expect_rank(grad, 4, "grad"), argmax)
    batch, *image = ir.expect_rank(input, 4, "input").shape
    ir.require_equal(batch, grad.shape[0], "the input and its gradient must have one batch size")
    shape = [input.size] if include_batch_in_index else [batch, sizes.product(image)]
    ir.check_indices(argmax, shape[-1], "argmax")
    indices = [argmax] if include_batch_in_index else [ir.iota(argmax.shape, 0), argmax]
    return ir.reshape(ir.scatter(ir.zeros(shape, grad.dtype), indices, grad, "add"), input.shape)


@op("Dilation2D", "T, T -> T", T=ir.REALS, ranks={"input": 4, "filter": 3})
def Dilation2D(
    input: Value, filter: Value, *, strides: Sequence[int], rates: Sequence[int], padding: str
) -> Value:
    sliding = Sliding.parse(4, strides, padding, (), rates)
    if not (sliding.is_still(0) and sliding.is_still(3)):
        raise ir.ShapeError("the batch and depth axes take no strides or rates")
    depth = ir.expect_rank(input, 4, "input").shape[3]
    filter = ir.expect_shape(
        filter, (*ir.expect_rank(filter, 3, "filter").shape[:2], depth), "filter"
    )
    axes = {a: sliding.axis(a, input.shape[a], filter.shape[a - 1]) for a in (1, 2)}
    is_inside = windows(ir.full([1, *input.shape[1:3], 1], True, ir.BOOL), axes)
    sums = windows(input, axes) + ir.expand_dims(filter, 0, 1, 3)
    return _first_maximum(ir.select(is_inside, sums, _lowest(input)), tap_axes(axes))


def _patches(
    x: Value,
    rank: int,
    ksizes: Sequence[int],
    strides: Sequence[int],
    rates: Sequence[int] | None,
    padding: str,
) -> Value:
    axes = Sliding.parse(rank, strides, padding, (), rates).over(x.shape, ksizes)
    if 0 in axes or rank - 1 in axes:
        raise ir.ShapeError("patches cannot span the batch or depth axes")
    taps, split = tap_axes(axes), windows(x, axes)
    places = [a for a in range(split.rank - 1) if a not in taps]
    split = ir.transpose(split, [*places, *taps, split.rank - 1])
    return ir.reshape(split, [*split.shape[: rank - 1], sizes.product(split.shape[rank - 1 :])])


@op("ExtractImagePatches", "T -> T", T=ir.NUMBERS | {ir.BOOL}, ranks={"images": 4})
def ExtractImagePatches(
    images: Value,
    *,
    ksizes: Sequence[int],
    strides: Sequence[int],
    rates: Sequence[int],
    padding: str,
) -> Value:
    return _patches(images, 4, ksizes, strides, rates, padding)


@op("ExtractVolumePatches", "T -> T", T=ir.REALS, ranks={"input": 5})
def ExtractVolumePatches(
    input: Value, *, ksizes: Sequence[int], strides: Sequence[int], padding: str
) -> Value:
    return _patches(input, 5, ksizes, strides, None, padding)
