"""Joining tensors and splitting them. The argument orders from before 1.0 work too."""

from __future__ import annotations

from typing import Any

from graphc.graph.conversion import convert_to_tensor, first_tensor
from graphc.graph.graph import name_scope
from graphc.graph.shapes import TensorShape
from graphc.graph.tensor import Tensor
from graphc.ops import basic
from graphc.ops.arrays import data_dependent, joining
from graphc.tf.arrays.arguments import is_integer, renamed

__all__ = [
    "concat",
    "dynamic_partition",
    "dynamic_stitch",
    "parallel_stack",
    "split",
    "stack",
    "unstack",
]


def concat(
    values: Any, axis: Any = None, name: str | None = "concat", concat_dim: Any = None
) -> Tensor:
    axis = renamed("axis", axis, "concat_dim", concat_dim)
    if is_integer(values) and not is_integer(axis):  # concat(concat_dim, values)
        values, axis = axis, values
    if axis is None:
        raise TypeError("concat() missing 1 required argument: 'axis'")
    if not isinstance(values, list | tuple):
        values = [values]
    if len(values) == 1:
        return basic.Identity(values[0], name=name or "concat")
    return joining.ConcatV2(values, axis, name=name or "concat")


def split(
    value: Any,
    num_or_size_splits: Any = None,
    axis: Any = 0,
    num: int | None = None,
    name: str | None = "split",
    split_dim: Any = None,
    num_split: int | None = None,
) -> list[Tensor]:
    pieces = renamed("num_or_size_splits", num_or_size_splits, "num_split", num_split)
    if split_dim is not None:
        axis = split_dim
    elif is_integer(value) and not is_integer(axis):  # split(split_dim, num_split, value)
        value, axis = axis, value
    if is_integer(pieces):
        if int(pieces) < 1:
            raise ValueError(f"Cannot split a tensor into {pieces} parts.")
        return joining.Split(axis, value, num_split=int(pieces), name=name or "split")
    with name_scope(name, "split", [value, pieces]) as scope:
        pieces = convert_to_tensor(pieces, name="size_splits")
        if pieces.shape.rank == 0:
            raise ValueError(f"The number of parts must be a Python integer, not {pieces}")
        num = pieces.shape[0].value if num is None else num
        if num is None:
            raise ValueError(f"Cannot infer num from shape {pieces.shape}")
        return joining.SplitV(value, pieces, axis, num_split=int(num), name=scope)


def stack(values: Any, axis: int = 0, name: str | None = "stack") -> Tensor:
    is_list = isinstance(values, list | tuple)
    if axis == 0 and not (is_list and first_tensor(values) is not None):
        return convert_to_tensor(values, name=name or "stack")
    return joining.Pack(list(values), axis=int(axis), name=name or "stack")


def unstack(
    value: Any, num: int | None = None, axis: int = 0, name: str | None = "unstack"
) -> list[Tensor]:
    with name_scope(name, "unstack", [value]) as scope:
        value = convert_to_tensor(value, name="value")
        shape: TensorShape = value.shape
        if shape.rank is not None and not -shape.rank <= axis < shape.rank:
            raise ValueError(f"axis = {axis} not in [{-shape.rank}, {shape.rank})")
        num = shape[axis].value if num is None else num
        if num is None:
            raise ValueError(f"Cannot infer num from shape {shape}")
        return joining.Unpack(value, num=int(num), axis=int(axis), name=scope) if num else []


def parallel_stack(values: Any, name: str | None = "parallel_stack") -> Tensor:
    return stack(values, name=name)


def dynamic_partition(
    data: Any, partitions: Any, num_partitions: int, name: str | None = None
) -> list[Tensor]:
    return data_dependent.DynamicPartition(
        data, partitions, num_partitions=num_partitions, name=name
    )


def dynamic_stitch(indices: Any, data: Any, name: str | None = None) -> Tensor:
    return data_dependent.DynamicStitch(indices, data, name=name)
