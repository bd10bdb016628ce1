"""Reading shapes, and giving the same elements another one."""

from __future__ import annotations

import itertools
from typing import Any

from graphc.graph import dtypes
from graphc.graph.conversion import convert_to_tensor
from graphc.graph.graph import name_scope
from graphc.graph.registry import OPS
from graphc.graph.shapes import TensorShape
from graphc.graph.sparse import SparseTensor, SparseTensorValue
from graphc.graph.tensor import Tensor
from graphc.ops.arrays import copies, creation, shapes
from graphc.tf.arrays.arguments import cast, is_integer, renamed

__all__ = [
    "broadcast_dynamic_shape",
    "broadcast_static_shape",
    "broadcast_to",
    "ensure_shape",
    "expand_dims",
    "identity_n",
    "rank",
    "reshape",
    "shape",
    "shape_n",
    "size",
    "squeeze",
    "tile",
    "transpose",
]


def shape(input: Any, name: str | None = None, out_type: Any = dtypes.int32) -> Tensor:
    if isinstance(input, SparseTensor | SparseTensorValue):
        return cast(input.dense_shape, out_type, name)
    return shapes.Shape(input, out_type=out_type, name=name)


def shape_n(input: Any, out_type: Any = dtypes.int32, name: str | None = None) -> list[Tensor]:
    return shapes.ShapeN(input, out_type=out_type, name=name)


def size(input: Any, name: str | None = None, out_type: Any = dtypes.int32) -> Tensor:
    if isinstance(input, SparseTensor | SparseTensorValue):
        return OPS["Prod"](shape(input, out_type=out_type), 0, name=name or "Size")
    return shapes.Size(input, out_type=out_type, name=name)


def rank(input: Any, name: str | None = None) -> Tensor:
    if isinstance(input, SparseTensor | SparseTensorValue):
        return size(input.dense_shape, name or "Rank")
    return shapes.Rank(input, name=name)


def reshape(tensor: Any, shape: Any, name: str | None = None) -> Tensor:
    return shapes.Reshape(tensor, shape, name=name)


def expand_dims(input: Any, axis: Any = None, name: str | None = None, dim: Any = None) -> Tensor:
    axis = renamed("axis", axis, "dim", dim)
    if axis is None:
        raise ValueError("Must specify an axis argument to tf.expand_dims()")
    return shapes.ExpandDims(input, axis, name=name)


def squeeze(
    input: Any, axis: Any = None, name: str | None = None, squeeze_dims: Any = None
) -> Tensor:
    axis = renamed("axis", axis, "squeeze_dims", squeeze_dims)
    axes = [] if axis is None else [axis] if is_integer(axis) else axis
    return shapes.Squeeze(input, squeeze_dims=[int(a) for a in axes], name=name)


def transpose(
    a: Any, perm: Any = None, name: str | None = "transpose", conjugate: bool = False
) -> Tensor:
    with name_scope(name, "transpose", [a]) as scope:
        a = convert_to_tensor(a, name="a")
        if perm is None and a.shape.rank is None:
            perm = creation.Range(rank(a) - 1, -1, -1)
        elif perm is None:
            perm = list(reversed(range(len(a.shape))))
        kind = OPS["ConjugateTranspose"] if conjugate and a.dtype.is_complex else shapes.Transpose
        return kind(a, perm, name=scope)


def broadcast_to(input: Any, shape: Any, name: str | None = None) -> Tensor:
    return shapes.BroadcastTo(input, shape, name=name)


def tile(input: Any, multiples: Any, name: str | None = None) -> Tensor:
    return shapes.Tile(input, multiples, name=name)


def broadcast_dynamic_shape(shape_x: Any, shape_y: Any) -> Tensor:
    return shapes.BroadcastArgs(shape_x, shape_y)


def broadcast_static_shape(shape_x: Any, shape_y: Any) -> TensorShape:
    x, y = TensorShape(shape_x).sizes, TensorShape(shape_y).sizes
    if x is None or y is None:
        return TensorShape(None)
    result = []
    for pair in itertools.zip_longest(reversed(x), reversed(y), fillvalue=1):
        known = set(pair) - {1, None}
        if len(known) > 1:
            raise ValueError(f"Incompatible shapes for broadcasting: {shape_x} and {shape_y}")
        result.append(known.pop() if known else None if None in pair else 1)
    return TensorShape(result[::-1])


def ensure_shape(x: Any, shape: Any, name: str | None = None) -> Tensor:
    return shapes.EnsureShape(x, shape=TensorShape(shape), name=name)


def identity_n(input: Any, name: str | None = None) -> list[Tensor]:
    return copies.IdentityN(input, name=name)
