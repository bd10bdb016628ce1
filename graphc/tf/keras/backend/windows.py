"""Convolutions, pooling, padding and resizing, with Keras's names for layouts."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from graphc.graph.conversion import convert_to_tensor
from graphc.graph.tensor import Tensor
from graphc.tf import arrays, image, math, nn
from graphc.tf.keras.backend.settings import one_of, resolve_data_format
from graphc.tf.keras.backend.tensors import repeat_elements, sizes_of
from graphc.tf.nn.arguments import in_layout

__all__ = [
    "bias_add",
    "conv1d",
    "conv2d",
    "conv2d_transpose",
    "conv3d",
    "depthwise_conv2d",
    "local_conv1d",
    "local_conv2d",
    "pool2d",
    "pool3d",
    "resize_images",
    "resize_volumes",
    "separable_conv2d",
    "spatial_2d_padding",
    "spatial_3d_padding",
    "temporal_padding",
]


def layout(rank: int, data_format: str | None) -> str:
    """TensorFlow's name for the layout of `rank` spatial axes."""
    is_first = resolve_data_format(data_format) == "channels_first"
    return f"NC{'DHW'[-rank:]}" if is_first else f"N{'DHW'[-rank:]}C"


def spatial_axes(rank: int, data_format: str | None) -> list[int]:
    return [axis for axis, letter in enumerate(layout(rank, data_format)) if letter in "DHW"]


def channels_last(x: Any, data_format: str | None) -> Any:
    rank = len(x.shape)
    if resolve_data_format(data_format) == "channels_last" or rank < 3:
        return x
    return arrays.transpose(x, [0, *range(2, rank), 1])


def _in_format(x: Tensor, data_format: str | None) -> Tensor:
    """Undoes `channels_last`."""
    last = len(x.shape) - 1
    if resolve_data_format(data_format) == "channels_last":
        return x
    return arrays.transpose(x, [0, last, *range(1, last)])


def _padding(padding: str) -> str:
    return one_of("padding", padding, "valid", "same").upper()


def bias_add(x: Any, bias: Any, data_format: str | None = None) -> Tensor:
    """`bias` has a value for each channel, or for each position and channel."""
    x, is_first = convert_to_tensor(x), resolve_data_format(data_format) == "channels_first"
    *positions, channels = bias.shape.as_list()
    if not positions:
        return nn.bias_add(x, bias, "NCHW" if is_first and x.shape.rank != 2 else "NHWC")
    return x + (arrays.reshape(bias, [channels, *positions]) if is_first else bias)


def pad_spatially(x: Any, pairs: Sequence[Any], data_format: str | None) -> Tensor:
    return arrays.pad(x, in_layout(pairs, (0, 0), layout(len(pairs), data_format)))


def temporal_padding(x: Any, padding: Any = (1, 1)) -> Tensor:
    return pad_spatially(x, [padding], "channels_last")


def spatial_2d_padding(x: Any, padding: Any = ((1, 1),) * 2, data_format: Any = None) -> Tensor:
    return pad_spatially(x, padding, data_format)


def spatial_3d_padding(x: Any, padding: Any = ((1, 1),) * 3, data_format: Any = None) -> Tensor:
    return pad_spatially(x, padding, data_format)


def _causal(x: Any, kernel: Any, padding: str, data_format: Any, rate: Any) -> tuple[Any, str]:
    """Causal padding puts all the zeros before the first step."""
    if padding != "causal":
        return x, padding
    reach = np.ravel(rate)[0] * (int(kernel.shape[0]) - 1)
    return pad_spatially(x, [(int(reach), 0)], data_format), "valid"


def convolve(
    x: Any,
    kernel: Any,
    strides: Any = 1,
    padding: str = "valid",
    data_format: str | None = None,
    dilation_rate: Any = 1,
) -> Tensor:
    x, padding = _causal(x, kernel, padding, data_format, dilation_rate)
    rank = len(kernel.shape) - 2
    if rank == 1:
        return nn.conv1d(
            x,
            kernel,
            strides,
            _padding(padding),
            None,
            layout(1, data_format),
            dilations=dilation_rate,
        )
    op: Any = nn.conv2d if rank == 2 else nn.conv3d
    options = {"data_format": layout(rank, data_format), "dilations": dilation_rate}
    return op(x, kernel, strides, _padding(padding), **options)


conv1d = conv2d = conv3d = convolve


def conv2d_transpose(
    x: Any,
    kernel: Any,
    output_shape: Any,
    strides: Any = 1,
    padding: str = "valid",
    data_format: str | None = None,
    dilation_rate: Any = 1,
) -> Tensor:
    """Serves any rank. A batch size of None is that of `x`."""
    if isinstance(output_shape, list | tuple) and output_shape[0] is None:
        output_shape = [sizes_of(x)[0], *output_shape[1:]]
    rank = len(kernel.shape) - 2
    options = _padding(padding), layout(rank, data_format), dilation_rate
    return nn.conv_transpose(x, kernel, output_shape, strides, *options, f"conv{rank}d_transpose")


def depthwise_conv2d(
    x: Any,
    depthwise_kernel: Any,
    strides: Any = 1,
    padding: str = "valid",
    data_format: str | None = None,
    dilation_rate: Any = 1,
) -> Tensor:
    """Serves one spatial axis too."""
    x, padding = _causal(x, depthwise_kernel, padding, data_format, dilation_rate)
    if len(depthwise_kernel.shape) == 4:
        options = {"rate": dilation_rate, "data_format": layout(2, data_format)}
        return nn.depthwise_conv2d(x, depthwise_kernel, strides, _padding(padding), **options)
    row = spatial_axes(1, data_format)[0]
    x, kernel = arrays.expand_dims(x, row), arrays.expand_dims(depthwise_kernel, 0)
    return arrays.squeeze(
        depthwise_conv2d(x, kernel, strides, padding, data_format, dilation_rate), [row]
    )


def separable_conv2d(
    x: Any,
    depthwise_kernel: Any,
    pointwise_kernel: Any,
    strides: Any = 1,
    padding: str = "valid",
    data_format: str | None = None,
    dilation_rate: Any = 1,
) -> Tensor:
    spread = depthwise_conv2d(x, depthwise_kernel, strides, padding, data_format, dilation_rate)
    return convolve(spread, pointwise_kernel, data_format=data_format)


def local_conv2d(
    inputs: Any,
    kernel: Any,
    kernel_size: Any,
    strides: Any,
    output_shape: Any,
    data_format: Any = None,
) -> Tensor:
    """A convolution of any rank with a matrix of its own, `kernel[position]`, for each position."""
    x = channels_last(convert_to_tensor(inputs), data_format)
    spans = [
        (step * (count - 1) + 1, step) for step, count in zip(strides, output_shape, strict=True)
    ]
    taps = [
        x[
            (
                slice(None),
                *(slice(at, at + span, step) for at, (span, step) in zip(tap, spans, strict=True)),
            )
        ]
        for tap in itertools.product(*map(range, kernel_size))
    ]
    # A window is flattened in the order of the input's own axes.
    windows = arrays.stack(taps, -1 if resolve_data_format(data_format) == "channels_first" else -2)
    positions, width, filters = kernel.shape.as_list()
    y = math.einsum("bpw,pwf->bpf", arrays.reshape(windows, [-1, positions, width]), kernel)
    return _in_format(arrays.reshape(y, [-1, *output_shape, filters]), data_format)


def local_conv1d(
    inputs: Any, kernel: Any, kernel_size: Any, strides: Any, data_format: Any = None
) -> Tensor:
    return local_conv2d(inputs, kernel, kernel_size, strides, [int(kernel.shape[0])], data_format)


def pool(
    x: Any,
    pool_size: Any,
    strides: Any = 1,
    padding: str = "valid",
    data_format: str | None = None,
    pool_mode: str = "max",
) -> Tensor:
    op = nn.max_pool_v2 if one_of("pool_mode", pool_mode, "max", "avg") == "max" else nn.avg_pool_v2
    return op(x, pool_size, strides, _padding(padding), layout(len(pool_size), data_format))


pool2d = pool3d = pool


def upsample(x: Any, factors: Sequence[int], data_format: str | None) -> Tensor:
    for axis, factor in zip(spatial_axes(len(factors), data_format), factors, strict=True):
        x = repeat_elements(x, factor, axis)
    return x


def resize_images(
    x: Any, height_factor: int, width_factor: int, data_format: Any, interpolation: str = "nearest"
) -> Tensor:
    if one_of("interpolation", interpolation, "nearest", "bilinear") == "nearest":
        return upsample(x, [height_factor, width_factor], data_format)
    x = channels_last(convert_to_tensor(x), data_format)
    _, height, width, _ = sizes_of(x)
    size = [height * height_factor, width * width_factor]
    return _in_format(image.resize_bilinear(x, size, half_pixel_centers=True), data_format)


def resize_volumes(
    x: Any, depth_factor: int, height_factor: int, width_factor: int, data_format: Any
) -> Tensor:
    return upsample(x, [depth_factor, height_factor, width_factor], data_format)
