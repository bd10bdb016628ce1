"""Maxima and means, over windows or over all positions."""

from __future__ import annotations

from typing import Any, ClassVar

from graphc.graph.tensor import Tensor
from graphc.tf import arrays, math
from graphc.tf.keras.backend import windows
from graphc.tf.keras.layers.spatial import SpatialLayer


class _Pooling(SpatialLayer):
    _options = {"pool_size": 2, "strides": None, "padding": "valid", "data_format": None}
    _mode: ClassVar[str]

    def _check_options(self) -> None:
        self.strides: Any = self.pool_size if self.strides is None else self.strides
        super()._check_options()

    def call(self, inputs: Any) -> Tensor:
        return windows.pool(
            inputs, self.pool_size, self.strides, self.padding, self.data_format, self._mode
        )


class _Pooling1D(_Pooling):
    _options = {**_Pooling._options, "data_format": "channels_last"}


class MaxPooling1D(_Pooling1D):
    rank, _mode = 1, "max"


class MaxPooling2D(_Pooling):
    rank, _mode = 2, "max"


class MaxPooling3D(_Pooling):
    rank, _mode = 3, "max"


class AveragePooling1D(_Pooling1D):
    rank, _mode = 1, "avg"


class AveragePooling2D(_Pooling):
    rank, _mode = 2, "avg"


class AveragePooling3D(_Pooling):
    rank, _mode = 3, "avg"


class _GlobalMax(SpatialLayer):
    _options: ClassVar[dict[str, Any]] = {"data_format": None}

    def call(self, inputs: Any) -> Tensor:
        return math.reduce_max(inputs, self._spatial_axes)


class _GlobalAverage(SpatialLayer):
    _options: ClassVar[dict[str, Any]] = {"data_format": None}

    def call(self, inputs: Any) -> Tensor:
        return math.reduce_mean(inputs, self._spatial_axes)


class GlobalMaxPooling1D(_GlobalMax):
    rank, _options = 1, {"data_format": "channels_last"}


class GlobalMaxPooling2D(_GlobalMax):
    rank = 2


class GlobalMaxPooling3D(_GlobalMax):
    rank = 3


class GlobalAveragePooling1D(_GlobalAverage):
    """Masked steps do not count."""

    rank, _options = 1, {"data_format": "channels_last"}

    def call(self, inputs: Any, mask: Any = None) -> Tensor:
        if mask is None:
            return super().call(inputs)
        (steps,) = self._spatial_axes
        weights = arrays.expand_dims(math.cast(mask, inputs.dtype), 3 - steps)
        return math.reduce_sum(inputs * weights, steps) / math.reduce_sum(weights, steps)


class GlobalAveragePooling2D(_GlobalAverage):
    rank = 2


class GlobalAveragePooling3D(_GlobalAverage):
    rank = 3
