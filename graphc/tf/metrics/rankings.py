"""Metrics of the k classes that a model ranks highest. Labels are a set for each example."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from graphc.graph import dtypes
from graphc.graph.graph import name_scope
from graphc.graph.tensor import Tensor
from graphc.tf import arrays, math, nn, sets
from graphc.tf.metrics.totals import Metric, accumulate, weights_for

__all__ = [
    "average_precision_at_k",
    "precision_at_k",
    "precision_at_top_k",
    "recall_at_k",
    "recall_at_top_k",
    "sparse_average_precision_at_k",
    "sparse_precision_at_k",
]


def _label_sets(labels: Any, chosen: Tensor) -> list[Tensor]:
    """As `sets.members`, with a last axis even if each example has one label."""
    shape = arrays.concat([arrays.shape(chosen)[:-1], [-1]], 0)
    labels, is_present = sets.members(labels)
    return [arrays.reshape(x, shape) for x in (math.to_int64(labels), is_present)]


def _weighted_sum(values: Tensor, weights: Any) -> Tensor:
    return math.reduce_sum(values * weights_for(values, weights, dtypes.float64))


def _of_top_k(kind: str, mistake: str) -> tuple[Callable[..., Metric], Callable[..., Metric]]:
    def at_top_k(
        labels: Any,
        predictions_idx: Any,
        k: int | None = None,
        class_id: int | None = None,
        weights: Any = None,
        metrics_collections: Any = None,
        updates_collections: Any = None,
        name: str | None = None,
    ) -> Metric:
        suffix = f"_at_{'k' if k is None else k}" + (
            "" if class_id is None else f"_class{class_id}"
        )
        with name_scope(name, kind + suffix):
            chosen = math.to_int64(predictions_idx)
            sides = [sets.members(chosen), _label_sets(labels, chosen)]
            (items, counts), (others, are_present) = sides if kind == "precision" else sides[::-1]
            counts = sets.firsts(items, counts) & (class_id is None or math.equal(items, class_id))
            is_hit = sets.is_among(items, others, are_present[..., None, :])
            batch = {
                outcome + suffix: _weighted_sum(
                    math.reduce_sum(math.to_double(counts & matches), -1), weights
                )
                for outcome, matches in [("true_positive", is_hit), (mistake, ~is_hit)]
            }
            return accumulate(
                batch,
                lambda hits, misses: hits / (hits + misses),
                metrics_collections,
                updates_collections,
            )

    def at_k(
        labels: Any,
        predictions: Any,
        k: int,
        class_id: int | None = None,
        weights: Any = None,
        metrics_collections: Any = None,
        updates_collections: Any = None,
        name: str | None = None,
    ) -> Metric:
        chosen = nn.top_k(predictions, k)[1]
        return at_top_k(
            labels, chosen, k, class_id, weights, metrics_collections, updates_collections, name
        )

    return at_top_k, at_k


precision_at_top_k, precision_at_k = _of_top_k("precision", "false_positive")
recall_at_top_k, recall_at_k = _of_top_k("recall", "false_negative")


def average_precision_at_top_k(
    labels: Any,
    predictions_idx: Any,
    weights: Any = None,
    metrics_collections: Any = None,
    updates_collections: Any = None,
    name: str | None = None,
) -> Metric:
    with name_scope(name, "average_precision_at_top_k"):
        chosen = math.to_int64(predictions_idx)
        k = math.to_double(arrays.shape(chosen)[-1])
        labels, is_present = _label_sets(labels, chosen)
        hits = math.to_double(sets.is_among(chosen, labels, is_present[..., None, :]))
        precisions = math.cumsum(hits, -1) / arrays.range(1, k + 1, dtype=dtypes.float64)
        relevant = math.minimum(math.reduce_sum(math.to_double(is_present & (labels >= 0)), -1), k)
        averages = math.reduce_sum(precisions * hits, -1) / relevant
        batch = {
            "max": _weighted_sum(arrays.ones_like(averages), weights),
            "total": _weighted_sum(averages, weights),
        }
        return accumulate(
            batch,
            lambda most, total: math.div_no_nan(total, most),
            metrics_collections,
            updates_collections,
        )


def average_precision_at_k(
    labels: Any,
    predictions: Any,
    k: int,
    weights: Any = None,
    metrics_collections: Any = None,
    updates_collections: Any = None,
    name: str | None = None,
) -> Metric:
    with name_scope(name, f"average_precision_at_{k}") as scope:
        chosen = nn.top_k(predictions, k)[1]
        collections = metrics_collections, updates_collections
        return average_precision_at_top_k(labels, chosen, weights, *collections, scope)


sparse_precision_at_k, sparse_average_precision_at_k = precision_at_k, average_precision_at_k
