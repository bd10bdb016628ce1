"""What a column is, and the features that it reads."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Iterable, Mapping
from typing import Any

from graphc.graph.sparse import SparseTensor, convert_to_tensor_or_sparse_tensor
from graphc.tf import arrays, sparse


@dataclasses.dataclass(frozen=True, kw_only=True)
class Column:
    # Those of `tf.contrib.layers` are ordered, and name their variables, in another way.
    is_contrib: bool = dataclasses.field(default=False, repr=False)
    is_sequence: bool = dataclasses.field(default=False, repr=False)

    @property
    def name(self) -> str:
        raise NotImplementedError

    @property
    def parents(self) -> list[Any]:
        """The columns that it is made from."""
        return [x for x in vars(self).values() if isinstance(x, Column)]

    @property
    def scope(self) -> str:
        return re.sub(r"[^A-Za-z0-9_.\\-]", "_", self.name)

    @property
    def parse_example_spec(self) -> dict[str, Any]:
        return merged_specs(x.parse_example_spec for x in self.parents)

    def transform(self, features: Features) -> Any:
        raise NotImplementedError


def merged_specs(specs: Iterable[Mapping[str, Any]]) -> dict[str, Any]:
    merged: dict[str, Any] = {}
    for spec in specs:
        for key, feature in spec.items():
            if merged.setdefault(key, feature) != feature:
                raise ValueError(f"Columns parse {key!r} both as {merged[key]} and as {feature}")
    return merged


def checked_columns(columns: Any) -> list[Any]:
    """In the order of their names."""
    if isinstance(columns, Mapping):
        raise ValueError("Expected feature_columns to be iterable, found dict.")
    named: dict[str, Column] = {}
    for column in [columns] if isinstance(columns, Column) else columns:
        if not isinstance(column, Column):
            raise ValueError(f"Items of feature_columns must be feature columns, not {column!r}")
        if column.name in named:
            raise ValueError(f"Duplicate feature column name: {column.name!r}")
        named[column.name] = column
    if not named:
        raise ValueError("feature_columns must not be empty.")
    return [named[name] for name in sorted(named)]


def as_rows(x: Any) -> Any:
    """A dense feature as a matrix, with a row for each example."""
    if x.shape.rank == 2:
        return x
    return arrays.reshape(x, [arrays.shape(x)[0], x.shape[1:].num_elements() or -1])


class Features:
    """Gives a raw feature for a key, and its transformation for a column. Each is built once."""

    def __init__(self, raw: Mapping[str, Any]) -> None:
        if not isinstance(raw, Mapping):
            raise ValueError(f"features should be a dictionary of tensors, not {raw!r}")
        self._raw = raw
        self._built: dict[Any, Any] = {}

    def __getitem__(self, key: Any) -> Any:
        if key not in self._built:
            self._built[key] = key.transform(self) if isinstance(key, Column) else self._read(key)
        return self._built[key]

    def _read(self, key: str) -> Any:
        if key not in self._raw:
            raise ValueError(f"Feature {key} is not in features dictionary: {list(self._raw)}")
        x: Any = convert_to_tensor_or_sparse_tensor(self._raw[key])
        if x.shape.rank == 0:
            raise ValueError(f"Feature (key: {key}) cannot have rank 0.")
        if isinstance(x, SparseTensor):
            return sparse.reshape(x, [x.dense_shape[0], 1]) if x.shape.rank == 1 else x
        return arrays.expand_dims(x, -1) if x.shape.rank == 1 else x
