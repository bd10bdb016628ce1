"""The cross-entropy of a batch of sequences."""

from __future__ import annotations

from typing import Any

from graphc.graph.conversion import convert_to_tensor
from graphc.graph.graph import name_scope
from graphc.graph.tensor import Tensor
from graphc.tf import arrays, math, nn


def sequence_loss(
    logits: Any,
    targets: Any,
    weights: Any,
    average_across_timesteps: bool = True,
    average_across_batch: bool = True,
    sum_over_timesteps: bool = False,
    sum_over_batch: bool = False,
    softmax_loss_function: Any = None,
    name: str | None = None,
) -> Tensor:
    """An average divides by the weights' sum, and a sum by the number that are not zero."""
    averaged = [
        axis for axis, x in enumerate([average_across_batch, average_across_timesteps]) if x
    ]
    summed = [axis for axis, x in enumerate([sum_over_batch, sum_over_timesteps]) if x]
    if set(averaged) & set(summed):
        raise ValueError("sequence_loss cannot both average and sum over the same axis.")
    with name_scope(name, "sequence_loss", [logits, targets, weights]):
        logits, targets = convert_to_tensor(logits), convert_to_tensor(targets)
        weights = convert_to_tensor(weights, logits.dtype)
        if [x.shape.rank or rank for x, rank in ((logits, 3), (targets, 2), (weights, 2))] != [
            3,
            2,
            2,
        ]:
            raise ValueError(
                "sequence_loss takes logits of [batch, time, classes], and targets and weights of "
                f"[batch, time], but got {logits.shape}, {targets.shape} and {weights.shape}."
            )
        losses = (softmax_loss_function or nn.sparse_softmax_cross_entropy_with_logits)(
            labels=arrays.reshape(targets, [-1]),
            logits=arrays.reshape(logits, [-1, arrays.shape(logits)[2]]),
        )
        weighted: Tensor = arrays.reshape(losses, arrays.shape(logits)[:2]) * weights
        if not (axes := averaged or summed):
            return weighted
        shares = weights if averaged else math.cast(math.not_equal(weights, 0), weights.dtype)
        return math.div_no_nan(math.reduce_sum(weighted, axes), math.reduce_sum(shares, axes))
