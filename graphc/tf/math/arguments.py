"""Handling the arguments of the public functions."""

from __future__ import annotations

import functools
from typing import Any, Protocol

from graphc.graph.conversion import convert_to_tensor, first_tensor
from graphc.graph.registry import OpDef, Overloading
from graphc.graph.sparse import SparseTensor
from graphc.graph.tensor import Tensor


class Unary(Protocol):
    def __call__(self, x: Any, name: str | None = None) -> Tensor: ...


class Binary(Protocol):
    def __call__(self, x: Any, y: Any, name: str | None = None) -> Tensor: ...


def unary(op: OpDef) -> Unary:
    """The function that does no more than add `op`."""

    def function(x: Any, name: str | None = None) -> Tensor:
        return op(x, name=name)

    # Pickle finds a function by these, and programs pickle settings that hold an activation.
    function.__name__ = function.__qualname__ = op.name.lower()
    function.__module__ = "graphc"
    return function


def sparse_too(dense: Unary) -> Unary:
    """A function that keeps zeros zero also takes a SparseTensor, and gives one."""

    @functools.wraps(dense)
    def function(x: Any, name: str | None = None) -> Any:
        if isinstance(x, SparseTensor):
            return SparseTensor(x.indices, dense(x.values, name), x.dense_shape)
        return dense(x, name)

    return function


def binary(op: OpDef, default_name: str | None = None) -> Binary:
    def function(x: Any, y: Any, name: str | None = None) -> Tensor:
        return op(x, y, name=name or default_name)

    function.__name__ = function.__qualname__ = default_name or op.name.lower()
    return function


def as_operand(value: Any, dtype: Any = None, name: str | None = None) -> Any:
    """A tensor, unless `value` stands in for one."""
    return value if isinstance(value, Overloading) else convert_to_tensor(value, dtype, name)


def alike(**values: Any) -> list[Tensor]:
    """Named tensors. Python and NumPy values take the dtype of the first that is a tensor already."""
    member = first_tensor(list(values.values()))
    dtype = None if member is None else member.dtype.base_dtype
    tensors = []
    for name, value in values.items():
        tensors.append(as_operand(value, dtype if first_tensor(value) is None else None, name))
        dtype = dtype or tensors[0].dtype.base_dtype
        if tensors[-1].dtype.base_dtype is not dtype:
            raise TypeError(
                f"{' and '.join(values)} must have the same dtype, got {dtype!r} != {tensors[-1].dtype!r}"
            )
    return tensors
