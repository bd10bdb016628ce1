"""Operators that make tensors, or rearrange their elements."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from graphc import ir
from graphc.graph.registry import OPS
from graphc.ir import Size, Value, sizes
from graphc.ops.arrays import creation, shapes, slicing
from graphc.ops.math.matrices import diagonal_numbers
from graphc.ops.onnx import rule
from graphc.ops.onnx.elementwise import one_of
from graphc.ops.onnx.sizes import aligned, distinct_axes, integers, scalar
from graphc.ops.precision import widen

# Exporters write "to the end" as the greatest int64 or int32, or nearly. No axis is as long.
_ENDLESS = 2**31 - 2


@rule("Shape")
def shape_of(x: Value, *, start: int = 0, end: int | None = None) -> Value:
    return ir.from_sizes(x.shape[start:end])


@rule("Size")
def size_of(x: Value) -> Value:
    return ir.from_size(x.size)


@rule("ConstantOfShape")
def constant_of_shape(shape: Value, value: Value | None = None) -> Value:
    fill = ir.constant(0, ir.F32) if value is None else scalar(value)
    return ir.full(ir.to_shape(shape), fill, fill.dtype)


@rule("EyeLike")
def eye_like(x: Value, *, dtype: int = 0, k: int = 0) -> Value:
    return ir.equal(diagonal_numbers(ir.expect_rank(x, 2, "the input").shape), k)


@rule("Range")
def range_(start: Value, limit: Value, delta: Value, *, stash_type: int = 1) -> Value:
    """Unlike TensorFlow's, it is empty if the steps lead away from the limit."""
    first, end, step = (widen(scalar(x)) for x in (start, limit, delta))
    if first.dtype in ir.FLOATS:
        count = ir.to_integer(creation.range_steps(first, end, step))
    else:
        count = -((ir.to_integer(first) - ir.to_integer(end)) // ir.to_integer(step))
    ir.check(ir.not_equal(step, 0), "the step must not be zero")
    return first + ir.iota([sizes.maximum(count, 0)], dtype=first.dtype) * step


@rule("Reshape")
def reshape(x: Value, shape: Value, *, allowzero: int = 0) -> Value:
    """A 0 copies the input's size, but one that was computed from sizes is taken as it is."""
    wanted = ir.to_integers(shape)
    for axis, (old, new) in enumerate(() if allowzero else zip(x.shape, wanted, strict=False)):
        if new == 0 or sizes.bounds(new)[0] < 0:
            wanted[axis] = new + old * (1 - sizes.is_negative(new) - sizes.is_negative(-new))
    return ir.reshape(x, shapes.resolve_shape(x.shape, wanted))


@rule("Flatten")
def flatten(x: Value, *, axis: int = 1) -> Value:
    axis = axis if axis == x.rank else ir.normalize_axis(axis, x.rank)
    return ir.reshape(x, [sizes.product(x.shape[:axis]), sizes.product(x.shape[axis:])])


@rule("Squeeze")
def squeeze(x: Value, axes: Value | None = None) -> Any:
    return shapes.Squeeze.lower(x, squeeze_dims=() if axes is None else integers(axes))


@rule("Unsqueeze")
def unsqueeze(x: Value, axes: Value) -> Value:
    new = integers(axes)
    return ir.expand_dims(x, *distinct_axes(new, x.rank + len(new)))


@rule("Transpose")
def transpose(x: Value, *, perm: Sequence[int] | None = None) -> Value:
    if perm is not None and len(perm) != x.rank:
        raise ir.ShapeError(f"{perm} is not a permutation of {x.rank} axes")
    return ir.transpose(x, range(x.rank)[::-1] if perm is None else perm)


@rule("Expand")
def expand(x: Value, shape: Value) -> Value:
    x, like = aligned(x, ir.zeros(ir.to_shape(shape), ir.BOOL))
    return ir.stretch_to(x, ir.broadcast_shapes(x.shape, like.shape))


rule("Tile")(shapes.Tile.lower)


@rule("Concat")
def concat(*inputs: Value, axis: int) -> Value:
    return ir.concat(inputs, ir.normalize_axis(axis, inputs[0].rank))


@rule("Split")
def split_(
    x: Value,
    split: Value | None = None,
    *,
    axis: int = 0,
    num_outputs: int = 0,
    types: Sequence[ir.DType],
) -> Any:
    if split is None:
        size = x.shape[ir.normalize_axis(axis, x.rank)]
        part = sizes.ceil_div(size, len(types))
        split = ir.from_sizes([sizes.clamp(size - at * part, 0, part) for at in range(len(types))])
    return OPS["SplitV"].lower(x, split, ir.constant(axis), num_split=len(types))


@rule("Slice")
def slice_(
    x: Value, starts: Value, ends: Value, axes: Value | None = None, steps: Value | None = None
) -> Value:
    firsts, lasts = ir.to_integers(starts), ir.to_integers(ends)
    chosen = distinct_axes(range(len(firsts)) if axes is None else integers(axes), x.rank)
    strides = [1] * len(firsts) if steps is None else ir.to_integers(steps)
    if not len(firsts) == len(lasts) == len(chosen) == len(strides):
        raise ir.ShapeError("starts, ends, axes and steps must have one length")
    runs = [slicing.Run(0, size) for size in x.shape]
    for axis, first, last, step in zip(chosen, firsts, lasts, strides, strict=True):
        begin, end = _bound(first, -step), _bound(last, step)
        if begin is not None and not sizes.at_most(1, step):
            begin = sizes.maximum(begin, -x.shape[axis])  # Python would take nothing.
        runs[axis] = slicing.python_range(begin, end, step, x.shape[axis])
    return slicing.take_runs(x, runs)


def _bound(position: Size, direction: Size) -> Size | None:
    """None for a position beyond any axis's end in this direction."""
    if not isinstance(position, int):
        # Arithmetic on the greatest int64 would overflow.
        is_given = sizes.bounds(position)[0] < 0 and isinstance(position, ir.Symbol)
        return sizes.clamp(position, -(2**62), 2**62) if is_given else position
    if isinstance(direction, int) and abs(position) >= _ENDLESS and position * direction > 0:
        return None
    return max(min(position, 2**62), -(2**62))


@rule("Pad")
def pad(
    x: Value,
    pads: Value,
    value: Value | None = None,
    axes: Value | None = None,
    *,
    mode: str = "constant",
) -> Value:
    """A negative amount removes elements."""
    one_of(mode, "mode", "constant", "edge", "reflect", "wrap")
    chosen = distinct_axes(range(x.rank) if axes is None else integers(axes), x.rank)
    amounts = shapes.per_axis(pads, 2 * len(chosen), "pads")
    fill = None if value is None else ir.convert(scalar(value), x.dtype)
    for axis, before, after in zip(chosen, amounts, amounts[len(chosen) :], strict=False):
        head, tail = sizes.maximum(-before, 0), sizes.maximum(-after, 0)
        low, high = sizes.maximum(before, 0), sizes.maximum(after, 0)
        x = ir.pad_axis(x, axis, low, high, fill) if mode == "constant" else x
        kept = ir.non_negative(x.shape[axis] - head - tail, "a size after negative pads")
        x = ir.slice_axis(x, axis, head, kept)
        if mode != "constant" and (low != 0 or high != 0):
            ir.require_at_most(sizes.minimum(low + high, 1), kept, "an empty axis has no edge")
            x = ir.take(x, _folded(ir.iota([low + kept + high]) - low, kept, mode), axis)
    return x


def _folded(position: Value, size: Size, mode: str) -> Value:
    """Positions outside an axis, brought into it."""
    if mode == "edge":
        return ir.minimum(ir.maximum(position, 0), size - 1)
    if mode == "wrap":
        return position % size
    period = sizes.maximum(2 * size - 2, 1)
    return ir.minimum(position % period, period - position % period)


@rule("Trilu")
def triangle(x: Value, k: Value | None = None, *, upper: int = 1) -> Value:
    numbers = diagonal_numbers(shapes.expect_min_rank(x, 2, "the input").shape)
    edge = 0 if k is None else scalar(k)
    return ir.select(numbers >= edge if upper else numbers <= edge, x, ir.zeros((), x.dtype))


@rule("DepthToSpace")
def depth_to_space(x: Value, *, blocksize: int, mode: str = "DCR") -> Value:
    n, depth, h, w = ir.expect_rank(x, 4, "the input").shape
    c, b = shapes.exact_div(depth, blocksize**2, "the depth"), blocksize
    if one_of(mode, "mode", "DCR", "CRD") == "DCR":
        x = ir.transpose(ir.reshape(x, [n, b, b, c, h, w]), [0, 3, 4, 1, 5, 2])
    else:
        x = ir.transpose(ir.reshape(x, [n, c, b, b, h, w]), [0, 1, 4, 2, 5, 3])
    return ir.reshape(x, [n, c, h * b, w * b])


@rule("SpaceToDepth")
def space_to_depth(x: Value, *, blocksize: int, mode: str = "DCR") -> Value:
    n, c, *image = ir.expect_rank(x, 4, "the input").shape
    h, w = (shapes.exact_div(size, blocksize, "a side") for size in image)
    blocks = ir.reshape(x, [n, c, h, blocksize, w, blocksize])
    depth = [3, 5, 1] if one_of(mode, "mode", "DCR", "CRD") == "DCR" else [1, 3, 5]
    return ir.reshape(ir.transpose(blocks, [0, *depth, 2, 4]), [n, c * blocksize**2, h, w])


@rule("ReverseSequence")
def reverse_sequence(x: Value, lengths: Value, *, batch_axis: int = 1, time_axis: int = 0) -> Any:
    return OPS["ReverseSequence"].lower(x, lengths, seq_dim=time_axis, batch_dim=batch_axis)
