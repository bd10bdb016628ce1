"""Limiting tensors by value or by norm. Of IndexedSlices, the values are limited."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from graphc.graph.conversion import convert_to_tensor
from graphc.graph.graph import name_scope
from graphc.graph.indexed_slices import IndexedSlices
from graphc.graph.tensor import Tensor
from graphc.tf import arrays
from graphc.tf.math import elementwise
from graphc.tf.math.arithmetic import add_n
from graphc.tf.math.casts import cast
from graphc.tf.math.reductions import reduce_sum

__all__ = [
    "clip_by_average_norm",
    "clip_by_global_norm",
    "clip_by_norm",
    "clip_by_value",
    "global_norm",
]


def _values(t: Any) -> Tensor:
    return convert_to_tensor(t.values if isinstance(t, IndexedSlices) else t, name="t")


def _with_values(t: Any, values: Tensor) -> Any:
    return (
        IndexedSlices(values, t.indices, t.dense_shape) if isinstance(t, IndexedSlices) else values
    )


def clip_by_value(t: Any, clip_value_min: Any, clip_value_max: Any, name: str | None = None) -> Any:
    with name_scope(name, "clip_by_value", [t, clip_value_min, clip_value_max]) as scope:
        values = _values(t)
        capped = elementwise.minimum(values, clip_value_max)
        clipped = elementwise.maximum(capped, clip_value_min, name=scope)
        values.shape.assert_is_compatible_with(clipped.shape)
        return _with_values(t, clipped)


def clip_by_norm(t: Any, clip_norm: Any, axes: Any = None, name: str | None = None) -> Any:
    with name_scope(name, "clip_by_norm", [t, clip_norm]) as scope:
        values = _values(t)
        squares = reduce_sum(values * values, axes, keepdims=True)
        # The square root is kept away from zero, where its gradient is infinite.
        positive = squares > 0
        root = elementwise.sqrt(arrays.where_v2(positive, squares, arrays.ones_like(squares)))
        limit = elementwise.maximum(arrays.where_v2(positive, root, squares), clip_norm)
        clipped = elementwise.multiply(values, clip_norm / limit, name=scope)
        values.shape.assert_is_compatible_with(clipped.shape)
        return _with_values(t, clipped)


def clip_by_average_norm(t: Any, clip_norm: Any, name: str | None = None) -> Tensor:
    """The average norm is the L2 norm over the number of elements."""
    with name_scope(name, "clip_by_average_norm", [t, clip_norm]) as scope:
        t = convert_to_tensor(t, name="t")
        return clip_by_norm(t, cast(arrays.size(t), t.dtype) * clip_norm, name=scope)


def _listed(t_list: Any) -> list[Any]:
    if not isinstance(t_list, Sequence) or isinstance(t_list, str):
        raise TypeError(f"t_list should be a sequence, not {type(t_list).__name__}")
    return list(t_list)


def global_norm(t_list: Any, name: str | None = None) -> Tensor:
    """The L2 norm of all the tensors together. Entries that are None are passed over."""
    with name_scope(name, "global_norm", _listed(t_list)):
        squares = [reduce_sum(elementwise.square(_values(t))) for t in t_list if t is not None]
        return elementwise.sqrt(add_n(squares or [0.0]), name="global_norm")


def clip_by_global_norm(
    t_list: Any, clip_norm: Any, use_norm: Any = None, name: str | None = None
) -> tuple[list[Any], Tensor]:
    """The scaled tensors and their norm before. If that is not finite, they are all NaN."""
    norm = global_norm(t_list, name) if use_norm is None else convert_to_tensor(use_norm)
    with name_scope(name, "clip_by_global_norm", _listed(t_list)):
        scale = clip_norm / elementwise.maximum(norm, clip_norm) + (norm - norm)
        return [None if t is None else _with_values(t, _values(t) * scale) for t in t_list], norm
