"""The wrappers that only `tf.contrib.rnn` has."""

from __future__ import annotations

from typing import Any

from graphc.graph import structure
from graphc.graph.tensor import Tensor
from graphc.tf import arrays, initializers, math, nn
from graphc.tf.recurrent.attention import additive_score, weighted_sum
from graphc.tf.recurrent.base import RNNCell, Wrapper, linear
from graphc.tf.recurrent.sequences import each, width_of
from graphc.tf.variables import get_variable, variable_scope


class CompiledWrapper(Wrapper):
    """Every cell is compiled, so this only passes calls on."""

    def __init__(self, cell: Any, compile_stateful: bool = False) -> None:
        super().__init__(cell)

    def __call__(self, inputs: Any, state: Any, scope: Any = None, **kwargs: Any) -> Any:  # type: ignore[override]
        return self._inner(inputs, state, scope, **kwargs)


class HighwayWrapper(Wrapper):
    def __init__(
        self, cell: Any, couple_carry_transform_gates: bool = True, carry_bias_init: float = 1.0
    ) -> None:
        super().__init__(cell)
        self._coupled, self._carry_bias = couple_carry_transform_gates, carry_bias_init

    def _mixed(self, x: Tensor, output: Tensor) -> Any:
        def gate(name: str, start: float) -> Tensor:
            kernel = get_variable(f"{name}_w", [width_of(x)] * 2, x.dtype)
            bias = get_variable(f"{name}_b", [width_of(x)], x.dtype, initializers.Constant(start))
            return math.sigmoid(nn.xw_plus_b(x, kernel, bias))

        x.shape.assert_is_compatible_with(output.shape)
        carry = gate("carry", self._carry_bias)
        return x * carry + output * (
            1 - carry if self._coupled else gate("transform", -self._carry_bias)
        )

    def __call__(self, inputs: Any, state: Any, scope: Any = None, **kwargs: Any) -> Any:  # type: ignore[override]
        output, state = self._inner(inputs, state, scope, **kwargs)
        return each(self._mixed, inputs, output), state


class AttentionCellWrapper(Wrapper):
    """Attends to its own last `attn_length` outputs."""

    zero_state = RNNCell.zero_state

    def __init__(
        self,
        cell: Any,
        attn_length: int,
        attn_size: int | None = None,
        attn_vec_size: int | None = None,
        input_size: int | None = None,
        state_is_tuple: bool = True,
        reuse: Any = None,
    ) -> None:
        super().__init__(cell, _reuse=reuse)
        if attn_length < 1:
            raise ValueError(f"attn_length must be positive, but is {attn_length}.")
        if not state_is_tuple and structure.is_nested(cell.state_size):
            raise ValueError(f"With state_is_tuple=False, {cell!r} must have a single state.")
        self.output_size = size = attn_size or cell.output_size
        self._sizes = cell.state_size, size, size * attn_length
        self.state_size = self._sizes if state_is_tuple else sum(self._sizes)
        self._length, self._key_size = attn_length, attn_vec_size or size
        self._input_size, self._state_is_tuple = input_size, state_is_tuple

    def call(self, inputs: Tensor, state: Any) -> tuple[Tensor, Any]:
        size = self.output_size
        state, context, window = (
            state if self._state_is_tuple else arrays.split(state, self._sizes, 1)
        )
        inputs = linear([inputs, context], self._input_size or width_of(inputs), True)
        output, state = self._cell(inputs, state)
        memory = arrays.reshape(window, [-1, self._length, size])
        with variable_scope("attention"):
            kernel = get_variable("attn_w", [1, 1, size, self._key_size], memory.dtype)
            vector = get_variable("attn_v", [self._key_size], memory.dtype)
            keys = math.tensordot(memory, kernel[0, 0], 1)
            score = additive_score(keys, linear(state, self._key_size, True), vector)
            context = weighted_sum(nn.softmax(score), memory)
        with variable_scope("attn_output_projection"):
            output = linear([output, context], size, True)
        state = state, context, arrays.concat([window[:, size:], output], 1)
        return output, state if self._state_is_tuple else arrays.concat(state, 1)
