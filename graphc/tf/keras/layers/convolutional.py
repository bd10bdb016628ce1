"""Convolutions: plain, transposed, depthwise, separable, and those that share no weights."""

from __future__ import annotations

from math import prod
from typing import Any

from graphc.graph.tensor import Tensor
from graphc.tf.keras.backend import windows
from graphc.tf.keras.backend.tensors import sizes_of
from graphc.tf.keras.engine.options import REQUIRED, weight_options
from graphc.tf.keras.layers.spatial import SpatialLayer
from graphc.tf.nn.arguments import in_layout

_WINDOW = {"kernel_size": REQUIRED, "strides": 1, "padding": "valid"}
_FILTERS = {"filters": REQUIRED, **_WINDOW}
_LAYOUT = {"data_format": None, "dilation_rate": 1}
_CAUSAL = ("valid", "same", "causal")


def _weights(*kernels: str) -> dict[str, Any]:
    initializers: dict[str, Any] = dict.fromkeys(kernels, "glorot_uniform")
    return {"activation": None, "use_bias": True, **weight_options(**initializers, bias="zeros")}


class Conv(SpatialLayer):
    _options = {**_FILTERS, **_LAYOUT, **_weights("kernel")}

    def _check_options(self) -> None:
        super()._check_options()
        if "filters" in self._options:
            self.filters: int = int(self.filters)

    def build(self, input_shape: Any) -> None:
        bias_shape = self._build_kernels(self._fix_channels(input_shape), input_shape)
        self.bias = self._weight("bias", bias_shape) if self.use_bias else None
        self.built = True

    def _build_kernels(self, channels: int, input_shape: Any) -> list[int]:
        """Gives the shape of the bias."""
        self.kernel = self._weight("kernel", [*self.kernel_size, channels, self.filters])
        return [self.filters]

    def _convolve(self, x: Tensor, *geometry: Any) -> Tensor:
        return windows.convolve(x, self.kernel, *geometry)

    def call(self, inputs: Any) -> Tensor:
        rate = getattr(self, "dilation_rate", 1)
        y = self._convolve(inputs, self.strides, self.padding, self.data_format, rate)
        return self.activation(
            windows.bias_add(y, self.bias, self.data_format) if self.use_bias else y
        )


class Conv1D(Conv):
    rank, _paddings = 1, _CAUSAL
    _options = {**Conv._options, "data_format": "channels_last"}


class Conv2D(Conv):
    rank = 2


class Conv3D(Conv):
    rank = 3


class _Transposed(Conv):
    output_padding: Any = None
    dilation_rate: Any = 1

    def _check_options(self) -> None:
        super()._check_options()
        if any(
            extra >= step
            for extra, step in zip(self.output_padding or (), self.strides, strict=False)
        ):
            raise ValueError(
                f"Strides {self.strides} of layer {self.name} must be greater "
                f"than its output padding {self.output_padding}"
            )

    def _build_kernels(self, channels: int, input_shape: Any) -> list[int]:
        self.kernel = self._weight("kernel", [*self.kernel_size, self.filters, channels])
        return [self.filters]

    def _grown(self, size: Any, axis: int) -> Any:
        step, reach = (
            self.strides[axis],
            (self.kernel_size[axis] - 1) * self.dilation_rate[axis] + 1,
        )
        if self.output_padding is None:
            return size * step + (max(reach - step, 0) if self.padding == "valid" else 0)
        overhang = reach if self.padding == "valid" else reach % 2
        return (size - 1) * step + overhang + self.output_padding[axis]

    def _convolve(self, x: Tensor, *geometry: Any) -> Tensor:
        sizes = sizes_of(x)
        grown = [self._grown(sizes[axis], at) for at, axis in enumerate(self._spatial_axes)]
        _, *rest = in_layout(grown, self.filters, windows.layout(self.rank, self.data_format))
        return windows.conv2d_transpose(x, self.kernel, [sizes[0], *rest], *geometry)


class Conv2DTranspose(_Transposed, Conv2D):
    _options = {**_FILTERS, "output_padding": None, **_LAYOUT, **_weights("kernel")}


class Conv3DTranspose(_Transposed, Conv3D):
    _options = {**_FILTERS, "output_padding": None, "data_format": None, **_weights("kernel")}


class DepthwiseConv2D(Conv2D):
    _options = {
        **_WINDOW,
        "depth_multiplier": 1,
        "data_format": None,
        **_weights("depthwise"),
        "dilation_rate": 1,
    }

    def _build_kernels(self, channels: int, input_shape: Any) -> list[int]:
        shape = [*self.kernel_size, channels, self.depth_multiplier]
        self.depthwise_kernel = self._weight("depthwise", shape, "depthwise_kernel")
        return [channels * self.depth_multiplier]

    def _convolve(self, x: Tensor, *geometry: Any) -> Tensor:
        return windows.depthwise_conv2d(x, self.depthwise_kernel, *geometry)


class _Separable(Conv):
    _options = {**_FILTERS, **_LAYOUT, "depth_multiplier": 1, **_weights("depthwise", "pointwise")}

    def _build_kernels(self, channels: int, input_shape: Any) -> list[int]:
        spread = [*self.kernel_size, channels, self.depth_multiplier]
        mixed = [*[1] * self.rank, channels * self.depth_multiplier, self.filters]
        self.depthwise_kernel = self._weight("depthwise", spread, "depthwise_kernel")
        self.pointwise_kernel = self._weight("pointwise", mixed, "pointwise_kernel")
        return [self.filters]

    def _convolve(self, x: Tensor, *geometry: Any) -> Tensor:
        return windows.separable_conv2d(x, self.depthwise_kernel, self.pointwise_kernel, *geometry)


class SeparableConv1D(_Separable):
    rank, _paddings = 1, _CAUSAL


class SeparableConv2D(_Separable):
    rank = 2


class _LocallyConnected(Conv):
    _options = {**_FILTERS, "data_format": None, **_weights("kernel"), "implementation": 1}
    _paddings = ("valid",)

    def _build_kernels(self, channels: int, input_shape: Any) -> list[int]:
        if self.implementation != 1:
            raise NotImplementedError(f"Layer {self.name}: graphc has only implementation=1")
        axes = zip(self._spatial_axes, self.kernel_size, self.strides, strict=True)
        self._positions = [
            (self._known_size(input_shape, x) - size) // step + 1 for x, size, step in axes
        ]
        shape = [prod(self._positions), prod(self.kernel_size) * channels, self.filters]
        self.kernel = self._weight("kernel", shape)
        return [*self._positions, self.filters]

    def _convolve(self, x: Tensor, *geometry: Any) -> Tensor:
        return windows.local_conv2d(
            x, self.kernel, self.kernel_size, self.strides, self._positions, self.data_format
        )


class LocallyConnected1D(_LocallyConnected):
    rank = 1


class LocallyConnected2D(_LocallyConnected):
    rank = 2
