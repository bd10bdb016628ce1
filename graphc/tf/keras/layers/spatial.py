"""What layers over one, two or three spatial axes share."""

from __future__ import annotations

import operator
from typing import Any, ClassVar

from graphc.tf.keras.backend.settings import one_of, resolve_data_format
from graphc.tf.keras.backend.windows import spatial_axes
from graphc.tf.keras.engine.input_spec import InputSpec
from graphc.tf.keras.engine.options import StandardLayer

_PER_AXIS = ("kernel_size", "pool_size", "strides", "dilation_rate", "output_padding")


class SpatialLayer(StandardLayer):
    """Options that have a number for each axis become tuples."""

    rank: ClassVar[int]
    _paddings: ClassVar[tuple[str, ...]] = ("valid", "same")

    def _check_options(self) -> None:
        self.input_spec = InputSpec(ndim=self.rank + 2)
        self.data_format: str = resolve_data_format(getattr(self, "data_format", "channels_last"))
        for key in _PER_AXIS:
            if getattr(self, key, None) is not None:
                setattr(self, key, self._per_axis(key, getattr(self, key)))
        if isinstance(getattr(self, "padding", None), str):
            self.padding: Any = one_of("padding", self.padding.lower(), *self._paddings)

    def _per_axis(self, key: str, value: Any, count: int | None = None) -> tuple[int, ...]:
        count = count or self.rank
        try:
            numbers = tuple(
                map(operator.index, value if hasattr(value, "__len__") else [value] * count)
            )
        except TypeError:
            numbers = ()
        if len(numbers) != count:
            raise ValueError(
                f"`{key}` of layer {self.name} must be {count} integers or one, not {value!r}"
            )
        return numbers

    @property
    def _spatial_axes(self) -> list[int]:
        return spatial_axes(self.rank, self.data_format)

    def _fix_channels(self, input_shape: Any) -> int:
        """The input's number of channels, which later inputs must have too."""
        axis = 1 if self.data_format == "channels_first" else -1
        channels = self._known_size(input_shape, axis)
        self.input_spec = InputSpec(ndim=self.rank + 2, axes={axis: channels})
        return channels
