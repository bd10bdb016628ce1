"""Views that change the rank: sliding windows, and the diagonals that their gradients need."""

from __future__ import annotations

import numpy as np

from graphc import ir
from graphc.ir import sizes
from graphc.ir.core import Value
from graphc.ir.errors import ShapeError
from graphc.ir.pieces import dilated, pad_axis, reverse, slice_axis
from graphc.ir.sizes import Size
from graphc.ir.types import Array, TensorType
from graphc.ir.views import expand_dims, replaced, reshape, view


def _diagonal_type(x: TensorType, first: int, second: int) -> TensorType:
    if not 0 <= first < second < len(x.shape) or x.shape[first] != x.shape[second]:
        raise ShapeError(f"axes {first} and {second} of {x} have no diagonal")
    return TensorType(x.dtype, replaced(x.shape, second))


def _diagonal_vjp(grad: Value, out: Value, x: Value, first: int, second: int) -> list[Value]:
    on_diagonal = ir.equal(ir.iota(x.shape, first), ir.iota(x.shape, second))
    return [ir.select(on_diagonal, expand_dims(grad, second), 0)]


DIAGONAL = view(
    "diagonal",
    _diagonal_type,
    lambda x, first, second: np.moveaxis(x.diagonal(0, first, second), -1, first),
    _diagonal_vjp,
    lambda index, source, first, second: [*index[:second], index[first], *index[second:]],
)


def diagonal(x: Value, first: int, second: int) -> Value:
    """The elements whose positions on two axes agree. The second axis goes."""
    return DIAGONAL.emit(x, first=first, second=second)


def _window_type(
    x: TensorType, axis: int, count: Size, width: Size, stride: int, dilation: int
) -> TensorType:
    if not 0 <= axis < len(x.shape) or stride < 1 or dilation < 1:
        raise ShapeError(
            f"no windows of stride {stride} and dilation {dilation} on axis {axis} of {x}"
        )
    size = x.shape[axis]
    if isinstance(size, int) and isinstance(count, int) and isinstance(width, int):
        last = (count - 1) * stride + (width - 1) * dilation
        if count > 0 and width > 0 and last >= size:
            raise ShapeError(f"{count} windows of {width} do not fit on axis {axis} of {x}")
    return TensorType(x.dtype, replaced(x.shape, axis, count, width))


def _window(x: Array, axis: int, count: int, width: int, stride: int, dilation: int) -> Array:
    return x.take(np.arange(count)[:, None] * stride + np.arange(width) * dilation, axis)


def _window_vjp(
    grad: Value,
    out: Value,
    x: Value,
    axis: int,
    count: Size,
    width: Size,
    stride: int,
    dilation: int,
) -> list[Value]:
    size = x.shape[axis]
    if dilation > 1:
        return [_add_windows(grad, axis, size, stride, dilation)]
    # Each phase of the stride has windows of its own, with a stride of one.
    taps = 1 if sizes.at_most(width, stride) else sizes.ceil_div(width, stride)
    grad = pad_axis(grad, axis + 1, 0, taps * stride - width)
    grad = reshape(grad, replaced(grad.shape, axis + 1, taps, stride))
    if count == 1 or (sizes.at_most(1, count) and sizes.at_most(count + 1, taps)):
        grad = ir.move_axis(grad, axis, axis + 1)  # The same sums, with fewer terms.
    steps = sizes.maximum(count + taps - 1, 0)
    phases = grad if grad.shape[axis + 1] == 1 else _add_windows(grad, axis, steps, 1, 1)
    whole = reshape(phases, replaced(x.shape, axis, steps * stride))
    whole = pad_axis(whole, axis, 0, sizes.maximum(size - steps * stride, 0))
    return [slice_axis(whole, axis, 0, size)]


def _add_windows(windows: Value, axis: int, size: Size, stride: int, dilation: int) -> Value:
    """Element i collects tap k of the window that starts at i - k * dilation."""
    count, width = windows.shape[axis : axis + 2]
    reach = (width - 1) * dilation
    padded = pad_axis(windows, axis, reach, size - dilated(count, stride), interior=stride - 1)
    taps = reverse(window(padded, axis, size, width, 1, dilation), [axis + 1])
    return ir.reduce_sum(diagonal(taps, axis + 1, axis + 2), [axis + 1])


WINDOW = view(
    "window",
    _window_type,
    _window,
    _window_vjp,
    lambda index, source, axis, count, width, stride, dilation: [
        *index[:axis],
        index[axis] * stride + index[axis + 1] * dilation,
        *index[axis + 2 :],
    ],
)


def window(
    x: Value, axis: int, count: Size, width: Size, stride: int = 1, dilation: int = 1
) -> Value:
    """Split an axis in two: `count` sliding windows, all inside `x`, of `width` taps each.

    A convolution is a `dot` of windows, and pooling is a `reduce` of them.
    """
    return WINDOW.emit(x, axis=axis, count=count, width=width, stride=stride, dilation=dilation)
