"""`tf.contrib.cudnn_rnn`: the same networks from ordinary cells.

Their variables have the names and layout in which TensorFlow saves these layers to a checkpoint,
but for the biases that it sums: see `graphc.tf.train.bias_pairs`.
"""

from __future__ import annotations

from typing import Any

from graphc.graph import dtypes, structure
from graphc.graph.shapes import TensorShape
from graphc.graph.tensor import Tensor
from graphc.tf import arrays, initializers, math, nn
from graphc.tf.keras.backend.settings import one_of
from graphc.tf.layers import Layer
from graphc.tf.recurrent import gates
from graphc.tf.recurrent.base import LSTMStateTuple
from graphc.tf.recurrent.cells import AffineCell, BasicRNNCell, GRUCell, LSTMCell
from graphc.tf.recurrent.loops import bidirectional_dynamic_rnn, dynamic_rnn
from graphc.tf.recurrent.sequences import width_of
from graphc.tf.train import bias_pairs
from graphc.tf.variables import variable_scope


class CudnnCompatibleLSTMCell(LSTMCell):
    def __init__(self, num_units: int, reuse: Any = None) -> None:
        super().__init__(num_units, forget_bias=0, reuse=reuse, name="cudnn_compatible_lstm_cell")


class CudnnCompatibleGRUCell(GRUCell):
    """Its reset gate scales the candidate's recurrent sum, and not the state."""

    def __init__(self, num_units: int, reuse: Any = None, kernel_initializer: Any = None) -> None:
        super().__init__(num_units, None, reuse, kernel_initializer)

    def build(self, inputs_shape: TensorShape) -> None:
        units, width = self._num_units, width_of(inputs_shape)
        self._gates, self._input, self._hidden = (
            (
                self.add_weight(f"{name}/kernel", shape, initializer=self._kernel_initializer),
                self._add_bias(f"{name}/bias", shape[1], start),
            )
            for name, shape, start in [
                ("gates", [width + units, 2 * units], 1.0),
                ("candidate/input_projection", [width, units], 0.0),
                ("candidate/hidden_projection", [units, units], 0.0),
            ]
        )
        self.built = True

    def call(self, inputs: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        reset, kept = map(
            math.sigmoid, arrays.split(self._affine(inputs, state, *self._gates), 2, 1)
        )
        candidate = nn.xw_plus_b(inputs, *self._input) + reset * nn.xw_plus_b(state, *self._hidden)
        output = gates.blend(kept, state, math.tanh(candidate))
        return output, output


class _TwoBiases(AffineCell):
    """A cell in which each bias that serves both the input and the state is a pair."""

    _plain_name: str

    def _choose_name(self, name: Any) -> str:
        return super()._choose_name(self._plain_name)

    def add_weight(self, name: Any = None, shape: Any = None, *args: Any, **kwargs: Any) -> Any:
        if name in ("bias", "gates/bias"):
            name, shape = name + bias_pairs.SUFFIX, [2, *shape]
        return super().add_weight(name, shape, *args, **kwargs)

    def _affine(self, inputs: Tensor, state: Tensor, kernel: Any, bias: Any) -> Tensor:
        return super()._affine(inputs, state, kernel, math.reduce_sum(bias, 0))


class _LSTMCell(_TwoBiases, CudnnCompatibleLSTMCell):
    _plain_name = "cudnn_compatible_lstm_cell"


class _GRUCell(_TwoBiases, CudnnCompatibleGRUCell):
    _plain_name = "cudnn_compatible_gru_cell"


class _RNNCell(_TwoBiases, BasicRNNCell):
    _plain_name = "basic_rnn_cell"


class _Network(Layer):
    """Its state is a tuple of tensors of [layers * directions, batch, units]: h, and an LSTM's c."""

    _state_count = 1

    def __init__(
        self,
        num_layers: int,
        num_units: int,
        input_mode: str = "linear_input",
        direction: str = "unidirectional",
        dropout: float = 0.0,
        seed: int | None = None,
        dtype: Any = dtypes.float32,
        kernel_initializer: Any = None,
        bias_initializer: Any = None,
        name: str | None = None,
    ) -> None:
        if input_mode != "linear_input":
            raise NotImplementedError(f"graphc has no cuDNN layers with input_mode={input_mode!r}")
        super().__init__(name=name, dtype=dtype)
        self.num_layers, self.num_units, self.input_mode = num_layers, num_units, input_mode
        self.direction = one_of("direction", direction, "unidirectional", "bidirectional")
        self.num_dirs = 2 if direction == "bidirectional" else 1
        self._dropout, self._seed = dropout, seed
        self._initializers = {
            "kernel": kernel_initializer or initializers.GlorotUniform(seed),
            "bias": bias_initializer or initializers.Zeros(),
        }
        self._cells = [[self._make_cell() for _ in range(self.num_dirs)] for _ in range(num_layers)]

    def _make_cell(self) -> Any:
        raise NotImplementedError

    def _initialized(self, getter: Any, name: str, **options: Any) -> Any:
        """cuDNN has a matrix and a bias for each gate and each of the input and the state."""
        role, units = bias_pairs.single_name(name).rpartition("/")[2], self.num_units
        make, is_for_both = self._initializers[role], "_projection/" not in name

        def gate(shape: Any, dtype: Any) -> Tensor:
            if role == "bias":
                rows = [make([units], dtype=dtype) for _ in range(1 + is_for_both)]
                return arrays.stack(rows) if is_for_both else rows[0]
            widths = [int(shape[0]) - units, units] if is_for_both else [int(shape[0])]
            return arrays.transpose(
                arrays.concat([make([units, n], dtype=dtype) for n in widths], 1)
            )

        def initializer(shape: Any, dtype: Any = None, **_: Any) -> Tensor:
            return arrays.concat([gate(shape, dtype) for _ in range(int(shape[-1]) // units)], -1)

        return getter(name, **{**options, "initializer": initializer})

    def state_shape(self, batch_size: Any) -> tuple[list[Any], ...]:
        return ([self.num_layers * self.num_dirs, batch_size, self.num_units],) * self._state_count

    def _layer(
        self, position: int, x: Tensor, states: list[Any], **options: Any
    ) -> tuple[Any, Any]:
        cells = self._cells[position]
        if self.num_dirs == 1:
            scope = f"rnn/multi_rnn_cell/cell_{position}"
            x, state = dynamic_rnn(cells[0], x, initial_state=states[0], scope=scope, **options)
            return x, [state]
        with variable_scope(f"stack_bidirectional_rnn/cell_{position}"):
            pair, finals = bidirectional_dynamic_rnn(
                cells[0],
                cells[1],
                x,
                initial_state_fw=states[0],
                initial_state_bw=states[1],
                **options,
            )
        return arrays.concat(pair, 2), finals

    def call(
        self,
        inputs: Tensor,
        initial_state: Any = None,
        sequence_lengths: Any = None,
        time_major: bool = True,
        training: bool = True,
    ) -> tuple[Tensor, tuple[Tensor, ...]]:
        count = self.num_layers * self.num_dirs
        states: list[Any] = [None] * count
        if initial_state is not None:
            rows = zip(*(arrays.unstack(x, count) for x in initial_state), strict=True)
            states = [
                LSTMStateTuple(*row[::-1]) if self._state_count == 2 else row[0] for row in rows
            ]
        options = {
            "sequence_length": sequence_lengths,
            "dtype": self.dtype,
            "time_major": time_major,
        }
        with variable_scope(
            self._scope, custom_getter=self._initialized, auxiliary_name_scope=False
        ):
            for position in range(self.num_layers):
                if position and training and self._dropout:
                    inputs = nn.dropout(
                        inputs, rate=self._dropout, seed=self._seed and self._seed + position
                    )
                own = slice(position * self.num_dirs, (position + 1) * self.num_dirs)
                inputs, states[own] = self._layer(position, inputs, states[own], **options)
        parts = zip(*(structure.flatten(x)[::-1] for x in states), strict=True)
        return inputs, tuple(map(arrays.stack, parts))


class CudnnLSTM(_Network):
    _state_count = 2

    def _make_cell(self) -> Any:
        return _LSTMCell(self.num_units)


class CudnnGRU(_Network):
    def _make_cell(self) -> Any:
        return _GRUCell(self.num_units)


class CudnnRNNTanh(_Network):
    def _make_cell(self) -> Any:
        return _RNNCell(self.num_units)


class CudnnRNNRelu(_Network):
    def _make_cell(self) -> Any:
        return _RNNCell(self.num_units, nn.relu)
