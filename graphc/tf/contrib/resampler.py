"""Reading images between their pixels, at places that a network computes."""

from __future__ import annotations

from typing import Any

from graphc.graph.conversion import convert_to_tensor
from graphc.graph.graph import name_scope
from graphc.graph.tensor import Tensor
from graphc.tf import arrays, math


def _interpolated(images: Tensor, y: Tensor, x: Tensor) -> Tensor:
    """Bilinear. A place outside an image stands for the nearest one on its edge."""
    count, height, width, depth = arrays.unstack(arrays.shape(images), 4)

    def around(z: Tensor, size: Tensor) -> tuple[Tensor, Tensor]:
        below = math.clip_by_value(math.floor(z), 0, math.cast(size - 2, z.dtype))
        share = math.minimum(math.maximum(arrays.zeros_like(z), z - below), 1)
        return math.to_int32(below), math.cast(share, images.dtype)[..., None]

    (row, down), (column, across) = around(y, height), around(x, width)
    pixels = arrays.reshape(images, arrays.stack([count, -1, depth]))

    def along(first: Tensor) -> Tensor:
        left, right = (arrays.gather(pixels, first + i, batch_dims=1) for i in (0, 1))
        return left + across * (right - left)

    top, bottom = along(row * width + column), along((row + 1) * width + column)
    return top + down * (bottom - top)


def resampler(data: Any, warp: Any, name: str = "resampler") -> Tensor:
    """`warp` has (x, y) in its last axis. Around an image lie zeros."""
    with name_scope(name, "resampler", [data, warp]):
        framed = arrays.pad(data, [[0, 0], [1, 1], [1, 1], [0, 0]])
        x, y = arrays.unstack(convert_to_tensor(warp) + 1, 2, -1)
        return _interpolated(framed, y, x)


def dense_image_warp(image: Any, flow: Any, name: str = "dense_image_warp") -> Tensor:
    """Each pixel comes from its own place less its flow, which is (y, x)."""
    with name_scope(name, "dense_image_warp", [image, flow]):
        image, (down, across) = convert_to_tensor(image), arrays.unstack(flow, 2, -1)
        rows, columns = (
            math.cast(arrays.range(arrays.shape(image)[i]), down.dtype) for i in (1, 2)
        )
        return _interpolated(image, rows[:, None] - down, columns - across)
