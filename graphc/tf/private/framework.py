"""`tensorflow.python.framework` and `.ops`: shapes, conversions and resources."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from graphc.graph.collections import GraphKeys
from graphc.graph.conversion import convert_to_tensor
from graphc.graph.graph import Graph, get_default_graph, graph_of
from graphc.graph.indexed_slices import IndexedSlices
from graphc.graph.shapes import Dimension, TensorShape
from graphc.graph.sparse import SparseTensor
from graphc.graph.tensor import Tensor
from graphc.graph.variable import Variable
from graphc.tf import initializers
from graphc.tf.arrays.shapes import shape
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


_TensorLike = Tensor, IndexedSlices, SparseTensor


def is_dense_tensor_like(t: Any) -> bool:
    return isinstance(t, Tensor | Variable)


def _as_graph_element(obj: Any) -> Any:
    return obj._as_graph_element() if hasattr(obj, "_as_graph_element") else None


def _get_graph_from_inputs(op_input_list: Any, graph: Graph | None = None) -> Graph:
    return graph or graph_of(op_input_list)


def register_proto_function(
    collection_name: str,
    proto_type: Any,
    to_proto: Callable[..., Any],
    from_proto: Callable[..., Any],
) -> None:
    """Have meta graphs keep a collection of Python objects as messages."""
    from graphc.models import meta_graphs

    meta_graphs.WRITERS[collection_name] = to_proto
    meta_graphs.READERS[collection_name] = lambda data, scope: from_proto(
        proto_type.FromString(data), scope
    )


def shape_internal(
    input: Any, name: str | None = None, optimize: bool = True, out_type: Any = "int32"
) -> Tensor:
    """A shape is never frozen into a constant here, whatever `optimize` says."""
    return shape(input, name, out_type)


def is_off(graph: Graph | None = None) -> bool:
    """The answer to each question about XLA or TensorFlow 2's behaviour."""
    return False


def get_reachable_from_inputs(inputs: Any, targets: Any = None) -> set[Tensor]:
    reached, pending = set(), [x for x in inputs if isinstance(x, Tensor)]
    while pending:
        if (tensor := pending.pop()) not in reached:
            reached.add(tensor)
            pending += [y for op in tensor.consumers() for y in op.outputs]
    return reached
