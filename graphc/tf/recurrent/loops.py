"""Running a cell over sequences: `static_rnn`, `dynamic_rnn`, their two-way forms and `raw_rnn`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from graphc.graph import dtypes, structure
from graphc.graph.conversion import convert_to_tensor
from graphc.graph.graph import control_dependencies
from graphc.graph.tensor import Tensor
from graphc.tf import arrays, math
from graphc.tf.basic import identity
from graphc.tf.control import TensorArray, nests, while_loop
from graphc.tf.recurrent.base import assert_like_rnncell
from graphc.tf.recurrent.sequences import (
    Step,
    checked,
    each,
    in_form_of,
    over_list,
    over_time,
    size_of,
    static_shape,
    transpose_batch_time,
    where_rows,
    zeros_for,
)
from graphc.tf.variables import get_variable_scope, variable_scope


def _first_state(cell: Any, initial_state: Any, batch_size: Any, dtype: Any) -> Any:
    if initial_state is not None:
        return each(nests.as_leaf, initial_state)
    if not dtype:
        raise ValueError("Without an initial_state, dtype must be given.")
    if hasattr(cell, "get_initial_state"):
        return cell.get_initial_state(inputs=None, batch_size=batch_size, dtype=dtype)
    return cell.zero_state(batch_size, dtype)


def _lengths(sequence_length: Any, batch_size: Any) -> Any:
    if sequence_length is None:
        return None
    lengths = math.cast(sequence_length, dtypes.int32)
    if lengths.shape.rank not in (None, 1):
        raise ValueError(f"sequence_length must be a vector, but has shape {lengths.shape}.")
    message = "sequence_length must have one length for each sequence of the batch."
    return checked(lengths, math.equal(arrays.shape(lengths), [batch_size]), message)


def _stepper(cell: Any, lengths: Tensor | None) -> Step:
    """Past its length, a sequence keeps its state and gives zeros."""

    def step(time: Any, inputs: Any, state: Any) -> tuple[Any, Any]:
        # A Keras cell has even a single state in a list.
        in_list = not hasattr(cell, "zero_state") and not structure.is_nested(state)
        output, following = cell(inputs, [state] if in_list else state)
        following = following[0] if in_list else following
        if lengths is None:
            return output, following
        running = time < lengths
        zeros = each(arrays.zeros_like, output)
        return where_rows(running, output, zeros), where_rows(running, following, state)

    return step


def dynamic_rnn(
    cell: Any,
    inputs: Any,
    sequence_length: Any = None,
    initial_state: Any = None,
    dtype: Any = None,
    parallel_iterations: int | None = None,
    swap_memory: bool = False,
    time_major: bool = False,
    scope: Any = None,
) -> tuple[Any, Any]:
    """The outputs at every step, and each sequence's state at its end."""
    assert_like_rnncell("cell", cell)
    laid_out = convert_to_tensor if time_major else transpose_batch_time
    with variable_scope(scope or "rnn"):
        inputs = each(laid_out, inputs)
        first, *others = structure.flatten(inputs)
        for x in (first, *others):
            first.shape[:2].assert_is_compatible_with(x.shape.with_rank_at_least(2)[:2])
        batch_size = size_of(first, 1)
        state = _first_state(cell, initial_state, batch_size, dtype)
        lengths = _lengths(sequence_length, batch_size)
        dtype = dtype or structure.flatten(state)[0].dtype
        like_output = zeros_for(cell.output_size, batch_size, dtype)
        limit = None if lengths is None else math.reduce_max(lengths)
        outputs, state = over_time(_stepper(cell, lengths), inputs, state, like_output, limit)
        return each(laid_out, outputs), state


def _require_steps(inputs: Any) -> None:
    if not isinstance(inputs, list | tuple):
        raise TypeError(f"inputs must be a list with an item for each step, but is {inputs!r}.")
    if not inputs:
        raise ValueError("inputs must not be empty")


def static_rnn(
    cell: Any,
    inputs: Any,
    initial_state: Any = None,
    dtype: Any = None,
    sequence_length: Any = None,
    scope: Any = None,
) -> tuple[list[Any], Any]:
    """`dynamic_rnn`, unrolled over a list of steps."""
    assert_like_rnncell("cell", cell)
    _require_steps(inputs)
    with variable_scope(scope or "rnn"):
        inputs = each(convert_to_tensor, inputs)
        batch_size = size_of(structure.flatten(inputs)[0], 0)
        state = _first_state(cell, initial_state, batch_size, dtype)
        step = _stepper(cell, _lengths(sequence_length, batch_size))

        def sharing(time: int, item: Any, state: Any) -> tuple[Any, Any]:
            if time:
                get_variable_scope().reuse_variables()
            return step(time, item, state)

        return over_list(sharing, inputs, state)


def static_state_saving_rnn(
    cell: Any,
    inputs: Any,
    state_saver: Any,
    state_name: Any,
    sequence_length: Any = None,
    scope: Any = None,
) -> tuple[list[Any], Any]:
    names = structure.pack_sequence_as(cell.state_size, structure.flatten(state_name))
    state = each(state_saver.state, names)
    outputs, state = static_rnn(cell, inputs, state, None, sequence_length, scope)
    with control_dependencies(structure.flatten(each(state_saver.save_state, names, state))):
        return [*outputs[:-1], each(identity, outputs[-1])], each(identity, state)


def reversed_in_time(x: Any, lengths: Any, time_axis: int) -> Tensor:
    if lengths is None:
        return arrays.reverse(x, [time_axis])
    return arrays.reverse_sequence(x, lengths, seq_axis=time_axis, batch_axis=1 - time_axis)


def bidirectional_dynamic_rnn(
    cell_fw: Any,
    cell_bw: Any,
    inputs: Any,
    sequence_length: Any = None,
    initial_state_fw: Any = None,
    initial_state_bw: Any = None,
    dtype: Any = None,
    parallel_iterations: int | None = None,
    swap_memory: bool = False,
    time_major: bool = False,
    scope: Any = None,
) -> tuple[tuple[Any, Any], tuple[Any, Any]]:
    def flip(nest: Any) -> Any:
        return each(lambda x: reversed_in_time(x, sequence_length, 0 if time_major else 1), nest)

    def run(name: str, cell: Any, inputs: Any, state: Any) -> tuple[Any, Any]:
        with variable_scope(name) as own:
            return dynamic_rnn(
                cell, inputs, sequence_length, state, dtype, time_major=time_major, scope=own
            )

    with variable_scope(scope or "bidirectional_rnn"):
        forward, state_fw = run("fw", cell_fw, inputs, initial_state_fw)
        backward, state_bw = run("bw", cell_bw, flip(inputs), initial_state_bw)
    return (forward, flip(backward)), (state_fw, state_bw)


def static_bidirectional_rnn(
    cell_fw: Any,
    cell_bw: Any,
    inputs: Any,
    initial_state_fw: Any = None,
    initial_state_bw: Any = None,
    dtype: Any = None,
    sequence_length: Any = None,
    scope: Any = None,
) -> tuple[list[Any], Any, Any]:
    def flip(steps: list[Any]) -> list[Any]:
        if sequence_length is None:
            return steps[::-1]
        columns = zip(*map(structure.flatten, steps), strict=True)
        flipped = [
            arrays.unstack(reversed_in_time(arrays.stack(x), sequence_length, 0)) for x in columns
        ]
        return [structure.pack_sequence_as(steps[0], row) for row in zip(*flipped, strict=True)]

    def run(name: str, cell: Any, inputs: Any, state: Any) -> tuple[list[Any], Any]:
        with variable_scope(name) as own:
            return static_rnn(cell, inputs, state, dtype, sequence_length, own)

    with variable_scope(scope or "bidirectional_rnn"):
        forward, state_fw = run("fw", cell_fw, inputs, initial_state_fw)
        backward, state_bw = run("bw", cell_bw, flip(inputs), initial_state_bw)
    return each(lambda *pair: arrays.concat(pair, -1), forward, flip(backward)), state_fw, state_bw


def raw_rnn(
    cell: Any,
    loop_fn: Callable[..., Any],
    parallel_iterations: int | None = None,
    swap_memory: bool = False,
    scope: Any = None,
) -> tuple[Any, Any, Any]:
    """Run a cell until `loop_fn`, which chooses its inputs, has finished every sequence."""
    assert_like_rnncell("cell", cell)
    with variable_scope(scope or "rnn"):
        start = convert_to_tensor(0)
        finished, inputs, state, emitted, extra = loop_fn(start, None, None, None)
        state, first = each(nests.as_leaf, state), structure.flatten(inputs)[0]
        if emitted is None:
            sizes = cell.output_size
            types = each(lambda _: structure.flatten(state)[0].dtype, sizes)
        else:
            sizes, types = each(arrays.shape, emitted), each(lambda x: x.dtype, emitted)

        def growing(size: Any, dtype: Any) -> TensorArray:
            shape = first.shape[:1].concatenate(static_shape(size))
            return TensorArray(dtype, 0, dynamic_size=True, element_shape=shape)

        def body(
            time: Tensor, finished: Tensor, inputs: Any, written: Any, state: Any, extra: Any
        ) -> list[Any]:
            answer = loop_fn(time + 1, *cell(inputs, state), extra)
            done, next_inputs, next_state, output, next_extra = answer
            output = where_rows(~finished, output, each(arrays.zeros_like, output))
            return [
                time + 1,
                in_form_of(finished, finished | done),
                in_form_of(inputs, next_inputs),
                each(lambda array, x: array.write(time, x), written, output),
                in_form_of(state, where_rows(~finished, next_state, state)),
                extra if next_extra is None else next_extra,
            ]

        *_, written, state, last = while_loop(
            lambda time, finished, *_: ~math.reduce_all(finished),
            body,
            [
                start,
                finished,
                inputs,
                each(growing, sizes, types),
                state,
                0 if extra is None else extra,
            ],
        )
        return written, state, None if extra is None else last
