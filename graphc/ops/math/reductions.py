"""Reductions, running totals and the positions of extremes."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from graphc import ir
from graphc.graph.registry import INDICES, OpDef, op
from graphc.graph.shapes import TensorShape, unknown_shape
from graphc.graph.tensor import Operation
from graphc.ir import Value
from graphc.ir import complex as cx
from graphc.ops.arrays.shapes import expect_countable
from graphc.ops.basic import first_input_shape
from graphc.ops.math.elementwise import truncated_quotient
from graphc.ops.math.numerics import in_float32, is_finite

Reducer = Callable[[Value, list[int], bool], Value]


def _axes(indices: Value, rank: int) -> list[int]:
    if indices.rank > 1:
        raise ir.ShapeError(f"the axes must be a scalar or a vector, not of rank {indices.rank}")
    return sorted({ir.normalize_axis(axis, rank) for axis in ir.to_constant(indices).flat})


def _one_axis(axis: Value, rank: int) -> int:
    return ir.normalize_axis(ir.to_constant(ir.expect_rank(axis, 0, "the axis")).item(), rank)


def _rank_if_kept(op: Operation) -> list[TensorShape]:
    return [unknown_shape(op.inputs[0].shape.rank if op.attributes["keep_dims"] else None)]


def _rank_less_one(op: Operation) -> list[TensorShape]:
    rank = op.inputs[0].shape.rank
    return [unknown_shape(rank - 1 if rank else None)]


def _reduction(name: str, allowed: frozenset[ir.DType], reducer: Reducer, type: str = "T") -> OpDef:
    def lower(input: Value, reduction_indices: Value, *, keep_dims: bool = False) -> Value:
        axes = _axes(reduction_indices, input.rank)
        return in_float32(lambda x: reducer(x, axes, keep_dims))(input)

    return op(
        name, f"{type}, Tidx -> {type}", T=allowed, Tidx=INDICES, fallback_shapes=_rank_if_kept
    )(lower)


def _mean(x: Value, axes: list[int], keepdims: bool) -> Value:
    count = ir.sizes.product(x.shape[axis] for axis in axes)
    if x.dtype in ir.INEXACT:
        return ir.reduce_sum(x, axes, keepdims) / count
    wide = ir.U64 if x.dtype in ir.UNSIGNED else ir.I64
    total = ir.reduce_sum(ir.convert(x, wide), axes, keepdims)
    return ir.convert(truncated_quotient(total, ir.from_size(count, wide)), x.dtype)


def _euclidean_norm(x: Value, axes: list[int], keepdims: bool) -> Value:
    squares = ir.reduce_sum(x * cx.conj(x), axes, keepdims)
    inexact = squares if x.dtype in ir.INEXACT else ir.convert(squares, ir.F64)
    return ir.convert(ir.sqrt(inexact), x.dtype)


Sum = _reduction("Sum", ir.NUMBERS, ir.reduce_sum)
Prod = _reduction("Prod", ir.NUMBERS, lambda x, axes, keep: ir.reduce(x, "mul", axes, keep))
Max = _reduction("Max", ir.REALS, ir.reduce_max)
Min = _reduction("Min", ir.REALS, ir.reduce_min)
Mean = _reduction("Mean", ir.NUMBERS, _mean)
EuclideanNorm = _reduction("EuclideanNorm", ir.NUMBERS, _euclidean_norm)
Any = _reduction("Any", ir.ANY, ir.reduce_max, "bool")
All = _reduction("All", ir.ANY, ir.reduce_min, "bool")


def position_of_extreme(x: Value, combine: str, axis: int, dtype: ir.DType) -> Value:
    """The first position of the "maximum" or "minimum" along an axis. NaN never wins."""
    if x.dtype in ir.FLOATS:
        x = ir.select(ir.is_nan(x), ir.reductions.identity_of(combine, x.dtype), x)
    # Narrow positions fill a vector's lanes as the elements do.
    counter = ir.I32 if ir.sizes.at_most(x.shape[axis], np.iinfo(ir.I32).max) else ir.I64
    is_extreme = ir.equal(x, ir.reduce(x, combine, [axis], keepdims=True))
    positions = ir.select(is_extreme, ir.iota(x.shape, axis, counter), np.iinfo(counter).max)
    return ir.convert(ir.reduce_min(positions, [axis]), dtype)


def _argument_of(name: str, combine: str) -> OpDef:
    def lower(input: Value, dimension: Value, *, output_type: ir.DType = ir.I64) -> Value:
        axis = _one_axis(dimension, input.rank)
        ir.require_at_most(1, input.shape[axis], f"Reduction axis {axis} is empty")
        expect_countable([input.shape[axis] - 1], output_type)
        return position_of_extreme(input, combine, axis, output_type)

    return op(
        name,
        "T, Tidx -> output_type",
        T=ir.REALS | {ir.BOOL},
        Tidx=INDICES | {ir.I16},
        output_type=INDICES | {ir.I16, ir.U16},
        differentiable=False,
        fallback_shapes=_rank_less_one,
    )(lower)


ArgMax = _argument_of("ArgMax", "maximum")
ArgMin = _argument_of("ArgMin", "minimum")


def _running(name: str, combine: str) -> OpDef:
    @in_float32
    def lower(x: Value, axis: Value, *, exclusive: bool = False, reverse: bool = False) -> Value:
        return ir.cumulative(x, combine, _one_axis(axis, x.rank), exclusive, reverse)

    return op(name, "T, Tidx -> T", T=ir.NUMBERS, Tidx=INDICES, fallback_shapes=first_input_shape)(
        lower
    )


Cumsum = _running("Cumsum", "add")
Cumprod = _running("Cumprod", "mul")


def _log_add_exp(x: Value, y: Value) -> Value:
    larger = ir.maximum(x, y)
    gap = ir.select(is_finite(larger), ir.minimum(x, y) - larger, -np.inf)
    return larger + ir.log1p(ir.exp(gap))


@op(
    "CumulativeLogsumexp",
    "T, Tidx -> T",
    T=ir.FLOATS,
    Tidx=INDICES,
    fallback_shapes=first_input_shape,
)
@in_float32
def CumulativeLogsumexp(
    x: Value, axis: Value, *, exclusive: bool = False, reverse: bool = False
) -> Value:
    """No one shift keeps every prefix in range, so each pass joins spans of twice the length."""
    along = _one_axis(axis, x.rank)
    flipped = [along] if reverse else []
    positions = ir.iota([x.shape[along]])

    def shifted(x: Value, distance: Value) -> Value:
        inside = ir.iota(x.shape, along) >= distance
        return ir.select(inside, ir.take(x, positions - distance, along), -np.inf)

    x, one = ir.reverse(x, flipped), ir.constant(1, ir.I64)
    _, totals = ir.while_loop(
        lambda span, _: span < x.shape[along],
        lambda span, totals: [span * 2, _log_add_exp(totals, shifted(totals, span))],
        [one, shifted(x, one) if exclusive else x],
    )
    return ir.reverse(totals, flipped)


@op(
    "BroadcastGradientArgs",
    "T, T -> T, T",
    T=INDICES,
    differentiable=False,
    ranks={"s0": 1, "s1": 1},
)
def BroadcastGradientArgs(s0: Value, s1: Value) -> list[Value]:
    """The axes to sum for each operand's gradient. They decide ranks, so sizes must be known."""
    shapes = [tuple(ir.to_constant(ir.expect_rank(s, 1, "a shape")).tolist()) for s in (s0, s1)]
    rank = len(ir.broadcast_shapes(*shapes))
    padded = [(1,) * (rank - len(shape)) + shape for shape in shapes]
    summed = [
        []
        if padded[0] == padded[1] and len(shapes[0]) == len(shapes[1])
        else [a for a, n in enumerate(shape) if n == 1]
        for shape in padded
    ]
    return [ir.constant(axes, s0.dtype) for axes in summed]
