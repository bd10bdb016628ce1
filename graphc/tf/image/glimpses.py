"""A window of each image, at its own place."""

from __future__ import annotations

from typing import Any

from graphc.graph.graph import name_scope
from graphc.graph.tensor import Tensor
from graphc.tf import arrays, math, random


def extract_glimpse(
    input: Any,
    size: Any,
    offsets: Any,
    centered: bool = True,
    normalized: bool = True,
    uniform_noise: bool = True,
    name: str | None = None,
) -> Tensor:
    """`offsets` are the windows' centres. Outside an image, a window holds noise like its pixels."""
    with name_scope(name, "ExtractGlimpse", [input, size, offsets]):
        images = arrays.ensure_shape(input, [None] * 4)
        shape = arrays.shape(images)
        extent = math.to_float(shape[1:3])
        centres = math.to_float(offsets) * (extent if normalized else 1)
        centres = (centres + extent) / 2 if centered else centres
        corners = math.to_int32(centres - math.to_float(size) / 2)
        y = corners[:, 0, None, None] + arrays.range(size[0])[:, None]
        x = corners[:, 1, None, None] + arrays.range(size[1])
        is_inside = (y >= 0) & (y < shape[1]) & (x >= 0) & (x < shape[2])
        places = (arrays.range(shape[0])[:, None, None] * shape[1] + y) * shape[2] + x
        window = arrays.gather(
            arrays.reshape(images, [-1, shape[3]]), places * math.to_int32(is_inside)
        )
        axes = [1, 2, 3] if uniform_noise else [1, 2]
        low, high, mean, spread = (
            f(images, axes, keepdims=True)
            for f in (math.reduce_min, math.reduce_max, math.reduce_mean, math.reduce_std)
        )
        if uniform_noise:
            noise = random.uniform(arrays.shape(window)) * (high - low) + low
        else:
            noise = math.minimum(
                math.maximum(random.normal(arrays.shape(window)) * spread + mean, low), high
            )
        return arrays.where_v2(is_inside[..., None], window, noise)
