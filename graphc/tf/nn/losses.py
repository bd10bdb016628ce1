"""Losses, and scores of classifiers."""

from __future__ import annotations

import math as scalar_math
from typing import Any

from graphc.graph import dtypes
from graphc.graph.conversion import convert_to_tensor
from graphc.graph.graph import name_scope
from graphc.graph.tensor import Tensor
from graphc.ops.nn import softmax
from graphc.tf import arrays, basic, math
from graphc.tf.nn.activations import is_last_axis, softplus
from graphc.tf.nn.arguments import either

__all__ = [
    "in_top_k",
    "l2_loss",
    "log_poisson_loss",
    "sigmoid_cross_entropy_with_logits",
    "softmax_cross_entropy_with_logits",
    "softmax_cross_entropy_with_logits_v2",
    "sparse_softmax_cross_entropy_with_logits",
    "weighted_cross_entropy_with_logits",
    "zero_fraction",
]


def _labels_and_logits(first: Any, labels: Any, logits: Any) -> tuple[Any, Any]:
    """Since 1.0 both must be named, so an unnamed argument is from before: the logits came first."""
    if first is not None and logits is not None:
        raise ValueError("Only call this loss with named arguments (labels=..., logits=...)")
    logits = logits if first is None else first
    if labels is None or logits is None:
        raise ValueError("Both labels and logits must be provided.")
    return labels, logits


def _alike(labels: Any, logits: Any) -> tuple[Tensor, Tensor]:
    logits = convert_to_tensor(logits, name="logits")
    labels = convert_to_tensor(labels, name="labels", preferred_dtype=logits.dtype)
    if not labels.shape.is_compatible_with(logits.shape):
        raise ValueError(
            f"logits and labels must have the same shape ({logits.shape} vs {labels.shape})"
        )
    return labels, logits


def _as_matrix(x: Tensor) -> Tensor:
    if x.shape.ndims == 2:
        return x
    shape = arrays.shape(x)
    return arrays.reshape(x, [math.reduce_prod(shape[:-1]), shape[-1]])


def _axis_last(x: Tensor, axis: int) -> Tensor:
    if is_last_axis(x, axis):
        return x
    axes = arrays.range(arrays.rank(x))
    return arrays.transpose(x, arrays.concat([axes[:axis], axes[axis:][1:], [axes[axis]]], 0))


def softmax_cross_entropy_with_logits_v2(
    labels: Any,
    logits: Any,
    axis: int | None = None,
    name: str | None = None,
    dim: int | None = None,
) -> Tensor:
    axis = either(-1, axis=axis, dim=dim)
    with name_scope(name, "softmax_cross_entropy_with_logits", [logits, labels]) as scope:
        logits = _axis_last(convert_to_tensor(logits, name="logits"), axis)
        labels = _axis_last(math.cast(convert_to_tensor(labels, name="labels"), logits.dtype), axis)
        loss, _ = softmax.SoftmaxCrossEntropyWithLogits(
            _as_matrix(logits), _as_matrix(labels), name=scope
        )
        return loss if logits.shape.ndims == 2 else arrays.reshape(loss, arrays.shape(logits)[:-1])


def softmax_cross_entropy_with_logits(
    _sentinel: Any = None,
    labels: Any = None,
    logits: Any = None,
    dim: int = -1,
    name: str | None = None,
    axis: int | None = None,
) -> Tensor:
    """No gradient reaches the labels, unlike in `softmax_cross_entropy_with_logits_v2`."""
    labels, logits = _labels_and_logits(_sentinel, labels, logits)
    axis = either(-1, axis=axis, dim=None if dim == -1 else dim)
    with name_scope(name, "softmax_cross_entropy_with_logits_sg", [logits, labels]) as scope:
        labels = basic.stop_gradient(labels, name="labels_stop_gradient")
    return softmax_cross_entropy_with_logits_v2(labels, logits, axis, scope)


def sparse_softmax_cross_entropy_with_logits(
    _sentinel: Any = None, labels: Any = None, logits: Any = None, name: str | None = None
) -> Tensor:
    labels, logits = _labels_and_logits(_sentinel, labels, logits)
    with name_scope(name, "SparseSoftmaxCrossEntropyWithLogits", [labels, logits]) as scope:
        labels, logits = convert_to_tensor(labels), convert_to_tensor(logits)
        if logits.shape.ndims == 0 or not labels.shape.is_compatible_with(logits.shape[:-1]):
            raise ValueError(
                f"Shape mismatch: labels {labels.shape} must have the shape of logits "
                f"{logits.shape} without the last axis."
            )
        op = softmax.SparseSoftmaxCrossEntropyWithLogits
        if logits.shape.ndims == 2:
            return op(logits, labels, name=scope)[0]
        loss, _ = op(_as_matrix(logits), arrays.reshape(labels, [-1]), name=scope)
        loss = arrays.reshape(loss, arrays.shape(labels))
        loss.set_shape(logits.shape[:-1])
        return loss


def sigmoid_cross_entropy_with_logits(
    _sentinel: Any = None,
    labels: Any = None,
    logits: Any = None,
    name: str | None = None,
    targets: Any = None,
) -> Tensor:
    labels, logits = _labels_and_logits(_sentinel, either(labels=labels, targets=targets), logits)
    with name_scope(name, "logistic_loss", [logits, labels]) as scope:
        labels, logits = _alike(labels, logits)
        # Mirrored into the negative half, no two large terms cancel.
        is_positive = math.cast(logits >= 0, logits.dtype)
        tail = softplus(logits * (1 - 2 * is_positive))
        return math.add(logits * (is_positive - labels), tail, name=scope)


def weighted_cross_entropy_with_logits(
    labels: Any = None,
    logits: Any = None,
    pos_weight: Any = None,
    name: str | None = None,
    targets: Any = None,
) -> Tensor:
    labels = either(labels=labels, targets=targets)
    with name_scope(name, "logistic_loss", [logits, labels]) as scope:
        labels, logits = _alike(labels, logits)
        positive = labels * pos_weight * softplus(-logits)
        return math.add((1 - labels) * softplus(logits), positive, name=scope)


def log_poisson_loss(
    targets: Any, log_input: Any, compute_full_loss: bool = False, name: str | None = None
) -> Tensor:
    with name_scope(name, "log_poisson_loss", [log_input, targets]):
        targets, log_input = _alike(targets, log_input)
        loss = math.exp(log_input) - log_input * targets
        if not compute_full_loss:
            return loss
        # Stirling's approximation of log(targets!), which is left out between 0 and 1.
        stirling = (
            targets * math.log(targets) - targets + 0.5 * math.log(2 * scalar_math.pi * targets)
        )
        is_small = (targets >= 0) & (targets <= 1)
        return loss + arrays.where(is_small, arrays.zeros_like(targets), stirling)


def l2_loss(t: Any, name: str | None = None) -> Tensor:
    return softmax.L2Loss(t, name=name)


def in_top_k(predictions: Any, targets: Any, k: Any, name: str | None = None) -> Tensor:
    with name_scope(name, "in_top_k", [predictions, targets]):
        return softmax.InTopKV2(predictions, convert_to_tensor(targets), k, name=name)


def zero_fraction(value: Any, name: str | None = None) -> Tensor:
    with name_scope(name, "zero_fraction", [value]):
        value = convert_to_tensor(value, name="value")
        is_zero = math.equal(value, arrays.zeros([], value.dtype))
        return math.reduce_mean(math.cast(is_zero, dtypes.float32), name="fraction")
