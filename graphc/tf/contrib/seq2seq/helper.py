"""Helpers: how a decoder samples from its outputs and chooses its next inputs."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from graphc.graph import dtypes
from graphc.graph.conversion import convert_to_tensor
from graphc.graph.shapes import TensorShape
from graphc.graph.tensor import Tensor
from graphc.tf import arrays, math, nn, random
from graphc.tf.control import TensorArray, cond
from graphc.tf.recurrent.sequences import checked, size_of, transpose_batch_time


def as_embedding(embedding: Any) -> Any:
    return embedding if callable(embedding) else functools.partial(nn.embedding_lookup, embedding)


def ranked(value: Any, dtype: Any, name: str, *ranks: int) -> Tensor:
    tensor = convert_to_tensor(value, dtype, name)
    if tensor.shape.rank not in (None, *ranks):
        wanted = " or ".join(map(str, ranks))
        raise ValueError(f"{name} must have rank {wanted}, but has shape {tensor.shape}.")
    return tensor


def _drawn(logits: Tensor, seed: int | None) -> Tensor:
    return random.multinomial(logits, 1, seed, output_dtype=dtypes.int32)[:, 0]


class Helper:
    _batch_size: Any
    _sample_ids_shape = TensorShape([])
    _sample_ids_dtype = dtypes.int32

    batch_size = property(lambda self: self._batch_size)
    sample_ids_shape = property(lambda self: self._sample_ids_shape)
    sample_ids_dtype = property(lambda self: self._sample_ids_dtype)

    def initialize(self, name: str | None = None) -> Any:
        """Which sequences have finished, and the first inputs."""
        raise NotImplementedError

    def sample(self, time: Any, outputs: Any, state: Any = None, name: str | None = None) -> Any:
        """The likeliest class, unless a subclass has another way."""
        return math.argmax(outputs, -1, output_type=dtypes.int32)

    def next_inputs(
        self, time: Any, outputs: Any, state: Any, sample_ids: Any = None, name: str | None = None
    ) -> Any:
        """Which sequences have finished, the next inputs and the next state."""
        raise NotImplementedError


class CustomHelper(Helper):
    def __init__(
        self,
        initialize_fn: Callable[[], Any],
        sample_fn: Callable[..., Any],
        next_inputs_fn: Callable[..., Any],
        sample_ids_shape: Any = None,
        sample_ids_dtype: Any = None,
    ) -> None:
        self._initialize_fn, self._sample_fn, self._next_inputs_fn = (
            initialize_fn,
            sample_fn,
            next_inputs_fn,
        )
        self._sample_ids_shape = TensorShape(sample_ids_shape or [])
        self._sample_ids_dtype = sample_ids_dtype or dtypes.int32

    def initialize(self, name: str | None = None) -> Any:
        finished, inputs = self._initialize_fn()
        self._batch_size = arrays.size(finished)
        return finished, inputs

    def sample(self, time: Any, outputs: Any, state: Any = None, name: str | None = None) -> Any:
        return self._sample_fn(time=time, outputs=outputs, state=state)

    def next_inputs(
        self, time: Any, outputs: Any, state: Any, sample_ids: Any = None, name: str | None = None
    ) -> Any:
        return self._next_inputs_fn(time=time, outputs=outputs, state=state, sample_ids=sample_ids)


class TrainingHelper(Helper):
    """Reads the inputs from the true sequences."""

    def __init__(
        self, inputs: Any, sequence_length: Any, time_major: bool = False, name: str | None = None
    ) -> None:
        self.inputs = convert_to_tensor(inputs, name="inputs")
        self.sequence_length = math.cast(
            ranked(sequence_length, None, "sequence_length", 1), dtypes.int32
        )
        self._batch_size = arrays.size(self.sequence_length)
        steps = self.inputs if time_major else transpose_batch_time(self.inputs)
        # The last step asks for inputs that nothing reads, and they may lie past the end.
        steps = arrays.concat([steps, arrays.zeros_like(steps[:1])], 0)
        self._steps = TensorArray(steps.dtype, size_of(steps, 0)).unstack(steps)
        fits = self.sequence_length < size_of(steps, 0)
        self._empty = checked(
            self.sequence_length <= 0, fits, "sequence_length exceeds the inputs' steps."
        )

    def initialize(self, name: str | None = None) -> Any:
        return self._empty, self._steps.read(0)

    def next_inputs(
        self, time: Any, outputs: Any, state: Any, sample_ids: Any = None, name: str | None = None
    ) -> Any:
        return time + 1 >= self.sequence_length, self._steps.read(time + 1), state


class _ScheduledHelper(TrainingHelper):
    def _schedule(self, probability: Any, seed: int | None) -> None:
        self._probability = ranked(probability, None, "sampling_probability", 0, 1)
        self._scheduling_seed = seed

    def _is_sampled(self) -> Tensor:
        dtype, seed = self._probability.dtype, self._scheduling_seed
        return math.less(
            random.uniform([self.batch_size], dtype=dtype, seed=seed), self._probability
        )


class ScheduledEmbeddingTrainingHelper(_ScheduledHelper):
    """Sometimes embeds a sample in place of the true input. Elsewhere the sample's id is -1."""

    def __init__(
        self,
        inputs: Any,
        sequence_length: Any,
        embedding: Any,
        sampling_probability: Any,
        time_major: bool = False,
        seed: int | None = None,
        scheduling_seed: int | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(inputs, sequence_length, time_major)
        self._schedule(sampling_probability, scheduling_seed)
        self._embedding_fn, self._seed = as_embedding(embedding), seed

    def sample(self, time: Any, outputs: Any, state: Any = None, name: str | None = None) -> Any:
        return arrays.where_v2(self._is_sampled(), _drawn(outputs, self._seed), -1)

    def next_inputs(
        self, time: Any, outputs: Any, state: Any, sample_ids: Any = None, name: str | None = None
    ) -> Any:
        finished, true, state = super().next_inputs(time, outputs, state)
        sampled = self._embedding_fn(math.maximum(sample_ids, 0))
        return finished, arrays.where(sample_ids >= 0, sampled, true), state


class ScheduledOutputTrainingHelper(_ScheduledHelper):
    """Sometimes feeds the output back in place of the true input. A sample's id is 1 where it does."""

    def __init__(
        self,
        inputs: Any,
        sequence_length: Any,
        sampling_probability: Any,
        time_major: bool = False,
        seed: int | None = None,
        next_inputs_fn: Any = None,
        auxiliary_inputs: Any = None,
        name: str | None = None,
    ) -> None:
        self._auxiliary_size = (
            None if auxiliary_inputs is None else arrays.shape(auxiliary_inputs)[-1]
        )
        if auxiliary_inputs is not None:
            inputs = arrays.concat([inputs, auxiliary_inputs], -1)
        super().__init__(inputs, sequence_length, time_major)
        self._schedule(sampling_probability, seed)
        self._next_inputs_fn = next_inputs_fn or (lambda outputs: outputs)

    def sample(self, time: Any, outputs: Any, state: Any = None, name: str | None = None) -> Any:
        return math.cast(self._is_sampled(), dtypes.int32)

    def next_inputs(
        self, time: Any, outputs: Any, state: Any, sample_ids: Any = None, name: str | None = None
    ) -> Any:
        finished, true, state = super().next_inputs(time, outputs, state)
        sampled = self._next_inputs_fn(outputs)
        if self._auxiliary_size is not None:
            sampled = arrays.concat([sampled, true[..., -self._auxiliary_size :]], -1)
        return finished, arrays.where(sample_ids > 0, sampled, true), state


class InferenceHelper(Helper):
    """Feeds each sample back, until `end_fn` says that it is the last."""

    def __init__(
        self,
        sample_fn: Callable[[Any], Any],
        sample_shape: Any,
        sample_dtype: Any,
        start_inputs: Any,
        end_fn: Callable[[Any], Any],
        next_inputs_fn: Any = None,
    ) -> None:
        self._sample_fn, self._end_fn, self._next_inputs_fn = sample_fn, end_fn, next_inputs_fn
        self._sample_ids_shape, self._sample_ids_dtype = TensorShape(sample_shape), sample_dtype
        self._start_inputs = convert_to_tensor(start_inputs, name="start_inputs")
        self._batch_size = arrays.shape(self._start_inputs)[0]

    def initialize(self, name: str | None = None) -> Any:
        return arrays.fill([self._batch_size], False), self._start_inputs

    def sample(self, time: Any, outputs: Any, state: Any = None, name: str | None = None) -> Any:
        return self._sample_fn(outputs)

    def next_inputs(
        self, time: Any, outputs: Any, state: Any, sample_ids: Any = None, name: str | None = None
    ) -> Any:
        inputs = self._next_inputs_fn(sample_ids) if self._next_inputs_fn else sample_ids
        return self._end_fn(sample_ids), inputs, state


class GreedyEmbeddingHelper(Helper):
    """Feeds back the embedding of the likeliest token."""

    def __init__(self, embedding: Any, start_tokens: Any, end_token: Any) -> None:
        self._embedding_fn = as_embedding(embedding)
        self._start_tokens = ranked(start_tokens, dtypes.int32, "start_tokens", 1)
        self._end_token = ranked(end_token, dtypes.int32, "end_token", 0)
        self._batch_size = arrays.size(self._start_tokens)
        self._start_inputs = self._embedding_fn(self._start_tokens)

    def initialize(self, name: str | None = None) -> Any:
        return arrays.zeros_like(self._start_tokens, dtypes.bool), self._start_inputs

    def next_inputs(
        self, time: Any, outputs: Any, state: Any, sample_ids: Any = None, name: str | None = None
    ) -> Any:
        finished = math.equal(sample_ids, self._end_token)
        # The end token need not have an embedding.
        inputs = cond(
            math.reduce_all(finished),
            lambda: self._start_inputs,
            lambda: self._embedding_fn(sample_ids),
        )
        return finished, inputs, state


class SampleEmbeddingHelper(GreedyEmbeddingHelper):
    def __init__(
        self,
        embedding: Any,
        start_tokens: Any,
        end_token: Any,
        softmax_temperature: Any = None,
        seed: int | None = None,
    ) -> None:
        super().__init__(embedding, start_tokens, end_token)
        self._temperature, self._seed = softmax_temperature, seed

    def sample(self, time: Any, outputs: Any, state: Any = None, name: str | None = None) -> Any:
        return _drawn(
            outputs if self._temperature is None else outputs / self._temperature, self._seed
        )
