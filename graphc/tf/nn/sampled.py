"""Losses over a sample of the classes, for when there are too many to score."""

from __future__ import annotations

from typing import Any

from graphc.graph import dtypes
from graphc.graph.conversion import convert_to_tensor
from graphc.graph.graph import name_scope
from graphc.graph.tensor import Tensor
from graphc.ops.nn import candidates
from graphc.tf import arrays, basic, math, random
from graphc.tf.nn.embeddings import embedding_lookup
from graphc.tf.nn.losses import (
    sigmoid_cross_entropy_with_logits,
    softmax_cross_entropy_with_logits_v2,
)

__all__ = ["compute_accidental_hits", "nce_loss", "sampled_softmax_loss"]


def compute_accidental_hits(
    true_classes: Any,
    sampled_candidates: Any,
    num_true: int,
    seed: int | None = None,
    name: str | None = None,
) -> Any:
    return candidates.ComputeAccidentalHits(
        true_classes, sampled_candidates, num_true=num_true, name=name
    )


def _sampled_logits(
    weights: Any,
    biases: Any,
    labels: Any,
    inputs: Any,
    num_sampled: int,
    num_classes: int,
    num_true: int,
    sample: Any,
    remove_hits: bool,
    strategy: str,
    seed: int | None = None,
) -> tuple[Tensor, Tensor]:
    """Logits of the true classes then the sampled ones, less their log priors, and their targets."""
    inputs = convert_to_tensor(inputs, name="inputs")
    if inputs.dtype.is_integer:  # Before 1.0, the inputs came before the labels.
        inputs, labels = convert_to_tensor(labels, name="inputs"), inputs
    labels = math.cast(labels, dtypes.int64)
    if sample is None:
        sample = random.log_uniform_candidate_sampler(
            labels, num_true, num_sampled, True, num_classes, seed
        )
    sampled, true_prior, sampled_prior = map(basic.stop_gradient, sample)
    sampled, true = math.cast(sampled, dtypes.int64), arrays.reshape(labels, [-1])
    ids, count = arrays.concat([true, sampled], 0), arrays.size(true)
    # One lookup of each table makes its gradient one set of rows.
    rows, offsets = (
        math.cast(embedding_lookup(x, ids, strategy), inputs.dtype) for x in (weights, biases)
    )
    batch, width = arrays.shape(inputs)[0], arrays.shape(inputs)[1]
    true_rows = arrays.reshape(rows[:count], [batch, num_true, width])
    true_logits = math.reduce_sum(true_rows * arrays.expand_dims(inputs, 1), 2)
    true_logits += arrays.reshape(offsets[:count], [batch, num_true])
    logits = math.matmul(inputs, rows[count:], transpose_b=True) + offsets[count:]
    if remove_hits:
        is_hit = math.reduce_any(math.equal(arrays.reshape(true, [batch, num_true, 1]), sampled), 1)
        logits += math.cast(is_hit, inputs.dtype) * float(inputs.dtype.min)
    true_logits -= math.log(math.cast(true_prior, inputs.dtype))
    logits -= math.log(math.cast(sampled_prior, inputs.dtype))
    targets = [arrays.ones_like(true_logits) / num_true, arrays.zeros_like(logits)]
    return arrays.concat([true_logits, logits], 1), arrays.concat(targets, 1)


def nce_loss(
    weights: Any,
    biases: Any,
    labels: Any,
    inputs: Any,
    num_sampled: int,
    num_classes: int,
    num_true: int = 1,
    sampled_values: Any = None,
    remove_accidental_hits: bool = False,
    partition_strategy: str = "mod",
    name: str | None = "nce_loss",
) -> Tensor:
    with name_scope(name, "nce_loss", [weights, biases, labels, inputs]):
        logits, targets = _sampled_logits(
            weights,
            biases,
            labels,
            inputs,
            num_sampled,
            num_classes,
            num_true,
            sampled_values,
            remove_accidental_hits,
            partition_strategy,
        )
        return math.reduce_sum(sigmoid_cross_entropy_with_logits(labels=targets, logits=logits), 1)


def sampled_softmax_loss(
    weights: Any,
    biases: Any,
    labels: Any,
    inputs: Any,
    num_sampled: int,
    num_classes: int,
    num_true: int = 1,
    sampled_values: Any = None,
    remove_accidental_hits: bool = True,
    partition_strategy: str = "mod",
    name: str | None = "sampled_softmax_loss",
    seed: int | None = None,
) -> Tensor:
    with name_scope(name, "sampled_softmax_loss", [weights, biases, labels, inputs]):
        logits, targets = _sampled_logits(
            weights,
            biases,
            labels,
            inputs,
            num_sampled,
            num_classes,
            num_true,
            sampled_values,
            remove_accidental_hits,
            partition_strategy,
            seed,
        )
        return softmax_cross_entropy_with_logits_v2(targets, logits)
