"""Metrics that are weighted means."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from graphc.graph import dtypes
from graphc.graph.conversion import convert_to_tensor
from graphc.graph.tensor import Tensor
from graphc.tf import math
from graphc.tf.metrics.totals import Metric, accumulate, aligned, collected, weights_for
from graphc.tf.variables.scopes import variable_scope
from graphc.tf.weighting import match_ranks

__all__ = [
    "accuracy",
    "mean",
    "mean_absolute_error",
    "mean_cosine_distance",
    "mean_relative_error",
    "mean_squared_error",
    "mean_tensor",
    "percentage_below",
    "root_mean_squared_error",
]


def mean(
    values: Any,
    weights: Any = None,
    metrics_collections: Any = None,
    updates_collections: Any = None,
    name: str | None = None,
) -> Metric:
    with variable_scope(name, "mean"):
        values = math.cast(values, dtypes.float32)
        weights = weights_for(values, weights)
        batch = {"total": math.reduce_sum(values * weights), "count": math.reduce_sum(weights)}
        return accumulate(batch, math.div_no_nan, metrics_collections, updates_collections)


def mean_tensor(
    values: Any,
    weights: Any = None,
    metrics_collections: Any = None,
    updates_collections: Any = None,
    name: str | None = None,
) -> Metric:
    with variable_scope(name, "mean"):
        values = math.cast(values, dtypes.float32)
        weights = weights_for(values, weights)
        batch = {"total_tensor": values * weights, "count_tensor": weights}
        return accumulate(batch, math.div_no_nan, metrics_collections, updates_collections)


def _mean_of(default_name: str, compare: Callable[[Tensor, Tensor], Any]) -> Callable[..., Metric]:
    def metric(
        labels: Any,
        predictions: Any,
        weights: Any = None,
        metrics_collections: Any = None,
        updates_collections: Any = None,
        name: str | None = None,
    ) -> Metric:
        values = compare(*aligned(labels, predictions))
        return mean(values, weights, metrics_collections, updates_collections, name or default_name)

    return metric


accuracy = _mean_of("accuracy", math.equal)
mean_absolute_error = _mean_of("mean_absolute_error", lambda y, p: math.abs(p - y))
mean_squared_error = _mean_of("mean_squared_error", math.squared_difference)


def root_mean_squared_error(
    labels: Any,
    predictions: Any,
    weights: Any = None,
    metrics_collections: Any = None,
    updates_collections: Any = None,
    name: str | None = None,
) -> Metric:
    value, update = mean_squared_error(
        labels, predictions, weights, name=name or "root_mean_squared_error"
    )
    return collected(math.sqrt(value), math.sqrt(update), metrics_collections, updates_collections)


def mean_relative_error(
    labels: Any,
    predictions: Any,
    normalizer: Any,
    weights: Any = None,
    metrics_collections: Any = None,
    updates_collections: Any = None,
    name: str | None = None,
) -> Metric:
    labels, predictions = aligned(labels, predictions)
    errors = math.div_no_nan(
        math.abs(labels - predictions), match_ranks(convert_to_tensor(normalizer), labels)
    )
    return mean(
        errors, weights, metrics_collections, updates_collections, name or "mean_relative_error"
    )


def mean_cosine_distance(
    labels: Any,
    predictions: Any,
    dim: int,
    weights: Any = None,
    metrics_collections: Any = None,
    updates_collections: Any = None,
    name: str | None = None,
) -> Metric:
    cosines = math.reduce_sum(math.multiply(*aligned(labels, predictions)), dim, keepdims=True)
    value, update = mean(cosines, weights, name=name or "mean_cosine_distance")
    return collected(1 - value, 1 - update, metrics_collections, updates_collections)


def percentage_below(
    values: Any,
    threshold: Any,
    weights: Any = None,
    metrics_collections: Any = None,
    updates_collections: Any = None,
    name: str | None = None,
) -> Metric:
    is_below = math.less(values, threshold)
    return mean(
        is_below,
        weights,
        metrics_collections,
        updates_collections,
        name or "percentage_below_threshold",
    )
