"""How the weights of a loss or metric line up with its values."""

from __future__ import annotations

from typing import Any

from graphc.graph.graph import control_dependencies
from graphc.graph.tensor import Tensor
from graphc.tf import arrays, debugging, math


def match_ranks(x: Tensor, other: Tensor, expand: bool = False) -> Tensor:
    """`x` less a last axis of 1 that `other` lacks, or with `expand` plus one that it has."""
    if x.shape.ndims == 0:
        return x
    if x.shape.ndims is None or other.shape.ndims is None:
        shape, extra = arrays.shape(x), arrays.rank(x) - arrays.rank(other)
        padded = arrays.concat([shape, [1]], 0)
        drops = math.equal(extra, 1) & math.reduce_all(math.equal(shape[-1:], 1))
        gains = math.equal(extra, -1) & expand
        rank = arrays.rank(x) - math.to_int32(drops) + math.to_int32(gains)
        return arrays.reshape(x, padded[:rank])
    if x.shape.ndims == other.shape.ndims + 1 and x.shape[-1].is_compatible_with(1):
        return arrays.squeeze(x, [-1])
    return arrays.expand_dims(x, -1) if expand and x.shape.ndims == other.shape.ndims - 1 else x


def broadcast_weights(weights: Any, values: Tensor) -> Tensor:
    """A weight for each value. Weights are a scalar or have the values' rank, so no axis is guessed."""
    weights = math.cast(weights, values.dtype.base_dtype)
    message = "weights can not be broadcast to values."
    ranks = weights.shape.ndims, values.shape.ndims
    checks = []
    if ranks[0] != 0 and None in ranks:
        rank = arrays.rank(weights)
        fits = math.equal(rank, 0) | math.equal(rank, arrays.rank(values))
        checks.append(
            debugging.Assert(fits, [message, arrays.shape(weights), arrays.shape(values)])
        )
    elif ranks[0] not in (0, ranks[1]):
        raise ValueError(f"{message} Their shapes are {weights.shape} and {values.shape}.")
    with control_dependencies(checks):
        return arrays.broadcast_to(weights, arrays.shape(values))
