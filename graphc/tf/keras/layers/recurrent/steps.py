"""`tf.keras.backend.rnn`: the loop over time, with Keras's masks."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from graphc.graph import dtypes, structure
from graphc.graph.conversion import convert_to_tensor
from graphc.graph.tensor import Tensor
from graphc.tf import arrays, math
from graphc.tf.recurrent.sequences import (
    each,
    over_list,
    over_time,
    transpose_batch_time,
    where_rows,
)


def blank_step(x: Tensor) -> Tensor:
    """Zeros in the shape of a step, which exist even if there are no steps."""
    zeros = arrays.zeros(arrays.shape(x)[1:], x.dtype)
    zeros.set_shape(x.shape[1:])
    return zeros


def rnn(
    step_function: Callable[[Any, Any], Any],
    inputs: Any,
    initial_states: Any,
    go_backwards: bool = False,
    mask: Any = None,
    constants: Any = None,
    unroll: bool = False,
    input_length: Any = None,
    time_major: bool = False,
    zero_output_for_mask: bool = False,
) -> tuple[Any, Any, Any]:
    """The last output, all outputs and the last states.

    A masked step keeps the states, and repeats the output before it or else gives zeros.
    """
    laid_out = convert_to_tensor if time_major else transpose_batch_time
    masks = []
    if mask is not None:
        mask = math.cast(mask, dtypes.bool)
        masks = [mask[:, :, 0] if mask.shape.rank == 3 else mask]
    steps = each(laid_out, (inputs, masks))
    if go_backwards:
        steps = each(lambda x: arrays.reverse(x, [0]), steps)
    states = each(convert_to_tensor, initial_states)

    def call(x: Any, states: Any) -> Any:
        return step_function(x, (*states, *(constants or ())))

    # This call outside the loop shows what a step gives, and makes the cell's dropout masks.
    zeros = each(arrays.zeros_like, call(each(blank_step, steps[0]), states)[0])

    def step(time: Any, row: Any, carried: Any) -> tuple[Any, Any]:
        (x, masks), (previous, states) = row, carried
        output, following = call(x, states)
        following = structure.pack_sequence_as(states, structure.flatten(following))
        for kept in masks:
            output = where_rows(kept, output, zeros if zero_output_for_mask else previous)
            following = where_rows(kept, following, states)
        return output, (output, following)

    if unroll:
        if structure.flatten(steps)[0].shape[0].value is None:
            raise ValueError("Cannot unroll a recurrent layer whose number of steps is not known.")
        columns = zip(*map(arrays.unstack, structure.flatten(steps)), strict=True)
        rows = [structure.pack_sequence_as(steps, row) for row in columns]
        listed, (last, states) = over_list(step, rows, (zeros, states))
        outputs = each(lambda *parts: arrays.stack(parts), *listed)
    else:
        outputs, (last, states) = over_time(step, steps, (zeros, states), zeros)
    return last, each(laid_out, outputs), states
