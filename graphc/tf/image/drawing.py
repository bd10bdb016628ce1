"""Outlines of boxes on images."""

from __future__ import annotations

from typing import Any

from graphc.graph.conversion import convert_to_tensor
from graphc.graph.graph import name_scope
from graphc.graph.tensor import Tensor
from graphc.tf import arrays, math

__all__ = ["draw_bounding_boxes"]

# Yellow, blue, red, lime, purple, olive, maroon, navy, aqua and fuchsia, in halves.
_PALETTE = [
    [int(digit) / 2 for digit in f"{rgb}2"]
    for rgb in ["220", "002", "200", "020", "101", "110", "100", "001", "022", "202"]
]


def draw_bounding_boxes(
    images: Any, boxes: Any, name: str | None = None, colors: Any = None
) -> Tensor:
    """Boxes take the colours in turn, and a later one covers an earlier."""
    with name_scope(name, "draw_bounding_boxes", [images, boxes]):
        images, boxes = arrays.ensure_shape(images, [None] * 4), math.to_float(boxes)
        _, height, width, depth = arrays.unstack(arrays.shape(images))
        ends = math.to_int32(boxes * math.to_float([height - 1, width - 1] * 2))[:, None, None]
        top, left, bottom, right = arrays.unstack(ends, 4, -1)
        y, x = arrays.range(height)[:, None, None], arrays.range(width)[:, None]
        is_inside = (top <= y) & (y <= bottom) & (left <= x) & (x <= right)
        is_deep = (top < y) & (y < bottom) & (left < x) & (x < right)
        numbers = arrays.range(arrays.shape(boxes)[1])
        last = math.reduce_max(arrays.where_v2(is_inside & ~is_deep, numbers, -1), -1)
        if colors is None:
            colors = arrays.where_v2(math.equal(depth, 1), 1.0, _PALETTE)
        colors = math.cast(convert_to_tensor(colors), images.dtype)[:, :depth]
        paint = arrays.gather(colors, last % arrays.shape(colors)[0])
        return arrays.where_v2(last[..., None] >= 0, paint, images)
