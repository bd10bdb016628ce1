"""Layers that move, repeat, add or drop elements."""

from __future__ import annotations

from math import prod
from typing import Any, ClassVar

from graphc.graph.shapes import dimension_value
from graphc.graph.tensor import Tensor
from graphc.tf import arrays
from graphc.tf.keras.backend import tensors, windows
from graphc.tf.keras.backend.settings import one_of, resolve_data_format
from graphc.tf.keras.engine.input_spec import InputSpec
from graphc.tf.keras.engine.options import REQUIRED, StandardLayer
from graphc.tf.keras.layers.spatial import SpatialLayer


class Reshape(StandardLayer):
    _options = {"target_shape": REQUIRED}

    def _check_options(self) -> None:
        self.target_shape: tuple[Any, ...] = tuple(map(dimension_value, self.target_shape))

    def call(self, inputs: Any) -> Tensor:
        target, count = list(self.target_shape), inputs.shape[1:].num_elements()
        if count is not None and all(isinstance(size, int) for size in target):
            if -1 in target and (rest := -prod(target)) > 0:
                target[target.index(-1)] = count // rest
            if prod(target) != count:
                raise ValueError(
                    f"Layer {self.name} cannot give {inputs} the shape {self.target_shape}"
                )
        return arrays.reshape(inputs, [arrays.shape(inputs)[0], *target])


class Flatten(StandardLayer):
    """Channels come last in the result, whatever the input's layout."""

    _options = {"data_format": None}

    def _check_options(self) -> None:
        self.data_format: str = resolve_data_format(self.data_format)

    def call(self, inputs: Any) -> Tensor:
        is_ranked = inputs.shape.rank is not None
        return tensors.batch_flatten(
            windows.channels_last(inputs, self.data_format) if is_ranked else inputs
        )


class Permute(StandardLayer):
    _options = {"dims": REQUIRED}

    def _check_options(self) -> None:
        self.dims: tuple[int, ...] = tuple(self.dims)
        if sorted(self.dims) != list(range(1, len(self.dims) + 1)):
            raise ValueError(
                f"`dims` of layer {self.name} must be the axes from 1 up, not {self.dims}"
            )
        self.input_spec = InputSpec(ndim=len(self.dims) + 1)

    def call(self, inputs: Any) -> Tensor:
        return arrays.transpose(inputs, [0, *self.dims])


class RepeatVector(StandardLayer):
    _options = {"n": REQUIRED}
    input_spec = InputSpec(ndim=2)

    def call(self, inputs: Any) -> Tensor:
        return tensors.repeat(inputs, self.n)


class _UpSampling(SpatialLayer):
    def _check_options(self) -> None:
        super()._check_options()
        self.size: Any = self._per_axis("size", self.size)

    def call(self, inputs: Any) -> Tensor:
        return windows.upsample(inputs, self.size, self.data_format)


class UpSampling1D(_UpSampling):
    rank, _options = 1, {"size": 2}

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "size": self.size[0]}


class UpSampling2D(_UpSampling):
    rank, _options = 2, {"size": 2, "data_format": None, "interpolation": "nearest"}

    def _check_options(self) -> None:
        super()._check_options()
        one_of("interpolation", self.interpolation, "nearest", "bilinear")

    def call(self, inputs: Any) -> Tensor:
        height, width = self.size
        return windows.resize_images(inputs, height, width, self.data_format, self.interpolation)


class UpSampling3D(_UpSampling):
    rank, _options = 3, {"size": 2, "data_format": None}


class _Margins(SpatialLayer):
    """Its first option is a number, one for each axis, or a pair for each axis's two ends."""

    _key: ClassVar[str]

    def _check_options(self) -> None:
        super()._check_options()
        given = getattr(self, self._key)
        each = [given] * self.rank if self.rank == 1 or not hasattr(given, "__len__") else given
        if len(each) != self.rank:
            raise ValueError(
                f"`{self._key}` of layer {self.name} must be for {self.rank} axes, not {given}"
            )
        self._pairs = tuple(self._per_axis(self._key, x, 2) for x in each)
        setattr(self, self._key, self._pairs[0] if self.rank == 1 else self._pairs)


class _ZeroPadding(_Margins):
    _key, _options = "padding", {"padding": 1, "data_format": None}

    def call(self, inputs: Any) -> Tensor:
        return windows.pad_spatially(inputs, self._pairs, self.data_format)


class ZeroPadding1D(_ZeroPadding):
    rank, _options = 1, {"padding": 1}


class ZeroPadding2D(_ZeroPadding):
    rank = 2


class ZeroPadding3D(_ZeroPadding):
    rank = 3


class _Cropping(_Margins):
    _key = "cropping"

    def call(self, inputs: Any) -> Tensor:
        kept = [slice(before, -after or None) for before, after in self._pairs]
        return inputs[(*[slice(None)] * self._spatial_axes[0], *kept)]


class Cropping1D(_Cropping):
    rank, _options = 1, {"cropping": 1}


class Cropping2D(_Cropping):
    rank, _options = 2, {"cropping": 0, "data_format": None}


class Cropping3D(_Cropping):
    rank, _options = 3, {"cropping": 1, "data_format": None}
