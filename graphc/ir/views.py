"""Primitives that only rearrange elements. A kernel reads through them by changing its index."""

from __future__ import annotations

import builtins
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from graphc import ir
from graphc.ir import sizes
from graphc.ir.core import Operand, Primitive, Value
from graphc.ir.errors import ShapeError
from graphc.ir.sizes import Shape, Size
from graphc.ir.types import STRING, Array, DType, TensorType


def _view(name: str, type_rule: Any, numpy: Any, vjp: Any, reindex: Any) -> Primitive:
    return Primitive(name, type_rule, numpy, vjp, reindex, on_sizes=numpy)


def _differ(a: Size, b: Size) -> bool:
    return isinstance(a, int) and isinstance(b, int) and a != b


def replaced(items: Sequence[Any], axis: int, *new: Any) -> tuple[Any, ...]:
    """`items` with the one at `axis` replaced by any number of others."""
    return (*items[:axis], *new, *items[axis + 1 :])


def normalize_axis(axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        raise ShapeError(f"axis {axis} is out of range for rank {rank}")
    return int(axis) % rank


def _reshape_type(x: TensorType, shape: Shape) -> TensorType:
    if _differ(x.size, sizes.product(shape)):
        raise ShapeError(f"cannot reshape {x} to {list(shape)}")
    return TensorType(x.dtype, shape)


def matching_runs(old: Shape, new: Shape) -> Iterator[tuple[list[int], list[int]]]:
    """The shortest runs of axes that hold the same elements in two shapes, less axes of size 1."""
    left, right = ([axis for axis, size in enumerate(s) if size != 1] for s in (old, new))
    while left or right:
        counts = (
            (i, j)
            for i in range(1, len(left) + 1)
            for j in range(1, len(right) + 1)
            if sizes.product(old[a] for a in left[:i]) == sizes.product(new[a] for a in right[:j])
        )
        i, j = next(counts, (len(left), len(right)))
        yield left[:i], right[:j]
        left, right = left[i:], right[j:]


def reshape_index(index: Sequence[Size], source: Shape, shape: Shape) -> list[Size]:
    result: list[Size] = [0] * len(source)
    for old, new in matching_runs(source, shape):
        offset = sizes.linearize([index[a] for a in new], [shape[a] for a in new])
        for axis, position in zip(
            old, sizes.delinearize(offset, [source[a] for a in old]), strict=True
        ):
            result[axis] = position
    return result


RESHAPE = _view(
    "reshape",
    _reshape_type,
    lambda x, shape: x.reshape(shape),
    lambda g, out, x, shape: [reshape(g, x.shape)],
    reshape_index,
)


def reshape(x: Value, shape: Sequence[Size]) -> Value:
    """The caller has made sure, by `require_equal` if need be, that the element counts agree."""
    return x if x.shape == tuple(shape) else RESHAPE.emit(x, shape=tuple(shape))


def flatten(x: Value) -> Value:
    return reshape(x, [x.size])


def expand_dims(x: Value, *axes: int) -> Value:
    """Insert axes of size 1, at these positions of the result."""
    shape = list(x.shape)
    for axis in sorted(normalize_axis(axis, x.rank + len(axes)) for axis in axes):
        shape.insert(axis, 1)
    return reshape(x, shape)


def _assume_type(x: TensorType, shape: Shape) -> TensorType:
    if len(shape) != len(x.shape) or any(map(_differ, x.shape, shape)):
        raise ShapeError(f"{x} cannot have shape {list(shape)}")
    return TensorType(x.dtype, shape)


ASSUME_SHAPE = _view(
    "assume_shape",
    _assume_type,
    lambda x, shape: x.reshape(shape),
    lambda g, out, x, shape: [assume_shape(g, x.shape)],
    lambda index, source, shape: index,
)


def assume_shape(x: Value, shape: Sequence[Size]) -> Value:
    """Give `x` other expressions for the same sizes. `expect_shape` is the checked form."""
    return x if x.shape == tuple(shape) else ASSUME_SHAPE.emit(x, shape=tuple(shape))


def _broadcast_type(x: TensorType, shape: Shape) -> TensorType:
    ranks_differ = x.shape and len(x.shape) != len(shape)
    if ranks_differ or any(a != 1 and _differ(a, b) for a, b in zip(x.shape, shape, strict=False)):
        raise ShapeError(f"cannot broadcast {x} to {list(shape)}")
    return TensorType(x.dtype, shape)


def _broadcast_vjp(grad: Value, out: Value, x: Value, shape: Shape) -> list[Value]:
    split: list[Size] = []
    summed = []
    for old, new in zip(x.shape or (1,) * len(shape), shape, strict=True):
        split += [] if old == 1 else [old]
        if old != new or old == 1:  # An unknown size is 1 or `new`: this covers both.
            summed.append(len(split))
            split.append(new // old)
    return [reshape(ir.reduce_sum(reshape(grad, split), summed), x.shape)]


def _broadcast_index(index: Sequence[Size], source: Shape, shape: Shape) -> list[Size]:
    axes = zip(index, source, shape, strict=False)
    return [i if old == new else i * sizes.clamp(old - 1, 0, 1) for i, old, new in axes]


# The operand is a scalar or has the result's rank. An unknown size that turns out 1 is stretched.
BROADCAST = _view("broadcast", _broadcast_type, np.broadcast_to, _broadcast_vjp, _broadcast_index)


def stretch_to(x: Value, shape: Sequence[Size]) -> Value:
    """Broadcast to a shape that is already known to be compatible."""
    if x.rank:
        x = reshape(x, (1,) * (len(shape) - x.rank) + x.shape)
    return x if x.shape == tuple(shape) else BROADCAST.emit(x, shape=tuple(shape))


def _require_stretch(old: Shape, new: Shape, shapes: Sequence[Shape]) -> None:
    message = "Incompatible shapes: " + " vs. ".join(map(ir.checks.shape_template, shapes))
    details = [size for shape in shapes for size in shape]
    if len(old) > len(new):
        ir.require_equal(0, 1, message, *details)
    for a, b in zip(reversed(old), reversed(new), strict=False):
        if a not in (1, b):
            ir.require_equal((a - 1) * (a - b), 0, message, *details)


def broadcast_to(x: Value, shape: Sequence[Size]) -> Value:
    _require_stretch(x.shape, tuple(shape), [x.shape, tuple(shape)])
    return stretch_to(x, shape)


def broadcast_shapes(*shapes: Shape) -> Shape:
    """The shape that NumPy's broadcasting gives, with checks for what is not known yet."""
    rank = max(map(len, shapes))
    padded = [(1,) * (rank - len(shape)) + shape for shape in shapes]
    result = tuple(sizes.stretch(*column) for column in zip(*padded, strict=True))
    for shape in shapes:
        _require_stretch(shape, result, shapes)
    return result


def full(shape: Sequence[Size], fill: Operand, dtype: DType) -> Value:
    return stretch_to(ir.as_value(fill, dtype), shape)


def zeros(shape: Sequence[Size], dtype: DType) -> Value:
    return stretch_to(ir.constant(b"" if dtype == STRING else 0, dtype), shape)


def zeros_like(x: Value) -> Value:
    return zeros(x.shape, x.dtype)


def _transpose_type(x: TensorType, permutation: tuple[int, ...]) -> TensorType:
    if sorted(permutation) != list(range(len(x.shape))):
        raise ShapeError(f"{list(permutation)} is not a permutation of the axes of {x}")
    return TensorType(x.dtype, tuple(x.shape[axis] for axis in permutation))


def inverse_permutation(permutation: Sequence[int]) -> list[int]:
    return sorted(range(len(permutation)), key=permutation.__getitem__)


TRANSPOSE = _view(
    "transpose",
    _transpose_type,
    lambda x, permutation: x.transpose(permutation),
    lambda g, out, x, permutation: [transpose(g, inverse_permutation(permutation))],
    lambda index, source, permutation: [index[a] for a in inverse_permutation(permutation)],
)


def transpose(x: Value, permutation: Sequence[int]) -> Value:
    order = tuple(map(int, permutation))
    return x if order == tuple(range(x.rank)) else TRANSPOSE.emit(x, permutation=order)


def move_axis(x: Value, source: int, destination: int) -> Value:
    order = list(range(x.rank))
    moved = order.pop(normalize_axis(source, x.rank))
    order.insert(normalize_axis(destination, x.rank), moved)
    return transpose(x, order)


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
    _slice_type(
        TensorType(x.dtype, x.shape), tuple(starts), tuple(shape), tuple(steps)
    )  # in bounds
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
        span = _dilated(count, abs(step))
        low.append(start if step > 0 else start + 1 - span)
        if isinstance(low[-1], int) and count == 0:
            low[-1] = 0
        high.append(size - low[-1] - span)
    return [pad(grad, low, high, interior=[abs(step) - 1 for step in steps])]


SLICE = _view(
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


def _dilated(count: Size, step: int) -> Size:
    """The span of `count` elements that lie `step` apart."""
    return sizes.maximum((count - 1) * step + 1, 0)


def _pad_type(
    x: TensorType, fill: TensorType, low: Shape, high: Shape, interior: tuple[int, ...]
) -> TensorType:
    if fill != TensorType(x.dtype, ()) or not len(x.shape) == len(low) == len(high) == len(
        interior
    ):
        raise ShapeError(f"padding {x} needs a scalar of its dtype and three amounts for each axis")
    axes = zip(x.shape, low, high, interior, strict=True)
    return TensorType(
        x.dtype, tuple(a + (_dilated(n, gap + 1) if gap else n) + b for n, a, b, gap in axes)
    )


def _pad(x: Array, fill: Array, low: Any, high: Any, interior: Any) -> Array:
    shape: Any = _pad_type(
        TensorType(x.dtype, x.shape), TensorType(x.dtype, ()), low, high, interior
    ).shape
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
    return pad(
        x,
        replaced(none, axis, low),
        replaced(none, axis, high),
        fill,
        replaced(none, axis, interior),
    )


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


def _diagonal_type(x: TensorType, first: int, second: int) -> TensorType:
    if not 0 <= first < second < len(x.shape) or x.shape[first] != x.shape[second]:
        raise ShapeError(f"axes {first} and {second} of {x} have no diagonal")
    return TensorType(x.dtype, replaced(x.shape, second))


def _diagonal_vjp(grad: Value, out: Value, x: Value, first: int, second: int) -> list[Value]:
    on_diagonal = ir.equal(ir.iota(x.shape, first), ir.iota(x.shape, second))
    return [ir.select(on_diagonal, expand_dims(grad, second), 0)]


DIAGONAL = _view(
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
    if dilation == 1 and sizes.at_most(width, stride):  # No overlap, so nothing to sum.
        grad = pad_axis(grad, axis + 1, 0, stride - width)
        grad = reshape(grad, replaced(x.shape, axis, count * stride))
        grad = pad_axis(grad, axis, 0, sizes.maximum(size - count * stride, 0))
        return [slice_axis(grad, axis, 0, size)]
    # Element i collects tap k of the window that starts at i - k * dilation.
    reach = (width - 1) * dilation
    grad = pad_axis(grad, axis, reach, size - _dilated(count, stride), interior=stride - 1)
    taps = reverse(window(grad, axis, size, width, 1, dilation), [axis + 1])
    return [ir.reduce_sum(diagonal(taps, axis + 1, axis + 2), [axis + 1])]


WINDOW = _view(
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


def splat_of(x: Value) -> Any:
    """The one number that fills `x`, if it is a scalar constant or a broadcast of one."""
    if (node := x.made_by(BROADCAST)) is not None:
        x = node.operands[0]
    return None if x.constant is None or x.constant.size != 1 else x.constant.flat[0]
