"""The arithmetic of attending to a memory of shape [batch, time, depth]."""

from __future__ import annotations

from typing import Any

from graphc.graph.tensor import Tensor
from graphc.tf import arrays, math


def additive_score(keys: Tensor, query: Tensor, vector: Any) -> Tensor:
    return math.reduce_sum(vector * math.tanh(keys + arrays.expand_dims(query, 1)), 2)


def weighted_sum(weights: Tensor, memory: Tensor) -> Tensor:
    return arrays.squeeze(math.matmul(arrays.expand_dims(weights, 1), memory), [1])
