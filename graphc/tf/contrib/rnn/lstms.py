"""LSTM cells with normalised, coupled or convolutional gates."""

from __future__ import annotations

import functools
from typing import Any

from graphc.graph.graph import init_scope
from graphc.graph.shapes import TensorShape
from graphc.graph.tensor import Tensor
from graphc.tf import arrays, math, nn
from graphc.tf.initializers import Constant, Zeros
from graphc.tf.recurrent import gates
from graphc.tf.recurrent.base import LSTMStateTuple, SizedCell
from graphc.tf.recurrent.cells import LSTMCell
from graphc.tf.recurrent.sequences import width_of
from graphc.tf.variables import get_variable

_GATES = ("input", "transform", "forget", "output")


def _normalizer(enabled: bool, gain: float, shift: float) -> Any:
    def normalized(name: str, x: Tensor) -> Tensor:
        gamma = get_variable(f"{name}/gamma", [width_of(x)], x.dtype, Constant(gain))
        beta = get_variable(f"{name}/beta", [width_of(x)], x.dtype, Constant(shift))
        mean, variance = nn.moments(x, [1], keep_dims=True)
        return nn.batch_normalization(x, mean, variance, beta, gamma, 1e-12)

    return normalized if enabled else lambda name, x: x


class LayerNormBasicLSTMCell(SizedCell):
    """Normalises each gate and the cell state, and drops out the candidate."""

    def __init__(
        self,
        num_units: int,
        forget_bias: float = 1.0,
        input_size: Any = None,
        activation: Any = math.tanh,
        layer_norm: bool = True,
        norm_gain: float = 1.0,
        norm_shift: float = 0.0,
        dropout_keep_prob: Any = 1.0,
        dropout_prob_seed: int | None = None,
        reuse: Any = None,
    ) -> None:
        super().__init__(LSTMStateTuple(num_units, num_units), num_units, reuse)
        self._forget_bias, self._activation, self._layer_norm = forget_bias, activation, layer_norm
        self._norm = _normalizer(layer_norm, norm_gain, norm_shift)
        self._keep_prob, self._seed = dropout_keep_prob, dropout_prob_seed

    def call(self, inputs: Tensor, state: Any) -> tuple[Tensor, Any]:
        c, h = state
        x, columns = arrays.concat([inputs, h], 1), 4 * self.output_size
        sums = math.matmul(x, get_variable("kernel", [width_of(x), columns], x.dtype))
        if not self._layer_norm:
            sums = nn.bias_add(sums, get_variable("bias", [columns], x.dtype))
        c, h = gates.lstm(
            list(map(self._norm, _GATES, arrays.split(sums, 4, 1))),
            c,
            self._activation,
            forget_bias=self._forget_bias,
            on_candidate=lambda x: nn.dropout(x, self._keep_prob, seed=self._seed),
            on_cell=functools.partial(self._norm, "state"),
        )
        return h, LSTMStateTuple(c, h)


class CoupledInputForgetGateLSTMCell(LSTMCell):
    def __init__(
        self,
        num_units: int,
        use_peepholes: bool = False,
        initializer: Any = None,
        num_proj: int | None = None,
        proj_clip: Any = None,
        num_unit_shards: int = 1,
        num_proj_shards: int = 1,
        forget_bias: float = 1.0,
        state_is_tuple: bool = True,
        activation: Any = math.tanh,
        reuse: Any = None,
        layer_norm: bool = False,
        norm_gain: float = 1.0,
        norm_shift: float = 0.0,
    ) -> None:
        projection = num_proj, proj_clip, num_unit_shards, num_proj_shards
        rest = forget_bias, state_is_tuple, activation, reuse
        super().__init__(num_units, use_peepholes, None, initializer, *projection, *rest)
        self._layer_norm, self._norm = layer_norm, _normalizer(layer_norm, norm_gain, norm_shift)

    def _joined(self, name: str, shape: list[int], shards: Any) -> Tensor:
        """A matrix whose rows are dealt out among several variables."""
        rows, extra = divmod(shape[0], shards)
        parts = [self._add(f"{name}_{at}", [rows + (at < extra), shape[1]]) for at in range(shards)]
        with init_scope():
            return arrays.concat(parts, 0)

    def build(self, inputs_shape: TensorShape) -> None:
        units, rows = self._num_units, width_of(inputs_shape) + self._output_size
        self._kernel = self._joined("W", [rows, 3 * units], self._shards[0])
        self._bias = self.add_weight("B", [3 * units], initializer=Zeros())
        self._peepholes = [None] * 3
        if self._use_peepholes:
            self._peepholes = [None, *(self._add(f"W_{gate}_diag", [units]) for gate in "FO")]
        if self._num_proj:
            self._proj_kernel = self._joined("W_P", [units, self._num_proj], self._shards[1])
        self.built = True

    def _next(self, inputs: Tensor, c: Tensor, h: Tensor) -> tuple[Tensor, Tensor]:
        sums = math.matmul(arrays.concat([inputs, h], 1), self._kernel)
        parts = arrays.split(sums if self._layer_norm else sums + self._bias, 3, 1)
        return gates.lstm(
            [None, *map(self._norm, _GATES[1:], parts)],
            c,
            self._activation,
            forget_bias=self._forget_bias,
            peepholes=self._peepholes,
            on_cell=functools.partial(self._norm, "state"),
        )


class ConvLSTMCell(SizedCell):
    def __init__(
        self,
        conv_ndims: int,
        input_shape: Any,
        output_channels: int,
        kernel_shape: Any,
        use_bias: bool = True,
        skip_connection: bool = False,
        forget_bias: float = 1.0,
        initializers: Any = None,
        name: str = "conv_lstm_cell",
    ) -> None:
        *space, channels = input_shape
        if len(space) != conv_ndims:
            raise ValueError(f"input_shape {input_shape} does not suit conv_ndims={conv_ndims}.")
        state = TensorShape([*space, output_channels])
        output = TensorShape([*space, output_channels + channels * skip_connection])
        super().__init__(LSTMStateTuple(state, state), output, name=name)
        self._kernel_shape, self._use_bias = list(kernel_shape), use_bias
        self._skip_connection, self._forget_bias = skip_connection, forget_bias

    def call(self, inputs: Tensor, state: Any) -> tuple[Tensor, Any]:
        c, h = state
        x, columns = arrays.concat([inputs, h], -1), 4 * width_of(c)
        kernel = get_variable("kernel", [*self._kernel_shape, width_of(x), columns], x.dtype)
        sums = nn.convolution(x, kernel, "SAME")
        if self._use_bias:
            sums += get_variable("biases", [columns], x.dtype, Zeros())
        c, h = gates.lstm(arrays.split(sums, 4, -1), c, forget_bias=self._forget_bias)
        h = arrays.concat([h, inputs], -1) if self._skip_connection else h
        return h, LSTMStateTuple(c, h)


class Conv1DLSTMCell(ConvLSTMCell):
    def __init__(self, name: str = "conv_1d_lstm_cell", **kwargs: Any) -> None:
        super().__init__(1, name=name, **kwargs)


class Conv2DLSTMCell(ConvLSTMCell):
    def __init__(self, name: str = "conv_2d_lstm_cell", **kwargs: Any) -> None:
        super().__init__(2, name=name, **kwargs)


class Conv3DLSTMCell(ConvLSTMCell):
    def __init__(self, name: str = "conv_3d_lstm_cell", **kwargs: Any) -> None:
        super().__init__(3, name=name, **kwargs)
