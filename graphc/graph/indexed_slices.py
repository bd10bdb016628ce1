"""`tf.IndexedSlices`: a tensor that is zero but for some rows, such as an embedding's gradient."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from graphc.graph.conversion import register_tensor_conversion_function
from graphc.graph.dtypes import DType
from graphc.graph.graph import Graph
from graphc.graph.registry import OPS
from graphc.graph.shapes import TensorShape
from graphc.graph.tensor import Operation, Tensor


class IndexedSlicesValue(NamedTuple):
    values: Any
    indices: Any
    dense_shape: Any


class IndexedSlices:
    """Row `indices[i]` holds `values[i]`. Where an index repeats, its values add up."""

    def __init__(self, values: Any, indices: Any, dense_shape: Any = None) -> None:
        self.values = values
        self.indices = indices
        self.dense_shape = dense_shape

    @property
    def op(self) -> Operation:
        return self._tensor.op

    @property
    def name(self) -> str:
        return self._tensor.name

    @property
    def dtype(self) -> DType:
        return self._tensor.dtype

    @property
    def device(self) -> str:
        return self._tensor.device

    @property
    def graph(self) -> Graph:
        return self._tensor.graph

    @property
    def _tensor(self) -> Tensor:
        tensor: Tensor = self.values
        return tensor

    @property
    def shape(self) -> TensorShape:
        known = getattr(self.dense_shape, "known", None)
        return TensorShape(None if known is None else known.tolist())

    def components(self) -> Sequence[Tensor | None]:
        return self.values, self.indices, self.dense_shape

    def from_values(self, values: Sequence[Any]) -> IndexedSlicesValue:
        return IndexedSlicesValue(*values)

    def to_values(self, fed: Any) -> Sequence[Any]:
        return (*fed, None) if len(fed) == 2 else tuple(fed)

    def __neg__(self) -> IndexedSlices:
        return IndexedSlices(-self.values, self.indices, self.dense_shape)

    def __str__(self) -> str:
        shape = "" if self.dense_shape is None else f", dense_shape={self.dense_shape}"
        return f"IndexedSlices(indices={self.indices}, values={self.values}{shape})"


def _to_dense(slices: IndexedSlices, name: str | None = None, **_: Any) -> Tensor:
    if slices.dense_shape is None:
        raise ValueError(f"Cannot convert IndexedSlices without dense_shape to a Tensor: {slices}")
    rows = slices.dense_shape[0]
    dense: Tensor = OPS["UnsortedSegmentSum"](slices.values, slices.indices, rows, name=name)
    return dense


register_tensor_conversion_function(IndexedSlices, _to_dense)
