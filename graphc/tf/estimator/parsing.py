"""Specs that parse a canned Estimator's features, labels and weights from Examples."""

from __future__ import annotations

from typing import Any

from graphc.graph import dtypes
from graphc.tf.feature_column import make_parse_example_spec, numeric_column
from graphc.tf.input.parsing import FixedLenFeature


def regressor_parse_example_spec(
    feature_columns: Any,
    label_key: str,
    label_dtype: Any = dtypes.float32,
    label_default: Any = None,
    label_dimension: int = 1,
    weight_column: Any = None,
) -> dict[str, Any]:
    weights = numeric_column(weight_column) if isinstance(weight_column, str) else weight_column
    spec = make_parse_example_spec([*feature_columns, *([weights] if weights else [])])
    if label_key in spec:
        raise ValueError(f"label_key should not be used as a feature: {label_key}")
    return spec | {label_key: FixedLenFeature((label_dimension,), label_dtype, label_default)}


def classifier_parse_example_spec(
    feature_columns: Any,
    label_key: str,
    label_dtype: Any = dtypes.int64,
    label_default: Any = None,
    weight_column: Any = None,
) -> dict[str, Any]:
    return regressor_parse_example_spec(
        feature_columns, label_key, label_dtype, label_default, 1, weight_column
    )
