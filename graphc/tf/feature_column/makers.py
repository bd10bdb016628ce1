"""The functions that check a column's arguments and make it."""

from __future__ import annotations

import dataclasses
import functools
import itertools
import os
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from graphc.graph import dtypes
from graphc.tf import gfile, initializers
from graphc.tf.feature_column import categorical, dense
from graphc.tf.feature_column.bags import COMBINERS

__all__ = [
    "bucketized_column",
    "categorical_column_with_hash_bucket",
    "categorical_column_with_identity",
    "categorical_column_with_vocabulary_file",
    "categorical_column_with_vocabulary_list",
    "crossed_column",
    "embedding_column",
    "indicator_column",
    "numeric_column",
    "sequence_categorical_column_with_hash_bucket",
    "sequence_categorical_column_with_identity",
    "sequence_categorical_column_with_vocabulary_file",
    "sequence_categorical_column_with_vocabulary_list",
    "sequence_numeric_column",
    "shared_embedding_columns",
    "weighted_categorical_column",
]


def _require(holds: Any, key: Any, message: str) -> None:
    if not isinstance(key, str):
        raise ValueError(f"A column's key must be a string, not {key!r}")
    if not holds:
        raise ValueError(f"In the column {key!r}, {message}")


def _size(key: str, what: str, size: Any) -> int:
    _require(size is not None and size >= 1, key, f"{what} must be at least 1, not {size}")
    return int(size)


def _word_type(key: str, dtype: Any) -> dtypes.DType:
    found = dtypes.as_dtype(dtype)
    _require(found.is_integer or found == dtypes.string, key, "dtype must be string or integer")
    return found


def _number_type(key: str, dtype: Any) -> dtypes.DType:
    found = dtypes.as_dtype(dtype)
    _require(found.is_integer or found.is_floating, key, "dtype must be convertible to float")
    return found


def _categorical(column: Any) -> categorical.CategoricalColumn:
    if not isinstance(column, categorical.CategoricalColumn):
        raise ValueError(f"Expected a categorical column, not {column!r}")
    return column


def _nested_tuples(value: Any) -> Any:
    return tuple(map(_nested_tuples, value)) if isinstance(value, list) else value


def numeric_column(
    key: str,
    shape: Any = (1,),
    default_value: Any = None,
    dtype: Any = dtypes.float32,
    normalizer_fn: Any = None,
) -> dense.NumericColumn:
    shape = tuple(_size(key, "each size", n) for n in (shape if np.ndim(shape) else [shape]))
    if default_value is not None:
        fits = np.shape(default_value) in ((), shape)
        _require(fits, key, f"default_value must be a number or have the shape {shape}")
        default_value = _nested_tuples(np.broadcast_to(default_value, shape).tolist())
    _require(normalizer_fn is None or callable(normalizer_fn), key, "normalizer_fn is no function")
    return dense.NumericColumn(key, shape, default_value, _number_type(key, dtype), normalizer_fn)


def bucketized_column(source_column: Any, boundaries: Iterable[float]) -> dense.BucketizedColumn:
    if not isinstance(source_column, dense.NumericColumn) or len(source_column.shape) > 1:
        raise ValueError(f"source_column must be a numeric column of rank 1, not {source_column}")
    boundaries = tuple(boundaries)
    is_sorted = boundaries and all(a < b for a, b in itertools.pairwise(boundaries))
    _require(is_sorted, source_column.key, "boundaries must be a sorted list")
    return dense.BucketizedColumn(source_column, boundaries)


def categorical_column_with_hash_bucket(
    key: str, hash_bucket_size: int, dtype: Any = dtypes.string
) -> categorical.CategoricalColumn:
    size = _size(key, "hash_bucket_size", hash_bucket_size)
    return categorical.HashedCategoricalColumn(key, _word_type(key, dtype), size)


def categorical_column_with_identity(
    key: str, num_buckets: int, default_value: int | None = None
) -> categorical.CategoricalColumn:
    size = _size(key, "num_buckets", num_buckets)
    _require(0 <= (default_value or 0) < size, key, f"default_value must be in [0, {size})")
    return categorical.IdentityCategoricalColumn(key, dtypes.int64, size, default_value)


def _unknown_words(key: str, default: int | None, buckets: int) -> tuple[int, int]:
    default = -1 if default is None else default
    _require(buckets >= 0, key, "num_oov_buckets must not be negative")
    _require(
        default == -1 or not buckets, key, "give only one of default_value and num_oov_buckets"
    )
    return default, buckets


def categorical_column_with_vocabulary_list(
    key: str,
    vocabulary_list: Iterable[Any],
    dtype: Any = None,
    default_value: int = -1,
    num_oov_buckets: int = 0,
) -> categorical.CategoricalColumn:
    words = tuple(vocabulary_list)
    _require(words, key, "vocabulary_list must be non-empty")
    _require(len(set(words)) == len(words), key, "vocabulary_list has duplicates")
    are_numbers = all(isinstance(x, int | np.integer) for x in words)
    are_texts = all(isinstance(x, str | bytes) for x in words)
    found = _word_type(key, dtype or (dtypes.int64 if are_numbers else dtypes.string))
    fits = are_numbers if found.is_integer else are_texts
    _require(fits, key, f"vocabulary_list must hold only {found.name}")
    unknown = _unknown_words(key, default_value, num_oov_buckets)
    return categorical.VocabularyListCategoricalColumn(key, found, len(words), *unknown, words)


def categorical_column_with_vocabulary_file(
    key: str,
    vocabulary_file: Any,
    vocabulary_size: int | None = None,
    num_oov_buckets: int = 0,
    default_value: int | None = None,
    dtype: Any = dtypes.string,
) -> categorical.CategoricalColumn:
    path = os.fsdecode(vocabulary_file)
    if vocabulary_size is None:
        _require(gfile.Exists(path), key, f"the vocabulary_file {path} does not exist")
        with gfile.GFile(path, "rb") as file:
            vocabulary_size = sum(1 for _ in file)
    return categorical.VocabularyFileCategoricalColumn(
        key,
        _word_type(key, dtype),
        _size(key, "vocabulary_size", vocabulary_size),
        *_unknown_words(key, default_value, num_oov_buckets),
        path,
    )


def weighted_categorical_column(
    categorical_column: Any, weight_feature_key: str, dtype: Any = dtypes.float32
) -> categorical.CategoricalColumn:
    return categorical.WeightedCategoricalColumn(
        _categorical(categorical_column),
        weight_feature_key,
        _number_type(weight_feature_key, dtype),
    )


def crossed_column(
    keys: Sequence[Any], hash_bucket_size: int, hash_key: int | None = None
) -> categorical.CrossedColumn:
    if len(keys) < 2:
        raise ValueError(f"keys must be a list with length > 1. Given: {keys}")
    for key in keys:
        if not isinstance(key, str) and isinstance(
            _categorical(key), categorical.HashedCategoricalColumn
        ):
            raise ValueError(f"Cross the key {key.name!r} itself, not its hashed column.")
    size = _size("crossed", "hash_bucket_size", hash_bucket_size)
    return categorical.CrossedColumn(tuple(keys), size, hash_key)


def indicator_column(categorical_column: Any) -> dense.IndicatorColumn:
    is_sequence = _categorical(categorical_column).is_sequence
    return dense.IndicatorColumn(categorical_column, is_sequence=is_sequence)


def embedding_column(
    categorical_column: Any,
    dimension: int,
    combiner: str = "mean",
    initializer: Any = None,
    ckpt_to_load_from: Any = None,
    tensor_name_in_ckpt: str | None = None,
    max_norm: float | None = None,
    trainable: bool = True,
) -> dense.EmbeddingColumn:
    key = _categorical(categorical_column).name
    dimension, source = _size(key, "dimension", dimension), (ckpt_to_load_from, tensor_name_in_ckpt)
    _require(combiner in COMBINERS, key, f"combiner must be one of {COMBINERS}")
    _require(source.count(None) != 1, key, "give both ckpt_to_load_from and tensor_name_in_ckpt")
    initializer = initializer or initializers.truncated_normal(0.0, dimension**-0.5)
    _require(callable(initializer), key, "initializer must be callable")
    return dense.EmbeddingColumn(
        categorical_column,
        dimension,
        combiner,
        initializer,
        *source,
        max_norm,
        trainable,
        is_sequence=categorical_column.is_sequence,
    )


def shared_embedding_columns(
    categorical_columns: Sequence[Any],
    dimension: int,
    combiner: str = "mean",
    initializer: Any = None,
    shared_embedding_collection_name: str | None = None,
    ckpt_to_load_from: Any = None,
    tensor_name_in_ckpt: str | None = None,
    max_norm: float | None = None,
    trainable: bool = True,
) -> list[dense.EmbeddingColumn]:
    names = sorted(_categorical(x).name for x in categorical_columns)
    if len({x.num_buckets for x in categorical_columns}) != 1:
        raise ValueError(f"To share an embedding, {names} must have one number of buckets.")
    name = shared_embedding_collection_name or "_".join([*names, "shared_embedding"])
    options = ckpt_to_load_from, tensor_name_in_ckpt, max_norm, trainable
    columns = [
        embedding_column(x, dimension, combiner, initializer, *options) for x in categorical_columns
    ]
    return [dataclasses.replace(x, shared_name=name) for x in columns]


def _over_time(make: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(make)
    def make_sequence(*args: Any, **kwargs: Any) -> Any:
        return dataclasses.replace(make(*args, **kwargs), is_sequence=True)

    return make_sequence


sequence_categorical_column_with_hash_bucket = _over_time(categorical_column_with_hash_bucket)
sequence_categorical_column_with_identity = _over_time(categorical_column_with_identity)
sequence_categorical_column_with_vocabulary_file = _over_time(
    categorical_column_with_vocabulary_file
)
sequence_categorical_column_with_vocabulary_list = _over_time(
    categorical_column_with_vocabulary_list
)


def sequence_numeric_column(
    key: str,
    shape: Any = (1,),
    default_value: float = 0.0,
    dtype: Any = dtypes.float32,
    normalizer_fn: Any = None,
) -> dense.NumericColumn:
    column = numeric_column(key, shape, None, dtype, normalizer_fn)
    return dataclasses.replace(column, default_value=default_value, is_sequence=True)
