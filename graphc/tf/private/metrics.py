"""The parts of `tf.metrics` from which libraries build their own metrics."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from graphc.graph.conversion import convert_to_tensor
from graphc.graph.tensor import Tensor
from graphc.graph.variable import Variable
from graphc.tf.collections import add_to_collections
from graphc.tf.metrics.outcomes import FN, FP, TN, TP, count_outcomes
from graphc.tf.metrics.rankings import average_precision_at_top_k
from graphc.tf.metrics.totals import metric_variable, remove_squeezable_dimensions
from graphc.tf.weighting import match_ranks

_OUTCOMES = {"tp": TP, "fn": FN, "tn": TN, "fp": FP}


def _remove_squeezable_dimensions(predictions: Any, labels: Any, weights: Any) -> tuple[Any, ...]:
    predictions = convert_to_tensor(predictions)
    if labels is not None:
        labels, predictions = remove_squeezable_dimensions(labels, predictions)
        predictions.shape.assert_is_compatible_with(labels.shape)
    if weights is not None:
        weights = match_ranks(convert_to_tensor(weights), predictions, expand=True)
    return predictions, labels, weights


def _confusion_matrix_at_thresholds(
    labels: Any,
    predictions: Any,
    thresholds: Sequence[float],
    weights: Any = None,
    includes: Sequence[str] | None = None,
) -> tuple[dict[str, Variable], dict[str, Tensor]]:
    counts = count_outcomes(labels, predictions, weights, thresholds)
    totals = {
        key: metric_variable([len(thresholds)], counts[TP].dtype, name=_OUTCOMES[key])
        for key in includes or _OUTCOMES
    }
    return totals, {key: x.assign_add(counts[_OUTCOMES[key]]) for key, x in totals.items()}


def _aggregate_variable(v: Variable, collections: Any) -> Tensor:
    add_to_collections(collections or (), value := v.read_value())
    return value


_streaming_sparse_average_precision_at_top_k = average_precision_at_top_k
