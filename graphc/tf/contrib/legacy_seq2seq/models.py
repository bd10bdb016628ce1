"""An encoder joined to a decoder."""

from __future__ import annotations

import copy
import functools
from collections.abc import Callable, Mapping
from typing import Any

from graphc.graph import dtypes
from graphc.tf import arrays
from graphc.tf.contrib.legacy_seq2seq import decoders
from graphc.tf.contrib.legacy_seq2seq.decoders import Decoded, rnn_decoder
from graphc.tf.control import cond
from graphc.tf.recurrent.loops import static_rnn
from graphc.tf.recurrent.wrappers import EmbeddingWrapper, OutputProjectionWrapper
from graphc.tf.variables import get_variable_scope, variable_scope


def _fed_or_not(
    feed_previous: Any, decode: Callable[..., Decoded], updates: bool = False
) -> Decoded:
    """If a tensor chooses, both decoders are built, and `updates` says what feeding back trains."""
    if isinstance(feed_previous, bool):
        return decode(feed_previous=feed_previous, update_embedding_for_previous=True)

    def branch(feeds: bool) -> Decoded:
        with variable_scope(get_variable_scope(), reuse=not feeds):
            return decode(feed_previous=feeds, update_embedding_for_previous=updates)

    outputs, state = cond(feed_previous, lambda: branch(True), lambda: branch(False), strict=True)
    return outputs, state


def _encode(cell: Any, inputs: Any, num_symbols: int, embedding_size: int) -> Decoded:
    return static_rnn(
        EmbeddingWrapper(cell, num_symbols, embedding_size),
        inputs,
        dtype=get_variable_scope().dtype,
    )


def _projected(cell: Any, num_symbols: int, output_projection: Any) -> Any:
    return OutputProjectionWrapper(cell, num_symbols) if output_projection is None else cell


def basic_rnn_seq2seq(
    encoder_inputs: Any,
    decoder_inputs: Any,
    cell: Any,
    dtype: Any = dtypes.float32,
    scope: Any = None,
) -> Decoded:
    with variable_scope(scope or "basic_rnn_seq2seq"):
        _, state = static_rnn(copy.deepcopy(cell), encoder_inputs, dtype=dtype)
        return rnn_decoder(decoder_inputs, state, cell)


def tied_rnn_seq2seq(
    encoder_inputs: Any,
    decoder_inputs: Any,
    cell: Any,
    loop_function: Any = None,
    dtype: Any = dtypes.float32,
    scope: Any = None,
) -> Decoded:
    with variable_scope("combined_tied_rnn_seq2seq") as outer:
        scope = scope or "tied_rnn_seq2seq"
        _, state = static_rnn(cell, encoder_inputs, dtype=dtype, scope=scope)
        outer.reuse_variables()
        return rnn_decoder(decoder_inputs, state, cell, loop_function, scope)


def embedding_rnn_seq2seq(
    encoder_inputs: Any,
    decoder_inputs: Any,
    cell: Any,
    num_encoder_symbols: int,
    num_decoder_symbols: int,
    embedding_size: int,
    output_projection: Any = None,
    feed_previous: Any = False,
    dtype: Any = None,
    scope: Any = None,
) -> Decoded:
    with variable_scope(scope or "embedding_rnn_seq2seq", dtype=dtype):
        _, state = _encode(copy.deepcopy(cell), encoder_inputs, num_encoder_symbols, embedding_size)
        cell = _projected(cell, num_decoder_symbols, output_projection)
        arguments = (
            decoder_inputs,
            state,
            cell,
            num_decoder_symbols,
            embedding_size,
            output_projection,
        )
        return _fed_or_not(
            feed_previous, functools.partial(decoders.embedding_rnn_decoder, *arguments)
        )


def embedding_tied_rnn_seq2seq(
    encoder_inputs: Any,
    decoder_inputs: Any,
    cell: Any,
    num_symbols: int,
    embedding_size: int,
    num_decoder_symbols: int | None = None,
    output_projection: Any = None,
    feed_previous: Any = False,
    dtype: Any = None,
    scope: Any = None,
) -> Decoded:
    with variable_scope(scope or "embedding_tied_rnn_seq2seq", dtype=dtype) as own:
        table = decoders.embedding_table(num_symbols, embedding_size, output_projection)
        sources, targets = (decoders.embedded(table, x) for x in (encoder_inputs, decoder_inputs))
        cell = _projected(cell, num_decoder_symbols or num_symbols, output_projection)

        def decode(feed_previous: bool, update_embedding_for_previous: bool) -> Decoded:
            loop = decoders.feeding_back(table, output_projection, update_embedding_for_previous)
            return tied_rnn_seq2seq(
                sources, targets, cell, loop if feed_previous else None, own.dtype
            )

        return _fed_or_not(feed_previous, decode)


def embedding_attention_seq2seq(
    encoder_inputs: Any,
    decoder_inputs: Any,
    cell: Any,
    num_encoder_symbols: int,
    num_decoder_symbols: int,
    embedding_size: int,
    num_heads: int = 1,
    output_projection: Any = None,
    feed_previous: Any = False,
    dtype: Any = None,
    scope: Any = None,
    initial_state_attention: bool = False,
) -> Decoded:
    with variable_scope(scope or "embedding_attention_seq2seq", dtype=dtype):
        memory, state = _encode(
            copy.deepcopy(cell), encoder_inputs, num_encoder_symbols, embedding_size
        )
        decode = functools.partial(
            decoders.embedding_attention_decoder,
            decoder_inputs,
            state,
            arrays.stack(memory, 1),
            _projected(cell, num_decoder_symbols, output_projection),
            num_decoder_symbols,
            embedding_size,
            num_heads,
            output_projection=output_projection,
            initial_state_attention=initial_state_attention,
        )
        return _fed_or_not(feed_previous, decode)


def one2many_rnn_seq2seq(
    encoder_inputs: Any,
    decoder_inputs_dict: Mapping[Any, Any],
    enc_cell: Any,
    dec_cells_dict: Mapping[Any, Any],
    num_encoder_symbols: int,
    num_decoder_symbols_dict: Mapping[Any, int],
    embedding_size: int,
    feed_previous: Any = False,
    dtype: Any = None,
    scope: Any = None,
) -> tuple[dict[Any, Any], dict[Any, Any]]:
    if set(dec_cells_dict) != set(decoder_inputs_dict):
        raise ValueError("dec_cells_dict and decoder_inputs_dict must have the same keys.")
    outputs, states = {}, {}
    with variable_scope(scope or "one2many_rnn_seq2seq", dtype=dtype):
        _, state = _encode(enc_cell, encoder_inputs, num_encoder_symbols, embedding_size)
        for name, inputs in decoder_inputs_dict.items():
            with variable_scope(f"one2many_decoder_{name}"):
                symbols = num_decoder_symbols_dict[name]
                arguments = (
                    inputs,
                    state,
                    OutputProjectionWrapper(dec_cells_dict[name], symbols),
                    symbols,
                )
                decode = functools.partial(
                    decoders.embedding_rnn_decoder, *arguments, embedding_size
                )
                outputs[name], states[name] = _fed_or_not(feed_previous, decode, updates=True)
    return outputs, states
