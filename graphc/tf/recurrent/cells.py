"""The basic, GRU and LSTM cells."""

from __future__ import annotations

from typing import Any

from graphc.graph.shapes import TensorShape
from graphc.graph.tensor import Tensor
from graphc.tf import arrays, initializers, math, nn
from graphc.tf.keras import activations
from graphc.tf.keras import initializers as keras_initializers
from graphc.tf.recurrent import gates
from graphc.tf.recurrent.base import LSTMStateTuple, SizedCell
from graphc.tf.recurrent.sequences import width_of
from graphc.tf.variables import fixed_size_partitioner


def affine(inputs: Tensor, state: Tensor, kernel: Any, bias: Any) -> Tensor:
    return nn.bias_add(math.matmul(arrays.concat([inputs, state], 1), kernel), bias)


def _initializer(given: Any, default: Any = None) -> Any:
    return default if given is None else keras_initializers.get(given)


class AffineCell(SizedCell):
    def _affine(self, inputs: Tensor, state: Tensor, kernel: Any, bias: Any) -> Tensor:
        return affine(inputs, state, kernel, bias)


class BasicRNNCell(AffineCell):
    def __init__(
        self,
        num_units: int,
        activation: Any = None,
        reuse: Any = None,
        name: str | None = None,
        dtype: Any = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(num_units, num_units, reuse, name=name, dtype=dtype, **kwargs)
        self._num_units, self._activation = num_units, activations.get(activation or math.tanh)

    def build(self, inputs_shape: TensorShape) -> None:
        units = self._num_units
        self._kernel = self.add_weight("kernel", [width_of(inputs_shape) + units, units])
        self._bias = self.add_weight("bias", [units], initializer=initializers.Zeros())
        self.built = True

    def call(self, inputs: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        output = self._activation(self._affine(inputs, state, self._kernel, self._bias))
        return output, output


class GRUCell(AffineCell):
    _names = ("gates/kernel", "gates/bias", "candidate/kernel", "candidate/bias")

    def __init__(
        self,
        num_units: int,
        activation: Any = None,
        reuse: Any = None,
        kernel_initializer: Any = None,
        bias_initializer: Any = None,
        name: str | None = None,
        dtype: Any = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(num_units, num_units, reuse, name=name, dtype=dtype, **kwargs)
        self._num_units, self._activation = num_units, activations.get(activation or math.tanh)
        self._kernel_initializer = _initializer(kernel_initializer)
        self._bias_initializer = _initializer(bias_initializer)

    def _add_bias(self, name: str, size: int, start: float) -> Any:
        initializer = self._bias_initializer or initializers.Constant(start)
        return self.add_weight(name, [size], initializer=initializer)

    def build(self, inputs_shape: TensorShape) -> None:
        units, names, start = self._num_units, self._names, self._kernel_initializer
        rows = width_of(inputs_shape) + units
        self._gate_kernel = self.add_weight(names[0], [rows, 2 * units], initializer=start)
        self._gate_bias = self._add_bias(names[1], 2 * units, 1.0)
        self._candidate_kernel = self.add_weight(names[2], [rows, units], initializer=start)
        self._candidate_bias = self._add_bias(names[3], units, 0.0)
        self.built = True

    def call(self, inputs: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        sums = self._affine(inputs, state, self._gate_kernel, self._gate_bias)
        reset, kept = map(math.sigmoid, arrays.split(sums, 2, 1))
        sums = self._affine(inputs, reset * state, self._candidate_kernel, self._candidate_bias)
        output = gates.blend(kept, state, self._activation(sums))
        return output, output


class LSTMCell(AffineCell):
    def __init__(
        self,
        num_units: int,
        use_peepholes: bool = False,
        cell_clip: Any = None,
        initializer: Any = None,
        num_proj: int | None = None,
        proj_clip: Any = None,
        num_unit_shards: int | None = None,
        num_proj_shards: int | None = None,
        forget_bias: float = 1.0,
        state_is_tuple: bool = True,
        activation: Any = None,
        reuse: Any = None,
        name: str | None = None,
        dtype: Any = None,
        **kwargs: Any,
    ) -> None:
        width = num_proj or num_units
        state_size = LSTMStateTuple(num_units, width) if state_is_tuple else num_units + width
        super().__init__(state_size, width, reuse, name=name, dtype=dtype, **kwargs)
        self._num_units, self._num_proj = num_units, num_proj
        self._use_peepholes, self._state_is_tuple = use_peepholes, state_is_tuple
        self._cell_clip, self._proj_clip, self._forget_bias = cell_clip, proj_clip, forget_bias
        self._shards = num_unit_shards, num_proj_shards
        self._initializer = _initializer(initializer)
        self._activation = activations.get(activation or math.tanh)

    def _add(self, name: str, shape: list[int], shards: int | None = None) -> Any:
        partitioner = fixed_size_partitioner(shards) if shards else None
        return self.add_weight(name, shape, initializer=self._initializer, partitioner=partitioner)

    def build(self, inputs_shape: TensorShape) -> None:
        units, rows = self._num_units, width_of(inputs_shape) + self._output_size
        self._kernel = self._add("kernel", [rows, 4 * units], self._shards[0])
        self._bias = self.add_weight("bias", [4 * units], initializer=initializers.Zeros())
        self._peepholes = [None] * 3
        if self._use_peepholes:
            f, i, o = (self._add(f"w_{gate}_diag", [units]) for gate in "fio")
            self._peepholes = [i, f, o]
        if self._num_proj:
            shape = [units, self._num_proj]
            self._proj_kernel = self._add("projection/kernel", shape, self._shards[1])
        self.built = True

    def _next(self, inputs: Tensor, c: Tensor, h: Tensor) -> tuple[Tensor, Tensor]:
        return gates.lstm(
            arrays.split(self._affine(inputs, h, self._kernel, self._bias), 4, 1),
            c,
            self._activation,
            forget_bias=self._forget_bias,
            peepholes=self._peepholes,
            on_cell=lambda c: gates.clipped(c, self._cell_clip),
        )

    def call(self, inputs: Tensor, state: Any) -> tuple[Tensor, Any]:
        if not self._state_is_tuple:
            state = arrays.split(state, [self._num_units, self._output_size], 1)
        elif isinstance(state, Tensor):
            state = arrays.unstack(state, 2)
        c, h = self._next(inputs, *state)
        if self._num_proj:
            h = gates.clipped(math.matmul(h, self._proj_kernel), self._proj_clip)
        return h, LSTMStateTuple(c, h) if self._state_is_tuple else arrays.concat([c, h], 1)


class BasicLSTMCell(LSTMCell):
    def __init__(
        self,
        num_units: int,
        forget_bias: float = 1.0,
        state_is_tuple: bool = True,
        activation: Any = None,
        reuse: Any = None,
        name: str | None = None,
        dtype: Any = None,
        **kwargs: Any,
    ) -> None:
        kwargs.update(activation=activation, reuse=reuse, name=name, dtype=dtype)
        super().__init__(
            num_units, forget_bias=forget_bias, state_is_tuple=state_is_tuple, **kwargs
        )
