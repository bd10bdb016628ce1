"""Activations that have options or weights."""

from __future__ import annotations

from typing import Any

from graphc.graph import structure
from graphc.graph.tensor import Tensor
from graphc.tf import nn
from graphc.tf.keras import activations
from graphc.tf.keras.engine.options import StandardLayer, weight_options


class _Elementwise(StandardLayer):
    supports_masking = True


class LeakyReLU(_Elementwise):
    _options = {"alpha": 0.3}

    def call(self, inputs: Any) -> Tensor:
        return nn.leaky_relu(inputs, self.alpha)


class PReLU(_Elementwise):
    """Learns a slope for each position, but one for all along `shared_axes`."""

    _options = {**weight_options(activity=False, alpha="zeros"), "shared_axes": None}

    def build(self, input_shape: Any) -> None:
        shared = {axis % len(input_shape) for axis in structure.as_list(self.shared_axes or [])}
        axes = range(1, len(input_shape))
        shape = [1 if axis in shared else self._known_size(input_shape, axis) for axis in axes]
        self.alpha = self._weight("alpha", shape)
        self.built = True

    def call(self, inputs: Any) -> Tensor:
        return nn.relu(inputs) - self.alpha * nn.relu(-inputs)


class ELU(_Elementwise):
    _options = {"alpha": 1.0}

    def call(self, inputs: Any) -> Tensor:
        return activations.elu(inputs, self.alpha)


class ThresholdedReLU(_Elementwise):
    _options = {"theta": 1.0}

    def call(self, inputs: Any) -> Tensor:
        return activations.relu(inputs, threshold=self.theta)


class Softmax(_Elementwise):
    _options = {"axis": -1}

    def call(self, inputs: Any) -> Tensor:
        return nn.softmax(inputs, self.axis)


class ReLU(_Elementwise):
    _options = {"max_value": None, "negative_slope": 0.0, "threshold": 0.0}

    def _check_options(self) -> None:
        if min(self.max_value or 0, self.negative_slope) < 0:
            raise ValueError(
                f"`max_value` and `negative_slope` of layer {self.name} cannot be negative"
            )

    def call(self, inputs: Any) -> Tensor:
        return activations.relu(inputs, self.negative_slope, self.max_value, self.threshold)
