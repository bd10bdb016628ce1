"""Ops that read a shape, or give the same elements another one."""

from __future__ import annotations

import collections
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from graphc import ir
from graphc.graph.registry import INDICES, op
from graphc.graph.shapes import TensorShape, unknown_shape
from graphc.graph.tensor import Operation
from graphc.ir import Value, sizes
from graphc.ir.checks import shape_template


def to_axis(axis: Value, rank: int) -> int:
    """An input that names one axis, counted from the front."""
    array = ir.to_constant(axis)
    if array.size != 1:
        raise ir.ShapeError(f"an axis is one number, not a tensor of shape {list(array.shape)}")
    return ir.normalize_axis(array.item(), rank)


def per_axis(value: Value, rank: int, what: str, *trailing: int) -> list[ir.Size]:
    """The integers of an input that has one for each axis, or a row of them."""
    return ir.to_integers(ir.expect_shape(value, (rank, *trailing), what))


def expect_min_rank(x: Value, rank: int, what: str) -> Value:
    if x.rank < rank:
        raise ir.ShapeError(f"{what} must have rank {rank} or more, but has rank {x.rank}")
    return x


def exact_div(size: ir.Size, divisor: ir.Size, what: str) -> ir.Size:
    ir.require_at_most(1, divisor, what + " cannot be divided by {}", divisor)
    ir.require_equal(size % divisor, 0, what + " is {}, which {} does not divide", size, divisor)
    return size // divisor


def ranked_by(*positions: int) -> Callable[[Operation], list[TensorShape]]:
    """A fallback: the results have the first input's rank, or the length of these other inputs."""

    def shapes(op: Operation) -> list[TensorShape]:
        lengths = [op.inputs[at].shape[:1].num_elements() for at in positions]
        ranks = [op.inputs[0].shape.rank, *lengths]
        return [unknown_shape(next((n for n in ranks if n is not None), None))] * len(op.outputs)

    return shapes


def expect_countable(counts: Sequence[ir.Size], dtype: ir.DType) -> None:
    """No bounds depend on this, so it is a plain check: a guard would keep nests apart."""
    most, message = np.iinfo(dtype).max, f"{{}} is too large for {dtype}"
    for n in counts:
        if isinstance(n, int):
            ir.require_at_most(n, most, message, n)
        elif dtype != ir.I64 and not sizes.at_most(n, most):
            ir.check(ir.from_size(n) <= most, message, n)


def _shape(x: Value, dtype: ir.DType) -> Value:
    expect_countable(x.shape, dtype)
    return ir.from_sizes(x.shape, dtype)


def _vectors(op: Operation) -> list[TensorShape]:
    return [TensorShape([x.shape.rank]) for x in op.inputs]


@op("Shape", "T -> out_type", out_type=INDICES, differentiable=False, fallback_shapes=_vectors)
def Shape(input: Value, *, out_type: ir.DType = ir.I32) -> Value:
    return _shape(input, out_type)


@op("ShapeN", "N*T -> N*out_type", out_type=INDICES, differentiable=False, fallback_shapes=_vectors)
def ShapeN(input: list[Value], *, out_type: ir.DType = ir.I32) -> list[Value]:
    return [_shape(x, out_type) for x in input]


@op("Size", "T -> out_type", out_type=INDICES, differentiable=False, ranks={"input": 1})
def Size(input: Value, *, out_type: ir.DType = ir.I32) -> Value:
    expect_countable([input.size], out_type)
    return ir.from_size(input.size, out_type)


@op("Rank", "T -> int32", differentiable=False, fallback_shapes=lambda op: [()])
def Rank(input: Value) -> Value:
    return ir.constant(input.rank, ir.I32)


def _nonzero_product(shape: Sequence[ir.Size]) -> ir.Size:
    return sizes.product(sizes.maximum(size, 1) for size in shape)


def _quotient(dividend: Sequence[ir.Size], divisor: Sequence[ir.Size]) -> ir.Size:
    """Of two products. Sizes that both have cancel first, as `m + n` would not once multiplied."""
    if 0 in divisor:  # An empty tensor's other sizes still say what is meant.
        return _nonzero_product(dividend) // _nonzero_product(divisor)
    above, below = collections.Counter(dividend), collections.Counter(divisor)
    return sizes.product((above - below).elements()) // sizes.product((below - above).elements())


def resolve_shape(old: Sequence[ir.Size], wanted: Sequence[ir.Size]) -> list[ir.Size]:
    """`wanted` with its -1 worked out, after checking that it holds as many elements as `old`."""
    count = sizes.product(old)
    message = "Cannot reshape a tensor with {} elements to shape " + shape_template(wanted)

    def require(a: ir.Size, b: ir.Size) -> None:
        ir.require_at_most(a, b, message, count, *wanted)

    missing = [sizes.is_negative(size) for size in wanted]
    require(sizes.total(missing), 1)
    for size in wanted:
        require(-1, size)
    if 1 in missing:
        missing = [int(flag == 1) for flag in missing]
    given = [sizes.maximum(size, 0) for size in wanted]
    factors = [size + flag for size, flag in zip(given, missing, strict=True)]
    rest = _quotient(old, factors)
    shape = [size + flag * rest for size, flag in zip(given, missing, strict=True)]
    ir.require_equal(sizes.product(shape), count, message, count, *wanted)
    return shape


@op("Reshape", "T, Tshape -> T", Tshape=INDICES, ranks={"tensor": 1})
def Reshape(tensor: Value, shape: Value) -> Value:
    if shape.rank > 1:
        raise ir.ShapeError(f"a shape is a vector, not a tensor of rank {shape.rank}")
    return ir.reshape(tensor, resolve_shape(tensor.shape, ir.to_integers(shape)))


def _one_more_axis(op: Operation) -> list[TensorShape]:
    return [unknown_shape(op.inputs[0].shape.concatenate([1]).rank)]


@op("ExpandDims", "T, Tdim -> T", Tdim=INDICES, fallback_shapes=_one_more_axis)
def ExpandDims(input: Value, dim: Value) -> Value:
    return ir.expand_dims(input, to_axis(dim, input.rank + 1))


@op("Squeeze", "T -> T")
def Squeeze(input: Value, *, squeeze_dims: Sequence[int] = ()) -> Value:
    if squeeze_dims:
        axes = {ir.normalize_axis(axis, input.rank) for axis in squeeze_dims}
    else:
        axes = {axis for axis, size in enumerate(ir.static_shape(input)) if size == 1}
    for axis in axes:
        message = f"Can not squeeze dim[{axis}], expected a dimension of 1, got {{}}"
        ir.require_equal(input.shape[axis], 1, message, input.shape[axis])
    return ir.reshape(input, [size for axis, size in enumerate(input.shape) if axis not in axes])


@op("Transpose", "T, Tperm -> T", Tperm=INDICES, fallback_shapes=ranked_by(1))
def Transpose(x: Value, perm: Value) -> Value:
    order = ir.to_constant(ir.expect_shape(perm, [x.rank], "perm"))
    return ir.transpose(x, [ir.normalize_axis(axis, x.rank) for axis in order])


@op("BroadcastTo", "T, Tidx -> T", Tidx=INDICES, ranks={"input": 0})
def BroadcastTo(input: Value, shape: Value) -> Value:
    return ir.broadcast_to(input, ir.to_shape(shape))


def _tiled_shape(op: Operation) -> list[Any]:
    """Of an input whose sizes are unknown, only no copies have a known size."""
    counts = op.inputs[1].known
    return ranked_by(1)(op) if counts is None else [[0 if n == 0 else None for n in counts.flat]]


@op("Tile", "T, Tmultiples -> T", Tmultiples=INDICES, fallback_shapes=_tiled_shape)
def Tile(input: Value, multiples: Value) -> Value:
    counts = [
        ir.non_negative(n, "a multiple") for n in per_axis(multiples, input.rank, "multiples")
    ]
    pairs = list(zip(counts, input.shape, strict=True))
    spaced = ir.expand_dims(input, *range(0, 2 * input.rank, 2))
    copies = ir.broadcast_to(spaced, [size for pair in pairs for size in pair])
    return ir.reshape(copies, [count * size for count, size in pairs])


@op("BroadcastArgs", "T, T -> T", T=INDICES)
def BroadcastArgs(s0: Value, s1: Value) -> Value:
    return ir.from_sizes(ir.broadcast_shapes(ir.to_shape(s0), ir.to_shape(s1)), s0.dtype)


def _ensured_shape(op: Operation) -> list[TensorShape]:
    return [op.inputs[0].shape.merge_with(op.attributes["shape"])]


@op("EnsureShape", "T -> T", shapes=_ensured_shape)
def EnsureShape(input: Value, *, shape: TensorShape) -> Value:
    if shape.sizes is None:
        return input
    pairs = zip(ir.expect_rank(input, len(shape), "the tensor").shape, shape.sizes, strict=True)
    return ir.expect_shape(input, [old if new is None else new for old, new in pairs], "the tensor")
