"""A recurrent layer, run in both directions."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Self

from graphc.graph import structure
from graphc.graph.graph import name_scope
from graphc.graph.shapes import TensorShape
from graphc.graph.tensor import Tensor
from graphc.tf import arrays, math
from graphc.tf.keras import layers
from graphc.tf.keras.layers.recurrent.cells import build_cell
from graphc.tf.keras.layers.recurrent.layer import TakesStates
from graphc.tf.keras.layers.wrappers import Wrapper
from graphc.tf.keras.serialization import copy_of, serialize_keras_object

_MERGES: dict[str | None, Callable[[Tensor, Tensor], Any]] = {
    "sum": math.add,
    "mul": math.multiply,
    "ave": lambda a, b: (a + b) / 2,
    "concat": lambda a, b: arrays.concat([a, b], -1),
    None: lambda a, b: [a, b],
}


class Bidirectional(Wrapper, TakesStates):
    layer: Any

    def __init__(
        self,
        layer: Any,
        merge_mode: str | None = "concat",
        weights: Any = None,
        backward_layer: Any = None,
        *,
        num_constants: int = 0,
        **kwargs: Any,
    ) -> None:
        if merge_mode not in _MERGES:
            raise ValueError(f"merge_mode must be one of {list(_MERGES)}, but is {merge_mode!r}.")
        super().__init__(layer, weights=weights, **kwargs)
        self.merge_mode, self._num_constants = merge_mode, num_constants
        self._backward_config = serialize_keras_object(backward_layer)
        self.forward_layer = copy_of(layer)
        self.backward_layer = backward_layer or copy_of(layer, go_backwards=not layer.go_backwards)
        if self.backward_layer.go_backwards == layer.go_backwards:
            raise ValueError("The forward and backward layers must differ in go_backwards.")
        for name in ("stateful", "return_sequences", "return_state"):
            if getattr(self.backward_layer, name) != getattr(layer, name):
                raise ValueError(f"The forward and backward layers must agree in {name}.")
            setattr(self, name, getattr(layer, name))
        for prefix, own in {"forward": self.forward_layer, "backward": self.backward_layer}.items():
            own._name, own.zero_output_for_mask = f"{prefix}_{own.name}", layer.return_sequences
        if not hasattr(self, "_batch_input_shape") and hasattr(layer, "_batch_input_shape"):
            self._batch_input_shape = layer._batch_input_shape

    @property
    def _sublayers(self) -> list[Any]:
        return [self.forward_layer, self.backward_layer]

    def build(self, input_shape: Any = None) -> None:
        for layer in self._sublayers:
            with name_scope(layer.name):
                layer._dtype = layer.dtype or self.dtype
                build_cell(layer, input_shape)
        self.built = True

    def reset_states(self) -> None:
        for layer in self._sublayers:
            layer.reset_states()

    def _joined(self, merge: Any, forward: Any, backward: Any) -> Any:
        if not self.layer.return_state:
            return merge(forward, backward)
        return [*structure.as_list(merge(forward[0], backward[0])), *forward[1:], *backward[1:]]

    def call(
        self,
        inputs: Any,
        training: Any = None,
        mask: Any = None,
        initial_state: Any = None,
        constants: Any = None,
    ) -> Any:
        inputs, states, constants = self._apart(inputs, initial_state, constants)
        halves = (
            [None, None]
            if states is None
            else [states[: len(states) // 2], states[len(states) // 2 :]]
        )
        options = {"constants": constants, "mask": structure.flatten(mask)[0], "training": training}
        results = [
            layer(inputs, initial_state=half, **options)
            for layer, half in zip(self._sublayers, halves, strict=True)
        ]

        def merge(forward: Tensor, backward: Tensor) -> Any:
            if self.layer.return_sequences:
                backward = arrays.reverse(backward, [0 if self.layer.time_major else 1])
            return _MERGES[self.merge_mode](forward, backward)

        return self._joined(merge, *results)

    def compute_mask(self, inputs: Any, mask: Any = None) -> Any:
        masks = [layer.compute_mask(inputs, mask) for layer in self._sublayers]
        return self._joined(lambda a, b: a if self.merge_mode else [a, b], *masks)

    def compute_output_shape(self, input_shape: Any) -> Any:
        def merge(a: TensorShape, b: TensorShape) -> Any:
            if self.merge_mode == "concat":
                return a[:-1].concatenate([a[-1] + b[-1]])
            return a if self.merge_mode else [a, b]

        return self._joined(
            merge, *(layer.compute_output_shape(input_shape) for layer in self._sublayers)
        )

    def get_config(self) -> dict[str, Any]:
        backward = {"backward_layer": self._backward_config} if self._backward_config else {}
        return {**super().get_config(), "merge_mode": self.merge_mode, **backward}

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> Self:
        if backward := config.get("backward_layer"):
            config = {**config, "backward_layer": layers.deserialize(backward, custom_objects)}
        return super().from_config(config, custom_objects)
