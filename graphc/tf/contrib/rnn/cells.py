"""Cells from the literature, other than variants of the LSTM's gates."""

from __future__ import annotations

from typing import Any

from graphc.graph.shapes import TensorShape
from graphc.graph.tensor import Tensor
from graphc.tf import arrays, initializers, math, nn
from graphc.tf.recurrent import gates
from graphc.tf.recurrent.base import LSTMStateTuple, RNNCell, SizedCell, linear
from graphc.tf.recurrent.cells import BasicLSTMCell, BasicRNNCell, GRUCell
from graphc.tf.recurrent.sequences import width_of
from graphc.tf.variables import variable_scope


class NASCell(SizedCell):
    """The cell that Zoph and Le (2017) found by search: a tree over eight pairs of sums."""

    def __init__(
        self,
        num_units: int,
        num_proj: int | None = None,
        use_bias: bool = False,
        reuse: Any = None,
        **kwargs: Any,
    ) -> None:
        width = num_proj or num_units
        super().__init__(LSTMStateTuple(num_units, width), width, reuse, **kwargs)
        self._num_units, self._num_proj, self._use_bias = num_units, num_proj, use_bias

    def build(self, inputs_shape: TensorShape) -> None:
        columns = 8 * self._num_units
        self.recurrent_kernel = self.add_weight("recurrent_kernel", [self.output_size, columns])
        self.kernel = self.add_weight("kernel", [width_of(inputs_shape), columns])
        if self._use_bias:
            self.bias = self.add_weight("bias", [columns], initializer=initializers.Zeros())
        if self._num_proj:
            shape = [self._num_units, self._num_proj]
            self.projection_weights = self.add_weight("projection_weights", shape)
        self.built = True

    def call(self, inputs: Tensor, state: Any) -> tuple[Tensor, Any]:
        sigmoid, tanh, relu = math.sigmoid, math.tanh, nn.relu
        c, h = state
        recurrent = math.matmul(h, self.recurrent_kernel)
        m = arrays.split(nn.bias_add(recurrent, self.bias) if self._use_bias else recurrent, 8, 1)
        x = arrays.split(math.matmul(inputs, self.kernel), 8, 1)
        s = list(map(math.add, x, m))
        c = tanh(tanh(sigmoid(s[0]) * relu(s[1])) + c) * tanh(sigmoid(s[2]) + relu(x[3] * m[3]))
        h = tanh(c * tanh(tanh(tanh(s[4]) * sigmoid(s[5])) + sigmoid(tanh(s[6]) + sigmoid(s[7]))))
        if self._num_proj:
            h = math.matmul(h, self.projection_weights)
        return h, LSTMStateTuple(c, h)


class UGRNNCell(SizedCell):
    """A plain recurrent cell with an update gate."""

    def __init__(
        self,
        num_units: int,
        initializer: Any = None,
        forget_bias: float = 1.0,
        activation: Any = math.tanh,
        reuse: Any = None,
    ) -> None:
        super().__init__(num_units, num_units, reuse)
        self._initializer, self._forget_bias, self._activation = (
            initializer,
            forget_bias,
            activation,
        )

    def call(self, inputs: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        sums = linear([inputs, state], 2 * self.output_size, True, None, self._initializer)
        gate, candidate = arrays.split(sums, 2, 1)
        kept = math.sigmoid(gate + self._forget_bias)
        output = gates.blend(kept, state, self._activation(candidate))
        return output, output


class SRUCell(BasicRNNCell):
    """The simple recurrent unit, whose gates depend on the inputs alone."""

    def build(self, inputs_shape: TensorShape) -> None:
        self._kernel = self.add_weight("kernel", [width_of(inputs_shape), 4 * self._num_units])
        self._bias = self.add_weight(
            "bias", [2 * self._num_units], initializer=initializers.Zeros()
        )
        self.built = True

    def call(self, inputs: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        units = self._num_units
        new, sums, skip = arrays.split(
            math.matmul(inputs, self._kernel), [units, 2 * units, units], 1
        )
        kept, shown = arrays.split(math.sigmoid(sums + self._bias), 2, 1)
        c = gates.blend(kept, state, new)
        return gates.blend(shown, self._activation(c), skip), c


def _independent_kernel(cell: RNNCell, name: str, rows: int, columns: int, initializer: Any) -> Any:
    """A matrix for the inputs, and one weight a gate for each unit's own state."""
    return (
        cell.add_weight(name, [rows, columns], initializer=initializer),
        cell.add_weight(
            f"{name.removesuffix('_w')}_u",
            [1, columns],
            initializer=initializers.RandomUniform(-1, 1),
        ),
    )


def _independent_sums(inputs: Tensor, state: Tensor, kernel: Any, bias: Any) -> Tensor:
    matrix, diagonal = kernel
    repeated = arrays.tile(state, [1, width_of(diagonal) // width_of(state)])
    return nn.bias_add(math.matmul(inputs, matrix) + repeated * diagonal, bias)


class IndRNNCell(BasicRNNCell):
    def build(self, inputs_shape: TensorShape) -> None:
        units = self._num_units
        self._kernel = _independent_kernel(self, "kernel_w", width_of(inputs_shape), units, None)
        self._bias = self.add_weight("bias", [units], initializer=initializers.Zeros())
        self.built = True

    def call(self, inputs: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        output = self._activation(_independent_sums(inputs, state, self._kernel, self._bias))
        return output, output


class IndyGRUCell(GRUCell):
    def build(self, inputs_shape: TensorShape) -> None:
        units, rows, start = self._num_units, width_of(inputs_shape), self._kernel_initializer
        self._gate_kernel = _independent_kernel(self, "gates/kernel_w", rows, 2 * units, start)
        self._gate_bias = self._add_bias("gates/bias", 2 * units, 1.0)
        self._candidate_kernel = _independent_kernel(self, "candidate/kernel", rows, units, start)
        self._candidate_bias = self._add_bias("candidate/bias", units, 0.0)
        self.built = True

    def _affine(self, inputs: Tensor, state: Tensor, kernel: Any, bias: Any) -> Tensor:
        return _independent_sums(inputs, state, kernel, bias)


class IndyLSTMCell(BasicLSTMCell):
    def __init__(
        self,
        num_units: int,
        forget_bias: float = 1.0,
        activation: Any = None,
        reuse: Any = None,
        kernel_initializer: Any = None,
        bias_initializer: Any = None,
        name: str | None = None,
        dtype: Any = None,
    ) -> None:
        super().__init__(num_units, forget_bias, True, activation, reuse, name, dtype)
        self._initializer = kernel_initializer
        self._bias_initializer = bias_initializer or initializers.Zeros()

    def build(self, inputs_shape: TensorShape) -> None:
        rows, columns = width_of(inputs_shape), 4 * self._num_units
        self._kernel = _independent_kernel(self, "kernel_w", rows, columns, self._initializer)
        self._bias = self.add_weight("bias", [columns], initializer=self._bias_initializer)
        self.built = True

    def _next(self, inputs: Tensor, c: Tensor, h: Tensor) -> tuple[Tensor, Tensor]:
        sums = arrays.split(_independent_sums(inputs, h, self._kernel, self._bias), 4, 1)
        return gates.lstm(sums, c, self._activation, forget_bias=self._forget_bias)


class IntersectionRNNCell(SizedCell):
    """Gates its output against its inputs, as it gates its next state against its last."""

    def __init__(
        self,
        num_units: int,
        num_in_proj: int | None = None,
        initializer: Any = None,
        forget_bias: float = 1.0,
        y_activation: Any = nn.relu,
        reuse: Any = None,
    ) -> None:
        super().__init__(num_units, num_units, reuse)
        self._projects, self._initializer = bool(num_in_proj), initializer
        self._forget_bias, self._y_activation = forget_bias, y_activation

    def call(self, inputs: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        units = self.output_size
        if width_of(inputs) != units:
            if not self._projects:
                raise ValueError(f"Inputs of a width other than {units} need num_in_proj.")
            with variable_scope("in_projection"):
                inputs = linear(inputs, units, True, None, self._initializer)
        sums = arrays.split(linear([inputs, state], 4 * units, True, None, self._initializer), 4, 1)
        kept, passed = (math.sigmoid(x + self._forget_bias) for x in sums[::2])
        output = gates.blend(passed, inputs, self._y_activation(sums[3]))
        return output, gates.blend(kept, state, math.tanh(sums[1]))
