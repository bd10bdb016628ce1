"""Making tensors from sizes and scalars."""

from __future__ import annotations

import builtins
from typing import Any

from graphc.graph import dtypes
from graphc.graph.conversion import convert_to_tensor, first_tensor
from graphc.graph.dtypes import DType
from graphc.graph.graph import name_scope
from graphc.graph.tensor import Tensor
from graphc.ops.arrays import creation
from graphc.tf.arrays.arguments import cast, is_integer
from graphc.tf.arrays.shapes import broadcast_to, reshape, size
from graphc.tf.arrays.shapes import shape as shape_of

__all__ = [
    "fill",
    "lin_space",
    "linspace",
    "meshgrid",
    "one_hot",
    "ones",
    "ones_like",
    "range",
    "zeros",
    "zeros_like",
]


def fill(dims: Any, value: Any, name: str | None = None) -> Tensor:
    return creation.Fill(dims, value, name=name)


def _number(value: int, dtype: DType, name: str = "Const") -> Tensor:
    """Zero or one, in any dtype that has it."""
    if dtype.base_dtype is dtypes.string and value:
        raise TypeError("A tensor of strings cannot be filled with ones.")
    is_string = dtype.base_dtype is dtypes.string
    return convert_to_tensor("" if is_string else dtype.numpy.type(value), dtype, name)


def _filled(shape: Any, value: int, dtype: Any, scope: str) -> Tensor:
    dims = [shape] if is_integer(shape) else shape
    if isinstance(dims, list | tuple) and first_tensor(dims) is None:
        # Sizes such as `n / 2` are whole floats in Python 3.
        dims = [int(n) if isinstance(n, float) and n.is_integer() else n for n in dims]
    return fill(dims, _number(value, dtypes.as_dtype(dtype)), scope)


def zeros(shape: Any, dtype: Any = dtypes.float32, name: str | None = None) -> Tensor:
    with name_scope(name, "zeros", [shape]) as scope:
        return _filled(shape, 0, dtype, scope)


def ones(shape: Any, dtype: Any = dtypes.float32, name: str | None = None) -> Tensor:
    with name_scope(name, "ones", [shape]) as scope:
        return _filled(shape, 1, dtype, scope)


def _filled_like(tensor: Any, value: int, dtype: Any, optimize: bool, scope: str) -> Tensor:
    """With a full static shape, the result does not depend on `tensor`, which need not be fed."""
    tensor = convert_to_tensor(tensor, name="tensor")
    is_static = optimize and tensor.shape.is_fully_defined()
    dims = tensor.shape.as_list() if is_static else shape_of(tensor, out_type=dtypes.int64)
    result = _filled(dims, value, tensor.dtype if dtype is None else dtype, scope)
    result.set_shape(tensor.shape)
    return result


def zeros_like(
    tensor: Any, dtype: Any = None, name: str | None = None, optimize: bool = True
) -> Tensor:
    with name_scope(name, "zeros_like", [tensor]) as scope:
        return _filled_like(tensor, 0, dtype, optimize, scope)


def ones_like(
    tensor: Any, dtype: Any = None, name: str | None = None, optimize: bool = True
) -> Tensor:
    with name_scope(name, "ones_like", [tensor]) as scope:
        return _filled_like(tensor, 1, dtype, optimize, scope)


_RANGE_DTYPES = [
    dtypes.int32,
    dtypes.int64,
    dtypes.bfloat16,
    dtypes.float16,
    dtypes.float32,
    dtypes.float64,
]


def range(
    start: Any, limit: Any = None, delta: Any = 1, dtype: Any = None, name: str | None = "range"
) -> Tensor:
    if limit is None:
        start, limit = 0, start
    with name_scope(name, "Range", [start, limit, delta]) as scope:
        named = {"start": start, "limit": limit, "delta": delta}
        bounds = [
            convert_to_tensor(x, None if first_tensor(x) is not None else dtype, label)
            for label, x in named.items()
        ]
        if dtype is None:
            found = {x.dtype.base_dtype for x in bounds}
            dtype = next((x for x in reversed(_RANGE_DTYPES) if x in found), bounds[0].dtype)
        return creation.Range(*(cast(x, dtype) for x in bounds), name=scope)


def linspace(start: Any, stop: Any, num: Any, name: str | None = None) -> Tensor:
    return creation.LinSpace(start, stop, num, name=name)


lin_space = linspace


def one_hot(
    indices: Any,
    depth: Any,
    on_value: Any = None,
    off_value: Any = None,
    axis: int | None = None,
    dtype: Any = None,
    name: str | None = None,
) -> Tensor:
    with name_scope(name, "one_hot", [indices, depth, on_value, off_value]) as scope:
        on, off = (
            None if x is None else convert_to_tensor(x, name=label, preferred_dtype=dtype)
            for x, label in [(on_value, "on_value"), (off_value, "off_value")]
        )
        found = {x.dtype.base_dtype for x in (on, off) if x is not None}
        found |= set() if dtype is None else {dtypes.as_dtype(dtype).base_dtype}
        if len(found) > 1:
            raise TypeError(f"on_value, off_value and dtype do not match: {found}")
        dtype = found.pop() if found else dtypes.float32
        on = _number(1, dtype, "on_value") if on is None else on
        off = _number(0, dtype, "off_value") if off is None else off
        return creation.OneHot(indices, depth, on, off, axis=axis, name=scope)


def meshgrid(*args: Any, indexing: str = "xy", name: str | None = "meshgrid") -> list[Tensor]:
    if indexing not in ("xy", "ij"):
        raise ValueError("indexing parameter must be either 'xy' or 'ij'")
    axes = list(builtins.range(len(args)))
    if indexing == "xy":
        axes[:2] = reversed(axes[:2])
    with name_scope(name, "meshgrid", args):
        vectors = [convert_to_tensor(x) for x in args]
        dims = [size(vectors[axis]) for axis in axes]
        return [
            broadcast_to(reshape(x, [n if at == axis else 1 for at, n in enumerate(dims)]), dims)
            for x, axis in zip(vectors, axes, strict=True)
        ]
