"""`tf.contrib.image`: projective transforms.

A transform is the first eight entries of a 3x3 matrix from an output pixel's (x, y, 1) to its source.
"""

from __future__ import annotations

from typing import Any

from graphc.graph import dtypes
from graphc.graph.conversion import convert_to_tensor
from graphc.graph.graph import name_scope
from graphc.graph.tensor import Tensor
from graphc.tf import arrays, math
from graphc.tf.contrib.resampler import dense_image_warp as dense_image_warp


def flat_transforms_to_matrices(transforms: Any) -> Tensor:
    rows = arrays.reshape(math.to_float(transforms), [-1, 8])
    return arrays.reshape(arrays.pad(rows, [[0, 0], [0, 1]], constant_values=1), [-1, 3, 3])


def matrices_to_flat_transforms(transform_matrices: Any) -> Tensor:
    rows = arrays.reshape(transform_matrices, [-1, 9])
    return rows[:, :8] / rows[:, 8:]


def compose_transforms(*transforms: Any) -> Tensor:
    product, *others = map(flat_transforms_to_matrices, transforms)
    for other in others:
        product = math.matmul(product, other)
    return matrices_to_flat_transforms(product)


def _affine(*entries: Any) -> Tensor:
    zeros = arrays.zeros_like(entries[-1])
    return arrays.stack([x + zeros for x in (*entries, 0, 0)], 1)


def angles_to_projective_transforms(
    angles: Any, image_height: Any, image_width: Any, name: str | None = None
) -> Tensor:
    with name_scope(name, "angles_to_projective_transforms"):
        angles = arrays.reshape(math.to_float(angles), [-1])
        cos, sin = math.cos(angles), math.sin(angles)
        x, y = ((math.to_float(size) - 1) / 2 for size in (image_width, image_height))
        return _affine(cos, -sin, x - cos * x + sin * y, sin, cos, y - sin * x - cos * y)


def translations_to_projective_transforms(translations: Any, name: str | None = None) -> Tensor:
    with name_scope(name, "translations_to_projective_transforms"):
        shifts = arrays.reshape(math.to_float(translations), [-1, 2])
        return _affine(1, 0, -shifts[:, 0], 0, 1, -shifts[:, 1])


def _as_batch(images: Any) -> tuple[Tensor, Any]:
    """Of rank 4, and the index that undoes that."""
    images = convert_to_tensor(images, name="images")
    if images.shape.ndims not in (2, 3, 4):
        raise TypeError(f"images must have a known rank from 2 to 4, not the shape {images.shape}")
    if images.shape.ndims == 2:
        return images[None, ..., None], (0, ..., 0)
    return (images, ...) if images.shape.ndims == 4 else (images[None], 0)


def transform(
    images: Any,
    transforms: Any,
    interpolation: str = "NEAREST",
    output_shape: Any = None,
    name: str | None = None,
) -> Tensor:
    """What lies outside an image is zero."""
    if interpolation.upper() not in ("NEAREST", "BILINEAR"):
        raise ValueError(f"interpolation must be NEAREST or BILINEAR, not {interpolation!r}")
    with name_scope(name, "transform", [images, transforms]):
        batch, undo = _as_batch(images)
        count, height, width, depth = arrays.unstack(arrays.shape(batch))
        size = [height, width] if output_shape is None else output_shape
        rows, columns = (math.to_float(arrays.range(size[axis])) for axis in (0, 1))
        matrices = flat_transforms_to_matrices(transforms)[..., None, None]
        u, v, w = (
            matrices[:, i, 0] * columns + matrices[:, i, 1] * rows[:, None] + matrices[:, i, 2]
            for i in range(3)
        )
        pixels = arrays.reshape(batch, [-1, depth])

        def read(y: Tensor, x: Tensor) -> Tensor:
            is_inside = (
                (y >= 0) & (y < math.to_float(height)) & (x >= 0) & (x < math.to_float(width))
            )
            place = arrays.where_v2(is_inside, math.to_int32(y) * width + math.to_int32(x), 0)
            found = arrays.gather(
                pixels, place + arrays.range(count)[:, None, None] * height * width
            )
            return found * math.cast(is_inside[..., None], found.dtype)

        y, x = v / w, u / w
        if interpolation.upper() == "NEAREST":
            return read(*(math.sign(z) * math.floor(math.abs(z) + 0.5) for z in (y, x)))[undo]
        exact = dtypes.float64 if batch.dtype is dtypes.float64 else dtypes.float32
        corners = [
            math.cast(read(row, column), exact) * math.cast(share * other_share, exact)[..., None]
            for row, share in _neighbours(y)
            for column, other_share in _neighbours(x)
        ]
        return math.cast(math.add_n(corners), batch.dtype)[undo]


def _neighbours(z: Tensor) -> list[tuple[Tensor, Tensor]]:
    below = math.floor(z)
    return [(below, below + 1 - z), (below + 1, z - below)]


def rotate(
    images: Any, angles: Any, interpolation: str = "NEAREST", name: str | None = None
) -> Tensor:
    shape = arrays.shape(_as_batch(images)[0])
    turns = angles_to_projective_transforms(angles, shape[1], shape[2])
    return transform(images, turns, interpolation, name=name or "rotate")


def translate(
    images: Any, translations: Any, interpolation: str = "NEAREST", name: str | None = None
) -> Tensor:
    shifts = translations_to_projective_transforms(translations)
    return transform(images, shifts, interpolation, name=name or "translate")
