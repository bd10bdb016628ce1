"""Resizing images and parts of them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from graphc.graph import dtypes
from graphc.graph.conversion import constant_value, convert_to_tensor
from graphc.graph.graph import name_scope
from graphc.graph.registry import OpDef
from graphc.graph.tensor import Tensor
from graphc.ops.nn import resize as ops
from graphc.tf import arrays, math
from graphc.tf.image.geometry import pad_to_bounding_box
from graphc.tf.image.layout import as_image, on_batch, sizes_of
from graphc.tf.nn.arguments import either

__all__ = [
    "ResizeMethod",
    "crop_and_resize",
    "resize",
    "resize_area",
    "resize_bicubic",
    "resize_bilinear",
    "resize_image_with_pad",
    "resize_images",
    "resize_nearest_neighbor",
]


class ResizeMethod:
    BILINEAR = 0
    NEAREST_NEIGHBOR = 1
    BICUBIC = 2
    AREA = 3


def _resizing(op: OpDef) -> Callable[..., Tensor]:
    def resize(
        images: Any,
        size: Any,
        align_corners: bool = False,
        name: str | None = None,
        half_pixel_centers: bool = False,
    ) -> Tensor:
        return op(
            images,
            size,
            align_corners=align_corners,
            half_pixel_centers=half_pixel_centers,
            name=name,
        )

    return resize


resize_bilinear = _resizing(ops.ResizeBilinear)
resize_nearest_neighbor = _resizing(ops.ResizeNearestNeighbor)
resize_bicubic = _resizing(ops.ResizeBicubic)


def resize_area(
    images: Any, size: Any, align_corners: bool = False, name: str | None = None
) -> Tensor:
    return ops.ResizeArea(images, size, align_corners=align_corners, name=name)


_METHODS: dict[Any, Callable[..., Tensor]] = {
    key: function
    for number, name, function in [
        (ResizeMethod.BILINEAR, "bilinear", resize_bilinear),
        (ResizeMethod.NEAREST_NEIGHBOR, "nearest", resize_nearest_neighbor),
        (ResizeMethod.BICUBIC, "bicubic", resize_bicubic),
        (ResizeMethod.AREA, "area", resize_area),
    ]
    for key in (number, name)
}


def _height_and_width(image: Tensor) -> Tensor:
    return math.cast(arrays.stack(sizes_of(image)[-3:-1]), dtypes.float32)


def resize_images(
    images: Any,
    size: Any,
    method: Any = ResizeMethod.BILINEAR,
    align_corners: bool = False,
    preserve_aspect_ratio: bool = False,
    name: str | None = None,
) -> Tensor:
    """Images that are known to have the size already come back as they are, in their own dtype."""
    if isinstance(size, int) and method:  # Before 0.11, the height and the width came apart.
        if type(align_corners) is not bool:
            raise TypeError("resize_images takes its size as one argument: [height, width]")
        size, method = [size, method], ResizeMethod.BILINEAR
    if method not in _METHODS:
        raise ValueError(f"Resize method {method!r} is not implemented.")
    with name_scope(name, "resize", [images, size]):
        images = convert_to_tensor(images, name="images")
        if images.shape.ndims is None:
            raise ValueError("'images' contains no shape.")
        images, size = as_image(images), convert_to_tensor(size, dtypes.int32, "size")
        if not size.shape.is_compatible_with([2]):
            raise ValueError("'size' must be a 1-D Tensor of 2 elements: new_height, new_width")
        if preserve_aspect_ratio:
            old = _height_and_width(images)
            scale = math.reduce_min(math.cast(size, dtypes.float32) / old)
            size = math.cast(math.round(scale * old), dtypes.int32)
        known = constant_value(size)
        if known is not None and known.tolist() == images.shape.as_list()[-3:-1]:
            return images
        return on_batch(lambda batch: _METHODS[method](batch, size, align_corners), images)


def resize_image_with_pad(
    image: Any,
    target_height: Any,
    target_width: Any,
    method: Any = ResizeMethod.BILINEAR,
    align_corners: bool = False,
) -> Tensor:
    with name_scope(None, "resize_image_with_pad", [image]):
        image = as_image(image)
        old, target = (
            _height_and_width(image),
            math.cast([target_height, target_width], dtypes.float32),
        )
        fitted = old / math.reduce_max(old / target)
        margin = math.maximum(math.cast((target - fitted) / 2, dtypes.int32), 0)
        resized = resize_images(image, math.cast(fitted, dtypes.int32), method, align_corners)
        return pad_to_bounding_box(resized, margin[0], margin[1], target_height, target_width)


def crop_and_resize(
    image: Any,
    boxes: Any,
    box_ind: Any = None,
    crop_size: Any = None,
    method: str = "bilinear",
    extrapolation_value: float = 0,
    name: str | None = None,
    box_indices: Any = None,
) -> Tensor:
    indices = either(box_indices=box_indices, box_ind=box_ind)
    return ops.CropAndResize(
        image,
        boxes,
        indices,
        crop_size,
        method=method,
        extrapolation_value=float(extrapolation_value),
        name=name,
    )


resize = resize_images
