"""LSTM cells whose gates come from several products."""

from __future__ import annotations

from typing import Any

import numpy as np

from graphc.graph.tensor import Tensor
from graphc.tf import arrays, initializers, math, random
from graphc.tf.basic import stop_gradient
from graphc.tf.recurrent import gates
from graphc.tf.recurrent.base import LSTMStateTuple, SizedCell, linear
from graphc.tf.variables import get_variable, variable_scope


def _linear_in(scope: str, *arguments: Any) -> Tensor:
    with variable_scope(scope):
        return linear(*arguments)


class GLSTMCell(SizedCell):
    """Each group of units sees only its own share of the inputs and the state."""

    def __init__(
        self,
        num_units: int,
        initializer: Any = None,
        num_proj: int | None = None,
        number_of_groups: int = 1,
        forget_bias: float = 1.0,
        activation: Any = math.tanh,
        reuse: Any = None,
    ) -> None:
        width = num_proj or num_units
        if num_units % number_of_groups or width % number_of_groups:
            raise ValueError("number_of_groups must divide num_units and num_proj.")
        super().__init__(LSTMStateTuple(num_units, width), width, reuse)
        self._num_units, self._num_proj, self._groups = num_units, num_proj, number_of_groups
        self._initializer, self._forget_bias, self._activation = (
            initializer,
            forget_bias,
            activation,
        )

    def call(self, inputs: Tensor, state: Any) -> tuple[Tensor, Any]:
        (c, h), units, start = state, self._num_units, self._initializer
        shares = zip(*(arrays.split(x, self._groups, 1) for x in (inputs, h)), strict=True)
        groups = [
            arrays.split(
                _linear_in(f"group{at}", share, 4 * units // self._groups, False, None, start), 4, 1
            )
            for at, share in enumerate(shares)
        ]
        sums = [
            arrays.concat(parts, 1)
            + get_variable(f"bias_{gate}", [units], c.dtype, initializers.Zeros())
            for gate, *parts in zip("ijfo", *groups, strict=True)
        ]
        c = gates.remembered(sums[:3], c, forget_bias=self._forget_bias)
        h = math.sigmoid(sums[3]) * self._activation(c)
        if self._num_proj:
            h = _linear_in("projection", h, self._num_proj, False, None, start)
        return h, LSTMStateTuple(c, h)


class PhasedLSTMCell(SizedCell):
    """Takes pairs of a time and features. Each unit changes only in a short part of its period."""

    def __init__(
        self,
        num_units: int,
        use_peepholes: bool = False,
        leak: float = 0.001,
        ratio_on: float = 0.1,
        trainable_ratio_on: bool = True,
        period_init_min: float = 1.0,
        period_init_max: float = 1000.0,
        reuse: Any = None,
    ) -> None:
        super().__init__(LSTMStateTuple(num_units, num_units), num_units, reuse)
        self._use_peepholes, self._leak = use_peepholes, leak
        self._ratio_on, self._trains_ratio = ratio_on, trainable_ratio_on
        self._log_periods = np.log([period_init_min, period_init_max]).tolist()

    def _openness(self, time: Tensor, dtype: Any) -> Tensor:
        shape, (low, high) = [self.output_size], self._log_periods

        def periods(shape: Any, dtype: Any) -> Tensor:
            return math.exp(random.uniform(shape, low, high, dtype))

        period = get_variable("period", shape, dtype, periods)
        phase = get_variable(
            "phase", shape, dtype, initializers.RandomUniform(0, period.initial_value)
        )
        ratio = get_variable(
            "ratio_on",
            shape,
            dtype,
            initializers.Constant(self._ratio_on),
            trainable=self._trains_ratio,
        )
        shifted, period = time - math.cast(phase, time.dtype), math.cast(period, time.dtype)
        place = math.cast((shifted + stop_gradient(shifted % period - shifted)) / period, dtype)
        rising = 2 * place / ratio
        return arrays.where(
            place < ratio / 2, rising, arrays.where(place < ratio, 2 - rising, self._leak * place)
        )

    def call(self, inputs: Any, state: Any) -> tuple[Tensor, Any]:
        (time, x), (c, h), units = inputs, state, self.output_size
        i, f = arrays.split(
            _linear_in("mask_gates", [x, h, *[c] * self._use_peepholes], 2 * units, True), 2, 1
        )
        new_c = gates.remembered([i, _linear_in("new_input", [x, h], units, True), f], c)
        o = _linear_in("output_gate", [x, h, *[new_c] * self._use_peepholes], units, True)
        openness = self._openness(time, c.dtype)
        h = gates.blend(openness, math.sigmoid(o) * math.tanh(new_c), h)
        return h, LSTMStateTuple(gates.blend(openness, new_c, c), h)
