"""Parsing Examples, SequenceExamples and CSV."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from graphc.graph import dtypes, structure
from graphc.graph.conversion import convert_to_tensor, first_tensor, to_array
from graphc.graph.graph import name_scope
from graphc.graph.shapes import TensorShape
from graphc.graph.sparse import SparseTensor
from graphc.graph.tensor import Tensor
from graphc.ops.input import csv, examples
from graphc.tf import sparse


class FixedLenFeature(NamedTuple):
    shape: Any
    dtype: Any
    default_value: Any = None


class FixedLenSequenceFeature(NamedTuple):
    shape: Any
    dtype: Any
    allow_missing: bool = False
    default_value: Any = None


class VarLenFeature(NamedTuple):
    dtype: Any


class SparseFeature(NamedTuple):
    index_key: Any
    value_key: str
    dtype: Any
    size: Any
    already_sorted: bool = False


class _Request:
    """A dict of features as the lists that the ops take. `has_steps` is for feature lists."""

    def __init__(self, features: Mapping[str, Any] | None, has_steps: bool = False) -> None:
        self.features = {key: features[key] for key in sorted(features)} if features else {}
        self.sparse: dict[str, Any] = {}
        self.dense: dict[str, Any] = {}
        self.shapes: list[TensorShape] = []
        for key, feature in self.features.items():
            if isinstance(feature, VarLenFeature):
                self.sparse[key] = dtypes.as_dtype(feature.dtype)
            elif isinstance(feature, SparseFeature) and not has_steps:
                self.sparse |= dict.fromkeys(structure.as_list(feature.index_key), dtypes.int64)
                self.sparse[feature.value_key] = dtypes.as_dtype(feature.dtype)
            elif isinstance(feature, FixedLenSequenceFeature) or (
                isinstance(feature, FixedLenFeature) and not has_steps
            ):
                self._add_dense(key, feature, has_steps)
            else:
                raise ValueError(f"Invalid feature {key}:{feature}.")
        self.dense_types = [dtypes.as_dtype(x.dtype) for x in self.dense.values()]
        self.sparse_types = list(self.sparse.values())
        allowed = (dtypes.float32, dtypes.int64, dtypes.string)
        if others := [x for x in self.dense_types + self.sparse_types if x not in allowed]:
            raise TypeError(f"A feature is float32, int64 or string, not {others[0].name}")

    def _add_dense(self, key: str, feature: Any, has_steps: bool) -> None:
        shape = TensorShape(feature.shape)
        if not shape.is_fully_defined():
            raise ValueError(f"All sizes of the feature {key} must be known, but it has {shape}.")
        if isinstance(feature, FixedLenSequenceFeature) and not has_steps:
            if not feature.allow_missing:
                raise ValueError(
                    f"The FixedLenSequenceFeature {key} needs allow_missing=True here."
                )
            shape = TensorShape([None]).concatenate(shape)
        self.dense[key] = feature
        self.shapes.append(shape)

    def defaults(self) -> list[Tensor]:
        found = []
        for feature, dtype, shape in zip(
            self.dense.values(), self.dense_types, self.shapes, strict=True
        ):
            value = feature.default_value
            if not shape.is_fully_defined():
                value = ("" if dtype == dtypes.string else 0) if value is None else value
                shape = TensorShape([])
            if value is None or (isinstance(value, list) and not value):
                value = np.empty(0, dtype.numpy)
            elif first_tensor(value) is None:
                value = to_array(value, dtype).reshape(shape.as_list())
            found.append(convert_to_tensor(value, dtype, "default"))
        return found

    @property
    def may_lack(self) -> list[str]:
        return [key for key, feature in self.dense.items() if feature.allow_missing]

    def results(self, outputs: Iterator[Tensor]) -> dict[str, Any]:
        """Takes this request's tensors from the front of `outputs`."""
        parts = [[next(outputs) for _ in self.sparse] for _ in range(3)]
        found: dict[str, Any] = dict(zip(self.sparse, map(SparseTensor, *parts), strict=True))
        found |= {key: next(outputs) for key in self.dense}
        return {
            key: _merged(feature, found) if isinstance(feature, SparseFeature) else found[key]
            for key, feature in self.features.items()
        }


def _merged(feature: SparseFeature, found: Mapping[str, Any]) -> SparseTensor:
    keys = feature.index_key
    ids = found[keys] if isinstance(keys, str) else [found[key] for key in keys]
    values = found[feature.value_key]
    return sparse.merge(ids, values, feature.size, already_sorted=feature.already_sorted)


def _request(features: Mapping[str, Any]) -> _Request:
    if not features:
        raise ValueError(f"Missing: features was {features}.")
    return _Request(features)


_NO_NAMES = np.empty(0, object)


def parse_example(
    serialized: Any, features: Mapping[str, Any], name: str | None = None, example_names: Any = None
) -> dict[str, Any]:
    request = _request(features)
    with name_scope(name, "ParseExample", [serialized]):
        names = _NO_NAMES if example_names is None else example_names
        outputs = examples.ParseExample(
            *(serialized, names, request.sparse, request.dense, request.defaults()),
            sparse_types=request.sparse_types,
            dense_shapes=request.shapes,
        )
        return request.results(iter(outputs))


def parse_single_example(
    serialized: Any, features: Mapping[str, Any], name: str | None = None, example_names: Any = None
) -> dict[str, Any]:
    request = _request(features)
    with name_scope(name, "ParseSingleExample", [serialized]):
        serialized = convert_to_tensor(serialized, dtypes.string)
        serialized.shape.assert_has_rank(0)
        outputs = examples.ParseSingleExample(
            serialized,
            request.defaults(),
            num_sparse=len(request.sparse),
            sparse_keys=list(request.sparse),
            dense_keys=list(request.dense),
            sparse_types=request.sparse_types,
            dense_shapes=request.shapes,
        )
        return request.results(iter(outputs))


def _halves(context_features: Any, sequence_features: Any) -> tuple[_Request, _Request, Any]:
    if not (context_features or sequence_features):
        raise ValueError("Missing features.")
    context, lists = _Request(context_features), _Request(sequence_features, has_steps=True)
    attributes: dict[str, Any] = {"feature_list_dense_types": lists.dense_types}
    for half, request in [("context", context), ("feature_list", lists)]:
        attributes[f"N{half}_sparse"] = len(request.sparse)
        attributes[f"N{half}_dense"] = len(request.dense)
        attributes[f"{half}_sparse_types"] = request.sparse_types
        attributes[f"{half}_dense_shapes"] = request.shapes
    return context, lists, attributes


def parse_single_sequence_example(
    serialized: Any,
    context_features: Mapping[str, Any] | None = None,
    sequence_features: Mapping[str, Any] | None = None,
    example_name: Any = None,
    name: str | None = None,
) -> tuple[dict[str, Any], dict[str, Any]]:
    context, lists, attributes = _halves(context_features, sequence_features)
    with name_scope(name, "ParseSingleSequenceExample", [serialized]):
        outputs = examples.ParseSingleSequenceExample(
            *(serialized, np.array(lists.may_lack, object)),
            *(context.sparse, context.dense, lists.sparse, lists.dense, context.defaults()),
            "" if example_name is None else example_name,
            **attributes,
        )
        return context.results(remaining := iter(outputs)), lists.results(remaining)


def parse_sequence_example(
    serialized: Any,
    context_features: Mapping[str, Any] | None = None,
    sequence_features: Mapping[str, Any] | None = None,
    example_names: Any = None,
    name: str | None = None,
) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any]]:
    context, lists, attributes = _halves(context_features, sequence_features)
    with name_scope(name, "ParseSequenceExample", [serialized]):
        outputs = examples.ParseSequenceExample(
            serialized,
            _NO_NAMES if example_names is None else example_names,
            context.defaults(),
            feature_list_dense_missing_assumed_empty=lists.may_lack,
            context_sparse_keys=list(context.sparse),
            context_dense_keys=list(context.dense),
            feature_list_sparse_keys=list(lists.sparse),
            feature_list_dense_keys=list(lists.dense),
            **attributes,
        )
        parsed = context.results(remaining := iter(outputs)), lists.results(remaining)
        return *parsed, dict(zip(lists.dense, remaining, strict=True))


def as_csv_defaults(record_defaults: Sequence[Any]) -> list[Tensor]:
    """A bare dtype stands for a field that is required."""
    return [
        convert_to_tensor(
            np.empty(0, x.numpy) if isinstance(x, dtypes.DType) else x, name="default"
        )
        for x in record_defaults
    ]


def decode_csv(
    records: Any,
    record_defaults: Sequence[Any],
    field_delim: str = ",",
    use_quote_delim: bool = True,
    name: str | None = None,
    na_value: str = "",
    select_cols: Sequence[int] | None = None,
) -> list[Tensor]:
    csv.check_columns(record_defaults, select_cols or ())
    return csv.DecodeCSV(
        records,
        as_csv_defaults(record_defaults),
        field_delim=field_delim,
        use_quote_delim=use_quote_delim,
        na_value=na_value,
        select_cols=list(select_cols or ()),
        name=name,
    )
