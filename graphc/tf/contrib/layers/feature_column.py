"""The feature columns of `tf.contrib.layers`, which are those of `tf.feature_column` by other names."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from graphc.graph import dtypes
from graphc.graph.sparse import SparseTensor
from graphc.graph.tensor import Tensor
from graphc.tf import crosses, initializers
from graphc.tf import feature_column as core
from graphc.tf.feature_column import categorical, dense, models
from graphc.tf.feature_column.bags import Bags
from graphc.tf.feature_column.base import Features, checked_columns
from graphc.tf.input.parsing import parse_example
from graphc.tf.variables import variable_scope

create_feature_spec_for_parsing = core.make_parse_example_spec


@dataclasses.dataclass(frozen=True)
class _CrossedColumn(categorical.CrossedColumn):
    @property
    def name(self) -> str:
        return "_X_".join(x.name for x in self.keys)

    def transform(self, features: Features) -> Bags:
        """A sparse column's raw feature is crossed, not its ids."""
        operands = self._operands(features, [vars(x).get("key", x) for x in self.parents])
        if self.hash_key:
            return Bags.of(crosses.cross_hashed(operands, self.num_buckets, self.hash_key))
        return Bags.of(crosses.cross_hashed_as_contrib(operands, self.num_buckets))


# Columns are laid out by kind, then by the kinds that they wrap, and last by name.
_KINDS = [
    dense.BucketizedColumn,
    _CrossedColumn,
    dense.EmbeddingColumn,
    dense.IndicatorColumn,
    dense.NumericColumn,
    categorical.HashedCategoricalColumn,
    categorical.ModuloCategoricalColumn,
    categorical.VocabularyListCategoricalColumn,
    categorical.VocabularyFileCategoricalColumn,
    categorical.WeightedCategoricalColumn,
]


def _order(column: Any) -> list[Any]:
    if not column.is_contrib:
        raise ValueError(f"{column.name!r} is of tf.feature_column, which has its own input_layer.")
    return [_KINDS.index(type(column)), list(map(_order, column.parents)), column.name]


def _old(column: Any, **changes: Any) -> Any:
    return dataclasses.replace(column, is_contrib=True, **changes)


def real_valued_column(
    column_name: str,
    dimension: int = 1,
    default_value: Any = None,
    dtype: Any = dtypes.float32,
    normalizer: Any = None,
) -> Any:
    return _old(core.numeric_column(column_name, dimension, default_value, dtype, normalizer))


def bucketized_column(source_column: Any, boundaries: Iterable[float]) -> Any:
    return _old(core.bucketized_column(source_column, dict.fromkeys(boundaries)))


def sparse_column_with_hash_bucket(
    column_name: str, hash_bucket_size: int, combiner: str = "sum", dtype: Any = dtypes.string
) -> Any:
    column = core.categorical_column_with_hash_bucket(column_name, hash_bucket_size, dtype)
    return _old(column, combiner=combiner)


def sparse_column_with_integerized_feature(
    column_name: str, bucket_size: int, combiner: str = "sum", dtype: Any = dtypes.int64
) -> Any:
    size = core.categorical_column_with_identity(column_name, bucket_size).num_buckets
    column = categorical.ModuloCategoricalColumn(column_name, dtypes.as_dtype(dtype), size)
    return _old(column, combiner=combiner)


def sparse_column_with_keys(
    column_name: str,
    keys: Iterable[Any],
    default_value: int = -1,
    combiner: str = "sum",
    dtype: Any = dtypes.string,
) -> Any:
    column = core.categorical_column_with_vocabulary_list(column_name, keys, dtype, default_value)
    return _old(column, combiner=combiner)


def sparse_column_with_vocabulary_file(
    column_name: str,
    vocabulary_file: Any,
    num_oov_buckets: int = 0,
    vocab_size: int | None = None,
    default_value: int = -1,
    combiner: str = "sum",
    dtype: Any = dtypes.string,
) -> Any:
    column = core.categorical_column_with_vocabulary_file(
        column_name, vocabulary_file, vocab_size, num_oov_buckets, default_value, dtype
    )
    return _old(column, combiner=combiner)


def weighted_sparse_column(
    sparse_id_column: Any, weight_column_name: str, dtype: Any = dtypes.float32
) -> Any:
    column = core.weighted_categorical_column(sparse_id_column, weight_column_name, dtype)
    return _old(column, combiner=sparse_id_column.combiner)


def crossed_column(
    columns: Iterable[Any], hash_bucket_size: int, combiner: str = "sum", *, hash_key: Any = None
) -> Any:
    keys = tuple(checked_columns(columns))
    size = core.crossed_column([x.name for x in keys], hash_bucket_size).num_buckets
    return _old(_CrossedColumn(keys, size, hash_key), combiner=combiner)


def one_hot_column(sparse_id_column: Any) -> Any:
    return _old(core.indicator_column(sparse_id_column))


def embedding_column(
    sparse_id_column: Any,
    dimension: int,
    combiner: str = "mean",
    initializer: Any = None,
    *args: Any,
    **kwargs: Any,
) -> Any:
    initializer = initializer or initializers.truncated_normal(
        0.0, sparse_id_column.num_buckets**-0.5
    )
    options: Any = dimension, combiner or "mean", initializer, *args
    return _old(core.embedding_column(sparse_id_column, *options, **kwargs))


def shared_embedding_columns(
    sparse_id_columns: Sequence[Any],
    dimension: int,
    combiner: str = "mean",
    shared_embedding_name: str | None = None,
    *args: Any,
    **kwargs: Any,
) -> tuple[Any, ...]:
    names = sorted(x.name for x in sparse_id_columns)
    names = [*names[:3], f"plus_{len(names) - 3}_others"] if len(names) > 3 else names
    name = shared_embedding_name or "_".join([*names, "shared_embedding"])
    columns = [embedding_column(x, dimension, combiner, *args, **kwargs) for x in sparse_id_columns]
    return tuple(_old(x, shared_name=name if len(columns) > 1 else None) for x in columns)


def infer_real_valued_columns(features: Any) -> list[Any]:
    named = features if isinstance(features, Mapping) else {"": features}
    if sparse := [key for key, x in named.items() if isinstance(x, SparseTensor)]:
        raise ValueError(f"Columns cannot be inferred for the sparse features {sparse}")
    return [
        real_valued_column(key, x.shape[1:].num_elements(), dtype=x.dtype)
        for key, x in named.items()
    ]


def check_feature_columns(feature_columns: Any) -> None:
    checked_columns(feature_columns)


def parse_feature_columns_from_examples(
    serialized: Any, feature_columns: Any, name: str | None = None, example_names: Any = None
) -> Any:
    spec = core.make_parse_example_spec(feature_columns)
    return parse_example(serialized, spec, name, example_names)


def input_from_feature_columns(
    columns_to_tensors: Any,
    feature_columns: Any,
    weight_collections: Any = None,
    trainable: bool = True,
    scope: Any = None,
    cols_to_outs: Any = None,
) -> Tensor:
    models.check_dense(columns := sorted(checked_columns(feature_columns), key=_order))
    with variable_scope(scope, "input_from_feature_columns"):
        make = models.variable_maker(weight_collections, trainable)
        tables = models.make_tables(columns, make, None)
        return models.side_by_side(columns_to_tensors, columns, tables, cols_to_outs)


def weighted_sum_from_feature_columns(
    columns_to_tensors: Any,
    feature_columns: Any,
    num_outputs: int,
    weight_collections: Any = None,
    trainable: bool = True,
    scope: Any = None,
) -> tuple[Tensor, dict[Any, list[Any]], Any]:
    columns, make = (
        checked_columns(feature_columns),
        models.variable_maker(weight_collections, trainable),
    )
    with variable_scope(scope, "weighted_sum_from_feature_columns"):
        total, variables = models.weighted_sum(
            columns_to_tensors, columns, num_outputs, "sum", make
        )
        bias = make("bias_weight", [num_outputs], dtypes.float32, initializer=initializers.zeros())
        return total + bias, variables, bias
