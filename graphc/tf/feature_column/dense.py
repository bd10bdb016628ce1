"""Columns that give each example a vector of `width` numbers."""

from __future__ import annotations

import math as scalar_math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from graphc.graph import dtypes
from graphc.graph.graph import get_default_graph
from graphc.graph.sparse import SparseTensor
from graphc.graph.tensor import Tensor
from graphc.ops.arrays.sorting import Bucketize
from graphc.tf import arrays, math, sparse, train
from graphc.tf.feature_column.bags import Bags, by_step, lengths_of
from graphc.tf.feature_column.base import Column, Features, as_rows
from graphc.tf.feature_column.categorical import CategoricalColumn
from graphc.tf.input.parsing import FixedLenFeature, VarLenFeature


@dataclass(frozen=True)
class DenseColumn(Column):
    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...

    def make_table(self, make_variable: Callable[..., Any]) -> Any:
        """Its variable, if it needs one. `make_variable` is like `tf.get_variable`."""

    def dense(self, features: Features, table: Any) -> Tensor:
        raise NotImplementedError

    def sequence(self, features: Features, table: Any) -> tuple[Tensor, Tensor]:
        """A vector for each step, and the sequences' lengths."""
        raise NotImplementedError


@dataclass(frozen=True)
class NumericColumn(DenseColumn):
    key: str
    shape: tuple[int, ...]
    default_value: Any
    dtype: Any
    normalizer_fn: Any

    @property
    def name(self) -> str:
        return self.key

    @property
    def width(self) -> int:
        return scalar_math.prod(self.shape)

    @property
    def parse_example_spec(self) -> dict[str, Any]:
        if self.is_sequence:
            return {self.key: VarLenFeature(self.dtype)}
        return {self.key: FixedLenFeature(self.shape, self.dtype, self.default_value)}

    def transform(self, features: Features) -> Any:
        x = features[self.key]
        if isinstance(x, SparseTensor) != self.is_sequence or x.dtype == dtypes.string:
            kind = "sparse" if self.is_sequence else "dense"
            raise ValueError(f"The column {self.key!r} takes a {kind} tensor of numbers, not {x}")
        x = self.normalizer_fn(x) if self.normalizer_fn else x
        if self.is_sequence:
            return x.with_values(math.cast(x.values, dtypes.float32))
        return math.cast(x, dtypes.float32)

    def dense(self, features: Features, table: Any) -> Tensor:
        x = features[self]
        if x.shape[1:].num_elements() not in (None, self.width):
            raise ValueError(
                f"The column {self.key!r} has the shape {self.shape}, but each example of "
                f"its feature has {x.shape[1:]}."
            )
        return arrays.reshape(x, [arrays.shape(x)[0], self.width])

    def sequence(self, features: Features, table: Any) -> tuple[Tensor, Tensor]:
        x = features[self]
        padded = sparse.to_dense(x, float(self.default_value))
        steps = arrays.reshape(padded, [arrays.shape(padded)[0], -1, self.width])
        return steps, lengths_of(x, 1 if (x.shape.rank or 2) > 2 else self.width)


@dataclass(frozen=True)
class BucketizedColumn(DenseColumn, CategoricalColumn):
    source_column: NumericColumn
    boundaries: tuple[float, ...]

    @property
    def name(self) -> str:
        return f"{self.source_column.name}_bucketized"

    @property
    def width(self) -> int:
        return self.source_column.width * (len(self.boundaries) + 1)

    num_buckets = width

    def transform(self, features: Features) -> Any:
        values = self.source_column.dense(features, None)
        return Bucketize(values, boundaries=list(map(float, self.boundaries)))

    def dense(self, features: Features, table: Any) -> Any:
        return as_rows(arrays.one_hot(features[self], len(self.boundaries) + 1))

    def bags(self, features: Features) -> Bags:
        starts = list(range(0, self.width, len(self.boundaries) + 1))
        return Bags.of(math.cast(features[self] + starts, dtypes.int64))


@dataclass(frozen=True)
class _ColumnOfIds(DenseColumn):
    categorical_column: CategoricalColumn

    def _vectors(self, bags: Bags, table: Any) -> Tensor:
        raise NotImplementedError

    def dense(self, features: Features, table: Any) -> Tensor:
        vectors = self._vectors(self.categorical_column.bags(features), table)
        vectors.set_shape([None, self.width])
        return vectors

    def sequence(self, features: Features, table: Any) -> tuple[Tensor, Tensor]:
        ids = self.categorical_column.bags(features).to_sparse()
        shape = [ids.dense_shape[0], ids.dense_shape[1], self.width]
        return arrays.reshape(self._vectors(by_step(ids), table), shape), lengths_of(ids)


@dataclass(frozen=True)
class IndicatorColumn(_ColumnOfIds):
    @property
    def name(self) -> str:
        return f"{self.categorical_column.name}_{'one_hot' if self.is_contrib else 'indicator'}"

    @property
    def width(self) -> Any:
        return self.categorical_column.num_buckets

    def _vectors(self, bags: Bags, table: Any) -> Tensor:
        return bags.counts(self.width)


@dataclass(frozen=True)
class EmbeddingColumn(_ColumnOfIds):
    dimension: int
    combiner: str
    initializer: Any
    ckpt_to_load_from: Any
    tensor_name_in_ckpt: str | None
    max_norm: float | None
    trainable: bool
    # Columns with the same one share a table within a graph.
    shared_name: str | None = None

    @property
    def name(self) -> str:
        return f"{self.categorical_column.name}{'_shared' if self.shared_name else ''}_embedding"

    @property
    def scope(self) -> str:
        return super().scope if self.is_contrib else self.shared_name or super().scope

    @property
    def width(self) -> int:
        return self.dimension

    def make_table(self, make_variable: Callable[..., Any]) -> Any:
        shape = [self.categorical_column.num_buckets, self.dimension]
        shared = (
            get_default_graph().get_collection_ref(self.shared_name) if self.shared_name else []
        )
        if not shared:
            name = (self.shared_name or "weights") if self.is_contrib else "embedding_weights"
            options = {"initializer": self.initializer, "trainable": self.trainable}
            shared.append(make_variable(name, shape, dtypes.float32, **options))
            if self.ckpt_to_load_from is not None:
                sources: Any = {self.tensor_name_in_ckpt: shared[0]}
                train.init_from_checkpoint(self.ckpt_to_load_from, sources)
        if shared[0].get_shape() != shape:
            raise ValueError(f"{self.shared_name} has the shape {shared[0].shape}, not {shape}")
        return shared[0]

    def _vectors(self, bags: Bags, table: Any) -> Tensor:
        return bags.combine(table, self.combiner, self.max_norm)
