"""Columns that give each example a bag of ids below `num_buckets`."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from graphc.graph import dtypes
from graphc.graph.graph import control_dependencies
from graphc.graph.tensor import Tensor
from graphc.tf import arrays, basic, crosses, debugging, lookup, math, strings
from graphc.tf.feature_column.bags import Bags
from graphc.tf.feature_column.base import Column, Features, as_rows, merged_specs
from graphc.tf.input.parsing import VarLenFeature


@dataclass(frozen=True)
class CategoricalColumn(Column):
    # In a linear model, it replaces the model's own.
    combiner: str | None = field(default=None, kw_only=True, repr=False)

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...

    def bags(self, features: Features) -> Bags:
        found: Bags = features[self]
        return found


@dataclass(frozen=True)
class _KeyedColumn(CategoricalColumn):
    key: str
    dtype: Any

    @property
    def name(self) -> str:
        return self.key

    @property
    def parse_example_spec(self) -> dict[str, Any]:
        return {self.key: VarLenFeature(self.dtype)}

    def transform(self, features: Features) -> Bags:
        x = features[self.key]
        if not (x.dtype.is_integer if self.dtype.is_integer else x.dtype == dtypes.string):
            raise ValueError(
                f"The column {self.key!r} takes {self.dtype.name}, but its feature is {x.dtype.name}."
            )
        bags = Bags.of(x)
        values = math.cast(bags.ids, dtypes.int64) if x.dtype.is_integer else bags.ids
        return bags._replace(ids=self._ids(values, bags.present))

    def _ids(self, values: Tensor, present: Any) -> Tensor:
        raise NotImplementedError


@dataclass(frozen=True)
class HashedCategoricalColumn(_KeyedColumn):
    hash_bucket_size: int

    @property
    def num_buckets(self) -> int:
        return self.hash_bucket_size

    def _ids(self, values: Tensor, present: Any) -> Tensor:
        texts = strings.as_string(values) if self.dtype.is_integer else values
        return strings.to_hash_bucket_fast(texts, self.hash_bucket_size)


@dataclass(frozen=True)
class IdentityCategoricalColumn(_KeyedColumn):
    num_buckets: int
    default_value: int | None

    def _ids(self, values: Tensor, present: Any) -> Tensor:
        fits = (values >= 0) & (values < self.num_buckets)
        if self.default_value is not None:
            return arrays.where_v2(fits, values, basic.constant(self.default_value, dtypes.int64))
        message = f"The feature {self.key} has an id outside [0, {self.num_buckets})"
        all_fit = math.reduce_all(fits if present is None else fits | ~present)
        with control_dependencies([debugging.Assert(all_fit, [message])]):
            return basic.identity(values)


@dataclass(frozen=True)
class ModuloCategoricalColumn(_KeyedColumn):
    num_buckets: int

    def _ids(self, values: Tensor, present: Any) -> Tensor:
        return values % self.num_buckets


@dataclass(frozen=True)
class _VocabularyColumn(_KeyedColumn):
    vocabulary_size: int
    default_value: int
    num_oov_buckets: int

    @property
    def num_buckets(self) -> int:
        return self.vocabulary_size + self.num_oov_buckets


@dataclass(frozen=True)
class VocabularyListCategoricalColumn(_VocabularyColumn):
    vocabulary_list: tuple[Any, ...]

    def _ids(self, values: Tensor, present: Any) -> Any:
        words = basic.constant(list(self.vocabulary_list), values.dtype)
        return lookup.index_table_from_tensor(
            words, self.num_oov_buckets, self.default_value, dtype=values.dtype
        ).lookup(values)


@dataclass(frozen=True)
class VocabularyFileCategoricalColumn(_VocabularyColumn):
    vocabulary_file: str

    def _ids(self, values: Tensor, present: Any) -> Any:
        sizes = self.num_oov_buckets, self.vocabulary_size
        return lookup.index_table_from_file(
            self.vocabulary_file, *sizes, self.default_value, key_dtype=values.dtype
        ).lookup(values)


@dataclass(frozen=True)
class WeightedCategoricalColumn(CategoricalColumn):
    categorical_column: CategoricalColumn
    weight_feature_key: str
    dtype: Any

    @property
    def name(self) -> str:
        return f"{self.categorical_column.name}_weighted_by_{self.weight_feature_key}"

    @property
    def num_buckets(self) -> Any:
        return self.categorical_column.num_buckets

    @property
    def parse_example_spec(self) -> dict[str, Any]:
        own = {self.weight_feature_key: VarLenFeature(self.dtype)}
        return merged_specs([self.categorical_column.parse_example_spec, own])

    def transform(self, features: Features) -> Bags:
        return self.categorical_column.bags(features).weighted(features[self.weight_feature_key])


@dataclass(frozen=True)
class CrossedColumn(CategoricalColumn):
    keys: tuple[Any, ...]
    hash_bucket_size: int
    hash_key: int | None

    @property
    def parents(self) -> list[Any]:
        """Raw features' keys and columns. A cross among them gives its own."""
        return [
            x
            for key in self.keys
            for x in (key.parents if isinstance(key, CrossedColumn) else [key])
        ]

    @property
    def name(self) -> str:
        return "_X_".join(sorted(getattr(x, "name", x) for x in self.parents))

    @property
    def num_buckets(self) -> int:
        return self.hash_bucket_size

    @property
    def parse_example_spec(self) -> dict[str, Any]:
        return merged_specs(
            {x: VarLenFeature(dtypes.string)} if isinstance(x, str) else x.parse_example_spec
            for x in self.parents
        )

    def _operands(self, features: Features, parents: list[Any]) -> list[Any]:
        operands = []
        for parent in parents:
            if isinstance(parent, str):
                raw = features[parent]
                operands.append(as_rows(raw) if isinstance(raw, Tensor) else raw)
            elif (bags := parent.bags(features)).weights is None:
                operands.append(bags.to_sparse())
            else:
                raise ValueError(f"crossed_column cannot cross the weighted column {parent.name}")
        return operands

    def transform(self, features: Features) -> Bags:
        operands = self._operands(features, self.parents)
        return Bags.of(crosses.cross_hashed(operands, self.num_buckets, self.hash_key))
