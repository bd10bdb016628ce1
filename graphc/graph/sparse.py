"""`tf.SparseTensor`: a tensor held as the positions and values of some of its elements."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from graphc.graph import dtypes
from graphc.graph.conversion import convert_to_tensor
from graphc.graph.dtypes import DType
from graphc.graph.graph import Graph, name_scope
from graphc.graph.registry import OPS
from graphc.graph.shapes import TensorShape, unknown_shape
from graphc.graph.tensor import Operation, Tensor, session_for


class SparseTensorValue(NamedTuple):
    indices: Any
    values: Any
    dense_shape: Any


class SparseTensor:
    """Row i of `indices` is where `values[i]` lies in a tensor of shape `dense_shape`."""

    __array_priority__ = 100

    def __init__(
        self, indices: Any, values: Any, dense_shape: Any = None, shape: Any = None
    ) -> None:
        """`shape` is the name that `dense_shape` had before 1.0."""
        if (dense_shape is None) == (shape is None):
            raise TypeError("A SparseTensor needs one dense_shape.")
        dense_shape = shape if dense_shape is None else dense_shape
        with name_scope(None, "SparseTensor", [indices, values, dense_shape]):
            self.indices = convert_to_tensor(indices, dtypes.int64, "indices")
            self.values = convert_to_tensor(values, name="values")
            self.dense_shape = convert_to_tensor(dense_shape, dtypes.int64, "dense_shape")
        count, rank = self.indices.shape.with_rank(2)
        count.assert_is_compatible_with(self.values.shape.with_rank(1)[0])
        rank.assert_is_compatible_with(self.dense_shape.shape.with_rank(1)[0])

    @classmethod
    def from_value(cls, sparse_tensor_value: Any) -> SparseTensor:
        if not isinstance(sparse_tensor_value, SparseTensor | SparseTensorValue):
            raise TypeError(f"Neither a SparseTensor nor SparseTensorValue: {sparse_tensor_value}.")
        x = sparse_tensor_value
        return cls(x.indices, x.values, x.dense_shape)

    @property
    def dtype(self) -> DType:
        return self.values.dtype

    @property
    def op(self) -> Operation:
        return self.values.op

    @property
    def graph(self) -> Graph:
        return self.values.graph

    @property
    def shape(self) -> TensorShape:
        return shape_from_tensor(self.dense_shape)

    def get_shape(self) -> TensorShape:
        return self.shape

    def consumers(self) -> list[Operation]:
        return list(dict.fromkeys(op for x in self.components() for op in x.consumers()))

    def with_values(self, new_values: Any) -> SparseTensor:
        return SparseTensor(self.indices, new_values, self.dense_shape)

    def eval(self, feed_dict: Any = None, session: Any = None) -> Any:
        session = session_for(session, self.graph, "evaluate tensor using `eval()`")
        return session.run(self, feed_dict)

    def components(self) -> Sequence[Tensor]:
        return self.indices, self.values, self.dense_shape

    def from_values(self, values: Sequence[Any]) -> SparseTensorValue:
        return SparseTensorValue(*values)

    def to_values(self, fed: Any) -> Sequence[Any]:
        indices, values, dense_shape = fed
        if not self.shape.is_compatible_with(np.ravel(dense_shape)):
            raise ValueError(f"Cannot feed a sparse value of shape {dense_shape} for {self}")
        if not len(indices):  # An empty list does not say how long its rows would be.
            indices = np.zeros((0, len(dense_shape)), np.int64)
        return indices, values, dense_shape

    def __mul__(self, dense: Any) -> SparseTensor:
        return self.with_values(OPS["SparseDenseCwiseMul"](*self.components(), dense))

    def __truediv__(self, dense: Any) -> SparseTensor:
        parts = [self.values, convert_to_tensor(dense, self.dtype)]
        if self.dtype.is_integer:
            wide = dtypes.float32 if self.dtype.size < 4 else dtypes.float64
            parts = [OPS["Cast"](x, DstT=wide) for x in parts]
        quotient = OPS["SparseDenseCwiseDiv"](self.indices, parts[0], self.dense_shape, parts[1])
        return self.with_values(quotient)

    def __repr__(self) -> str:
        return (
            f"SparseTensor(indices={self.indices}, values={self.values}, "
            f"dense_shape={self.dense_shape})"
        )


def convert_to_tensor_or_sparse_tensor(
    value: Any, dtype: Any = None, name: str | None = None
) -> Tensor | SparseTensor:
    if not isinstance(value, SparseTensor | SparseTensorValue):
        return convert_to_tensor(value, dtype, name)
    sparse = value if isinstance(value, SparseTensor) else SparseTensor(*value)
    if dtype is not None and not dtypes.as_dtype(dtype).is_compatible_with(sparse.dtype):
        raise RuntimeError(f"Sparse dtype: requested = {dtype}, actual = {sparse.dtype.name}")
    return sparse


def shape_from_tensor(dims: Tensor) -> TensorShape:
    """What is known, while the graph is built, of the shape that a vector of sizes holds."""
    if dims.known is None:
        return unknown_shape(dims.shape.with_rank(1)[0].value)
    return TensorShape([None if n is None or n < 0 else n for n in dims.known.flat])
