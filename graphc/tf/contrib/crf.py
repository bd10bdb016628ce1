"""`tf.contrib.crf`: linear-chain conditional random fields over [batch, time, tags] scores."""

from __future__ import annotations

from typing import Any

import numpy as np

from graphc.graph import dtypes
from graphc.graph.conversion import convert_to_tensor
from graphc.graph.tensor import Tensor
from graphc.tf import arrays, math
from graphc.tf.recurrent.base import SizedCell
from graphc.tf.recurrent.loops import dynamic_rnn, reversed_in_time
from graphc.tf.recurrent.sequences import size_of, width_of
from graphc.tf.variables import get_variable


class CrfForwardRnnCell(SizedCell):
    """Its state is the log of the total weight of the paths that end in each tag."""

    def __init__(self, transition_params: Any) -> None:
        self._transitions = convert_to_tensor(transition_params)
        super().__init__(*[size_of(self._transitions, 0)] * 2)

    def call(self, inputs: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        totals = inputs + math.reduce_logsumexp(state[:, :, None] + self._transitions, 1)
        return totals, totals


class CrfDecodeForwardRnnCell(CrfForwardRnnCell):
    """Its state is the best score of a path to each tag, and its output the tag before on that path."""

    def call(self, inputs: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        scores = state[:, :, None] + self._transitions
        return math.argmax(scores, 1, output_type=dtypes.int32), inputs + math.reduce_max(scores, 1)


class CrfDecodeBackwardRnnCell(SizedCell):
    """Follows those pointers back."""

    def __init__(self, num_tags: Any) -> None:
        super().__init__(1, 1)

    def call(self, inputs: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        tags = arrays.gather(inputs, state, batch_dims=1)
        return tags, tags


def _sum_within(scores: Tensor, lengths: Any) -> Tensor:
    inside = arrays.sequence_mask(lengths, size_of(scores, 1))
    return math.reduce_sum(arrays.where(inside, scores, arrays.zeros_like(scores)), 1)


def crf_unary_score(tag_indices: Any, sequence_lengths: Any, inputs: Any) -> Tensor:
    tags = arrays.where_v2(
        arrays.sequence_mask(sequence_lengths, arrays.shape(tag_indices)[1]), tag_indices, 0
    )
    return _sum_within(
        arrays.gather(inputs, tags[:, :, None], batch_dims=2)[:, :, 0], sequence_lengths
    )


def crf_binary_score(tag_indices: Any, sequence_lengths: Any, transition_params: Any) -> Tensor:
    tags = arrays.where_v2(
        arrays.sequence_mask(sequence_lengths, arrays.shape(tag_indices)[1]), tag_indices, 0
    )
    scores = arrays.gather_nd(transition_params, arrays.stack([tags[:, :-1], tags[:, 1:]], 2))
    return _sum_within(scores, convert_to_tensor(sequence_lengths) - 1)


def crf_sequence_score(
    inputs: Any, tag_indices: Any, sequence_lengths: Any, transition_params: Any
) -> Tensor:
    unary = crf_unary_score(tag_indices, sequence_lengths, inputs)
    return math.add(unary, crf_binary_score(tag_indices, sequence_lengths, transition_params))


def _after_first(lengths: Any) -> Tensor:
    return math.maximum(math.cast(lengths, dtypes.int32) - 1, 0)


def crf_log_norm(inputs: Any, sequence_lengths: Any, transition_params: Any) -> Tensor:
    inputs, cell = convert_to_tensor(inputs), CrfForwardRnnCell(transition_params)
    _, totals = dynamic_rnn(cell, inputs[:, 1:], _after_first(sequence_lengths), inputs[:, 0])
    return arrays.where_v2(math.greater(sequence_lengths, 0), math.reduce_logsumexp(totals, 1), 0)


def crf_multitag_sequence_score(
    inputs: Any, tag_bitmap: Any, sequence_lengths: Any, transition_params: Any
) -> Tensor:
    """The log of the total weight of the paths that keep to the tags allowed at each step."""
    return crf_log_norm(
        arrays.where_v2(tag_bitmap, inputs, -np.inf), sequence_lengths, transition_params
    )


def crf_log_likelihood(
    inputs: Any, tag_indices: Any, sequence_lengths: Any, transition_params: Any = None
) -> tuple[Tensor, Any]:
    inputs = convert_to_tensor(inputs)
    if transition_params is None:
        transition_params = get_variable("transitions", [width_of(inputs)] * 2, inputs.dtype)
    score = crf_sequence_score(inputs, tag_indices, sequence_lengths, transition_params)
    return score - crf_log_norm(inputs, sequence_lengths, transition_params), transition_params


def crf_decode(
    potentials: Any, transition_params: Any, sequence_length: Any
) -> tuple[Tensor, Tensor]:
    """The best tags, with zeros past each sequence's end, and their score."""
    potentials, rest = convert_to_tensor(potentials), _after_first(sequence_length)
    forward, backward = CrfDecodeForwardRnnCell(transition_params), CrfDecodeBackwardRnnCell(None)
    pointers, scores = dynamic_rnn(forward, potentials[:, 1:], rest, potentials[:, 0], dtypes.int32)
    last = math.argmax(scores, 1, output_type=dtypes.int32)[:, None]
    earlier, _ = dynamic_rnn(backward, reversed_in_time(pointers, rest, 1), rest, last)
    tags = arrays.concat([last, earlier[:, :, 0]], 1)
    return reversed_in_time(tags, sequence_length, 1), math.reduce_max(scores, 1)


def viterbi_decode(score: Any, transition_params: Any) -> tuple[list[Any], Any]:
    """The best tags and their score, for one sequence of NumPy arrays outside any graph."""
    best, pointers = np.asarray(score)[0], []
    for step in score[1:]:
        paths = best[:, None] + transition_params
        pointers.append(paths.argmax(0))
        best = step + paths.max(0)
    tags = [best.argmax()]
    for earlier in reversed(pointers):
        tags.append(earlier[tags[-1]])
    return tags[::-1], best.max()
