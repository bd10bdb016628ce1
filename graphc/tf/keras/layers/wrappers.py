"""Layers that run another layer."""

from __future__ import annotations

from typing import Any, Self

from graphc.graph.shapes import TensorShape
from graphc.graph.tensor import Tensor
from graphc.tf import arrays, math
from graphc.tf.keras import layers
from graphc.tf.keras.backend.tensors import sizes_of
from graphc.tf.keras.engine.input_spec import InputSpec
from graphc.tf.keras.engine.layer import Layer, training_as
from graphc.tf.keras.engine.nodes import mask_of


class Wrapper(Layer):
    def __init__(self, layer: Layer, **kwargs: Any) -> None:
        if not isinstance(layer, Layer):
            raise ValueError(f"{type(self).__name__} wraps a layer, not {layer!r}")
        super().__init__(**kwargs)
        self.layer = layer

    def build(self, input_shape: Any = None) -> None:
        """The weights are named after the wrapper."""
        if not self.layer.built:
            self.layer._dtype = self.layer.dtype or self.dtype
            self.layer.build(input_shape)
            self.layer.built = True
        self.built = True

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "layer": layers.serialize(self.layer)}

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> Self:
        return cls(**{**config, "layer": layers.deserialize(config["layer"], custom_objects)})


def _steps_as_batch(x: Any) -> Tensor:
    batch, steps, *rest = sizes_of(x)
    return arrays.reshape(x, [batch * steps, *rest])


def _with_steps(y: Any, like: Any) -> Tensor:
    return arrays.reshape(y, sizes_of(like)[:2] + sizes_of(y)[1:])


class TimeDistributed(Wrapper):
    """Applies the layer to every step, as to one large batch."""

    supports_masking = True
    input_spec = InputSpec(min_ndim=3)

    def build(self, input_shape: Any = None) -> None:
        super().build(TensorShape([None]).concatenate(TensorShape(input_shape)[2:]))

    def call(self, inputs: Any, training: Any = None, mask: Any = None) -> Tensor:
        merged = _steps_as_batch(inputs)
        if mask is not None and mask.shape.rank > 2:
            vars(merged)["_keras_mask"] = _steps_as_batch(mask)
        with training_as(training):
            result = self.layer(merged)
        outputs = _with_steps(result, inputs)
        if mask_of(result) is not None:
            vars(outputs)["_keras_mask"] = _with_steps(mask_of(result), inputs)
        return outputs

    def compute_mask(self, inputs: Any, mask: Any = None) -> Any:
        """Where the layer gives no mask, a step counts if any part of it does."""
        return None if mask is None else math.reduce_any(mask, list(range(2, mask.shape.rank)))

    def compute_output_shape(self, input_shape: Any) -> TensorShape:
        shape = TensorShape(input_shape)
        inner = self.layer.compute_output_shape(shape[:1].concatenate(shape[2:]))
        return shape[:2].concatenate(TensorShape(inner)[1:])
