"""Ragged tensors from nested lists, and placeholders for them."""

from __future__ import annotations

from typing import Any

import numpy as np

from graphc.graph import dtypes
from graphc.graph.conversion import to_array
from graphc.graph.graph import name_scope
from graphc.graph.shapes import TensorShape
from graphc.tf import basic
from graphc.tf.ragged.tensor import RaggedTensor, RaggedTensorValue, as_rows


def _is_list(x: Any) -> bool:
    return isinstance(x, list | tuple) or np.ndim(x) > 0


def _depth(x: Any) -> int:
    return 1 + max(map(_depth, x), default=0) if _is_list(x) else 0


def _nested(
    pylist: Any, ragged_rank: int | None, inner_shape: Any, splits_dtype: Any, as_array: Any
) -> Any:
    if ragged_rank is None:
        ragged_rank = max(_depth(pylist) - 1 - len(inner_shape or ()), 0)
    if not ragged_rank:
        array = as_array(pylist)
        return array if inner_shape is None else array.reshape(len(array), *inner_shape)
    if not _is_list(pylist) or not all(map(_is_list, pylist)):
        raise ValueError("All the values of a ragged constant must be nested equally deep.")
    items = [item for row in pylist for item in row]
    values = _nested(items, ragged_rank - 1, inner_shape, splits_dtype, as_array)
    return RaggedTensorValue(values, np.cumsum([0, *map(len, pylist)]).astype(splits_dtype))


def constant_value(
    pylist: Any,
    dtype: Any = None,
    ragged_rank: int | None = None,
    inner_shape: Any = None,
    row_splits_dtype: Any = "int64",
) -> Any:
    dtype = getattr(dtype, "numpy", dtype)
    splits_dtype = dtypes.as_dtype(row_splits_dtype).numpy
    return _nested(pylist, ragged_rank, inner_shape, splits_dtype, lambda x: np.array(x, dtype))


def constant(
    pylist: Any,
    dtype: Any = None,
    ragged_rank: int | None = None,
    inner_shape: Any = None,
    name: str | None = None,
    row_splits_dtype: Any = dtypes.int64,
) -> Any:
    dtype, splits_dtype = dtype and dtypes.as_dtype(dtype), dtypes.as_dtype(row_splits_dtype).numpy
    with name_scope(name, "RaggedConstant"):
        value = _nested(
            pylist, ragged_rank, inner_shape, splits_dtype, lambda x: to_array(x, dtype)
        )
        return as_rows(value)


def placeholder(
    dtype: Any, ragged_rank: int, value_shape: Any = None, name: str | None = None
) -> Any:
    if not ragged_rank:
        return basic.placeholder(dtype, value_shape, name)
    with name_scope(name, "RaggedPlaceholder"):
        values = basic.placeholder(
            dtype, TensorShape([None]).concatenate(value_shape), "flat_values"
        )
        splits = [basic.placeholder("int64", [None], f"row_splits_{i}") for i in range(ragged_rank)]
        return RaggedTensor(values, *splits)
