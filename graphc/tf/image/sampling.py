"""Random crops that keep enough of an object."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from graphc.graph import dtypes
from graphc.graph.conversion import convert_to_tensor
from graphc.graph.graph import control_dependencies, name_scope
from graphc.graph.tensor import Tensor
from graphc.tf import arrays, debugging, math, random

__all__ = ["sample_distorted_bounding_box"]


class SampleDistortedBoundingBox(NamedTuple):
    begin: Tensor
    size: Tensor
    bboxes: Tensor


def _whole_between(low: Any, high: Tensor, noise: Tensor) -> Tensor:
    return math.minimum(low + math.floor(noise * (high - low + 1)), high)


def _draw_crops(
    image: Tensor, ratios: Sequence[float], areas: Sequence[float], noise: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """A corner and an extent for each column of `noise`, and whether they meet the limits."""
    ratio = ratios[0] + noise[0] * (ratios[1] - ratios[0])
    least, most = (share * math.reduce_prod(image) for share in areas)
    tallest = math.floor(
        math.minimum(math.sqrt(most / ratio) + 0.5, math.minimum(image[0], image[1] / ratio))
    )
    height = _whole_between(math.round(math.sqrt(least / ratio)), tallest, noise[1])
    extent = arrays.stack([height, math.round(height * ratio)], 1)
    area = math.reduce_prod(extent, 1)
    corner = _whole_between(0.0, image - extent, arrays.transpose(noise[2:]))
    return corner, extent, (area >= least) & (area <= most) & (area > 0)


def _covers_an_object(corner: Tensor, extent: Tensor, objects: Tensor, share: Any) -> Tensor:
    start, end = objects[:, :2], objects[:, 2:]
    shared = math.minimum((corner + extent)[:, None], end) - math.maximum(corner[:, None], start)
    covered, whole = (math.reduce_prod(math.maximum(x, 0), -1) for x in (shared, end - start))
    return math.reduce_any((whole > 0) & (covered >= share * whole), 1)


def sample_distorted_bounding_box(
    image_size: Any,
    bounding_boxes: Any,
    seed: int | None = None,
    seed2: int | None = None,
    min_object_covered: Any = 0.1,
    aspect_ratio_range: Sequence[float] | None = None,
    area_range: Sequence[float] | None = None,
    max_attempts: int | None = None,
    use_image_if_no_bounding_boxes: bool | None = None,
    name: str | None = None,
) -> SampleDistortedBoundingBox:
    """All attempts are drawn at once. The first good one wins, or else the whole image."""
    ratios = (0.75, 1.33) if aspect_ratio_range is None else aspect_ratio_range
    areas = (0.05, 1.0) if area_range is None else area_range
    attempts = 100 if max_attempts is None else max_attempts
    if len(ratios) != 2 or len(areas) != 2 or min(*ratios, *areas, attempts) <= 0 or max(areas) > 1:
        raise ValueError(
            f"aspect_ratio_range {ratios} must be two positive numbers, area_range {areas} two "
            f"in (0, 1], and max_attempts {attempts} positive"
        )
    with name_scope(name, "sample_distorted_bounding_box", [image_size, bounding_boxes]):
        image = math.to_float(arrays.reshape(image_size, [3])[:2])
        boxes = arrays.reshape(convert_to_tensor(bounding_boxes, dtypes.float32), [-1, 4])
        is_empty = math.equal(arrays.size(boxes), 0)
        checks = [
            debugging.Assert(~is_empty | bool(use_image_if_no_bounding_boxes), ["No boxes given"]),
            debugging.Assert(
                math.reduce_all((boxes >= 0) & (boxes <= 1)), ["Boxes must lie in [0, 1]:", boxes]
            ),
        ]
        with control_dependencies(checks):
            boxes = arrays.concat([boxes, math.to_float(is_empty) * [[0.0, 0, 1, 1]]], 0)
        scale = arrays.tile(image, [2])
        noise = random.uniform(
            [4, attempts], seed=hash((seed or 0, seed2 or 0)) if seed or seed2 else None
        )
        corner, extent, is_good = _draw_crops(image, ratios, areas, noise)
        is_good &= _covers_an_object(corner, extent, math.floor(boxes * scale), min_object_covered)
        first = math.reduce_min(
            arrays.where(is_good, arrays.range(attempts), [attempts] * attempts)
        )
        corner = arrays.concat([corner, [[0.0, 0.0]]], 0)[first]
        extent = arrays.concat([extent, [image]], 0)[first]
        dtype = convert_to_tensor(image_size).dtype.base_dtype
        return SampleDistortedBoundingBox(
            math.cast(arrays.concat([corner, [0.0]], 0), dtype),
            math.cast(arrays.concat([extent, [-1.0]], 0), dtype),
            arrays.reshape(arrays.concat([corner, corner + extent], 0) / scale, [1, 1, 4]),
        )
