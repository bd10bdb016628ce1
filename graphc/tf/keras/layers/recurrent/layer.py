"""`tf.keras.layers.RNN`, which runs any cell."""

from __future__ import annotations

from types import SimpleNamespace
from typing import Any, Self

import numpy as np

from graphc.graph import structure
from graphc.graph.shapes import TensorShape
from graphc.graph.variable import Variable
from graphc.tf import arrays, variables
from graphc.tf.keras import layers
from graphc.tf.keras.backend import sessions
from graphc.tf.keras.engine.layer import Layer, map_shapes
from graphc.tf.keras.layers.recurrent import cells
from graphc.tf.keras.layers.recurrent.steps import rnn
from graphc.tf.keras.serialization import serialize_keras_object
from graphc.tf.recurrent.sequences import each, size_of, static_shape

FLAGS = ("return_sequences", "return_state", "go_backwards", "stateful", "unroll", "time_major")


class TakesStates(Layer):
    """First states and constants travel as further inputs, so a model sees where they come from."""

    supports_masking = True
    _num_constants = 0

    def __call__(
        self, inputs: Any, initial_state: Any = None, constants: Any = None, **kwargs: Any
    ) -> Any:
        states, constants = (
            [] if x is None else structure.flatten(x) for x in (initial_state, constants)
        )
        self._num_constants = len(constants) or self._num_constants
        if any(hasattr(x, "_keras_history") for x in states + constants):
            return super().__call__([inputs, *states, *constants], **kwargs)
        given = {"initial_state": states, "constants": constants}
        return super().__call__(inputs, **{key: x for key, x in given.items() if x}, **kwargs)

    def _apart(self, inputs: Any, initial_state: Any, constants: Any) -> tuple[Any, Any, Any]:
        if not isinstance(inputs, list):
            return inputs, initial_state, constants
        end = len(inputs) - self._num_constants
        return inputs[0], inputs[1:end] or initial_state, inputs[end:] or constants

    def get_config(self) -> dict[str, Any]:
        counted = {"num_constants": self._num_constants} if self._num_constants else {}
        return {**super().get_config(), **counted}


def sequence_shape(input_shape: Any) -> Any:
    """Of the sequences alone, without the states and constants that may follow them."""
    shapes = map_shapes(lambda shape: shape, input_shape)
    return shapes[0] if isinstance(shapes, list) else shapes


class RNN(TakesStates):
    def __init__(
        self,
        cell: Any,
        return_sequences: bool = False,
        return_state: bool = False,
        go_backwards: bool = False,
        stateful: bool = False,
        unroll: bool = False,
        time_major: bool = False,
        *,
        zero_output_for_mask: bool = False,
        num_constants: int = 0,
        **kwargs: Any,
    ) -> None:
        if "input_dim" in kwargs or "input_length" in kwargs:
            kwargs.setdefault(
                "input_shape", (kwargs.pop("input_length", None), kwargs.pop("input_dim", None))
            )
        super().__init__(**kwargs)
        self.cell: Any = cells.StackedRNNCells(cell) if isinstance(cell, list | tuple) else cell
        cells.require_cell(self.cell)
        self.return_sequences, self.return_state, self.go_backwards = (
            return_sequences,
            return_state,
            go_backwards,
        )
        self.stateful, self.unroll, self.time_major = stateful, unroll, time_major
        self.zero_output_for_mask, self._num_constants = zero_output_for_mask, num_constants
        # In a holder, or the variables would count as weights.
        self._kept = SimpleNamespace(states=[None] * len(structure.flatten(self.cell.state_size)))

    @property
    def states(self) -> list[Any]:
        return self._nested(self._kept.states)

    @states.setter
    def states(self, states: Any) -> None:
        self._kept.states = structure.flatten(states)

    def _nested(self, states: Any) -> list[Any]:
        flat, sizes = structure.flatten(states), structure.as_list(self.cell.state_size)
        if len(flat) != (count := len(structure.flatten(sizes))):
            raise ValueError(f"Layer {self.name} has {count} states, but was given {len(flat)}.")
        nested: list[Any] = structure.pack_sequence_as(sizes, flat)
        return nested

    def _with_batch(self, batch: Any, sizes: Any) -> Any:
        return each(lambda size: TensorShape(batch).concatenate(static_shape(size)), sizes)

    def build(self, input_shape: Any) -> None:
        shapes, batch_axis = sequence_shape(input_shape), int(self.time_major)
        first = structure.flatten(shapes)[0]
        if (first.rank or 0) < 3:
            raise ValueError(
                f"Layer {self.name} needs inputs of [batch, time, features], but got {first}."
            )
        if isinstance(self.cell, Layer):
            self.cell._dtype = self.cell.dtype or self.dtype
        cells.build_cell(
            self.cell, each(lambda x: x[batch_axis : batch_axis + 1].concatenate(x[2:]), shapes)
        )
        if self.stateful:
            if first[batch_axis].value is None:
                raise ValueError(
                    f"Stateful layer {self.name} must know its batch size: give batch_input_shape."
                )
            self.states = [
                Variable(
                    arrays.zeros(shape, self.dtype or "float32"), trainable=False, use_resource=True
                )
                for shape in structure.flatten(
                    self._with_batch([first[batch_axis]], self.cell.state_size)
                )
            ]
            for state in self._kept.states:
                sessions.track_variable(state)
        self.built = True

    def reset_states(self, states: Any = None) -> None:
        if not self.stateful:
            raise AttributeError(f"Layer {self.name} is not stateful.")
        if not self.built:
            raise ValueError(f"Layer {self.name} is not built yet, so it has no states to reset.")
        shapes = [tuple(x.shape.as_list()) for x in self._kept.states]
        values = list(map(np.zeros, shapes)) if states is None else structure.flatten(states)
        if (given := list(map(np.shape, values))) != shapes:
            raise ValueError(f"Layer {self.name} has states of shapes {shapes}, but got {given}.")
        sessions.batch_set_value(zip(self._kept.states, values, strict=True))

    def get_initial_state(self, inputs: Any) -> list[Any]:
        first = structure.flatten(inputs)[0]
        return self._nested(
            cells.initial_state_of(self.cell, size_of(first, int(self.time_major)), first.dtype)
        )

    def call(
        self,
        inputs: Any,
        mask: Any = None,
        training: Any = None,
        initial_state: Any = None,
        constants: Any = None,
    ) -> Any:
        inputs, initial_state, constants = self._apart(inputs, initial_state, constants)
        if initial_state is None:
            initial_state = self.states if self.stateful else self.get_initial_state(inputs)
        for layer in self._family():
            if isinstance(layer, cells.StandardCell):
                layer.reset_dropout_mask()
                layer.reset_recurrent_dropout_mask()
        last, outputs, states = rnn(
            lambda x, states: cells.run_cell(
                self.cell, x, states, training=training, constants=constants
            ),
            inputs,
            self._nested(initial_state),
            self.go_backwards,
            structure.flatten(mask)[0],
            unroll=self.unroll,
            time_major=self.time_major,
            zero_output_for_mask=self.zero_output_for_mask,
        )
        if self.stateful:
            self.add_update(
                list(map(variables.assign, self._kept.states, structure.flatten(states)))
            )
        output = outputs if self.return_sequences else last
        return [output, *states] if self.return_state else output

    def compute_mask(self, inputs: Any, mask: Any = None) -> Any:
        mask = structure.flatten(mask)[0] if self.return_sequences else None
        return [mask, *[None] * len(self._kept.states)] if self.return_state else mask

    def compute_output_shape(self, input_shape: Any) -> Any:
        shape = structure.flatten(sequence_shape(input_shape))[0]
        batch = [shape[int(self.time_major)]]
        output = self._with_batch(
            shape[:2] if self.return_sequences else batch, cells.output_size_of(self.cell)
        )
        states = structure.flatten(self._with_batch(batch, self.cell.state_size))
        return [output, *states] if self.return_state else output

    def _cell_config(self) -> dict[str, Any]:
        return {"cell": serialize_keras_object(self.cell)}

    def get_config(self) -> dict[str, Any]:
        flags = [*FLAGS, *["zero_output_for_mask"] * self.zero_output_for_mask]
        return {
            **super().get_config(),
            **{key: getattr(self, key) for key in flags},
            **self._cell_config(),
        }

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> Self:
        if "cell" in config:
            config = {**config, "cell": layers.deserialize(config["cell"], custom_objects)}
        return cls(**config)
