"""The helper ops in gradient graphs that TensorFlow wrote. graphc's own gradients need none."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence

from graphc import ir
from graphc.graph.registry import INDICES, OpDef, op
from graphc.ir import Size, Value
from graphc.ops.arrays.padding import margins, mirror_pad
from graphc.ops.arrays.segments import reduce_gathered
from graphc.ops.arrays.shapes import expect_min_rank, to_axis
from graphc.ops.arrays.slicing import Masks, strided_slice


def pull_back(forward: Callable[[Value], Value], x: Value, grad: Value) -> Value:
    """The gradient for `x`, from that for `forward(x)`."""
    x = ir.stand_in(x, x)
    y = forward(x)
    (found,) = ir.gradients([y], [ir.expect_shape(grad, y.shape, "the gradient")], [x], stop=[x])
    return ir.zeros_like(x) if found is None else found


def _transposed(linear: Callable[[Value], Value], shape: Sequence[Size], grad: Value) -> Value:
    """The gradient of a linear function, which is the same at every input of this shape."""
    return pull_back(linear, ir.zeros(shape, grad.dtype), grad)


@op("StridedSliceGrad", "Index, Index, Index, Index, T -> T", T=ir.INEXACT, Index=INDICES)
def StridedSliceGrad(
    shape: Value,
    begin: Value,
    end: Value,
    strides: Value,
    dy: Value,
    *,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
) -> Value:
    masks = Masks(begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask)
    return _transposed(
        lambda x: strided_slice(x, begin, end, strides, masks), ir.to_shape(shape), dy
    )


@op("MirrorPadGrad", "T, Tpaddings -> T", T=ir.INEXACT, Tpaddings=INDICES)
def MirrorPadGrad(input: Value, paddings: Value, *, mode: str) -> Value:
    low, high = margins(paddings, input.rank)
    shape = [
        ir.non_negative(size - before - after, "an unpadded size")
        for size, before, after in zip(input.shape, low, high, strict=True)
    ]
    return _transposed(lambda x: mirror_pad(x, low, high, mode), shape, input)


def _sparse_segment_gradient(kind: str) -> OpDef:
    @op(
        f"SparseSegment{kind}Grad",
        "T, Tidx, Tsegmentids, int32 -> T",
        T=ir.FLOATS,
        Tidx=INDICES,
        Tsegmentids=INDICES,
    )
    def lower(grad: Value, indices: Value, segment_ids: Value, output_dim0: Value) -> Value:
        count, *row = expect_min_rank(grad, 1, "grad").shape
        shape = (ir.to_size(output_dim0), *row)
        return _transposed(
            lambda x: reduce_gathered(x, indices, segment_ids, kind, count), shape, grad
        )

    return lower


SPARSE_SEGMENT_GRADIENTS = [_sparse_segment_gradient(kind) for kind in ("Sum", "Mean", "SqrtN")]


@op("ConcatOffset", "int32, N*shape_type -> N*shape_type", shape_type=INDICES)
def ConcatOffset(concat_dim: Value, shape: list[Value]) -> list[Value]:
    shapes = [ir.to_shape(x) for x in ir.same_shape(*shape)]
    origin = [0] * len(shapes[0])
    axis = to_axis(concat_dim, len(origin))
    starts: list[Size] = [0, *itertools.accumulate(sizes[axis] for sizes in shapes[:-1])]
    return [ir.from_sizes(ir.replaced(origin, axis, start), shape[0].dtype) for start in starts]
