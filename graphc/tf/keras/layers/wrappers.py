"""Layers that run another layer."""

from __future__ import annotations

from typing import Any, Self

from graphc.graph import structure
from graphc.graph.graph import control_dependencies
from graphc.graph.shapes import TensorShape
from graphc.graph.tensor import Tensor
from graphc.tf import arrays, basic, control, math
from graphc.tf.keras import layers
from graphc.tf.keras.backend.tensors import sizes_of
from graphc.tf.keras.engine.input_spec import InputSpec
from graphc.tf.keras.engine.layer import Layer, training_as
from graphc.tf.keras.engine.nodes import mask_of
from graphc.tf.keras.engine.tracking import Effect, is_immediate
from graphc.tf.keras.layers.recurrent.steps import blank_step
from graphc.tf.recurrent.sequences import transpose_batch_time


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


def _is_of_step(loss: Effect) -> bool:
    return loss.is_conditional and not callable(loss.value)


class TimeDistributed(Wrapper):
    """Applies the layer to every step, as to one large batch unless `_goes_step_by_step`."""

    supports_masking = True
    input_spec = InputSpec(min_ndim=3)

    def build(self, input_shape: Any = None) -> None:
        shape = TensorShape(input_shape)
        batch = shape[:1] if self._goes_step_by_step(shape) else TensorShape([None])
        super().build(batch.concatenate(shape[2:]))

    def _goes_step_by_step(self, shape: TensorShape) -> bool:
        """TensorFlow's rule: the batch size is static, and the layer may depend on it."""
        bases = (x for x in type(self.layer).__mro__ if x.__module__.startswith("graphc."))
        is_sensitive = self.layer.stateful or next(bases) in (Layer, layers.BatchNormalization)
        return bool(shape[0].value) and is_sensitive

    def _step(self, x: Tensor) -> tuple[Tensor, list[Tensor]]:
        """Nothing can be fetched from a loop, so a step runs its updates and returns its losses."""
        earlier = {layer: (len(layer._updates), len(layer._losses)) for layer in self._family()}
        result, updates, losses = self.layer(x), [], []
        for layer, is_trained in self._family().items():
            update_count, loss_count = earlier.get(layer, (0, 0))
            added = layer._losses[loss_count:]
            losses += [each.value for each in added if _is_of_step(each)]
            layer._losses[loss_count:] = [each for each in added if not _is_of_step(each)]
            if is_trained or layer.stateful:
                updates += [each.value for each in layer._updates[update_count:]]
            del layer._updates[update_count:]
        with control_dependencies(updates):
            return basic.identity(result), losses

    def _step_by_step(self, inputs: Tensor) -> Tensor:
        steps = transpose_batch_time(inputs)
        if is_immediate():
            return arrays.stack([self.layer(x) for x in arrays.unstack(steps)], 1)
        # A step that never runs shows the types.
        types = structure.map_structure(lambda x: x.dtype, self._step(blank_step(steps)))
        outputs, losses = control.map_fn(self._step, steps, types)
        self.add_loss([math.reduce_sum(x, 0) for x in losses], inputs)
        return transpose_batch_time(outputs)

    def call(self, inputs: Any, training: Any = None, mask: Any = None) -> Tensor:
        if self._goes_step_by_step(inputs.shape):
            with training_as(training):
                return self._step_by_step(inputs)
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
