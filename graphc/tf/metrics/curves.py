"""Metrics of a classifier's whole curve, sampled at thresholds."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from graphc.graph.tensor import Tensor
from graphc.tf import arrays, math
from graphc.tf.metrics.outcomes import EPSILON, count_outcomes, share
from graphc.tf.metrics.totals import Metric, accumulate
from graphc.tf.variables.scopes import variable_scope

__all__ = ["auc", "sensitivity_at_specificity", "specificity_at_sensitivity"]

# Keeps the rates of `auc` defined where a class has no examples.
_SMOOTHING = 1e-6
_HEIGHTS: dict[str, Any] = {
    "trapezoidal": lambda a, b: (a + b) / 2,
    "careful_interpolation": lambda a, b: (a + b) / 2,
    "minoring": math.minimum,
    "majoring": math.maximum,
}


def even_thresholds(count: int, last: float = 1 + EPSILON) -> list[float]:
    return [-EPSILON, *(i / (count - 1) for i in range(1, count - 1)), last]


def _interpolated_pr_area(tp: Any, fn: Any, fp: Any) -> Tensor:
    """The exact area if both counts are linear between thresholds (Davis and Goadrich, 2006)."""
    found, gain = tp + fp, tp[:-1] - tp[1:]
    slope = math.div_no_nan(gain, math.maximum(found[:-1] - found[1:], 0))
    intercept = tp[1:] - slope * found[1:]
    ratio = math.div_no_nan(found[:-1], found[1:])
    growth = math.log(arrays.where(ratio > 0, ratio, arrays.ones_like(ratio)))
    return math.reduce_sum(math.div_no_nan(slope * (gain + intercept * growth), (tp + fn)[1:]))


def auc(
    labels: Any,
    predictions: Any,
    weights: Any = None,
    num_thresholds: int = 200,
    metrics_collections: Any = None,
    updates_collections: Any = None,
    curve: str = "ROC",
    name: str | None = None,
    summation_method: str = "trapezoidal",
    thresholds: Sequence[float] | None = None,
) -> Metric:
    if curve not in ("ROC", "PR"):
        raise ValueError(f"curve must be ROC or PR, not {curve!r}")
    if summation_method not in _HEIGHTS:
        raise ValueError(
            f"summation_method must be one of {list(_HEIGHTS)}, not {summation_method!r}"
        )

    def area(tp: Any, fn: Any, tn: Any, fp: Any) -> Tensor:
        if curve == "PR" and summation_method == "careful_interpolation":
            return _interpolated_pr_area(tp, fn, fp)
        recall = share(tp + _SMOOTHING, fn)
        x, y = (
            (share(fp, tn, _SMOOTHING), recall)
            if curve == "ROC"
            else (recall, share(tp + _SMOOTHING, fp))
        )
        return math.reduce_sum((x[:-1] - x[1:]) * _HEIGHTS[summation_method](y[:-1], y[1:]))

    with variable_scope(name, "auc"):
        cuts = (
            even_thresholds(num_thresholds)
            if thresholds is None
            else [-EPSILON, *sorted(thresholds), 1 + EPSILON]
        )
        batch = count_outcomes(labels, predictions, weights, cuts)
        return accumulate(batch, area, metrics_collections, updates_collections)


def _require_rate(name: str, rate: float) -> None:
    if not 0 <= rate <= 1:
        raise ValueError(f"{name} must be in the range [0, 1], but is {rate}")


def sensitivity_at_specificity(
    labels: Any,
    predictions: Any,
    specificity: float,
    weights: Any = None,
    num_thresholds: int = 200,
    metrics_collections: Any = None,
    updates_collections: Any = None,
    name: str | None = None,
) -> Metric:
    def at_first_nearest(tp: Any, fn: Any, tn: Any, fp: Any) -> Tensor:
        nearest = math.argmin(math.abs(share(tn, fp, EPSILON) - specificity))
        return arrays.gather(share(tp, fn, EPSILON), nearest)

    _require_rate("specificity", specificity)
    with variable_scope(name, "sensitivity_at_specificity"):
        batch = count_outcomes(labels, predictions, weights, even_thresholds(num_thresholds))
        return accumulate(batch, at_first_nearest, metrics_collections, updates_collections)


def specificity_at_sensitivity(
    labels: Any,
    predictions: Any,
    sensitivity: float,
    weights: Any = None,
    num_thresholds: int = 200,
    metrics_collections: Any = None,
    updates_collections: Any = None,
    name: str | None = None,
) -> Metric:
    def at_last_nearest(tp: Any, fn: Any, tn: Any, fp: Any) -> Tensor:
        nearest = math.argmin(math.abs(share(tp, fn, EPSILON) - sensitivity)[::-1])
        return arrays.gather(share(tn, fp, EPSILON)[::-1], nearest)

    _require_rate("sensitivity", sensitivity)
    with variable_scope(name, "specificity_at_sensitivity"):
        batch = count_outcomes(
            labels, predictions, weights, even_thresholds(num_thresholds, 1 - EPSILON)
        )
        return accumulate(batch, at_last_nearest, metrics_collections, updates_collections)
