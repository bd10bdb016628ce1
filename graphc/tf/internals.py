"""Names from TensorFlow's private modules that have no public twin. See `importing.paths`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from graphc.graph.conversion import convert_to_tensor
from graphc.graph.graph import GraphKeys, get_default_graph
from graphc.graph.indexed_slices import IndexedSlices
from graphc.graph.shapes import Dimension, TensorShape
from graphc.tf import initializers
from graphc.tf.basic import group
from graphc.tf.collections import get_collection

as_shape, as_dimension = TensorShape, Dimension

Initializer = initializers.Initializer
Constant, Ones, Zeros = initializers.constant, initializers.ones, initializers.zeros
RandomNormal, RandomUniform = initializers.random_normal, initializers.random_uniform
TruncatedNormal, VarianceScaling = initializers.truncated_normal, initializers.variance_scaling


def scalar() -> TensorShape:
    return TensorShape([])


def vector(length: Any) -> TensorShape:
    return TensorShape([length])


def matrix(rows: Any, cols: Any) -> TensorShape:
    return TensorShape([rows, cols])


def unknown_shape(rank: int | None = None, ndims: int | None = None) -> TensorShape:
    rank = ndims if rank is None else rank
    return TensorShape(None if rank is None else [None] * rank)


def get_name_scope() -> str:
    return get_default_graph().get_name_scope()


def convert_to_tensor_or_indexed_slices(
    value: Any, dtype: Any = None, name: str | None = None
) -> Any:
    return value if isinstance(value, IndexedSlices) else convert_to_tensor(value, dtype, name)


def convert_n_to_tensor(values: Any, dtype: Any = None, name: str | None = None) -> list[Any]:
    return [convert_to_tensor(x, dtype, name and f"{name}_{i}") for i, x in enumerate(values)]


def shared_resources() -> list[Any]:
    return get_collection(GraphKeys.RESOURCES)


def local_resources() -> list[Any]:
    return get_collection(GraphKeys.LOCAL_RESOURCES)


def initialize_resources(resource_list: Any, name: str = "init") -> Any:
    return group([x.create for x in resource_list], name=name)


def deprecated(*_: Any, **__: Any) -> Callable[[Any], Any]:
    """Libraries mark their functions with this. graphc prints no such warnings."""
    return lambda function: function


deprecated_args = deprecated
