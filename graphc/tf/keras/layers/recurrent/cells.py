"""Keras's cells. `call(inputs, states)` gives an output and a list of the next states."""

from __future__ import annotations

import inspect
from collections.abc import Sequence
from typing import Any, Self

from graphc.graph import structure
from graphc.graph.shapes import TensorShape
from graphc.graph.subgraph import is_visible
from graphc.graph.tensor import Tensor
from graphc.tf import arrays, math, nn
from graphc.tf.keras import layers
from graphc.tf.keras.backend.phase import in_train_phase
from graphc.tf.keras.engine.layer import Layer
from graphc.tf.keras.engine.options import REQUIRED, StandardLayer, weight_options
from graphc.tf.keras.serialization import serialize_keras_object
from graphc.tf.recurrent import gates
from graphc.tf.recurrent.sequences import size_of, static_shape, zeros_for


def output_size_of(cell: Any) -> Any:
    size = getattr(cell, "output_size", None)
    return structure.flatten(cell.state_size)[0] if size is None else size


def initial_state_of(cell: Any, batch_size: Any, dtype: Any) -> Any:
    if hasattr(cell, "get_initial_state"):
        return cell.get_initial_state(inputs=None, batch_size=batch_size, dtype=dtype)
    return zeros_for(cell.state_size, batch_size, dtype)


def build_cell(cell: Any, input_shape: Any) -> None:
    """A cell of `tf.nn.rnn_cell` builds itself, in its variable scope, when it is called."""
    if isinstance(cell, Layer) and not cell.built and not hasattr(cell, "zero_state"):
        cell.build(input_shape)
        cell.built = True


def run_cell(cell: Any, inputs: Any, states: Sequence[Any], **options: Any) -> Any:
    """One step of either kind of cell, with the options that it takes."""
    if hasattr(cell, "zero_state"):
        return cell(inputs, structure.pack_sequence_as(cell.state_size, structure.flatten(states)))
    taken = inspect.signature(cell.call).parameters
    return cell.call(
        inputs, states, **{key: x for key, x in options.items() if key in taken and x is not None}
    )


def require_cell(cell: Any) -> None:
    if not (hasattr(cell, "call") and hasattr(cell, "state_size")):
        raise ValueError(f"A cell needs a `call` method and a `state_size`, but got {cell!r}.")


class AbstractRNNCell(Layer):
    def get_initial_state(
        self, inputs: Any = None, batch_size: Any = None, dtype: Any = None
    ) -> Any:
        if inputs is not None:
            batch_size, dtype = size_of(inputs, 0), inputs.dtype
        if batch_size is None or dtype is None:
            raise ValueError("An initial state needs inputs, or else a batch_size and a dtype.")
        return self._zero_states(batch_size, dtype)

    def _zero_states(self, batch_size: Any, dtype: Any) -> Any:
        return zeros_for(self.state_size, batch_size, dtype)  # type: ignore[attr-defined]


class StackedRNNCells(AbstractRNNCell):
    def __init__(
        self, cells: Sequence[Any], reverse_state_order: bool = False, **kwargs: Any
    ) -> None:
        if reverse_state_order:
            raise NotImplementedError("graphc has no StackedRNNCells with reverse_state_order=True")
        super().__init__(**kwargs)
        for cell in cells:
            require_cell(cell)
        self.cells = cells

    state_size = property(lambda self: tuple(cell.state_size for cell in self.cells))
    output_size = property(lambda self: output_size_of(self.cells[-1]))

    def _zero_states(self, batch_size: Any, dtype: Any) -> Any:
        return tuple(initial_state_of(cell, batch_size, dtype) for cell in self.cells)

    def build(self, input_shape: Any) -> None:
        for cell in self.cells:
            cell._dtype = cell.dtype or self.dtype
            build_cell(cell, input_shape)
            input_shape = TensorShape([None]).concatenate(static_shape(output_size_of(cell)))
        self.built = True

    def call(self, inputs: Any, states: Any, constants: Any = None, training: Any = None) -> Any:
        following = []
        nested = structure.pack_sequence_as(self.state_size, structure.flatten(states))
        for cell, own in zip(self.cells, nested, strict=True):
            inputs, own = run_cell(
                cell, inputs, structure.as_list(own), constants=constants, training=training
            )
            following += structure.flatten(own)
        return inputs, structure.pack_sequence_as(self.state_size, following)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "cells": list(map(serialize_keras_object, self.cells))}

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> Self:
        return cls(
            **{**config, "cells": [layers.deserialize(x, custom_objects) for x in config["cells"]]}
        )


def cell_options(gated: bool, unit_forget_bias: bool = False) -> dict[str, Any]:
    weights = list(
        weight_options(False, kernel="glorot_uniform", recurrent="orthogonal", bias="zeros").items()
    )
    return {
        "units": REQUIRED,
        "activation": "tanh",
        **({"recurrent_activation": "hard_sigmoid"} if gated else {}),
        "use_bias": True,
        **dict(weights[:3]),
        **({"unit_forget_bias": True} if unit_forget_bias else {}),
        **dict(weights[3:]),
        "dropout": 0.0,
        "recurrent_dropout": 0.0,
        **({"implementation": 1} if gated else {}),
    }


class StandardCell(StandardLayer, AbstractRNNCell):
    """Its kernels hold the columns of `_gates` gates side by side."""

    _gates = 1
    # Where a product's columns lie.
    _axis = -1

    def _check_options(self) -> None:
        if self.units < 1:
            raise ValueError(f"{type(self).__name__} needs at least one unit, not {self.units}.")
        self.state_size: Any = self.units
        self.output_size: Any = self.units
        self._masks: dict[str, list[Tensor]] = {}

    def build(self, input_shape: Any) -> None:
        self._build_kernels((), self._known_size(input_shape, -1))

    def _build_kernels(self, window: Sequence[int], width: int) -> None:
        columns = self._gates * self.units
        self.kernel = self._weight("kernel", [*window, width, columns])
        self.recurrent_kernel = self._weight(
            "recurrent", [*window, self.units, columns], "recurrent_kernel"
        )
        self.bias = self._make_bias() if self.use_bias else None
        self.built = True

    def _make_bias(self) -> Any:
        return self._weight("bias", [self._gates * self.units])

    def reset_dropout_mask(self) -> None:
        self._masks.pop("dropout", None)

    def reset_recurrent_dropout_mask(self) -> None:
        self._masks.pop("recurrent_dropout", None)

    def _dropped(self, kind: str, x: Tensor, training: Any) -> list[Tensor]:
        """`x` under each mask: one for all gates, or one for each. Masks last a whole sequence."""
        rate = getattr(self, kind)
        if not 0 < rate < 1:
            return [x]
        if kind not in self._masks or not is_visible(self._masks[kind][0].op):
            ones = arrays.ones_like(x)
            count = self._gates if getattr(self, "implementation", 1) == 1 else 1
            self._masks[kind] = [
                in_train_phase(lambda: nn.dropout(ones, rate=rate), ones, training)
                for _ in range(count)
            ]
        return [x * mask for mask in self._masks[kind]]

    def _product(self, x: Tensor, kernel: Any, bias: Any, is_recurrent: bool) -> Tensor:
        product = math.matmul(x, kernel)
        return product if bias is None else nn.bias_add(product, bias)

    def _sums(
        self, copies: list[Tensor], kernel: Any, bias: Any, first: int = 0, end: int | None = None
    ) -> list[Tensor]:
        """The products for these gates, each from its own copy of the operand if there are several."""
        end = self._gates if end is None else end
        spans = (
            [(first, end)] if len(copies) == 1 else [(gate, gate + 1) for gate in range(first, end)]
        )
        sums = []
        for low, high in spans:
            columns = slice(low * self.units, high * self.units)
            weights = kernel[..., columns], None if bias is None else bias[columns]
            product = self._product(
                copies[low % len(copies)], *weights, kernel is self.recurrent_kernel
            )
            sums += arrays.split(product, high - low, self._axis)
        return sums

    def _gate_sums(self, inputs: Tensor, h: Tensor, training: Any, bias: Any) -> list[Tensor]:
        direct = self._sums(self._dropped("dropout", inputs, training), self.kernel, bias)
        recurrent = self._sums(
            self._dropped("recurrent_dropout", h, training), self.recurrent_kernel, None
        )
        return list(map(math.add, direct, recurrent))


class SimpleRNNCell(StandardCell):
    _options = cell_options(gated=False)

    def call(self, inputs: Tensor, states: Any, training: Any = None) -> Any:
        (total,) = self._gate_sums(inputs, structure.flatten(states)[0], training, self.bias)
        output = self.activation(total)
        return output, [output]


class GRUCell(StandardCell):
    """With `reset_after`, the reset gate scales the candidate's recurrent sum and not the state."""

    _options = {**cell_options(gated=True), "reset_after": False}
    _gates = 3

    def _make_bias(self) -> Any:
        return self._weight("bias", [2, 3 * self.units] if self.reset_after else [3 * self.units])

    def call(self, inputs: Tensor, states: Any, training: Any = None) -> Any:
        h, kernel = structure.flatten(states)[0], self.recurrent_kernel
        bias, recurrent_bias = self.bias, None
        if self.use_bias and self.reset_after:
            bias, recurrent_bias = arrays.unstack(arrays.reshape(self.bias, [2, -1]))
        direct = self._sums(self._dropped("dropout", inputs, training), self.kernel, bias)
        copies = self._dropped("recurrent_dropout", h, training)
        recurrent = self._sums(copies, kernel, recurrent_bias, 0, 3 if self.reset_after else 2)
        kept, reset = (self.recurrent_activation(direct[at] + recurrent[at]) for at in range(2))
        last = (
            reset * recurrent[2]
            if self.reset_after
            else self._sums([reset * copies[-1]], kernel, None, 2)[0]
        )
        # With one mask for all gates, TensorFlow 1.15 drops from the state that is carried on too.
        h = h if self.implementation == 1 else copies[0]
        output = gates.blend(kept, h, self.activation(direct[2] + last))
        return output, [output]


class LSTMCell(StandardCell):
    _options = cell_options(gated=True, unit_forget_bias=True)
    _gates = 4
    # The bias holds so many copies, which are added.
    _biases = 1

    def _check_options(self) -> None:
        super()._check_options()
        self.state_size = [self.units, self.units]
        self._peepholes: list[Any] = [None] * 3

    def _make_bias(self) -> Any:
        units, count = self.units, 4 * self._biases
        if not self.unit_forget_bias:
            return self._weight("bias", [count * units])

        def initializer(shape: Any, dtype: Any = None) -> Tensor:
            before, after = (
                self.bias_initializer([n * units], dtype=dtype) for n in (count - 3, 2)
            )
            return arrays.concat([before, arrays.ones([units], dtype), after], 0)

        return self.add_weight(
            "bias",
            [count * units],
            None,
            initializer,
            self.bias_regularizer,
            constraint=self.bias_constraint,
        )

    def call(self, inputs: Tensor, states: Any, training: Any = None) -> Any:
        h, c = states
        bias = math.add_n(arrays.split(self.bias, self._biases)) if self.use_bias else None
        i, f, candidate, o = self._gate_sums(inputs, h, training, bias)
        functions = self.activation, self.recurrent_activation
        c, h = gates.lstm([i, candidate, f, o], c, *functions, peepholes=self._peepholes)
        return h, [h, c]


class PeepholeLSTMCell(LSTMCell):
    def build(self, input_shape: Any) -> None:
        super().build(input_shape)
        self._peepholes = [
            self.add_weight(
                f"{gate}_gate_peephole_weights", [self.units], initializer=self.kernel_initializer
            )
            for gate in ("input", "forget", "output")
        ]
