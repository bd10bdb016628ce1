"""Attention mechanisms: from a query to a weight for each step of a memory."""

from __future__ import annotations

from typing import Any

import numpy as np

from graphc.graph import dtypes
from graphc.graph.conversion import convert_to_tensor
from graphc.graph.graph import name_scope
from graphc.graph.tensor import Tensor
from graphc.tf import arrays, initializers, layers, math, nn, random
from graphc.tf.control import scan
from graphc.tf.recurrent.attention import additive_score
from graphc.tf.recurrent.sequences import checked, size_of, width_of, zeros_for
from graphc.tf.variables import get_variable, variable_scope


def hardmax(logits: Any, name: str | None = None) -> Tensor:
    with name_scope(name, "Hardmax", [logits]):
        logits = convert_to_tensor(logits)
        return arrays.one_hot(math.argmax(logits, -1), size_of(logits, -1), dtype=logits.dtype)


def safe_cumprod(x: Any, *args: Any, **kwargs: Any) -> Tensor:
    """A cumulative product of probabilities, through logarithms that cannot be infinite."""
    x = convert_to_tensor(x)
    least = np.finfo(x.dtype.as_numpy_dtype).tiny
    return math.exp(math.cumsum(math.log(math.clip_by_value(x, least, 1)), *args, **kwargs))


def monotonic_attention(p_choose_i: Any, previous_attention: Any, mode: str) -> Any:
    """Where attention stops, if it moves on from its last place and stops with these chances."""
    chance, previous = convert_to_tensor(p_choose_i), convert_to_tensor(previous_attention)
    if mode == "recursive":
        passed = arrays.concat([arrays.ones_like(chance[:, :1]), 1 - chance[:, :-1]], 1)
        columns = arrays.transpose(passed), arrays.transpose(previous)
        reached = scan(lambda q, x: q * x[0] + x[1], columns, arrays.zeros_like(chance[:, 0]))
        return chance * arrays.transpose(reached)
    if mode == "parallel":
        passed = safe_cumprod(1 - chance, axis=1, exclusive=True)
        return chance * passed * math.cumsum(previous / math.clip_by_value(passed, 1e-10, 1), 1)
    if mode == "hard":
        chance *= math.cumsum(previous, 1)
        return chance * math.cumprod(1 - chance, 1, exclusive=True)
    raise ValueError(f"mode must be 'recursive', 'parallel' or 'hard', but is {mode!r}.")


class AttentionMechanism:
    """Called with a query and a state, it gives alignments over `values` and the next state."""


class _Mechanism(AttentionMechanism):
    _scope_name: str
    query_layer: Any = None

    def __init__(
        self,
        num_units: int,
        memory: Any,
        lengths: Any,
        probability_fn: Any,
        score_mask_value: Any,
        dtype: Any,
        custom_key_value_fn: Any,
        name: str,
    ) -> None:
        self._num_units, self._name, self.dtype = num_units, name, dtype or dtypes.float32
        self._normalized = probability_fn or nn.softmax
        self._masked_score = -np.inf if score_mask_value is None else score_mask_value
        self.memory_layer = self._dense("memory_layer")
        with name_scope(name, values=[memory]):
            self._values, self._mask = convert_to_tensor(memory), None
            width_of(self._values, "memory")
            if lengths is not None:
                lengths = convert_to_tensor(lengths)
                message = "Every memory_sequence_length must be above zero."
                lengths = checked(lengths, math.greater(lengths, 0), message)
                self._mask = arrays.sequence_mask(lengths, size_of(self._values, 1))
                self._values *= math.cast(self._mask, self._values.dtype)[:, :, None]
            self._keys = self.memory_layer(self._values)
            if custom_key_value_fn is not None:
                self._keys, self._values = custom_key_value_fn(self._keys, self._values)
            self.batch_size = size_of(self._keys, 0)
            self.alignments_size = size_of(self._keys, 1)

    keys = property(lambda self: self._keys)
    values = property(lambda self: self._values)
    state_size = property(lambda self: self.alignments_size)

    def _dense(self, name: str) -> Any:
        return layers.Dense(self._num_units, name=name, use_bias=False, dtype=self.dtype)

    def initial_alignments(self, batch_size: Any, dtype: Any) -> Any:
        return zeros_for(self.alignments_size, batch_size, dtype)

    def initial_state(self, batch_size: Any, dtype: Any) -> Any:
        return self.initial_alignments(batch_size, dtype)

    def _score(self, query: Tensor) -> Any:
        raise NotImplementedError

    def _probability_fn(self, score: Tensor, state: Any) -> Any:
        return self._normalized(self._masked(score))

    def _masked(self, score: Tensor) -> Tensor:
        if self._mask is None:
            return score
        return arrays.where_v2(
            self._mask, score, convert_to_tensor(self._masked_score, score.dtype)
        )

    def __call__(self, query: Tensor, state: Any) -> tuple[Tensor, Tensor]:
        with variable_scope(None, self._scope_name, [query]):
            alignments = self._probability_fn(self._score(query), state)
        return alignments, alignments


class LuongAttention(_Mechanism):
    _scope_name = "luong_attention"

    def __init__(
        self,
        num_units: int,
        memory: Any,
        memory_sequence_length: Any = None,
        scale: bool = False,
        probability_fn: Any = None,
        score_mask_value: Any = None,
        dtype: Any = None,
        custom_key_value_fn: Any = None,
        name: str = "LuongAttention",
    ) -> None:
        options = probability_fn, score_mask_value, dtype, custom_key_value_fn, name
        super().__init__(num_units, memory, memory_sequence_length, *options)
        self._scale = scale

    def _score(self, query: Tensor) -> Any:
        if width_of(query) != width_of(self._keys):
            raise ValueError(
                f"The query has {width_of(query)} units and the keys have {width_of(self._keys)}: "
                "Luong attention's num_units must be the size of the cell's output."
            )
        score = math.einsum("bd,btd->bt", query, self._keys)
        if self._scale:
            score *= get_variable("attention_g", (), query.dtype, initializers.Ones())
        return score


class BahdanauAttention(_Mechanism):
    _scope_name = "bahdanau_attention"

    def __init__(
        self,
        num_units: int,
        memory: Any,
        memory_sequence_length: Any = None,
        normalize: bool = False,
        probability_fn: Any = None,
        score_mask_value: Any = None,
        dtype: Any = None,
        custom_key_value_fn: Any = None,
        name: str = "BahdanauAttention",
    ) -> None:
        options = probability_fn, score_mask_value, dtype, custom_key_value_fn, name
        super().__init__(num_units, memory, memory_sequence_length, *options)
        self._normalize, self.query_layer = normalize, self._dense("query_layer")

    def _score(self, query: Tensor) -> Any:
        units, query = self._num_units, self.query_layer(query)
        vector = get_variable("attention_v", [units], query.dtype)
        if self._normalize:
            gain = get_variable("attention_g", (), query.dtype, initializers.Constant(units**-0.5))
            query += get_variable("attention_b", [units], query.dtype, initializers.Zeros())
            vector = gain * vector * math.rsqrt(math.reduce_sum(math.square(vector)))
        return additive_score(self._keys, query, vector)


class _Monotonic(_Mechanism):
    """Attention that starts at the memory's first step and only moves forward."""

    _settings: tuple[float, int | None, float, str]

    def initial_alignments(self, batch_size: Any, dtype: Any) -> Any:
        return arrays.one_hot(
            arrays.zeros([batch_size], dtypes.int32), self.alignments_size, dtype=dtype
        )

    def _probability_fn(self, score: Tensor, state: Any) -> Any:
        noise, seed, first_bias, mode = self._settings
        bias = get_variable(
            "attention_score_bias", (), score.dtype, initializers.Constant(first_bias)
        )
        score = self._masked(score + bias)
        if noise > 0:
            score += noise * random.normal(arrays.shape(score), dtype=score.dtype, seed=seed)
        chance = math.cast(score > 0, score.dtype) if mode == "hard" else math.sigmoid(score)
        return monotonic_attention(chance, state, mode)


class LuongMonotonicAttention(_Monotonic, LuongAttention):
    _scope_name = "luong_monotonic_attention"

    def __init__(
        self,
        num_units: int,
        memory: Any,
        memory_sequence_length: Any = None,
        scale: bool = False,
        score_mask_value: Any = None,
        sigmoid_noise: float = 0.0,
        sigmoid_noise_seed: int | None = None,
        score_bias_init: float = 0.0,
        mode: str = "parallel",
        dtype: Any = None,
        name: str = "LuongMonotonicAttention",
    ) -> None:
        super().__init__(
            num_units,
            memory,
            memory_sequence_length,
            scale,
            None,
            score_mask_value,
            dtype,
            name=name,
        )
        self._settings = sigmoid_noise, sigmoid_noise_seed, score_bias_init, mode


class BahdanauMonotonicAttention(_Monotonic, BahdanauAttention):
    _scope_name = "bahdanau_monotonic_attention"

    def __init__(
        self,
        num_units: int,
        memory: Any,
        memory_sequence_length: Any = None,
        normalize: bool = False,
        score_mask_value: Any = None,
        sigmoid_noise: float = 0.0,
        sigmoid_noise_seed: int | None = None,
        score_bias_init: float = 0.0,
        mode: str = "parallel",
        dtype: Any = None,
        name: str = "BahdanauMonotonicAttention",
    ) -> None:
        super().__init__(
            num_units,
            memory,
            memory_sequence_length,
            normalize,
            None,
            score_mask_value,
            dtype,
            name=name,
        )
        self._settings = sigmoid_noise, sigmoid_noise_seed, score_bias_init, mode
