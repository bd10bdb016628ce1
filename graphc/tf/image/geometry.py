"""Flipping, cropping and padding images."""

from __future__ import annotations

from typing import Any

from graphc.graph import dtypes
from graphc.graph.conversion import constant_value, convert_to_tensor
from graphc.graph.graph import name_scope
from graphc.graph.tensor import Tensor
from graphc.ops.nn import pooling
from graphc.tf import arrays, control, math, random
from graphc.tf.image.layout import as_image, for_each_axis, sizes_of
from graphc.tf.nn.arguments import either

__all__ = [
    "central_crop",
    "crop_to_bounding_box",
    "extract_image_patches",
    "extract_patches",
    "flip_left_right",
    "flip_up_down",
    "pad_to_bounding_box",
    "random_crop",
    "random_flip_left_right",
    "random_flip_up_down",
    "resize_image_with_crop_or_pad",
    "resize_with_crop_or_pad",
    "rot90",
    "transpose",
    "transpose_image",
]

_ROWS, _COLUMNS = -3, -2


def flip_left_right(image: Any) -> Tensor:
    return arrays.reverse(as_image(image), [_COLUMNS], name="flip_left_right")


def flip_up_down(image: Any) -> Tensor:
    return arrays.reverse(as_image(image), [_ROWS], name="flip_up_down")


def _random_flip(image: Any, axis: int, seed: int | None, name: str) -> Tensor:
    """Each image of a batch is flipped or not by a number of its own."""
    with name_scope(None, name, [image]) as scope:
        image = as_image(image)
        chance = random.uniform([*sizes_of(image)[:_ROWS], 1, 1, 1], seed=seed)
        is_flipped = chance < 0.5 if image.shape.ndims == 3 else chance > 0.5
        return arrays.where_v2(is_flipped, arrays.reverse(image, [axis]), image, name=scope)


def random_flip_left_right(image: Any, seed: int | None = None) -> Tensor:
    return _random_flip(image, _COLUMNS, seed, "random_flip_left_right")


def random_flip_up_down(image: Any, seed: int | None = None) -> Tensor:
    return _random_flip(image, _ROWS, seed, "random_flip_up_down")


def transpose(image: Any, name: str | None = None) -> Tensor:
    image = as_image(image)
    return arrays.transpose(image, [1, 0, 2] if image.shape.ndims == 3 else [0, 2, 1, 3], name=name)


def rot90(image: Any, k: Any = 1, name: str | None = None) -> Tensor:
    """`k` quarter turns anticlockwise."""
    with name_scope(name, "rot90", [image, k]):
        image, turns = as_image(image), convert_to_tensor(k, dtypes.int32, "k") % 4
        choices = [
            lambda: image,
            lambda: transpose(flip_left_right(image)),
            lambda: arrays.reverse(image, [_ROWS, _COLUMNS]),
            lambda: flip_left_right(transpose(image)),
        ]
        known = constant_value(turns)
        return control.switch_case(turns, choices) if known is None else choices[known]()


def crop_to_bounding_box(
    image: Any, offset_height: Any, offset_width: Any, target_height: Any, target_width: Any
) -> Tensor:
    if any(isinstance(size, int) and size <= 0 for size in (target_height, target_width)):
        raise ValueError("target_height and target_width must be > 0.")
    with name_scope(None, "crop_to_bounding_box", [image]):
        image = as_image(image)
        begin = for_each_axis(image, offset_height, offset_width, 0)
        return arrays.slice(image, begin, for_each_axis(image, target_height, target_width, -1))


def pad_to_bounding_box(
    image: Any, offset_height: Any, offset_width: Any, target_height: Any, target_width: Any
) -> Tensor:
    with name_scope(None, "pad_to_bounding_box", [image]):
        image = as_image(image)
        *_, height, width, _ = sizes_of(image)
        rows = [offset_height, target_height - offset_height - height]
        columns = [offset_width, target_width - offset_width - width]
        padded = arrays.pad(image, for_each_axis(image, rows, columns, [0, 0]))
        known = [size if isinstance(size, int) else None for size in (target_height, target_width)]
        padded.set_shape(for_each_axis(image, known[0], known[1], None))
        return padded


def resize_with_crop_or_pad(image: Any, target_height: Any, target_width: Any) -> Tensor:
    """Keeps the centre."""
    if any(isinstance(size, int) and size <= 0 for size in (target_height, target_width)):
        raise ValueError("target_height and target_width must be > 0.")
    with name_scope(None, "resize_image_with_crop_or_pad", [image]):
        image = as_image(image)
        pairs = list(zip(sizes_of(image)[_ROWS:], (target_height, target_width), strict=False))
        top, left = (math.maximum((size - target) // 2, 0) for size, target in pairs)
        height, width = (math.minimum(size, target) for size, target in pairs)
        cropped = crop_to_bounding_box(image, top, left, height, width)
        top, left = (math.maximum((target - size) // 2, 0) for size, target in pairs)
        return pad_to_bounding_box(cropped, top, left, target_height, target_width)


def central_crop(image: Any, central_fraction: float) -> Tensor:
    if not 0 < central_fraction <= 1:
        raise ValueError("central_fraction must be within (0, 1]")
    with name_scope(None, "central_crop", [image]):
        image = as_image(image)
        *_, height, width, _ = sizes_of(image)
        sizes = (math.cast(size, dtypes.float64) for size in (height, width))
        top, left = (
            math.cast((size - size * central_fraction) / 2, dtypes.int32) for size in sizes
        )
        return crop_to_bounding_box(image, top, left, height - 2 * top, width - 2 * left)


def random_crop(value: Any, size: Any, seed: int | None = None, name: str | None = None) -> Tensor:
    with name_scope(name, "random_crop", [value, size]) as scope:
        value, size = (
            convert_to_tensor(value, name="value"),
            convert_to_tensor(size, dtypes.int32, "size"),
        )
        shape = arrays.shape(value)
        noise = random.uniform(
            arrays.shape(shape), maxval=dtypes.int32.max, dtype=dtypes.int32, seed=seed
        )
        # A crop that is too large starts at zero, where the slice refuses it.
        return arrays.slice(value, noise % math.maximum(shape - size + 1, 1), size, name=scope)


def extract_patches(
    images: Any, sizes: Any, strides: Any, rates: Any, padding: str, name: str | None = None
) -> Tensor:
    return pooling.ExtractImagePatches(
        images,
        ksizes=list(sizes),
        strides=list(strides),
        rates=list(rates),
        padding=padding,
        name=name,
    )


def extract_image_patches(
    images: Any,
    ksizes: Any = None,
    strides: Any = None,
    rates: Any = None,
    padding: str = "",
    name: str | None = None,
    sizes: Any = None,
) -> Tensor:
    return extract_patches(
        images, either(sizes=sizes, ksizes=ksizes), strides, rates, padding, name
    )


def extract_volume_patches(
    input: Any, ksizes: Any, strides: Any, padding: str, name: str | None = None
) -> Tensor:
    return pooling.ExtractVolumePatches(
        input, ksizes=list(ksizes), strides=list(strides), padding=padding, name=name
    )


resize_image_with_crop_or_pad = resize_with_crop_or_pad
transpose_image = transpose
