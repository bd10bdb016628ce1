"""`tf.contrib.metrics`. Its streaming metrics are those of `tf.metrics`, predictions first."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from typing import Any

from graphc.graph.graph import name_scope
from graphc.graph.tensor import Tensor
from graphc.tf import arrays, basic, math, metrics, nn
from graphc.tf.arrays import confusion_matrix as confusion_matrix
from graphc.tf.metrics import outcomes
from graphc.tf.metrics.curves import even_thresholds
from graphc.tf.metrics.totals import Metric, accumulate, aligned, weights_for
from graphc.tf.variables.scopes import variable_scope

streaming_mean, streaming_mean_tensor = metrics.mean, metrics.mean_tensor
streaming_percentage_less = metrics.percentage_below


def _predictions_first(metric: Callable[..., Metric]) -> Callable[..., Metric]:
    def swapped(predictions: Any, labels: Any, *args: Any, **kwargs: Any) -> Metric:
        return metric(labels, predictions, *args, **kwargs)

    labels, predictions, *rest = inspect.signature(metric).parameters.values()
    vars(swapped)["__signature__"] = inspect.Signature([predictions, labels, *rest])
    return swapped


_SHARED = """
    accuracy auc false_negatives false_positives mean_absolute_error mean_cosine_distance mean_iou
    mean_relative_error mean_squared_error precision recall root_mean_squared_error true_negatives
    true_positives false_negatives_at_thresholds false_positives_at_thresholds
    precision_at_thresholds recall_at_thresholds true_negatives_at_thresholds
    true_positives_at_thresholds sensitivity_at_specificity specificity_at_sensitivity
    sparse_average_precision_at_k sparse_precision_at_k
"""
globals().update(
    {f"streaming_{x}": _predictions_first(getattr(metrics, x)) for x in _SHARED.split()}
)
streaming_sparse_recall_at_k = _predictions_first(metrics.recall_at_k)
streaming_false_positive_rate, streaming_false_positive_rate_at_thresholds = map(
    _predictions_first, outcomes.of_outcomes("false_positive_rate", outcomes.FP, outcomes.TN)
)
streaming_false_negative_rate, streaming_false_negative_rate_at_thresholds = map(
    _predictions_first, outcomes.of_outcomes("false_negative_rate", outcomes.FN, outcomes.TP)
)


def streaming_recall_at_k(
    predictions: Any,
    labels: Any,
    k: int,
    weights: Any = None,
    metrics_collections: Any = None,
    updates_collections: Any = None,
    name: str | None = None,
) -> Metric:
    is_found = nn.in_top_k(predictions, labels, k)
    return metrics.mean(
        is_found, weights, metrics_collections, updates_collections, name or f"recall_at_{k}"
    )


def accuracy(predictions: Any, labels: Any, weights: Any = None, name: str | None = None) -> Tensor:
    """Of one batch."""
    with name_scope(name, "accuracy", [predictions, labels]):
        is_correct = math.to_float(math.equal(predictions, labels))
        weights = arrays.ones_like(is_correct) * (1 if weights is None else weights)
        return math.reduce_sum(is_correct * weights) / math.reduce_sum(weights)


def count(
    values: Any,
    weights: Any = None,
    metrics_collections: Any = None,
    updates_collections: Any = None,
    name: str | None = None,
) -> Metric:
    with variable_scope(name, "count"):
        batch = {"count": math.reduce_sum(weights_for(basic.identity(values), weights))}
        return accumulate(batch, basic.identity, metrics_collections, updates_collections)


def f1_score(
    labels: Any,
    predictions: Any,
    weights: Any = None,
    num_thresholds: int = 200,
    metrics_collections: Any = None,
    updates_collections: Any = None,
    name: str | None = None,
) -> Metric:
    """The best over the thresholds."""

    def best(tp: Any, fn: Any, fp: Any) -> Tensor:
        return math.reduce_max(outcomes.share(2 * tp, fn + fp))

    with variable_scope(name, "f1"):
        batch = outcomes.count_outcomes(
            labels, predictions, weights, even_thresholds(num_thresholds)
        )
        del batch[outcomes.TN]
        return accumulate(batch, best, metrics_collections, updates_collections)


def _moments(labels: Any, predictions: Any, weights: Any) -> dict[str, Tensor]:
    """Raw moments, in float64 so that a large mean does not cancel the covariance's digits."""
    y, x = aligned(labels, predictions, "float64")
    weights = weights_for(x, weights, "float64")
    terms = {"count": 1, "x": x, "y": y, "xy": x * y, "xx": x * x, "yy": y * y}
    return {key: math.reduce_sum(weights * term) for key, term in terms.items()}


def streaming_covariance(
    predictions: Any,
    labels: Any,
    weights: Any = None,
    metrics_collections: Any = None,
    updates_collections: Any = None,
    name: str | None = None,
) -> Metric:
    def result(n: Any, x: Any, y: Any, xy: Any, *_: Any) -> Tensor:
        return math.to_float((xy - x * y / n) / (n - 1))

    with variable_scope(name, "covariance"):
        return accumulate(
            _moments(labels, predictions, weights), result, metrics_collections, updates_collections
        )


def streaming_pearson_correlation(
    predictions: Any,
    labels: Any,
    weights: Any = None,
    metrics_collections: Any = None,
    updates_collections: Any = None,
    name: str | None = None,
) -> Metric:
    def result(n: Any, x: Any, y: Any, xy: Any, xx: Any, yy: Any) -> Tensor:
        return math.to_float((n * xy - x * y) * math.rsqrt((n * xx - x * x) * (n * yy - y * y)))

    with variable_scope(name, "pearson_r"):
        return accumulate(
            _moments(labels, predictions, weights), result, metrics_collections, updates_collections
        )


def aggregate_metrics(*value_update_tuples: Metric) -> tuple[list[Tensor], list[Tensor]]:
    return [x[0] for x in value_update_tuples], [x[1] for x in value_update_tuples]


def aggregate_metric_map(names_to_tuples: Mapping[str, Metric]) -> tuple[dict[str, Tensor], ...]:
    return tuple({name: pair[i] for name, pair in names_to_tuples.items()} for i in (0, 1))
