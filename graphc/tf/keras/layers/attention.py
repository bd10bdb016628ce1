"""Attention over a sequence: the inputs are `[query, value]` or `[query, value, key]`."""

from __future__ import annotations

from typing import Any

from graphc.graph.tensor import Tensor
from graphc.tf import arrays, math, nn
from graphc.tf.keras.engine.options import StandardLayer


class _Attention(StandardLayer):
    supports_masking = True

    def call(self, inputs: Any, mask: Any = None) -> Tensor:
        if not isinstance(inputs, list | tuple) or len(inputs) not in (2, 3):
            raise ValueError(
                f"Layer {self.name} takes [query, value] or [query, value, key], not {inputs}"
            )
        query, value = inputs[:2]
        query_mask, value_mask = mask[:2] if mask else (None, None)
        scores = self._scores(query, inputs[-1])
        visible = None if value_mask is None else value_mask[..., None, :]
        if self.causal:
            queries, keys = (arrays.range(arrays.shape(scores)[axis]) for axis in (-2, -1))
            earlier = queries[:, None] >= keys
            visible = earlier if visible is None else visible & earlier
        if visible is not None:
            scores -= 1e9 * math.cast(~visible, scores.dtype)
        result = math.matmul(nn.softmax(scores), value)
        return (
            result
            if query_mask is None
            else result * math.cast(query_mask[..., None], result.dtype)
        )

    def compute_mask(self, inputs: Any, mask: Any = None) -> Any:
        return mask[0] if mask else None


class Attention(_Attention):
    """Scores are dot products."""

    _options = {"use_scale": False, "causal": False}

    def build(self, input_shape: Any) -> None:
        self.scale = self.add_weight("scale", (), initializer="ones") if self.use_scale else None
        self.built = True

    def _scores(self, query: Tensor, key: Tensor) -> Tensor:
        scores = math.matmul(query, key, transpose_b=True)
        return scores * self.scale if self.use_scale else scores


class AdditiveAttention(_Attention):
    """Scores are those of Bahdanau."""

    _options = {"use_scale": True, "causal": False}

    def build(self, input_shape: Any) -> None:
        self.scale = (
            self.add_weight("scale", [self._known_size(input_shape[1], -1)])
            if self.use_scale
            else None
        )
        self.built = True

    def _scores(self, query: Tensor, key: Tensor) -> Tensor:
        terms = math.tanh(query[..., None, :] + key[..., None, :, :])
        return math.reduce_sum(terms * self.scale if self.use_scale else terms, -1)
