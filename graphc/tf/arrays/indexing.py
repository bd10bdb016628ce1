"""Choosing elements by index or by condition."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from graphc.graph import dtypes
from graphc.graph.conversion import convert_to_tensor
from graphc.graph.graph import name_scope
from graphc.graph.registry import OpDef
from graphc.graph.tensor import Tensor
from graphc.ops.arrays import data_dependent, indexing, joining, shapes
from graphc.tf.arrays import creation
from graphc.tf.arrays.arguments import cast

__all__ = [
    "batch_gather",
    "boolean_mask",
    "gather",
    "gather_nd",
    "scatter_nd",
    "tensor_scatter_nd_add",
    "tensor_scatter_nd_max",
    "tensor_scatter_nd_min",
    "tensor_scatter_nd_sub",
    "tensor_scatter_nd_update",
    "unravel_index",
    "where",
    "where_v2",
]


def gather(
    params: Any,
    indices: Any,
    validate_indices: Any = None,
    name: str | None = None,
    axis: Any = None,
    batch_dims: int = 0,
) -> Tensor:
    """Indices are always validated."""
    if axis is None:
        axis = batch_dims if batch_dims >= 0 else batch_dims + len(convert_to_tensor(indices).shape)
    return indexing.GatherV2(params, indices, axis, batch_dims=batch_dims, name=name)


def batch_gather(params: Any, indices: Any, name: str | None = None) -> Tensor:
    return gather(params, indices, name=name or "BatchGather", batch_dims=-1)


def _where(choose: Any, condition: Any, x: Any, y: Any, name: str | None) -> Tensor:
    if (x is None) != (y is None):
        raise ValueError("x and y must both be non-None or both be None.")
    if x is None:
        return data_dependent.Where(condition, name=name)
    return choose(condition, x, y, name=name)


def where(condition: Any, x: Any = None, y: Any = None, name: str | None = None) -> Tensor:
    return _where(indexing.Select, condition, x, y, name)


def where_v2(condition: Any, x: Any = None, y: Any = None, name: str | None = None) -> Tensor:
    return _where(indexing.SelectV2, condition, x, y, name)


def boolean_mask(
    tensor: Any, mask: Any, name: str | None = "boolean_mask", axis: int | None = None
) -> Tensor:
    with name_scope(name, "boolean_mask", [tensor, mask]):
        tensor, mask = (
            convert_to_tensor(tensor, name="tensor"),
            convert_to_tensor(mask, name="mask"),
        )
        mask = cast(mask, dtypes.bool)
        if not mask.shape.rank:
            raise ValueError("mask cannot be scalar, and its number of dimensions must be known.")
        first = axis or 0
        first += len(tensor.shape) if first < 0 else 0
        end = first + mask.shape.rank
        tensor.shape[first:end].assert_is_compatible_with(mask.shape)
        dims = shapes.Shape(tensor)
        before, masked, after = joining.SplitV(dims, [first, mask.shape.rank, -1], 0, num_split=3)
        # This changes nothing, but fails at run time if the mask has another shape.
        mask = where(mask, creation.fill(masked, True), mask, "check_mask")
        merged = joining.ConcatV2([before, [shapes.Size(mask)], after], 0)
        positions = shapes.Reshape(where(shapes.Reshape(mask, [-1])), [-1])
        result = gather(shapes.Reshape(tensor, merged), positions, axis=first)
    if tensor.shape.rank is not None:
        result.set_shape(tensor.shape[:first].concatenate([None]).concatenate(tensor.shape[end:]))
    return result


def gather_nd(params: Any, indices: Any, name: str | None = None, batch_dims: int = 0) -> Tensor:
    if batch_dims == 0:
        return indexing.GatherNd(params, indices, name=name)
    with name_scope(name, "BatchGatherND", [params, indices]) as scope:
        params, indices = convert_to_tensor(params), convert_to_tensor(indices)
        if not 0 < batch_dims < len(indices.shape):
            raise ValueError(f"batch_dims = {batch_dims} must be less than rank(indices)")
        params.shape[:batch_dims].assert_is_compatible_with(indices.shape[:batch_dims])
        dims = shapes.Shape(indices, out_type=indices.dtype)
        column = [dims[axis] for axis in range(len(indices.shape) - 1)] + [1]
        places = []
        for axis, count in enumerate(column[:batch_dims]):
            positions = shapes.Reshape(
                creation.range(count), [count] + [1] * len(column[axis + 1 :])
            )
            places.append(shapes.BroadcastTo(positions, column))
        return indexing.GatherNd(params, joining.ConcatV2([*places, indices], -1), name=scope)


def scatter_nd(indices: Any, updates: Any, shape: Any, name: str | None = None) -> Tensor:
    return indexing.ScatterNd(indices, updates, shape, name=name)


def _tensor_scatter(kind: OpDef) -> Callable[..., Tensor]:
    def scatter(tensor: Any, indices: Any, updates: Any, name: str | None = None) -> Tensor:
        return kind(tensor, indices, updates, name=name)

    return scatter


tensor_scatter_nd_update = _tensor_scatter(indexing.TensorScatterUpdate)
tensor_scatter_nd_add = _tensor_scatter(indexing.TensorScatterAdd)
tensor_scatter_nd_sub = _tensor_scatter(indexing.TensorScatterSub)
tensor_scatter_nd_max = _tensor_scatter(indexing.TensorScatterMax)
tensor_scatter_nd_min = _tensor_scatter(indexing.TensorScatterMin)


def unravel_index(indices: Any, dims: Any, name: str | None = None) -> Tensor:
    return indexing.UnravelIndex(indices, dims, name=name)
