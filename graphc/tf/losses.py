"""`tf.losses`: weighted losses, which add themselves to a collection."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

from graphc.graph import dtypes
from graphc.graph.collections import GraphKeys
from graphc.graph.conversion import convert_to_tensor
from graphc.graph.graph import name_scope
from graphc.graph.tensor import Tensor
from graphc.tf import arrays, basic, math, nn, replicas
from graphc.tf.collections import add_to_collection, get_collection
from graphc.tf.weighting import broadcast_weights, match_ranks


class Reduction:
    NONE = "none"
    SUM = "weighted_sum"
    MEAN = "weighted_mean"
    SUM_OVER_BATCH_SIZE = "weighted_sum_over_batch_size"
    SUM_BY_NONZERO_WEIGHTS = SUM_OVER_NONZERO_WEIGHTS = "weighted_sum_by_nonzero_weights"

    @classmethod
    def all(cls) -> tuple[str, ...]:
        return tuple(value for name, value in vars(cls).items() if name.isupper())

    @classmethod
    def validate(cls, key: str) -> None:
        if key not in cls.all():
            raise ValueError(f"Invalid Reduction Key {key}.")


_LOSSES, _NONZERO = GraphKeys.LOSSES, Reduction.SUM_BY_NONZERO_WEIGHTS


def add_loss(loss: Any, loss_collection: str | None = _LOSSES) -> None:
    if loss_collection:
        add_to_collection(loss_collection, loss)


def get_losses(scope: str | None = None, loss_collection: str = _LOSSES) -> list[Tensor]:
    return get_collection(loss_collection, scope)


def get_regularization_losses(scope: str | None = None) -> list[Tensor]:
    return get_collection(GraphKeys.REGULARIZATION_LOSSES, scope)


def get_regularization_loss(
    scope: str | None = None, name: str = "total_regularization_loss"
) -> Tensor:
    losses = get_regularization_losses(scope)
    return math.add_n(losses, name=name) if losses else basic.constant(0.0)


def get_total_loss(
    add_regularization_losses: bool = True, name: str = "total_loss", scope: str | None = None
) -> Tensor:
    penalties = get_regularization_losses(scope) if add_regularization_losses else []
    return math.add_n(get_losses(scope) + penalties, name=name)


def compute_weighted_loss(
    losses: Any,
    weights: Any = 1.0,
    scope: str | None = None,
    loss_collection: str | None = _LOSSES,
    reduction: str = _NONZERO,
) -> Tensor:
    Reduction.validate(reduction)
    replicas.current().note_loss(is_sum=reduction == Reduction.SUM)
    with name_scope(scope, "weighted_loss", [losses, weights]):
        losses = convert_to_tensor(losses)
        # TensorFlow works in float32 whatever the input, which would only lose digits here.
        dtype = dtypes.float64 if losses.dtype.base_dtype is dtypes.float64 else dtypes.float32
        weights = broadcast_weights(weights, math.cast(losses, dtype))
        loss = math.cast(losses, dtype) * weights
        if reduction != Reduction.NONE:
            loss = math.reduce_sum(loss)
        if reduction not in (Reduction.NONE, Reduction.SUM):
            counted = {
                Reduction.MEAN: lambda: math.reduce_sum(weights),
                Reduction.SUM_OVER_BATCH_SIZE: lambda: arrays.size(losses),
                _NONZERO: lambda: math.reduce_sum(math.cast(math.not_equal(weights, 0), dtype)),
            }[reduction]()
            loss = math.div_no_nan(loss, math.cast(counted, dtype), name="value")
        loss = math.cast(loss, losses.dtype.base_dtype)
        add_loss(loss, loss_collection)
        return loss


@contextlib.contextmanager
def _comparing(
    scope: str | None, default_name: str, labels: Any, outputs: Any, as_float32: bool = True
) -> Iterator[tuple[Tensor, Tensor, str]]:
    """Inside the loss's scope: labels and outputs of one shape and dtype, and the scope's name."""
    if labels is None or outputs is None:
        raise ValueError(f"{default_name}: neither the labels nor the model's outputs may be None.")
    with name_scope(scope, default_name, [outputs, labels]) as name:
        outputs = convert_to_tensor(outputs)
        outputs = math.cast(outputs, dtypes.float32) if as_float32 else outputs
        labels = math.cast(labels, outputs.dtype.base_dtype)
        outputs.shape.assert_is_compatible_with(labels.shape)
        yield labels, outputs, name


def absolute_difference(
    labels: Any,
    predictions: Any,
    weights: Any = 1.0,
    scope: str | None = None,
    loss_collection: str | None = _LOSSES,
    reduction: str = _NONZERO,
) -> Tensor:
    with _comparing(scope, "absolute_difference", labels, predictions) as (y, p, scope):
        return compute_weighted_loss(math.abs(p - y), weights, scope, loss_collection, reduction)


def mean_squared_error(
    labels: Any,
    predictions: Any,
    weights: Any = 1.0,
    scope: str | None = None,
    loss_collection: str | None = _LOSSES,
    reduction: str = _NONZERO,
) -> Tensor:
    with _comparing(scope, "mean_squared_error", labels, predictions) as (y, p, scope):
        losses = math.squared_difference(p, y)
        return compute_weighted_loss(losses, weights, scope, loss_collection, reduction)


def huber_loss(
    labels: Any,
    predictions: Any,
    weights: Any = 1.0,
    delta: Any = 1.0,
    scope: str | None = None,
    loss_collection: str | None = _LOSSES,
    reduction: str = _NONZERO,
) -> Tensor:
    with _comparing(scope, "huber_loss", labels, predictions) as (y, p, scope):
        error = math.abs(p - y)
        near = math.minimum(error, delta)
        losses = 0.5 * near * near + delta * (error - near)
        return compute_weighted_loss(losses, weights, scope, loss_collection, reduction)


def log_loss(
    labels: Any,
    predictions: Any,
    weights: Any = 1.0,
    epsilon: float = 1e-7,
    scope: str | None = None,
    loss_collection: str | None = _LOSSES,
    reduction: str = _NONZERO,
) -> Tensor:
    with _comparing(scope, "log_loss", labels, predictions) as (y, p, scope):
        losses = -y * math.log(p + epsilon) - (1 - y) * math.log(1 - p + epsilon)
        return compute_weighted_loss(losses, weights, scope, loss_collection, reduction)


def hinge_loss(
    labels: Any,
    logits: Any,
    weights: Any = 1.0,
    scope: str | None = None,
    loss_collection: str | None = _LOSSES,
    reduction: str = _NONZERO,
) -> Tensor:
    with _comparing(scope, "hinge_loss", labels, logits) as (y, z, scope):
        losses = nn.relu(1 - (2 * y - 1) * z)
        return compute_weighted_loss(losses, weights, scope, loss_collection, reduction)


def cosine_distance(
    labels: Any,
    predictions: Any,
    axis: Any = None,
    weights: Any = 1.0,
    scope: str | None = None,
    loss_collection: str | None = _LOSSES,
    reduction: str = _NONZERO,
    dim: Any = None,
) -> Tensor:
    if (axis is None) == (dim is None):
        raise ValueError("You must specify 'axis', or its old name 'dim', and not both.")
    with _comparing(scope, "cosine_distance_loss", labels, predictions) as (y, p, scope):
        losses = 1 - math.reduce_sum(p * y, dim if axis is None else axis, keepdims=True)
        return compute_weighted_loss(losses, weights, scope, loss_collection, reduction)


def sigmoid_cross_entropy(
    multi_class_labels: Any,
    logits: Any,
    weights: Any = 1.0,
    label_smoothing: float = 0,
    scope: str | None = None,
    loss_collection: str | None = _LOSSES,
    reduction: str = _NONZERO,
) -> Tensor:
    name = "sigmoid_cross_entropy_loss"
    with _comparing(scope, name, multi_class_labels, logits, as_float32=False) as (y, z, scope):
        if label_smoothing > 0:
            y = y * (1 - label_smoothing) + 0.5 * label_smoothing
        losses = nn.sigmoid_cross_entropy_with_logits(labels=y, logits=z, name="xentropy")
        return compute_weighted_loss(losses, weights, scope, loss_collection, reduction)


def softmax_cross_entropy(
    onehot_labels: Any,
    logits: Any,
    weights: Any = 1.0,
    label_smoothing: float = 0,
    scope: str | None = None,
    loss_collection: str | None = _LOSSES,
    reduction: str = _NONZERO,
) -> Tensor:
    name = "softmax_cross_entropy_loss"
    with _comparing(scope, name, onehot_labels, logits, as_float32=False) as (y, z, scope):
        if label_smoothing > 0:
            y = y * (1 - label_smoothing) + label_smoothing / math.cast(
                arrays.shape(y)[-1], y.dtype
            )
        losses = nn.softmax_cross_entropy_with_logits_v2(basic.stop_gradient(y), z, name="xentropy")
        return compute_weighted_loss(losses, weights, scope, loss_collection, reduction)


def sparse_softmax_cross_entropy(
    labels: Any,
    logits: Any,
    weights: Any = 1.0,
    scope: str | None = None,
    loss_collection: str | None = _LOSSES,
    reduction: str = _NONZERO,
) -> Tensor:
    with name_scope(scope, "sparse_softmax_cross_entropy_loss", [logits, labels, weights]) as scope:
        logits = convert_to_tensor(logits)
        labels = convert_to_tensor(labels)
        if labels.shape.ndims is None or logits.shape.ndims is None:
            labels = arrays.reshape(labels, arrays.shape(logits)[:-1])
        elif labels.shape.ndims == logits.shape.ndims:
            labels = arrays.squeeze(labels, [-1])
        losses = nn.sparse_softmax_cross_entropy_with_logits(
            labels=labels, logits=logits, name="xentropy"
        )
        weights = match_ranks(convert_to_tensor(weights), losses)
        return compute_weighted_loss(losses, weights, scope, loss_collection, reduction)


def mean_pairwise_squared_error(
    labels: Any,
    predictions: Any,
    weights: Any = 1.0,
    scope: str | None = None,
    loss_collection: str | None = _LOSSES,
) -> Tensor:
    with _comparing(scope, "mean_pairwise_squared_error", labels, predictions) as (y, p, scope):
        weights = math.cast(weights, dtypes.float32)
        errors = p - y
        axes = arrays.range(1, arrays.rank(errors))
        present = math.cast(math.not_equal(broadcast_weights(weights, errors), 0), dtypes.float32)
        count, total, squares = (
            math.reduce_sum(x, axes, keepdims=True) for x in (present, errors, math.square(errors))
        )
        spread = math.div_no_nan(squares, math.maximum(count - 1, 0))
        bias = math.div_no_nan(math.square(total), count * (count - 1))
        loss = math.reduce_sum(2 * (spread - bias) * weights, name="value")
        add_loss(loss, loss_collection)
        return loss
