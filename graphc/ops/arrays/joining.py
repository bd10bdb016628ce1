"""Ops that join tensors, and split them again."""

from __future__ import annotations

import functools
from collections.abc import Callable

from graphc import ir
from graphc.graph.conversion import constant_value
from graphc.graph.registry import INDICES, op
from graphc.graph.shapes import TensorShape, unknown_shape
from graphc.graph.tensor import Operation
from graphc.ir import Value, sizes
from graphc.ops.arrays.shapes import exact_div, per_axis, to_axis


def _stacked_shape(op: Operation) -> list[TensorShape]:
    shape = functools.reduce(TensorShape.merge_with, (x.shape for x in op.inputs))
    if shape.rank is None:
        return [shape]
    axis = ir.normalize_axis(op.attributes["axis"], shape.rank + 1)
    return [shape[:axis].concatenate([len(op.inputs)]).concatenate(shape[axis:])]


@op("Pack", "N*T -> T", fallback_shapes=_stacked_shape)
def Pack(values: list[Value], *, axis: int = 0) -> Value:
    return ir.stack(values, axis)


@op("Unpack", "T -> num*T")
def Unpack(value: Value, *, num: int, axis: int = 0) -> list[Value]:
    size = value.shape[ir.normalize_axis(axis, value.rank)]
    ir.require_equal(size, num, "Cannot unstack {} tensors from an axis of size {}", num, size)
    return [ir.index_axis(value, axis, position) for position in range(num)]


def _concat(values: list[Value], axis: Value) -> Value:
    if all(x.rank == 0 for x in values):
        raise ir.ShapeError("Can't concatenate scalars (use tf.stack instead)")
    return ir.concat(values, to_axis(axis, values[0].rank))


def _joined_shape(op: Operation) -> list[TensorShape]:
    """What the inputs of known rank say about the other axes."""
    shapes = [x.shape for x in op.inputs[:-1] if x.shape.rank]
    axis = constant_value(op.inputs[-1])
    if not shapes or axis is None:
        return [unknown_shape(shapes[0].rank if shapes else None)]
    others = [
        ir.replaced(x.as_list(), ir.normalize_axis(axis.item(), len(x)), None) for x in shapes
    ]
    return [functools.reduce(TensorShape.merge_with, others, unknown_shape())]


@op("ConcatV2", "N*T, Tidx -> T", Tidx=INDICES, fallback_shapes=_joined_shape)
def ConcatV2(values: list[Value], axis: Value) -> Value:
    return _concat(values, axis)


@op("Concat", "int32, N*T -> T")
def Concat(concat_dim: Value, values: list[Value]) -> Value:
    return _concat(values, concat_dim)


@op("ParallelConcat", "N*T -> T")
def ParallelConcat(values: list[Value], *, shape: TensorShape) -> Value:
    return ir.expect_shape(ir.concat(values, 0), shape.as_list(), "the result")


def _parts_of(position: int) -> Callable[[Operation], list[TensorShape]]:
    return lambda op: [unknown_shape(op.inputs[position].shape.rank)] * len(op.outputs)


@op("Split", "int32, T -> num_split*T", fallback_shapes=_parts_of(1))
def Split(split_dim: Value, value: Value, *, num_split: int) -> list[Value]:
    axis = to_axis(split_dim, value.rank)
    size = exact_div(value.shape[axis], num_split, "the size to split")
    return ir.split(value, axis, [size] * num_split)


@op("SplitV", "T, Tlen, int32 -> num_split*T", Tlen=INDICES, fallback_shapes=_parts_of(0))
def SplitV(value: Value, size_splits: Value, split_dim: Value, *, num_split: int) -> list[Value]:
    axis = to_axis(split_dim, value.rank)
    wanted, size = per_axis(size_splits, num_split, "size_splits"), value.shape[axis]
    missing = [sizes.is_negative(count) for count in wanted]
    given = [sizes.maximum(count, 0) for count in wanted]
    message = f"Cannot split an axis of size {{}} into {ir.checks.shape_template(wanted)}"
    rest = size - sizes.total(given)
    for low, high in [(sizes.total(missing), 1), (0, rest), *((-1, count) for count in wanted)]:
        ir.require_at_most(low, high, message, size, *wanted)
    counts = [n + flag * sizes.maximum(rest, 0) for n, flag in zip(given, missing, strict=True)]
    ir.require_equal(sizes.total(counts), size, message, size, *wanted)
    return ir.split(value, axis, counts)
