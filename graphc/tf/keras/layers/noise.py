"""Layers that disturb their input in training, and otherwise hand it on."""

from __future__ import annotations

from typing import Any

from graphc.graph.tensor import Tensor
from graphc.tf import arrays, basic, math, nn
from graphc.tf.keras.backend import in_train_phase, tensors
from graphc.tf.keras.engine.options import REQUIRED, StandardLayer
from graphc.tf.keras.layers.spatial import SpatialLayer

# The value that SELU tends to for very negative inputs.
_SELU_FLOOR = -1.6732632423543772 * 1.0507009873554805


class _Noise(StandardLayer):
    supports_masking = True

    def call(self, inputs: Any, training: Any = None) -> Tensor:
        return in_train_phase(
            lambda: self._disturbed(inputs), lambda: basic.identity(inputs), training
        )


class Dropout(_Noise):
    _options = {"rate": REQUIRED, "noise_shape": None, "seed": None}

    def _disturbed(self, x: Tensor) -> Tensor:
        return nn.dropout(x, noise_shape=self.noise_shape, seed=self.seed, rate=self.rate)


class _SpatialDropout(SpatialLayer, Dropout):
    """Drops whole channels."""

    _options = {"rate": REQUIRED, "data_format": None, "noise_shape": None, "seed": None}

    def _disturbed(self, x: Tensor) -> Tensor:
        shape = [1 if axis in self._spatial_axes else None for axis in range(self.rank + 2)]
        return nn.dropout(x, noise_shape=shape, seed=self.seed, rate=self.rate)


class SpatialDropout1D(_SpatialDropout):
    rank, _options = 1, Dropout._options


class SpatialDropout2D(_SpatialDropout):
    rank = 2


class SpatialDropout3D(_SpatialDropout):
    rank = 3


class GaussianNoise(_Noise):
    _options = {"stddev": REQUIRED}

    def _disturbed(self, x: Tensor) -> Tensor:
        return x + tensors.random_normal(arrays.shape(x), 0.0, self.stddev, x.dtype)


class GaussianDropout(_Noise):
    _options = {"rate": REQUIRED}

    def _disturbed(self, x: Tensor) -> Tensor:
        if not 0 < self.rate < 1:
            return x
        stddev = (self.rate / (1 - self.rate)) ** 0.5
        return x * tensors.random_normal(arrays.shape(x), 1.0, stddev, x.dtype)


class AlphaDropout(_Noise):
    """Dropout for SELU networks, which keeps the mean and the variance of its input."""

    _options = Dropout._options

    def _disturbed(self, x: Tensor) -> Tensor:
        if not 0 < self.rate < 1:
            return x
        shape = self.noise_shape or arrays.shape(x)
        kept = math.cast(tensors.random_uniform(shape, seed=self.seed) >= self.rate, x.dtype)
        gain = ((1 - self.rate) * (1 + self.rate * _SELU_FLOOR**2)) ** -0.5
        return gain * (x * kept + _SELU_FLOOR * (1 - kept - self.rate))
