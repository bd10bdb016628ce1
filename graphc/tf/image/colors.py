"""Pixel types, colour spaces and adjustments. Floats run from 0 to 1, and integers to their maximum."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from graphc.graph import dtypes
from graphc.graph.conversion import convert_to_tensor
from graphc.graph.graph import name_scope
from graphc.graph.tensor import Tensor
from graphc.ops.nn import color
from graphc.tf import arrays, basic, math, random

__all__ = [
    "adjust_brightness",
    "adjust_contrast",
    "adjust_gamma",
    "adjust_hue",
    "adjust_saturation",
    "convert_image_dtype",
    "grayscale_to_rgb",
    "hsv_to_rgb",
    "per_image_standardization",
    "psnr",
    "random_brightness",
    "random_contrast",
    "random_hue",
    "random_saturation",
    "rgb_to_grayscale",
    "rgb_to_hsv",
    "total_variation",
]

# ITU-R BT.601, to the digits that TensorFlow uses.
_LUMA = (0.2989, 0.5870, 0.1140)
_IMAGE_AXES = [-3, -2, -1]


def convert_image_dtype(
    image: Any, dtype: Any, saturate: bool = False, name: str | None = None
) -> Tensor:
    image, dtype = convert_to_tensor(image, name="image"), dtypes.as_dtype(dtype).base_dtype
    source = image.dtype.base_dtype
    if not all(x.is_floating or x.is_integer for x in (source, dtype)):
        raise TypeError(
            f"images are floats or integers: cannot convert {source.name} to {dtype.name}"
        )
    if dtype == source:
        return basic.identity(image, name)
    cast = math.saturate_cast if saturate else math.cast
    with name_scope(name, "convert_image", [image]) as scope:
        if dtype.is_floating:
            result = math.cast(image, dtype, name=scope if source.is_floating else None)
            return (
                result if source.is_floating else math.multiply(result, 1 / source.max, name=scope)
            )
        if source.is_floating:
            return cast(image * (dtype.max + 0.5), dtype, name=scope)
        if source.max > dtype.max:
            return cast(image // ((source.max + 1) // (dtype.max + 1)), dtype, name=scope)
        return math.multiply(cast(image, dtype), (dtype.max + 1) // (source.max + 1), name=scope)


def _as_floats(
    function: Callable[[Tensor], Tensor], image: Any, name: str, saturate: bool = True
) -> Tensor:
    """Apply `function` to the image as floats, and return to the image's dtype."""
    with name_scope(name, values=[image]):
        image = convert_to_tensor(image, name="image")
        floats = image if image.dtype.is_floating else convert_image_dtype(image, dtypes.float32)
        return convert_image_dtype(function(floats), image.dtype, saturate)


def adjust_brightness(image: Any, delta: Any) -> Tensor:
    return _as_floats(lambda x: x + math.cast(delta, x.dtype), image, "adjust_brightness")


def adjust_contrast(images: Any, contrast_factor: Any) -> Tensor:
    return _as_floats(
        lambda x: color.AdjustContrastv2(x, contrast_factor), images, "adjust_contrast"
    )


def adjust_gamma(image: Any, gamma: Any = 1, gain: Any = 1) -> Tensor:
    if isinstance(gamma, int | float) and gamma < 0:
        raise ValueError("Gamma should be a non-negative real number.")
    return _as_floats(lambda x: x**gamma * gain, image, "adjust_gamma")


def adjust_hue(image: Any, delta: Any, name: str | None = None) -> Tensor:
    return _as_floats(lambda x: color.AdjustHue(x, delta), image, name or "adjust_hue")


def adjust_saturation(image: Any, saturation_factor: Any, name: str | None = None) -> Tensor:
    name = name or "adjust_saturation"
    return _as_floats(lambda x: color.AdjustSaturation(x, saturation_factor), image, name)


def _either_way(limit: float, seed: int | None) -> Tensor:
    if limit < 0:
        raise ValueError("max_delta must be non-negative.")
    return random.uniform([], -limit, limit, seed=seed)


def _factor(lower: float, upper: float, seed: int | None) -> Tensor:
    if not 0 <= lower < upper:
        raise ValueError("lower must be non-negative, and upper must be > lower.")
    return random.uniform([], lower, upper, seed=seed)


def random_brightness(image: Any, max_delta: float, seed: int | None = None) -> Tensor:
    return adjust_brightness(image, _either_way(max_delta, seed))


def random_hue(image: Any, max_delta: float, seed: int | None = None) -> Tensor:
    if max_delta > 0.5:
        raise ValueError("max_delta must be <= 0.5.")
    return adjust_hue(image, _either_way(max_delta, seed))


def random_contrast(image: Any, lower: float, upper: float, seed: int | None = None) -> Tensor:
    return adjust_contrast(image, _factor(lower, upper, seed))


def random_saturation(image: Any, lower: float, upper: float, seed: int | None = None) -> Tensor:
    return adjust_saturation(image, _factor(lower, upper, seed))


def rgb_to_hsv(images: Any, name: str | None = None) -> Tensor:
    return color.RGBToHSV(images, name=name)


def hsv_to_rgb(images: Any, name: str | None = None) -> Tensor:
    return color.HSVToRGB(images, name=name)


def rgb_to_grayscale(images: Any, name: str | None = None) -> Tensor:
    def luma(x: Tensor) -> Tensor:
        channels = arrays.unstack(x, 3, axis=-1)
        return arrays.expand_dims(
            math.add_n([c * weight for c, weight in zip(channels, _LUMA, strict=True)]), -1
        )

    return _as_floats(luma, images, name or "rgb_to_grayscale")


def grayscale_to_rgb(images: Any, name: str | None = None) -> Tensor:
    with name_scope(name, "grayscale_to_rgb", [images]) as scope:
        return arrays.stack([arrays.squeeze(images, [-1])] * 3, -1, name=scope)


def per_image_standardization(image: Any) -> Tensor:
    """Integers are standardised as they are, and give float32."""
    with name_scope(None, "per_image_standardization", [image]) as scope:
        image = convert_to_tensor(image, name="image")
        image.shape.with_rank_at_least(3)
        x = image if image.dtype.is_floating else math.cast(image, dtypes.float32)
        centred = x - math.reduce_mean(x, _IMAGE_AXES, keepdims=True)
        variance = math.reduce_mean(centred * centred, _IMAGE_AXES, keepdims=True)
        least = math.cast(1 / math.reduce_prod(arrays.shape(x)[-3:]), x.dtype)
        return math.multiply(centred, math.rsqrt(math.maximum(variance, least)), name=scope)


def total_variation(images: Any, name: str | None = None) -> Tensor:
    with name_scope(name, "total_variation", [images]):
        x = convert_to_tensor(images, name="images")
        down, across = x[..., 1:, :, :] - x[..., :-1, :, :], x[..., 1:, :] - x[..., :-1, :]
        return math.reduce_sum(abs(down), _IMAGE_AXES) + math.reduce_sum(abs(across), _IMAGE_AXES)


def psnr(a: Any, b: Any, max_val: Any, name: str | None = None) -> Tensor:
    with name_scope(name, "PSNR", [a, b]):
        a = convert_to_tensor(a, name="a")
        a, b, peak = (
            convert_image_dtype(x, dtypes.float32) for x in (a, b, math.cast(max_val, a.dtype))
        )
        error = math.reduce_mean(math.squared_difference(a, b), _IMAGE_AXES)
        return math.log(peak * peak / error) * float(10 / np.log(10))
