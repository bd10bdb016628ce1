"""A cell that attends to a memory after each step."""

from __future__ import annotations

from typing import Any, NamedTuple

from graphc.graph import dtypes, structure
from graphc.graph.shapes import TensorShape
from graphc.graph.tensor import Tensor
from graphc.tf import arrays, layers, math
from graphc.tf.contrib.seq2seq.mechanisms import AttentionMechanism
from graphc.tf.control import TensorArray
from graphc.tf.recurrent.attention import weighted_sum
from graphc.tf.recurrent.base import Wrapper
from graphc.tf.recurrent.sequences import checked, size_of, width_of, zeros_for


class AttentionWrapperState(NamedTuple):
    cell_state: Any
    attention: Any
    time: Any
    alignments: Any
    alignment_history: Any
    attention_state: Any

    def clone(self, **kwargs: Any) -> AttentionWrapperState:
        return self._replace(**kwargs)


def _compute_attention(
    mechanism: Any, query: Tensor, state: Any, attention_layer: Any
) -> tuple[Tensor, Tensor, Any]:
    alignments, state = mechanism(query, state=state)
    context = weighted_sum(alignments, mechanism.values)
    return (
        context if attention_layer is None else attention_layer(arrays.concat([query, context], 1)),
        alignments,
        state,
    )


class AttentionWrapper(Wrapper):
    def __init__(
        self,
        cell: Any,
        attention_mechanism: Any,
        attention_layer_size: Any = None,
        alignment_history: bool = False,
        cell_input_fn: Any = None,
        output_attention: bool = True,
        initial_cell_state: Any = None,
        name: str | None = None,
        attention_layer: Any = None,
        attention_fn: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__(cell, name=name, dtype=dtype)
        self._is_multi = isinstance(attention_mechanism, list | tuple)
        mechanisms: list[Any] = structure.as_list(attention_mechanism)
        if not all(
            isinstance(x, AttentionMechanism) for x in structure.as_list(attention_mechanism)
        ):
            raise TypeError(
                f"attention_mechanism must be AttentionMechanisms, but is {attention_mechanism!r}."
            )
        if attention_layer_size is not None:
            if attention_layer is not None:
                raise ValueError("Give only one of attention_layer_size and attention_layer.")
            attention_layer = [
                layers.Dense(
                    size, name="attention_layer", use_bias=False, dtype=mechanisms[0].dtype
                )
                for size in structure.as_list(attention_layer_size)
            ]
        self._attention_mechanisms = mechanisms
        self._attention_layers = structure.as_list(attention_layer or [None] * len(mechanisms))
        if len(self._attention_layers) != len(mechanisms):
            raise ValueError("There must be one attention layer for each attention mechanism.")
        self._attention_layer_size = sum(map(self._width, mechanisms, self._attention_layers))
        self._cell_input_fn = cell_input_fn or (lambda *pair: arrays.concat(pair, -1))
        self._attention_fn, self._initial_cell_state = (
            attention_fn or _compute_attention,
            initial_cell_state,
        )
        self._output_attention, self._alignment_history = output_attention, alignment_history

    def _width(self, mechanism: Any, layer: Any) -> int:
        depth = width_of(mechanism.values, "memory")
        if layer is None:
            return depth
        return width_of(layer.compute_output_shape([None, self._cell.output_size + depth]))

    def _item_or_tuple(self, items: Any) -> Any:
        """The state has a tuple only where the wrapper was given a list of mechanisms."""
        return tuple(items) if self._is_multi else next(iter(items))

    def _checked(self, batch_size: Any, nest: Any) -> Any:
        message = (
            "The memory's batch size is not the decoder's. For a beam search, tile_batch the "
            "memory, its lengths and the first state, and give zero_state batch_size * beam_width."
        )
        sizes = [x.batch_size for x in self._attention_mechanisms]
        return checked(nest, math.equal(sizes, batch_size), message)

    @property
    def output_size(self) -> Any:
        return self._attention_layer_size if self._output_attention else self._cell.output_size

    @property
    def state_size(self) -> AttentionWrapperState:
        sizes = [x.alignments_size for x in self._attention_mechanisms]
        return AttentionWrapperState(
            self._cell.state_size,
            self._attention_layer_size,
            TensorShape([]),
            self._item_or_tuple(sizes),
            self._item_or_tuple(x if self._alignment_history else () for x in sizes),
            self._item_or_tuple(x.state_size for x in self._attention_mechanisms),
        )

    def zero_state(self, batch_size: Any, dtype: Any) -> AttentionWrapperState:
        cell_state = self._initial_cell_state
        if cell_state is None:
            cell_state = self._cell.get_initial_state(batch_size=batch_size, dtype=dtype)
        alignments = [x.initial_alignments(batch_size, dtype) for x in self._attention_mechanisms]
        histories = [
            TensorArray(dtype, 0, dynamic_size=True, element_shape=x.shape)
            if self._alignment_history
            else ()
            for x in alignments
        ]
        return AttentionWrapperState(
            self._checked(batch_size, cell_state),
            zeros_for(self._attention_layer_size, batch_size, dtype),
            arrays.zeros([], dtypes.int32),
            self._item_or_tuple(alignments),
            self._item_or_tuple(histories),
            self._item_or_tuple(
                x.initial_state(batch_size, dtype) for x in self._attention_mechanisms
            ),
        )

    def call(self, inputs: Any, state: Any) -> tuple[Tensor, AttentionWrapperState]:
        if not isinstance(state, AttentionWrapperState):
            raise TypeError(
                f"The state must be an AttentionWrapperState, but is {state!r}. "
                "Use cell.zero_state(...).clone(cell_state=...)."
            )
        output, cell_state = self._cell(
            self._cell_input_fn(inputs, state.attention), state.cell_state
        )
        output = self._checked(size_of(output, 0), output)
        states, histories = (
            x if self._is_multi else [x] for x in (state.attention_state, state.alignment_history)
        )
        attended = [
            self._attention_fn(mechanism, output, own, layer)
            for mechanism, own, layer in zip(
                self._attention_mechanisms, states, self._attention_layers, strict=True
            )
        ]
        contexts, alignments, states = zip(*attended, strict=True)
        if self._alignment_history:
            histories = [x.write(state.time, y) for x, y in zip(histories, alignments, strict=True)]
        attention = arrays.concat(contexts, 1)
        per_mechanism = map(self._item_or_tuple, (alignments, histories, states))
        state = AttentionWrapperState(cell_state, attention, state.time + 1, *per_mechanism)
        return attention if self._output_attention else output, state
