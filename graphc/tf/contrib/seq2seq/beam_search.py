"""Beam search. Between steps, every tensor has the shape [batch, beam, ...]."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from graphc.graph import dtypes, structure
from graphc.graph.conversion import convert_to_tensor
from graphc.graph.graph import name_scope
from graphc.graph.shapes import TensorShape
from graphc.graph.tensor import Tensor
from graphc.ops.nn.recurrent import GatherTree
from graphc.tf import arrays, math, nn
from graphc.tf.contrib.seq2seq.attention_wrapper import AttentionWrapperState
from graphc.tf.contrib.seq2seq.decoder import Decoder
from graphc.tf.contrib.seq2seq.helper import as_embedding, ranked
from graphc.tf.control import TensorArray, cond
from graphc.tf.recurrent.base import assert_like_rnncell
from graphc.tf.recurrent.sequences import each, size_of


class BeamSearchDecoderState(NamedTuple):
    cell_state: Any
    log_probs: Any
    finished: Any
    lengths: Any
    accumulated_attention_probs: Any


class BeamSearchDecoderOutput(NamedTuple):
    scores: Any
    predicted_ids: Any
    parent_ids: Any


class FinalBeamSearchDecoderOutput(NamedTuple):
    predicted_ids: Any
    beam_search_decoder_output: Any


def gather_tree(
    step_ids: Any,
    parent_ids: Any,
    max_sequence_lengths: Any,
    end_token: Any,
    name: str | None = None,
) -> Tensor:
    return GatherTree(step_ids, parent_ids, max_sequence_lengths, end_token, name=name)


def _sizes_from(x: Tensor, axis: int) -> list[Any]:
    if x.shape.rank is None:
        raise ValueError(f"A beam search must know the rank of {x!r}.")
    return [size_of(x, at) for at in range(axis, x.shape.rank)]


def tile_batch(t: Any, multiplier: Any, name: str | None = None) -> Any:
    """Each row of the batch, `multiplier` times in a row."""

    def repeated(x: Any) -> Tensor:
        x = convert_to_tensor(x)
        batch_size, *rest = _sizes_from(x, 0)
        tiled = arrays.tile(x[:, None], [1, multiplier, *[1] * len(rest)])
        return arrays.reshape(tiled, [batch_size * multiplier, *rest])

    with name_scope(name, "tile_batch", structure.flatten(t)):
        return each(repeated, t)


def _on_batches(function: Callable[[Tensor], Tensor], nest: Any) -> Any:
    """Scalars and TensorArrays stay as they are."""
    return each(
        lambda x: x if isinstance(x, TensorArray) or x.shape.rank == 0 else function(x), nest
    )


def _picked(x: Tensor, beams: Tensor) -> Tensor:
    return arrays.gather(x, beams, batch_dims=1)


def _mean_alignments(cell_state: Any) -> Any:
    states = [
        x
        for x in [cell_state, *structure.as_list(cell_state)]
        if isinstance(x, AttentionWrapperState)
    ]
    if not states:
        raise ValueError("A coverage penalty needs a cell with an AttentionWrapper.")
    means = [math.reduce_mean(arrays.stack(structure.flatten(x.alignments)), 0) for x in states]
    return math.reduce_mean(arrays.stack(means), 0)


class BeamSearchDecoder(Decoder):
    """The length and coverage penalties are those of Wu et al. (2016)."""

    tracks_own_finished = True

    def __init__(
        self,
        cell: Any,
        embedding: Any,
        start_tokens: Any,
        end_token: Any,
        initial_state: Any,
        beam_width: int,
        output_layer: Any = None,
        length_penalty_weight: Any = 0.0,
        coverage_penalty_weight: Any = 0.0,
        reorder_tensor_arrays: bool = True,
    ) -> None:
        assert_like_rnncell("cell", cell)
        self._cell, self._output_layer, self._beam_width = cell, output_layer, beam_width
        self._length_penalty_weight, self._coverage_penalty_weight = (
            length_penalty_weight,
            coverage_penalty_weight,
        )
        self._reorder_tensor_arrays, self._embedding_fn = (
            reorder_tensor_arrays,
            as_embedding(embedding),
        )
        self._end_token = ranked(end_token, dtypes.int32, "end_token", 0)
        tokens = ranked(start_tokens, dtypes.int32, "start_tokens", 1)
        self._batch_size = size_of(tokens, 0)
        self._start_tokens = arrays.tile(tokens[:, None], [1, beam_width])
        self._start_inputs = self._embedding_fn(self._start_tokens)
        self._initial_cell_state = _on_batches(self._split, initial_state)
        self._dtype = structure.flatten(initial_state)[0].dtype

    batch_size = property(lambda self: self._batch_size)
    output_size = property(
        lambda self: BeamSearchDecoderOutput(*[TensorShape([self._beam_width])] * 3)
    )
    output_dtype = property(
        lambda self: BeamSearchDecoderOutput(self._dtype, dtypes.int32, dtypes.int32)
    )

    def _split(self, x: Tensor) -> Tensor:
        rows, wanted = x.shape[0].value, self._batch_size * self._beam_width
        if isinstance(wanted, int) and rows not in (None, wanted):
            raise ValueError(
                f"{x!r} must have batch_size * beam_width = {wanted} rows: use tile_batch."
            )
        return arrays.reshape(x, [self._batch_size, self._beam_width, *_sizes_from(x, 1)])

    def _merged(self, x: Tensor) -> Tensor:
        return arrays.reshape(x, [self._batch_size * self._beam_width, *_sizes_from(x, 2)])

    def initialize(self, name: str | None = None) -> Any:
        # All beams start alike, so only the first one counts.
        zeros = arrays.zeros_like(self._start_tokens)
        finished = zeros + arrays.range(self._beam_width) > 0
        log_probs = arrays.where_v2(finished, convert_to_tensor(-np.inf, self._dtype), 0)
        attended = (
            _mean_alignments(self._initial_cell_state) if self._coverage_penalty_weight != 0 else ()
        )
        lengths = math.cast(zeros, dtypes.int64)
        state = BeamSearchDecoderState(
            self._initial_cell_state, log_probs, finished, lengths, attended
        )
        return finished, self._start_inputs, state

    def _scores(self, log_probs: Tensor, is_end: Tensor, state: BeamSearchDecoderState) -> Tensor:
        dtype, scores = log_probs.dtype, log_probs
        if self._length_penalty_weight != 0:
            # A candidate has one of two lengths, so the powers are taken for those alone.
            ended, longer = (
                ((math.cast(state.lengths, dtype)[:, :, None] + 5 + more) / 6)
                ** self._length_penalty_weight
                for more in (0, math.cast(~state.finished, dtype)[:, :, None])
            )
            scores /= arrays.where_v2(is_end, ended, longer)
        if self._coverage_penalty_weight != 0:
            attended = state.accumulated_attention_probs
            covered = arrays.where_v2(attended > 0, math.minimum(attended, 1), 1)
            penalty = math.reduce_sum(math.log(covered), 2) * math.cast(state.finished, dtype)
            scores += self._coverage_penalty_weight * penalty[:, :, None]
        return scores

    def step(self, time: Any, inputs: Any, state: Any, name: str | None = None) -> Any:
        merged = _on_batches(self._merged, (inputs, state.cell_state))
        logits, cell_state = _on_batches(self._split, tuple(self._cell(*merged)))
        if self._output_layer is not None:
            logits = self._output_layer(logits)
        state = state._replace(cell_state=cell_state)
        if self._coverage_penalty_weight != 0:
            added = (
                _mean_alignments(cell_state) * math.cast(~state.finished, logits.dtype)[:, :, None]
            )
            state = state._replace(
                accumulated_attention_probs=state.accumulated_attention_probs + added
            )

        # A finished beam can only repeat the end token, at no cost.
        tokens = size_of(logits, 2)
        is_end = math.equal(arrays.range(tokens), self._end_token)
        only_end = math.cast(~is_end, logits.dtype) * logits.dtype.min
        log_probs = state.log_probs[:, :, None] + arrays.where_v2(
            state.finished[:, :, None], only_end, nn.log_softmax(logits)
        )
        candidates = [self._batch_size, self._beam_width * tokens]
        scores = arrays.reshape(self._scores(log_probs, is_end, state), candidates)
        scores, best = nn.top_k(scores, self._beam_width)
        parents, ids = best // tokens, best % tokens

        state = _on_batches(lambda x: _picked(x, parents), state)
        state = state._replace(
            log_probs=_picked(arrays.reshape(log_probs, candidates), best),
            finished=state.finished | math.equal(ids, self._end_token),
            lengths=state.lengths + math.cast(~state.finished, dtypes.int64),
        )
        inputs = cond(
            math.reduce_all(state.finished),
            lambda: self._start_inputs,
            lambda: self._embedding_fn(ids),
        )
        return BeamSearchDecoderOutput(scores, ids, parents), state, inputs, state.finished

    def finalize(self, outputs: Any, final_state: Any, sequence_lengths: Any) -> Any:
        lengths, parents = math.cast(final_state.lengths, dtypes.int32), outputs.parent_ids
        longest = math.reduce_max(lengths, 1)

        def along_paths(array: Any) -> Any:
            """A history of the cell's, stacked, with each beam's entries taken from its forebears."""
            if not isinstance(array, TensorArray) or not array.element_shape.rank:
                return array
            own = arrays.zeros_like(parents) + arrays.range(self._beam_width)
            inside = arrays.range(size_of(parents, 0))[:, None, None] < lengths
            beams = arrays.where(inside, gather_tree(own, parents, longest, self._beam_width), own)
            history = array.stack()
            split = arrays.reshape(history, [*_sizes_from(parents, 0), -1])
            return arrays.reshape(
                arrays.gather(split, beams, batch_dims=2), _sizes_from(history, 0)
            )

        if self._reorder_tensor_arrays:
            final_state = final_state._replace(cell_state=each(along_paths, final_state.cell_state))
        ids = gather_tree(outputs.predicted_ids, parents, longest, self._end_token)
        return FinalBeamSearchDecoderOutput(ids, outputs), final_state
