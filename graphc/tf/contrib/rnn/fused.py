"""The block and fused cells. Every cell is fused here, so these differ only in names and calls."""

from __future__ import annotations

from typing import Any

from graphc.graph.shapes import TensorShape
from graphc.graph.tensor import Tensor
from graphc.ops.nn import recurrent as ops
from graphc.tf import arrays
from graphc.tf.layers import Layer
from graphc.tf.recurrent.base import LSTMStateTuple
from graphc.tf.recurrent.cells import GRUCell, LSTMCell
from graphc.tf.recurrent.loops import dynamic_rnn, reversed_in_time, static_rnn
from graphc.tf.variables import get_variable_scope


class LSTMBlockCell(LSTMCell):
    """Unlike `LSTMCell`'s, its gradient passes straight through `cell_clip`."""

    def __init__(
        self,
        num_units: int,
        forget_bias: float = 1.0,
        cell_clip: float | None = None,
        use_peephole: bool = False,
        dtype: Any = None,
        reuse: Any = None,
        name: str = "lstm_cell",
    ) -> None:
        super().__init__(
            num_units,
            use_peephole,
            cell_clip,
            forget_bias=forget_bias,
            reuse=reuse,
            name=name,
            dtype=dtype,
        )

    def _next(self, inputs: Tensor, c: Tensor, h: Tensor) -> tuple[Tensor, Tensor]:
        unused = arrays.zeros([self._num_units], inputs.dtype)
        peepholes = [unused if x is None else x for x in self._peepholes]
        operands = inputs, c, h, self._kernel, *peepholes, self._bias
        results = ops.LSTMBlockCell(
            *operands,
            forget_bias=self._forget_bias,
            cell_clip=self._cell_clip or -1.0,
            use_peephole=self._use_peepholes,
        )
        return results[1], results[6]


class GRUBlockCellV2(GRUCell):
    def __init__(
        self,
        num_units: int | None = None,
        cell_size: int | None = None,
        reuse: Any = None,
        name: str = "gru_cell",
    ) -> None:
        if (num_units is None) == (cell_size is None):
            raise ValueError("Give exactly one of num_units and cell_size.")
        super().__init__(num_units or cell_size or 0, reuse=reuse, name=name)


class GRUBlockCell(GRUBlockCellV2):
    _names = ("w_ru", "b_ru", "w_c", "b_c")


class FusedRNNCell:
    """Called with a whole time-major sequence, as a tensor or a list of steps."""


class FusedRNNCellAdaptor(FusedRNNCell):
    def __init__(self, cell: Any, use_dynamic_rnn: bool = False) -> None:
        self._cell, self._use_dynamic_rnn = cell, use_dynamic_rnn

    def __call__(
        self,
        inputs: Any,
        initial_state: Any = None,
        dtype: Any = None,
        sequence_length: Any = None,
        scope: Any = None,
    ) -> tuple[Any, Any]:
        is_list = isinstance(inputs, list)
        options = {
            "initial_state": initial_state,
            "dtype": dtype,
            "sequence_length": sequence_length,
            "scope": scope,
        }
        if self._use_dynamic_rnn:
            whole = arrays.stack(inputs) if is_list else inputs
            stacked, state = dynamic_rnn(self._cell, whole, time_major=True, **options)
            return arrays.unstack(stacked) if is_list else stacked, state
        steps, state = static_rnn(
            self._cell, inputs if is_list else arrays.unstack(inputs), **options
        )
        return steps if is_list else arrays.stack(steps), state


class TimeReversedFusedRNN(FusedRNNCell):
    def __init__(self, cell: Any) -> None:
        self._cell = cell

    def __call__(
        self,
        inputs: Any,
        initial_state: Any = None,
        dtype: Any = None,
        sequence_length: Any = None,
        scope: Any = None,
    ) -> tuple[Any, Any]:
        def flip(x: Any) -> Any:
            if isinstance(x, list):
                return arrays.unstack(flip(arrays.stack(x)))
            return reversed_in_time(x, sequence_length, 0)

        outputs, state = self._cell(
            flip(inputs),
            initial_state=initial_state,
            dtype=dtype,
            sequence_length=sequence_length,
            scope=scope,
        )
        return flip(outputs), state


class LSTMBlockFusedCell(Layer):
    def __init__(
        self,
        num_units: int,
        forget_bias: float = 1.0,
        cell_clip: float | None = None,
        use_peephole: bool = False,
        reuse: Any = None,
        dtype: Any = None,
        name: str = "lstm_fused_cell",
    ) -> None:
        super().__init__(_reuse=reuse, name=name, dtype=dtype)
        self.num_units = num_units
        self._cell = LSTMBlockCell(num_units, forget_bias, cell_clip, use_peephole, dtype)

    def build(self, input_shape: Any) -> None:
        """One step, whose result is not used, makes the cell's variables in this layer's scope."""
        shape = TensorShape(input_shape[0] if isinstance(input_shape, list) else input_shape)
        inputs = arrays.zeros([1, shape[-1].value], self.dtype)
        self._cell(inputs, self._cell.zero_state(1, self.dtype), scope=get_variable_scope())
        self.built = True

    def call(
        self, inputs: Any, initial_state: Any = None, dtype: Any = None, sequence_length: Any = None
    ) -> tuple[Any, Any]:
        state = None if initial_state is None else LSTMStateTuple(*initial_state)
        return FusedRNNCellAdaptor(self._cell, True)(inputs, state, dtype, sequence_length)
