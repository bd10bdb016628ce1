"""A metric is a function of running totals."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from graphc.graph import dtypes
from graphc.graph.collections import GraphKeys
from graphc.graph.conversion import convert_to_tensor
from graphc.graph.tensor import Tensor
from graphc.graph.variable import Variable
from graphc.tf import arrays, basic, math
from graphc.tf.collections import add_to_collections
from graphc.tf.weighting import broadcast_weights, match_ranks

Metric = tuple[Tensor, Tensor]


def metric_variable(
    shape: Any, dtype: Any, validate_shape: bool = True, name: str | None = None
) -> Variable:
    return Variable(
        lambda: arrays.zeros(shape, dtype),
        validate_shape=validate_shape,
        trainable=False,
        collections=[GraphKeys.LOCAL_VARIABLES, GraphKeys.METRIC_VARIABLES],
        name=name,
    )


def running_total(name: str, like: Tensor) -> Variable:
    return metric_variable(like.shape, like.dtype, name=name)


def accumulate(
    batch: Mapping[str, Tensor],
    result: Callable[..., Any],
    metrics_collections: Any,
    updates_collections: Any,
    on_update: Callable[..., Any] | None = None,
) -> Metric:
    """Keep a variable for each sum in `batch`. `result` takes them in that order.

    The update gives the same function of the new totals, or else `on_update`.
    """
    totals = [running_total(name, amount) for name, amount in batch.items()]
    updated = [x.assign_add(amount) for x, amount in zip(totals, batch.values(), strict=True)]
    value = basic.identity(result(*totals), "value")
    update = basic.identity((on_update or result)(*updated), "update_op")
    return collected(value, update, metrics_collections, updates_collections)


def collected(
    value: Tensor, update: Tensor, metrics_collections: Any, updates_collections: Any
) -> Metric:
    add_to_collections(metrics_collections or (), value)
    add_to_collections(updates_collections or (), update)
    return value, update


def remove_squeezable_dimensions(labels: Any, predictions: Any) -> tuple[Tensor, Tensor]:
    """Either may have one more axis than the other, of size 1."""
    labels, predictions = convert_to_tensor(labels), convert_to_tensor(predictions)
    predictions = match_ranks(predictions, labels)
    return match_ranks(labels, predictions), predictions


def aligned(labels: Any, predictions: Any, dtype: Any = None) -> tuple[Tensor, Tensor]:
    labels, predictions = remove_squeezable_dimensions(labels, predictions)
    predictions.shape.assert_is_compatible_with(labels.shape)
    return math.cast(labels, dtype or labels.dtype), math.cast(predictions, dtype or labels.dtype)


def weights_for(values: Tensor, weights: Any, dtype: Any = dtypes.float32) -> Tensor:
    weights = match_ranks(convert_to_tensor(1.0 if weights is None else weights), values, True)
    return broadcast_weights(weights, arrays.zeros_like(values, dtype))
