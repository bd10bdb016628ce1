"""Differences between neighbouring pixels, and structural similarity (Wang and others, 2004)."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from graphc.graph import dtypes
from graphc.graph.conversion import convert_to_tensor
from graphc.graph.graph import name_scope
from graphc.graph.tensor import Tensor
from graphc.tf import arrays, basic, math, nn
from graphc.tf.image.colors import convert_image_dtype

__all__ = ["image_gradients", "sobel_edges", "ssim", "ssim_multiscale"]


def image_gradients(image: Any) -> tuple[Tensor, Tensor]:
    """Down and to the right, with zeros in the last row and column."""
    image = arrays.ensure_shape(image, [None] * 4)
    return (
        arrays.pad(image[:, 1:] - image[:, :-1], [[0, 0], [0, 1], [0, 0], [0, 0]]),
        arrays.pad(image[:, :, 1:] - image[:, :, :-1], [[0, 0], [0, 0], [0, 1], [0, 0]]),
    )


def sobel_edges(image: Any) -> Tensor:
    padded = arrays.pad(image, [[0, 0], [1, 1], [1, 1], [0, 0]], "REFLECT")
    dy, dx = padded[:, 2:] - padded[:, :-2], padded[:, :, 2:] - padded[:, :, :-2]
    return arrays.stack(
        [
            dy[:, :, :-2] + 2 * dy[:, :, 1:-1] + dy[:, :, 2:],
            dx[:, :-2] + 2 * dx[:, 1:-1] + dx[:, 2:],
        ],
        -1,
    )


def _as_batches(img1: Any, img2: Any, max_val: Any) -> tuple[list[Tensor], Tensor, Tensor]:
    """Both as float32 of rank 4, their range, and the shape of their leading axes."""
    images = [convert_to_tensor(x) for x in (img1, img2)]
    images[0].shape[-3:].assert_is_compatible_with(images[1].shape[-3:])
    peak = convert_image_dtype(math.cast(max_val, images[0].dtype), dtypes.float32)
    shape = arrays.broadcast_dynamic_shape(*map(arrays.shape, images))
    flat = arrays.concat([[-1], shape[-3:]], 0)
    batches = [
        arrays.reshape(arrays.broadcast_to(convert_image_dtype(x, dtypes.float32), shape), flat)
        for x in images
    ]
    return batches, peak, shape[:-3]


def _similarities(
    x: Tensor, y: Tensor, peak: Tensor, size: int, sigma: float, k1: float, k2: float
) -> list[Tensor]:
    """For each image and channel: the whole index, and its factor for contrast and structure."""
    bell = np.exp(-0.5 * np.square((np.arange(size) - (size - 1) / 2) / sigma))
    taps = basic.constant(bell / bell.sum(), dtypes.float32)[:, None, None]
    taps = arrays.tile(taps, [1, arrays.shape(x)[-1], 1])

    def blur(image: Tensor) -> Tensor:
        for line in (taps[:, None], taps[None]):
            image = nn.depthwise_conv2d(image, line, [1] * 4, "VALID")
        return image

    mean_x, mean_y = blur(x), blur(y)
    cross, power = 2 * mean_x * mean_y, mean_x * mean_x + mean_y * mean_y
    c1, c2 = math.square(k1 * peak), math.square(k2 * peak)
    structure = (2 * blur(x * y) - cross + c2) / (blur(x * x + y * y) - power + c2)
    return [
        math.reduce_mean(z, [1, 2]) for z in ((cross + c1) / (power + c1) * structure, structure)
    ]


def ssim(
    img1: Any,
    img2: Any,
    max_val: Any,
    filter_size: int = 11,
    filter_sigma: float = 1.5,
    k1: float = 0.01,
    k2: float = 0.03,
) -> Tensor:
    with name_scope(None, "SSIM", [img1, img2]):
        (x, y), peak, leading = _as_batches(img1, img2, max_val)
        index, _ = _similarities(x, y, peak, filter_size, filter_sigma, k1, k2)
        return arrays.reshape(math.reduce_mean(index, -1), leading)


def ssim_multiscale(
    img1: Any,
    img2: Any,
    max_val: Any,
    power_factors: Sequence[float] = (0.0448, 0.2856, 0.3001, 0.2363, 0.1333),
    filter_size: int = 11,
    filter_sigma: float = 1.5,
    k1: float = 0.01,
    k2: float = 0.03,
) -> Tensor:
    with name_scope(None, "MS-SSIM", [img1, img2]):
        (x, y), peak, leading = _as_batches(img1, img2, max_val)
        product: Any = 1.0
        for scale, power in enumerate(power_factors, 1):
            index, structure = _similarities(x, y, peak, filter_size, filter_sigma, k1, k2)
            product *= nn.relu(index if scale == len(power_factors) else structure) ** power
            x, y = (nn.avg_pool(z, [1, 2, 2, 1], [1, 2, 2, 1], "SAME") for z in (x, y))
        return arrays.reshape(math.reduce_mean(product, -1), leading)
