"""Metrics of the k classes that a model ranks highest. Labels are a set for each example."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from graphc.graph import dtypes
from graphc.graph.conversion import convert_to_tensor
from graphc.graph.graph import name_scope
from graphc.graph.tensor import Tensor
from graphc.tf import arrays, math, nn, sparse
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

_ABSENT = -(2**62)


def _label_rows(labels: Any, chosen: Tensor) -> Tensor:
    """With a last axis over each example's labels, padded with `_ABSENT`."""
    if isinstance(labels, sparse.SparseTensor | sparse.SparseTensorValue):
        labels = sparse.to_dense(
            math.cast(sparse.SparseTensor.from_value(labels), dtypes.int64), _ABSENT
        )
    return arrays.reshape(
        math.to_int64(labels), arrays.concat([arrays.shape(chosen)[:-1], [-1]], 0)
    )


def _is_among(items: Tensor, others: Tensor) -> Tensor:
    return math.reduce_any(math.equal(items[..., None], others[..., None, :]), -1)


def _weighted_sum(values: Tensor, weights: Any) -> Tensor:
    return math.reduce_sum(values * weights_for(values, weights, dtypes.float64))


def _set_size(rows: Tensor, counts: Any, class_id: int | None) -> Tensor:
    """How many different classes of each row count."""
    places = arrays.range(arrays.shape(rows)[-1])
    is_repeat = math.equal(rows[..., None], rows[..., None, :]) & (places < places[:, None])
    wanted = math.not_equal(rows, _ABSENT) if class_id is None else math.equal(rows, class_id)
    return math.reduce_sum(math.to_double(counts & wanted & ~math.reduce_any(is_repeat, -1)), -1)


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
            labels = _label_rows(labels, chosen)
            items, others = (chosen, labels) if kind == "precision" else (labels, chosen)
            is_hit = _is_among(items, others)
            batch = {
                outcome + suffix: _weighted_sum(_set_size(items, counts, class_id), weights)
                for outcome, counts in [("true_positive", is_hit), (mistake, ~is_hit)]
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


def average_precision_at_k(
    labels: Any,
    predictions: Any,
    k: int,
    weights: Any = None,
    metrics_collections: Any = None,
    updates_collections: Any = None,
    name: str | None = None,
) -> Metric:
    with name_scope(name, f"average_precision_at_{k}"):
        predictions = convert_to_tensor(predictions)
        chosen = math.to_int64(nn.top_k(predictions, k)[1])
        labels = _label_rows(labels, chosen)
        hits = math.to_double(_is_among(chosen, labels))
        precisions = math.cumsum(hits, -1) / arrays.range(1, k + 1, dtype=dtypes.float64)
        relevant = math.minimum(math.reduce_sum(math.to_double(labels >= 0), -1), k)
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


sparse_precision_at_k, sparse_average_precision_at_k = precision_at_k, average_precision_at_k
