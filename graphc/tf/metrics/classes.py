"""Metrics that average over classes."""

from __future__ import annotations

from typing import Any

from graphc.graph import dtypes
from graphc.graph.tensor import Tensor
from graphc.tf import arrays, basic, linalg, math
from graphc.tf.metrics.totals import Metric, accumulate, weights_for
from graphc.tf.variables.scopes import variable_scope

__all__ = ["mean_iou", "mean_per_class_accuracy"]


def _flat(labels: Any, predictions: Any, weights: Any) -> list[Tensor]:
    labels = arrays.reshape(math.to_int64(labels), [-1])
    weights = None if weights is None else arrays.reshape(weights, [-1])
    return [labels, arrays.reshape(math.to_int64(predictions), [-1]), weights_for(labels, weights)]


def mean_iou(
    labels: Any,
    predictions: Any,
    num_classes: int,
    weights: Any = None,
    metrics_collections: Any = None,
    updates_collections: Any = None,
    name: str | None = None,
) -> Metric:
    """Classes that never occur do not count. The update gives the confusion matrix."""

    def result(matrix: Any) -> Tensor:
        matrix = math.to_float(matrix)
        both = linalg.diag_part(matrix)
        either = math.reduce_sum(matrix, 0) + math.reduce_sum(matrix, 1) - both
        return math.div_no_nan(
            math.reduce_sum(math.div_no_nan(both, either)),
            math.reduce_sum(math.to_float(either > 0)),
        )

    with variable_scope(name, "mean_iou"):
        labels, predictions, weights = _flat(labels, predictions, weights)
        matrix = arrays.confusion_matrix(
            labels, predictions, num_classes, dtypes.float64, weights=weights
        )
        matrix.set_shape([num_classes] * 2)
        return accumulate(
            {"total_confusion_matrix": matrix},
            result,
            metrics_collections,
            updates_collections,
            basic.identity,
        )


def mean_per_class_accuracy(
    labels: Any,
    predictions: Any,
    num_classes: int,
    weights: Any = None,
    metrics_collections: Any = None,
    updates_collections: Any = None,
    name: str | None = None,
) -> Metric:
    """The update gives the accuracy of each class."""

    def by_class(total: Any, correct: Any) -> Tensor:
        return math.div_no_nan(correct, total)

    with variable_scope(name, "mean_accuracy"):
        labels, predictions, weights = _flat(labels, predictions, weights)
        parts = {
            "total": weights,
            "count": weights * math.to_float(math.equal(labels, predictions)),
        }
        batch = {
            key: arrays.unsorted_segment_sum(x, labels, num_classes) for key, x in parts.items()
        }
        return accumulate(
            batch,
            lambda *totals: math.reduce_mean(by_class(*totals)),
            metrics_collections,
            updates_collections,
            by_class,
        )
