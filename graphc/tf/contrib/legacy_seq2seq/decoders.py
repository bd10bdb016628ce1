"""Decoders. Each gives a list of outputs and its last state."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from graphc.graph.conversion import convert_to_tensor
from graphc.graph.tensor import Tensor
from graphc.tf import math, nn
from graphc.tf.basic import stop_gradient
from graphc.tf.recurrent.attention import additive_score, weighted_sum
from graphc.tf.recurrent.base import linear
from graphc.tf.recurrent.sequences import size_of, width_of, zeros_for
from graphc.tf.variables import AUTO_REUSE, get_variable, get_variable_scope, variable_scope

Decoded = tuple[list[Any], Any]


def _decode(cell: Any, decoder_inputs: Any, state: Any, loop_function: Any) -> Decoded:
    outputs: list[Any] = []
    for time, inputs in enumerate(decoder_inputs):
        if time:
            get_variable_scope().reuse_variables()
        if time and loop_function is not None:
            with variable_scope("loop_function"):
                inputs = loop_function(outputs[-1], time)
        output, state = cell(inputs, state)
        outputs.append(output)
    return outputs, state


def rnn_decoder(
    decoder_inputs: Any, initial_state: Any, cell: Any, loop_function: Any = None, scope: Any = None
) -> Decoded:
    """A `loop_function(previous_output, time)` replaces every input but the first."""
    with variable_scope(scope or "rnn_decoder"):
        return _decode(cell, decoder_inputs, initial_state, loop_function)


def attention_decoder(
    decoder_inputs: Sequence[Any],
    initial_state: Any,
    attention_states: Any,
    cell: Any,
    output_size: int | None = None,
    num_heads: int = 1,
    loop_function: Any = None,
    dtype: Any = None,
    scope: Any = None,
    initial_state_attention: bool = False,
) -> Decoded:
    if not decoder_inputs or num_heads < 1:
        raise ValueError("An attention decoder needs at least one input and one head.")
    memory = convert_to_tensor(attention_states)
    depth = width_of(memory, "attention_states")
    heads: list[tuple[Tensor, Any]] = []

    def attend(query: Any) -> list[Tensor]:
        contexts = []
        for head, (keys, vector) in enumerate(heads):
            with variable_scope(
                f"Attention_{head}", reuse=get_variable_scope().reuse or AUTO_REUSE
            ):
                score = additive_score(keys, linear(query, depth, True), vector)
            contexts.append(weighted_sum(nn.softmax(score), memory))
        return contexts

    def step(inputs: Tensor, carried: Any) -> Any:
        state, contexts = carried
        output, state = cell(linear([inputs, *contexts], width_of(inputs), True), state)
        contexts = attend(state)
        with variable_scope("AttnOutputProjection"):
            return linear([output, *contexts], output_size or cell.output_size, True), (
                state,
                contexts,
            )

    with variable_scope(scope or "attention_decoder", dtype=dtype):
        for head in range(num_heads):
            kernel = get_variable(f"AttnW_{head}", [1, 1, depth, depth])
            heads.append(
                (math.tensordot(memory, kernel[0, 0], 1), get_variable(f"AttnV_{head}", [depth]))
            )
        zeros = zeros_for([depth] * num_heads, size_of(decoder_inputs[0], 0), memory.dtype)
        contexts = attend(initial_state) if initial_state_attention else zeros
        outputs, (state, _) = _decode(
            step, decoder_inputs, (initial_state, contexts), loop_function
        )
    return outputs, state


def embedded(table: Any, steps: Sequence[Any]) -> list[Tensor]:
    return [nn.embedding_lookup(table, ids) for ids in steps]


def feeding_back(table: Any, output_projection: Any, update_embedding: bool) -> Any:
    """A loop function that embeds the likeliest symbol."""

    def loop_function(output: Tensor, time: int) -> Any:
        logits = output if output_projection is None else nn.xw_plus_b(output, *output_projection)
        inputs = nn.embedding_lookup(table, math.argmax(logits, 1))
        return inputs if update_embedding else stop_gradient(inputs)

    return loop_function


def embedding_table(num_symbols: int, embedding_size: int, output_projection: Any) -> Any:
    if output_projection is not None:
        convert_to_tensor(output_projection[1]).shape.assert_is_compatible_with([num_symbols])
    return get_variable("embedding", [num_symbols, embedding_size])


def embedding_rnn_decoder(
    decoder_inputs: Any,
    initial_state: Any,
    cell: Any,
    num_symbols: int,
    embedding_size: int,
    output_projection: Any = None,
    feed_previous: bool = False,
    update_embedding_for_previous: bool = True,
    scope: Any = None,
) -> Decoded:
    with variable_scope(scope or "embedding_rnn_decoder"):
        table = embedding_table(num_symbols, embedding_size, output_projection)
        loop = feeding_back(table, output_projection, update_embedding_for_previous)
        return rnn_decoder(
            embedded(table, decoder_inputs), initial_state, cell, loop if feed_previous else None
        )


def embedding_attention_decoder(
    decoder_inputs: Any,
    initial_state: Any,
    attention_states: Any,
    cell: Any,
    num_symbols: int,
    embedding_size: int,
    num_heads: int = 1,
    output_size: int | None = None,
    output_projection: Any = None,
    feed_previous: bool = False,
    update_embedding_for_previous: bool = True,
    dtype: Any = None,
    scope: Any = None,
    initial_state_attention: bool = False,
) -> Decoded:
    with variable_scope(scope or "embedding_attention_decoder", dtype=dtype):
        table = embedding_table(num_symbols, embedding_size, output_projection)
        loop = feeding_back(table, output_projection, update_embedding_for_previous)
        return attention_decoder(
            embedded(table, decoder_inputs),
            initial_state,
            attention_states,
            cell,
            output_size,
            num_heads,
            loop if feed_previous else None,
            initial_state_attention=initial_state_attention,
        )
