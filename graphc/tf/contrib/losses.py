"""`tf.contrib.losses`: `tf.losses` with the predictions first, and weights along leading axes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from graphc.graph.conversion import convert_to_tensor
from graphc.graph.tensor import Tensor
from graphc.tf import arrays, losses
from graphc.tf.losses import add_loss, get_losses, get_regularization_losses, get_total_loss
from graphc.tf.losses import compute_weighted_loss as _weighted

__all__ = [
    "absolute_difference",
    "add_loss",
    "compute_weighted_loss",
    "cosine_distance",
    "get_losses",
    "get_regularization_losses",
    "get_total_loss",
    "hinge_loss",
    "log_loss",
    "mean_squared_error",
    "sigmoid_cross_entropy",
    "softmax_cross_entropy",
    "sparse_softmax_cross_entropy",
]


def compute_weighted_loss(losses: Any, weights: Any = 1.0, scope: str | None = None) -> Tensor:
    each, weights = convert_to_tensor(losses), convert_to_tensor(weights)
    if len(weights.shape) > len(each.shape):
        weights = arrays.squeeze(weights, [-1])
    if rank := len(weights.shape):
        weights = weights[(..., *[None] * (len(each.shape) - rank))]
    return _weighted(each, weights, scope)


def _each(loss: Callable[..., Tensor], labels: Any, predictions: Any, **options: Any) -> Tensor:
    return loss(
        labels, predictions, loss_collection=None, reduction=losses.Reduction.NONE, **options
    )


def absolute_difference(
    predictions: Any, labels: Any = None, weights: Any = 1.0, scope: Any = None
) -> Tensor:
    return compute_weighted_loss(
        _each(losses.absolute_difference, labels, predictions), weights, scope
    )


def mean_squared_error(
    predictions: Any, labels: Any = None, weights: Any = 1.0, scope: Any = None
) -> Tensor:
    return compute_weighted_loss(
        _each(losses.mean_squared_error, labels, predictions), weights, scope
    )


def log_loss(
    predictions: Any,
    labels: Any = None,
    weights: Any = 1.0,
    epsilon: float = 1e-7,
    scope: Any = None,
) -> Tensor:
    return compute_weighted_loss(
        _each(losses.log_loss, labels, predictions, epsilon=epsilon), weights, scope
    )


def sigmoid_cross_entropy(
    logits: Any,
    multi_class_labels: Any,
    weights: Any = 1.0,
    label_smoothing: float = 0,
    scope: Any = None,
) -> Tensor:
    each = _each(
        losses.sigmoid_cross_entropy, multi_class_labels, logits, label_smoothing=label_smoothing
    )
    return compute_weighted_loss(each, weights, scope)


def softmax_cross_entropy(
    logits: Any,
    onehot_labels: Any,
    weights: Any = 1.0,
    label_smoothing: float = 0,
    scope: Any = None,
) -> Tensor:
    each = _each(
        losses.softmax_cross_entropy, onehot_labels, logits, label_smoothing=label_smoothing
    )
    return compute_weighted_loss(each, weights, scope)


def sparse_softmax_cross_entropy(
    logits: Any, labels: Any, weights: Any = 1.0, scope: Any = None
) -> Tensor:
    each = _each(losses.sparse_softmax_cross_entropy, arrays.reshape(labels, [-1]), logits)
    return compute_weighted_loss(each, weights, scope)


def cosine_distance(
    predictions: Any,
    labels: Any = None,
    axis: Any = None,
    weights: Any = 1.0,
    scope: Any = None,
    dim: Any = None,
) -> Tensor:
    axis = dim if axis is None else axis
    each = arrays.squeeze(_each(losses.cosine_distance, labels, predictions, axis=axis), [axis])
    return compute_weighted_loss(each, weights, scope)


def hinge_loss(logits: Any, labels: Any = None, scope: Any = None) -> Tensor:
    """The loss of each element, which joins no collection."""
    return _each(losses.hinge_loss, labels, logits, scope=scope)
