"""Layers of two-way networks, each of which reads both directions of the one below."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from graphc.tf import arrays
from graphc.tf.recurrent.loops import bidirectional_dynamic_rnn, static_bidirectional_rnn
from graphc.tf.variables import get_variable_scope, variable_scope


def _stack(
    layer: Callable[..., Any], inputs: Any, scope: Any, cells_fw: Any, cells_bw: Any, *states: Any
) -> tuple[Any, Any, Any]:
    lists = [cells_fw, cells_bw, *(x or [None] * len(cells_fw) for x in states)]
    if not cells_fw or len(set(map(len, lists))) > 1:
        raise ValueError("Both directions need as many cells and initial states, at least one.")
    finals = []
    with variable_scope(scope or "stack_bidirectional_rnn"):
        for position, (fw, bw, *starts) in enumerate(zip(*lists, strict=True)):
            with variable_scope(f"cell_{position}"):
                inputs, *pair = layer(fw, bw, inputs, *starts)
            finals.append(pair)
    states_fw, states_bw = zip(*finals, strict=True)
    return inputs, states_fw, states_bw


def stack_bidirectional_rnn(
    cells_fw: Any,
    cells_bw: Any,
    inputs: Any,
    initial_states_fw: Any = None,
    initial_states_bw: Any = None,
    dtype: Any = None,
    sequence_length: Any = None,
    scope: Any = None,
) -> tuple[Any, Any, Any]:
    def layer(fw: Any, bw: Any, x: Any, start_fw: Any, start_bw: Any) -> Any:
        own = get_variable_scope()
        return static_bidirectional_rnn(fw, bw, x, start_fw, start_bw, dtype, sequence_length, own)

    return _stack(layer, inputs, scope, cells_fw, cells_bw, initial_states_fw, initial_states_bw)


def stack_bidirectional_dynamic_rnn(
    cells_fw: Any,
    cells_bw: Any,
    inputs: Any,
    initial_states_fw: Any = None,
    initial_states_bw: Any = None,
    dtype: Any = None,
    sequence_length: Any = None,
    parallel_iterations: int | None = None,
    time_major: bool = False,
    scope: Any = None,
    swap_memory: bool = False,
) -> tuple[Any, Any, Any]:
    def layer(fw: Any, bw: Any, x: Any, start_fw: Any, start_bw: Any) -> Any:
        outputs, states = bidirectional_dynamic_rnn(
            fw, bw, x, sequence_length, start_fw, start_bw, dtype, time_major=time_major
        )
        return arrays.concat(outputs, 2), *states

    return _stack(layer, inputs, scope, cells_fw, cells_bw, initial_states_fw, initial_states_bw)
