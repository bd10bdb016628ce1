"""Connectionist temporal classification: its loss and decoders."""

from __future__ import annotations

from typing import Any

from graphc.graph import dtypes
from graphc.graph.conversion import convert_to_tensor
from graphc.graph.graph import name_scope
from graphc.graph.sparse import SparseTensor
from graphc.graph.tensor import Tensor
from graphc.ops.nn import ctc
from graphc.tf import arrays, math
from graphc.tf.nn.arguments import either

__all__ = [
    "ctc_beam_search_decoder",
    "ctc_beam_search_decoder_v2",
    "ctc_greedy_decoder",
    "ctc_loss",
    "ctc_loss_v2",
]


def ctc_loss(
    labels: Any,
    inputs: Any = None,
    sequence_length: Any = None,
    preprocess_collapse_repeated: bool = False,
    ctc_merge_repeated: bool = True,
    ignore_longer_outputs_than_inputs: bool = False,
    time_major: bool = True,
    logits: Any = None,
) -> Tensor:
    if not isinstance(labels, SparseTensor):
        raise TypeError("Expected labels (first argument) to be a SparseTensor")
    logits = either(logits=logits, inputs=inputs)
    return ctc.CTCLoss(
        logits if time_major else arrays.transpose(logits, [1, 0, 2]),
        labels.indices,
        labels.values,
        sequence_length,
        preprocess_collapse_repeated=preprocess_collapse_repeated,
        ctc_merge_repeated=ctc_merge_repeated,
        ignore_longer_outputs_than_inputs=ignore_longer_outputs_than_inputs,
    )[0]


def _sparse_labels(labels: Any, lengths: Any) -> SparseTensor:
    labels = convert_to_tensor(labels, name="labels")
    indices = arrays.where(arrays.sequence_mask(lengths, arrays.shape(labels)[1]))
    return SparseTensor(
        indices, arrays.gather_nd(labels, indices), arrays.shape(labels, out_type=dtypes.int64)
    )


def ctc_loss_v2(
    labels: Any,
    logits: Any,
    label_length: Any,
    logit_length: Any,
    logits_time_major: bool = True,
    unique: Any = None,
    blank_index: Any = None,
    name: str | None = None,
) -> Tensor:
    """Any class may be the blank. `unique` only speeds TensorFlow's TPU code up."""
    if isinstance(labels, SparseTensor) and blank_index is None:
        raise ValueError("blank_index must be given when using SparseTensor labels.")
    with name_scope(name, "ctc_loss", [labels, logits]):
        if not isinstance(labels, SparseTensor):
            labels = _sparse_labels(labels, label_length)
        logits = convert_to_tensor(logits, name="logits")
        blank = (
            math.cast(0 if blank_index is None else blank_index, dtypes.int32)
            % arrays.shape(logits)[2]
        )
        parts = [logits[:, :, :blank], logits[:, :, blank + 1 :], logits[:, :, blank : blank + 1]]
        values = math.cast(labels.values, dtypes.int32)
        values -= math.cast(values >= blank, dtypes.int32)
        labels = SparseTensor(labels.indices, values, labels.dense_shape)
        steps = math.cast(logit_length, dtypes.int32)
        return ctc_loss(labels, arrays.concat(parts, 2), steps, time_major=logits_time_major)


def ctc_greedy_decoder(
    inputs: Any, sequence_length: Any, merge_repeated: bool = True
) -> tuple[list[SparseTensor], Tensor]:
    *parts, cost = ctc.CTCGreedyDecoder(inputs, sequence_length, merge_repeated=merge_repeated)
    return [SparseTensor(*parts)], cost


def ctc_beam_search_decoder(
    inputs: Any,
    sequence_length: Any,
    beam_width: int = 100,
    top_paths: int = 1,
    merge_repeated: bool = True,
) -> tuple[list[SparseTensor], Tensor]:
    *parts, scores = ctc.CTCBeamSearchDecoder(
        inputs,
        sequence_length,
        beam_width=beam_width,
        top_paths=top_paths,
        merge_repeated=merge_repeated,
    )
    return [SparseTensor(*parts[path::top_paths]) for path in range(top_paths)], scores


def ctc_beam_search_decoder_v2(
    inputs: Any, sequence_length: Any, beam_width: int = 100, top_paths: int = 1
) -> tuple[list[SparseTensor], Tensor]:
    return ctc_beam_search_decoder(inputs, sequence_length, beam_width, top_paths, False)
