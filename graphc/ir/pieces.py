"""Taking part of a tensor, and making a tensor part of a larger one: slice, pad and concat."""

from __future__ import annotations

import builtins
from collections.abc import Sequence
from typing import Any

import numpy as np

from graphc import ir
from graphc.ir import sizes
from graphc.ir.core import Node, Operand, Primitive, Value
from graphc.ir.errors import ShapeError
from graphc.ir.sizes import Shape, Size
from graphc.ir.types import Array, TensorType
from graphc.ir.views import expand_dims, normalize_axis, replaced, reshape, splat_of, view, zeros


def _slice_type(x: TensorType, starts: Shape, shape: Shape, steps: tuple[int, ...]) -> TensorType:
    if not len(x.shape) == len(starts) == len(shape) == len(steps) or 0 in steps:
        raise ShapeError(f"a slice of {x} needs a start, a size and a non-zero step for each axis")
    for size, start, count, step in zip(x.shape, starts, shape, steps, strict=True):
        if isinstance(size, int) and isinstance(start, int) and isinstance(count, int):
            ends = (start, start + (count - 1) * step)
            if count < 0 or (count and not all(0 <= end < size for end in ends)):
                raise ShapeError(f"a slice of {count} elements from {start} is outside {x}")
    return TensorType(x.dtype, shape)


def _slice(x: Array, starts: Sequence[int], shape: Sequence[int], steps: Sequence[int]) -> Array:
    # NumPy would cut short a slice that is out of bounds. The type rule refuses it.
    _slice_type(TensorType(x.dtype, x.shape), tuple(starts), tuple(shape), tuple(steps))
    ranges = [builtins.slice(start, None, step) for start, step in zip(starts, steps, strict=True)]
    tails: Any = (*ranges, ...)
    heads: Any = (*map(builtins.slice, shape), ...)
    return np.asarray(x[tails][heads])


def _slice_vjp(
    grad: Value, out: Value, x: Value, starts: Shape, shape: Shape, steps: tuple[int, ...]
) -> list[Value]:
    grad = reverse(grad, [axis for axis, step in enumerate(steps) if step < 0])
    low: list[Size] = []
    high: list[Size] = []
    for size, start, count, step in zip(x.shape, starts, shape, steps, strict=True):
        span = dilated(count, abs(step))
        low.append(start if step > 0 else start + 1 - span)
        if isinstance(low[-1], int) and count == 0:
            low[-1] = 0
        high.append(size - low[-1] - span)
    return [pad(grad, low, high, interior=[abs(step) - 1 for step in steps])]


SLICE = view(
    "slice",
    _slice_type,
    _slice,
    _slice_vjp,
    lambda index, source, starts, shape, steps: [
        start + i * step for i, start, step in zip(index, starts, steps, strict=True)
    ],
)


def slice(
    x: Value, starts: Sequence[Size], shape: Sequence[Size], steps: Sequence[int] | None = None
) -> Value:
    """`shape[a]` elements along each axis a. The caller has made sure that they lie inside `x`."""
    steps = tuple(steps or [1] * x.rank)
    if (tuple(shape), tuple(starts), steps) == (x.shape, (0,) * x.rank, (1,) * x.rank):
        return x
    return SLICE.emit(x, starts=tuple(starts), shape=tuple(shape), steps=steps)


def slice_axis(x: Value, axis: int, start: Size, count: Size, step: int = 1) -> Value:
    axis = normalize_axis(axis, x.rank)
    starts, steps = replaced([0] * x.rank, axis, start), replaced([1] * x.rank, axis, step)
    return slice(x, starts, replaced(x.shape, axis, count), steps)


def index_axis(x: Value, axis: int, position: Size) -> Value:
    """`x` at one position of an axis, without that axis."""
    axis = normalize_axis(axis, x.rank)
    return reshape(slice_axis(x, axis, position, 1), replaced(x.shape, axis))


def reverse(x: Value, axes: Sequence[int]) -> Value:
    starts = [size - 1 if axis in axes else 0 for axis, size in enumerate(x.shape)]
    return slice(x, starts, x.shape, [-1 if axis in axes else 1 for axis in range(x.rank)])


def dilated(count: Size, step: int) -> Size:
    """The span of `count` elements that lie `step` apart."""
    return sizes.maximum((count - 1) * step + 1, 0)


def _pad_type(
    x: TensorType, fill: TensorType, low: Shape, high: Shape, interior: tuple[int, ...]
) -> TensorType:
    has_each_axis = len(x.shape) == len(low) == len(high) == len(interior)
    if fill != TensorType(x.dtype, ()) or not has_each_axis:
        raise ShapeError(f"padding {x} needs a scalar of its dtype and three amounts for each axis")
    if any(isinstance(amount, int) and amount < 0 for amount in (*low, *high, *interior)):
        raise ShapeError(f"{x} cannot be padded by a negative amount")
    axes = zip(x.shape, low, high, interior, strict=True)
    return TensorType(
        x.dtype, tuple(a + (dilated(n, gap + 1) if gap else n) + b for n, a, b, gap in axes)
    )


def _pad(x: Array, fill: Array, low: Any, high: Any, interior: Any) -> Array:
    types = TensorType(x.dtype, x.shape), TensorType(x.dtype, ())
    shape: Any = _pad_type(*types, low, high, interior).shape
    result = np.full(shape, fill, x.dtype)
    _slice(result, low, x.shape, [gap + 1 for gap in interior])[...] = x
    return result


def _pad_vjp(
    grad: Value,
    out: Value,
    x: Value,
    fill: Value,
    low: Shape,
    high: Shape,
    interior: tuple[int, ...],
) -> list[Value | None]:
    inside = slice(grad, low, x.shape, [gap + 1 for gap in interior])
    if fill.constant is not None:
        return [inside, None]
    is_fill = pad(zeros(x.shape, ir.BOOL), low, high, fill=True, interior=interior)
    return [inside, ir.reduce_sum(ir.select(is_fill, grad, 0))]


PAD = Primitive("pad", _pad_type, _pad, _pad_vjp, on_sizes=_pad)


def pad(
    x: Value,
    low: Sequence[Size],
    high: Sequence[Size],
    fill: Operand | None = None,
    interior: Sequence[int] | None = None,
) -> Value:
    """Put `fill` (zero) before, after and between the elements. No amount is negative."""
    gaps = tuple(interior or [0] * x.rank)
    if all(amount == 0 for amount in (*low, *high, *gaps)):
        return x
    value = zeros((), x.dtype) if fill is None else ir.as_value(fill, x.dtype)
    return PAD.emit(x, value, low=tuple(low), high=tuple(high), interior=gaps)


def pad_axis(
    x: Value, axis: int, low: Size, high: Size, fill: Operand | None = None, interior: int = 0
) -> Value:
    axis, none = normalize_axis(axis, x.rank), [0] * x.rank
    lows, highs, gaps = (replaced(none, axis, amount) for amount in (low, high, interior))
    return pad(x, lows, highs, fill, gaps)


def zero_padding(x: Value) -> Node | None:
    """The `pad` that makes `x`, if it fills with zeros."""
    node = x.made_by(PAD)
    return node if node is not None and splat_of(node.operands[1]) == 0 else None


def _concat_type(*parts: TensorType, axis: int) -> TensorType:
    dtype = ir.elementwise.common_dtype("concat", ir.ANY, parts)
    first = parts[0].shape
    others = {(len(x.shape), replaced(x.shape, axis)) for x in parts}
    if len(others) > 1 or not 0 <= axis < len(first):
        raise ShapeError(f"cannot join {', '.join(map(str, parts))} along axis {axis}")
    return TensorType(dtype, replaced(first, axis, sizes.total(x.shape[axis] for x in parts)))


def _concat(*parts: Array, axis: int) -> Array:
    return np.concatenate(parts, axis)


def _concat_vjp(grad: Value, out: Value, *parts: Value, axis: int) -> list[Value]:
    return split(grad, axis, [x.shape[axis] for x in parts])


CONCAT = Primitive("concat", _concat_type, _concat, _concat_vjp, on_sizes=_concat)


def concat(parts: Sequence[Value], axis: int) -> Value:
    axis = normalize_axis(axis, parts[0].rank)
    if len(parts) == 1:
        return parts[0]
    if any(x.rank != parts[0].rank for x in parts):
        raise ShapeError(f"cannot join tensors of ranks {sorted({x.rank for x in parts})}")
    shape = ir.checks.most_specific([x.shape for x in parts])
    parts = [
        ir.expect_shape(x, replaced(shape, axis, x.shape[axis]), "each joined tensor")
        for x in parts
    ]
    return CONCAT.emit(*parts, axis=axis)


def stack(parts: Sequence[Value], axis: int) -> Value:
    return concat([expand_dims(x, axis) for x in ir.same_shape(*parts)], axis)


def split(x: Value, axis: int, counts: Sequence[Size]) -> list[Value]:
    parts: list[Value] = []
    start: Size = 0
    for count in counts:
        parts.append(slice_axis(x, axis, start, count))
        start += count
    return parts
