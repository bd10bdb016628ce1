"""Images are `[height, width, channels]`, alone or in a batch."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from graphc.graph.conversion import convert_to_tensor
from graphc.graph.tensor import Tensor
from graphc.tf import arrays


def as_image(image: Any) -> Tensor:
    """One of unknown rank is taken for a single image."""
    image = convert_to_tensor(image, name="image")
    if image.shape.ndims is None:
        return arrays.ensure_shape(image, [None] * 3)
    if image.shape.ndims not in (3, 4):
        raise ValueError(f"'image' must have either 3 or 4 dimensions, but has shape {image.shape}")
    return image


def sizes_of(image: Tensor) -> list[Any]:
    """Integers where they are known, and tensors elsewhere."""
    sizes = image.shape.as_list()
    return [arrays.shape(image)[axis] if size is None else size for axis, size in enumerate(sizes)]


def on_batch(function: Callable[[Tensor], Tensor], image: Tensor) -> Tensor:
    if image.shape.ndims == 4:
        return function(image)
    return arrays.squeeze(function(arrays.expand_dims(image, 0)), [0])


def for_each_axis(image: Tensor, rows: Any, columns: Any, other: Any) -> list[Any]:
    return [other, rows, columns, other][-len(image.shape) :]
