"""Ops that join tensors, and split them again."""

from __future__ import annotations

from graphc import ir
from graphc.graph.registry import INDICES, op
from graphc.graph.shapes import TensorShape
from graphc.ir import Value, sizes
from graphc.ops.arrays.shapes import exact_div, per_axis, to_axis


@op("Pack", "N*T -> T")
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


@op("ConcatV2", "N*T, Tidx -> T", Tidx=INDICES)
def ConcatV2(values: list[Value], axis: Value) -> Value:
    return _concat(values, axis)


@op("Concat", "int32, N*T -> T")
def Concat(concat_dim: Value, values: list[Value]) -> Value:
    return _concat(values, concat_dim)


@op("ParallelConcat", "N*T -> T")
def ParallelConcat(values: list[Value], *, shape: TensorShape) -> Value:
    return ir.expect_shape(ir.concat(values, 0), shape.as_list(), "the result")


@op("Split", "int32, T -> num_split*T")
def Split(split_dim: Value, value: Value, *, num_split: int) -> list[Value]:
    axis = to_axis(split_dim, value.rank)
    size = exact_div(value.shape[axis], num_split, "the size to split")
    return ir.split(value, axis, [size] * num_split)


@op("SplitV", "T, Tlen, int32 -> num_split*T", Tlen=INDICES)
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
