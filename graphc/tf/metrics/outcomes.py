"""Counts of a binary classifier's four outcomes, and their ratios."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from graphc.graph import dtypes
from graphc.graph.graph import control_dependencies
from graphc.graph.tensor import Tensor
from graphc.tf import arrays, basic, debugging, math
from graphc.tf.metrics.totals import Metric, accumulate, aligned, weights_for
from graphc.tf.variables.scopes import variable_scope

__all__ = [
    "false_negatives",
    "false_negatives_at_thresholds",
    "false_positives",
    "false_positives_at_thresholds",
    "precision",
    "precision_at_thresholds",
    "recall",
    "recall_at_thresholds",
    "true_negatives",
    "true_negatives_at_thresholds",
    "true_positives",
    "true_positives_at_thresholds",
]

TP, FN, TN, FP = "true_positives", "false_negatives", "true_negatives", "false_positives"
EPSILON = 1e-7


def count_outcomes(
    labels: Any, predictions: Any, weights: Any, thresholds: Sequence[float] | None = None
) -> dict[str, Tensor]:
    """The weight of each outcome in a batch: scalars, or one for each threshold."""
    labels, predictions = aligned(labels, predictions, dtypes.float32)
    weights = arrays.reshape(weights_for(predictions, weights), [-1])
    is_true = math.to_float(math.not_equal(arrays.reshape(labels, [-1]), 0))
    predictions = arrays.reshape(predictions, [-1])
    if thresholds is None:
        says_true = math.to_float(math.not_equal(predictions, 0))
    else:
        in_range = math.reduce_all((predictions >= 0) & (predictions <= 1))
        with control_dependencies([debugging.Assert(in_range, ["predictions must be in [0, 1]"])]):
            says_true = math.to_float(
                predictions > basic.constant(thresholds, dtypes.float32)[:, None]
            )
    cells = {
        TP: is_true * says_true,
        FN: is_true * (1 - says_true),
        TN: (1 - is_true) * (1 - says_true),
        FP: (1 - is_true) * says_true,
    }
    return {outcome: math.reduce_sum(cell * weights, -1) for outcome, cell in cells.items()}


def share(part: Any, rest: Any, epsilon: float = 0) -> Tensor:
    return math.div_no_nan(part, part + rest + epsilon)


def of_outcomes(
    default_name: str, *outcomes: str
) -> tuple[Callable[..., Metric], Callable[..., Metric]]:
    """A metric of booleans, and its twin for thresholds: one count, or the first's share of two."""
    is_count = len(outcomes) == 1

    def metric(
        labels: Any,
        predictions: Any,
        weights: Any = None,
        metrics_collections: Any = None,
        updates_collections: Any = None,
        name: str | None = None,
    ) -> Metric:
        with variable_scope(name, default_name):
            counts = count_outcomes(labels, predictions, weights)
            batch = {"count" if is_count else f"{x}/count": counts[x] for x in outcomes}
            return accumulate(
                batch,
                basic.identity if is_count else share,
                metrics_collections,
                updates_collections,
            )

    def at_thresholds(
        labels: Any,
        predictions: Any,
        thresholds: Sequence[float],
        weights: Any = None,
        metrics_collections: Any = None,
        updates_collections: Any = None,
        name: str | None = None,
    ) -> Metric:
        with variable_scope(name, default_name if is_count else f"{default_name}_at_thresholds"):
            counts = count_outcomes(labels, predictions, weights, thresholds)
            result: Any = basic.identity if is_count else lambda a, b: share(a, b, EPSILON)
            return accumulate(
                {x: counts[x] for x in outcomes}, result, metrics_collections, updates_collections
            )

    return metric, at_thresholds


true_positives, true_positives_at_thresholds = of_outcomes(TP, TP)
true_negatives, true_negatives_at_thresholds = of_outcomes(TN, TN)
false_positives, false_positives_at_thresholds = of_outcomes(FP, FP)
false_negatives, false_negatives_at_thresholds = of_outcomes(FN, FN)
precision, precision_at_thresholds = of_outcomes("precision", TP, FP)
recall, recall_at_thresholds = of_outcomes("recall", TP, FN)
