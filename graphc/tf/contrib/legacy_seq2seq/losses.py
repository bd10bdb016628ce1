"""Losses over lists of steps, and a model for each bucket of lengths."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from typing import Any

from graphc.graph.graph import name_scope
from graphc.graph.tensor import Tensor
from graphc.tf import arrays, math, nn
from graphc.tf.variables import get_variable_scope, variable_scope


def _cross_entropy(function: Any, logits: Any, labels: Any) -> Any:
    if function is None:
        return nn.sparse_softmax_cross_entropy_with_logits(
            labels=arrays.reshape(labels, [-1]), logits=logits
        )
    # Up to 1.0 these were passed by position, in either order, and the logits were `inputs`.
    name = "inputs" if "inputs" in inspect.signature(function).parameters else "logits"
    return function(labels=labels, **{name: logits})


def sequence_loss_by_example(
    logits: Sequence[Any],
    targets: Sequence[Any],
    weights: Sequence[Any],
    average_across_timesteps: bool = True,
    softmax_loss_function: Any = None,
    name: str | None = None,
) -> Tensor:
    if not len(logits) == len(targets) == len(weights):
        raise ValueError(
            f"logits, targets and weights must be equally long, but have {len(logits)}, "
            f"{len(targets)} and {len(weights)} steps."
        )
    with name_scope(name, "sequence_loss_by_example", [*logits, *targets, *weights]):
        steps = zip(logits, targets, weights, strict=True)
        total = math.add_n([_cross_entropy(softmax_loss_function, x, y) * w for x, y, w in steps])
        return total / (math.add_n(weights) + 1e-12) if average_across_timesteps else total


def sequence_loss(
    logits: Sequence[Any],
    targets: Sequence[Any],
    weights: Sequence[Any],
    average_across_timesteps: bool = True,
    average_across_batch: bool = True,
    softmax_loss_function: Any = None,
    name: str | None = None,
) -> Tensor:
    with name_scope(name, "sequence_loss", [*logits, *targets, *weights]):
        options = average_across_timesteps, softmax_loss_function
        total = math.reduce_sum(sequence_loss_by_example(logits, targets, weights, *options))
        return (
            total / math.cast(arrays.shape(targets[0])[0], total.dtype)
            if average_across_batch
            else total
        )


def model_with_buckets(
    encoder_inputs: Sequence[Any],
    decoder_inputs: Sequence[Any],
    targets: Sequence[Any],
    weights: Sequence[Any],
    buckets: Sequence[tuple[int, int]],
    seq2seq: Callable[..., Any],
    softmax_loss_function: Any = None,
    per_example_loss: bool = False,
    name: str | None = None,
) -> tuple[list[Any], list[Tensor]]:
    """The outputs and the loss for each pair of lengths. All share their variables."""
    if len(encoder_inputs) < buckets[-1][0] or min(len(targets), len(weights)) < buckets[-1][1]:
        raise ValueError(
            f"encoder_inputs, targets and weights must fill the last bucket, {buckets[-1]}."
        )
    loss = sequence_loss_by_example if per_example_loss else sequence_loss
    outputs: list[Any] = []
    losses = []
    with name_scope(name, "model_with_buckets", [*encoder_inputs, *decoder_inputs]):
        for sources, steps in buckets:
            with variable_scope(get_variable_scope(), reuse=bool(outputs)):
                outputs.append(seq2seq(encoder_inputs[:sources], decoder_inputs[:steps])[0])
                losses.append(
                    loss(
                        outputs[-1],
                        targets[:steps],
                        weights[:steps],
                        softmax_loss_function=softmax_loss_function,
                    )
                )
    return outputs, losses
