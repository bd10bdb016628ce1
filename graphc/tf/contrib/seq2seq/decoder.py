"""`dynamic_decode`, and the decoder that lets a helper choose its inputs."""

from __future__ import annotations

from typing import Any, NamedTuple

from graphc.graph import dtypes, structure
from graphc.graph.conversion import constant_value, convert_to_tensor
from graphc.graph.graph import name_scope
from graphc.graph.shapes import TensorShape
from graphc.graph.tensor import Tensor
from graphc.tf import arrays, math
from graphc.tf.contrib.seq2seq.helper import Helper
from graphc.tf.control import TensorArray, while_loop
from graphc.tf.recurrent.base import assert_like_rnncell
from graphc.tf.recurrent.sequences import (
    each,
    in_form_of,
    static_shape,
    transpose_batch_time,
    where_rows,
)
from graphc.tf.variables import variable_scope


class Decoder:
    """What `dynamic_decode` runs. It has a `batch_size`, an `output_size` and an `output_dtype`."""

    # Whether `step` alone says what has finished, as it must if it reorders the batch.
    tracks_own_finished = False

    def initialize(self, name: str | None = None) -> Any:
        """Which sequences have finished, the first inputs and the first state."""
        raise NotImplementedError

    def step(self, time: Any, inputs: Any, state: Any, name: str | None = None) -> Any:
        """The outputs, the next state, the next inputs, and which sequences have finished."""
        raise NotImplementedError

    def finalize(self, outputs: Any, final_state: Any, sequence_lengths: Any) -> Any:
        return outputs, final_state


class BasicDecoderOutput(NamedTuple):
    rnn_output: Any
    sample_id: Any


class BasicDecoder(Decoder):
    def __init__(
        self, cell: Any, helper: Any, initial_state: Any, output_layer: Any = None
    ) -> None:
        assert_like_rnncell("cell", cell)
        if not isinstance(helper, Helper):
            raise TypeError(f"helper must be a Helper, but is {helper!r}.")
        if output_layer is not None and not hasattr(output_layer, "compute_output_shape"):
            raise TypeError(f"output_layer must be a Layer, but is {output_layer!r}.")
        self._cell, self._helper, self._output_layer = cell, helper, output_layer
        self._initial_state = initial_state

    @property
    def batch_size(self) -> Any:
        return self._helper.batch_size

    def _rnn_output_size(self) -> Any:
        if self._output_layer is None:
            return self._cell.output_size
        shapes = each(
            lambda x: TensorShape([None]).concatenate(static_shape(x)), self._cell.output_size
        )
        return each(lambda x: x[1:], self._output_layer.compute_output_shape(shapes))

    @property
    def output_size(self) -> BasicDecoderOutput:
        return BasicDecoderOutput(self._rnn_output_size(), self._helper.sample_ids_shape)

    @property
    def output_dtype(self) -> BasicDecoderOutput:
        dtype = structure.flatten(self._initial_state)[0].dtype
        types = each(lambda _: dtype, self._rnn_output_size())
        return BasicDecoderOutput(types, self._helper.sample_ids_dtype)

    def initialize(self, name: str | None = None) -> Any:
        return *self._helper.initialize(), self._initial_state

    def step(self, time: Any, inputs: Any, state: Any, name: str | None = None) -> Any:
        with name_scope(name, "BasicDecoderStep"):
            outputs, state = self._cell(inputs, state)
            if self._output_layer is not None:
                outputs = self._output_layer(outputs)
            ids = self._helper.sample(time=time, outputs=outputs, state=state)
            finished, inputs, state = self._helper.next_inputs(
                time=time, outputs=outputs, state=state, sample_ids=ids
            )
        return BasicDecoderOutput(outputs, ids), state, inputs, finished


def dynamic_decode(
    decoder: Any,
    output_time_major: bool = False,
    impute_finished: bool = False,
    maximum_iterations: Any = None,
    parallel_iterations: int = 32,
    swap_memory: bool = False,
    scope: Any = None,
) -> tuple[Any, Any, Tensor]:
    """Step until all sequences have finished. Gives the outputs, the last state and the lengths."""
    if not isinstance(decoder, Decoder):
        raise TypeError(f"decoder must be a Decoder, but is {decoder!r}.")
    interface: Any = decoder
    with variable_scope(scope, "decoder"):
        finished, inputs, state = decoder.initialize()
        known = constant_value(convert_to_tensor(interface.batch_size))

        def growing(size: Any, dtype: Any) -> TensorArray:
            shape = TensorShape([None if known is None else int(known)]).concatenate(
                static_shape(size)
            )
            return TensorArray(dtype, 0, dynamic_size=True, element_shape=shape)

        def body(
            time: Tensor, written: Any, state: Any, inputs: Any, finished: Tensor, lengths: Tensor
        ) -> list[Any]:
            outputs, next_state, next_inputs, done = decoder.step(time, inputs, state)
            if impute_finished:
                outputs = where_rows(~finished, outputs, each(arrays.zeros_like, outputs))
                next_state = where_rows(~finished, next_state, state)
            return [
                time + 1,
                each(lambda array, x: array.write(time, x), written, outputs),
                in_form_of(state, next_state),
                in_form_of(inputs, next_inputs),
                in_form_of(finished, done if decoder.tracks_own_finished else finished | done),
                arrays.where(finished, lengths, arrays.zeros_like(lengths) + time + 1),
            ]

        written = each(growing, interface.output_size, interface.output_dtype)
        _, written, state, _, _, lengths = while_loop(
            lambda time, written, state, inputs, finished, _: ~math.reduce_all(finished),
            body,
            [0, written, state, inputs, finished, arrays.zeros_like(finished, dtypes.int32)],
            maximum_iterations=maximum_iterations,
        )
        outputs, state = decoder.finalize(each(TensorArray.stack, written), state, lengths)
        return outputs if output_time_major else each(transpose_batch_time, outputs), state, lengths
