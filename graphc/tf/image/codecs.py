"""Images to and from the bytes of their files."""

from __future__ import annotations

from typing import Any

from graphc.graph import dtypes
from graphc.graph.conversion import convert_to_tensor
from graphc.graph.graph import name_scope
from graphc.graph.tensor import Tensor
from graphc.ops.host import images
from graphc.tf import arrays, control, math, random, strings
from graphc.tf.debugging import Assert
from graphc.tf.image.colors import convert_image_dtype

__all__ = [
    "adjust_jpeg_quality",
    "decode_and_crop_jpeg",
    "decode_bmp",
    "decode_gif",
    "decode_image",
    "decode_jpeg",
    "decode_png",
    "encode_jpeg",
    "encode_png",
    "extract_jpeg_shape",
    "is_jpeg",
    "random_jpeg_quality",
]


def decode_jpeg(
    contents: Any,
    channels: int = 0,
    ratio: int = 1,
    fancy_upscaling: bool = True,
    try_recover_truncated: bool = False,
    acceptable_fraction: float = 1,
    dct_method: str = "",
    name: str | None = None,
) -> Tensor:
    return images.DecodeJpeg(
        contents,
        channels=channels,
        ratio=ratio,
        fancy_upscaling=fancy_upscaling,
        try_recover_truncated=try_recover_truncated,
        acceptable_fraction=float(acceptable_fraction),
        dct_method=dct_method,
        name=name,
    )


def decode_and_crop_jpeg(contents: Any, crop_window: Any, *args: Any, **kwargs: Any) -> Tensor:
    """The window is [y, x, height, width]. Further arguments are those of `decode_jpeg`."""
    image = decode_jpeg(contents, *args, **kwargs)
    y, x, height, width = arrays.unstack(convert_to_tensor(crop_window, dtypes.int32), 4)
    cropped = arrays.slice(image, [y, x, 0], [height, width, -1])
    cropped.set_shape([None, None, image.shape[2]])
    return cropped


def decode_png(
    contents: Any, channels: int = 0, dtype: Any = dtypes.uint8, name: str | None = None
) -> Tensor:
    return images.DecodePng(contents, channels=channels, dtype=dtype, name=name)


def decode_bmp(contents: Any, channels: int = 0, name: str | None = None) -> Tensor:
    return images.DecodeBmp(contents, channels=channels, name=name)


def decode_gif(contents: Any, name: str | None = None) -> Tensor:
    return images.DecodeGif(contents, name=name)


def decode_image(
    contents: Any,
    channels: int | None = None,
    dtype: Any = dtypes.uint8,
    name: str | None = None,
    expand_animations: bool = True,
) -> Tensor:
    """Always [height, width, channels]. An animation that would need a fourth axis is refused."""
    with name_scope(name, "decode_image", [contents]):
        if expand_animations:
            message = "decode_image has one rank: give a GIF to decode_gif, or pass expand_animations=False"
            is_still = math.not_equal(strings.substr(contents, 0, 4), b"GIF8")
            contents = control.with_dependencies([Assert(is_still, [message])], contents)
        stored = dtypes.uint16 if dtypes.as_dtype(dtype) is dtypes.uint16 else dtypes.uint8
        return convert_image_dtype(decode_png(contents, channels or 0, stored), dtype)


def extract_jpeg_shape(
    contents: Any, output_type: Any = dtypes.int32, name: str | None = None
) -> Tensor:
    return images.ExtractJpegShape(contents, output_type=output_type, name=name)


def is_jpeg(contents: Any, name: str | None = None) -> Tensor:
    with name_scope(name, "is_jpeg", [contents]):
        return math.equal(strings.substr(contents, 0, 3), b"\xff\xd8\xff", name=name)


def encode_png(image: Any, compression: int = -1, name: str | None = None) -> Tensor:
    image = image if hasattr(image, "dtype") else convert_to_tensor(image, dtypes.uint8)
    return images.EncodePng(image, compression=compression, name=name)


def encode_jpeg(
    image: Any,
    format: str = "",
    quality: int = 95,
    progressive: bool = False,
    optimize_size: bool = False,
    chroma_downsampling: bool = True,
    density_unit: str = "in",
    x_density: int = 300,
    y_density: int = 300,
    xmp_metadata: str = "",
    name: str | None = None,
) -> Tensor:
    return images.EncodeJpeg(
        image,
        format=format,
        quality=quality,
        progressive=progressive,
        optimize_size=optimize_size,
        chroma_downsampling=chroma_downsampling,
        density_unit=density_unit,
        x_density=x_density,
        y_density=y_density,
        xmp_metadata=xmp_metadata,
        name=name,
    )


def adjust_jpeg_quality(image: Any, jpeg_quality: Any, name: str | None = None) -> Tensor:
    with name_scope(name, "adjust_jpeg_quality", [image]):
        image = convert_to_tensor(image, name="image")
        pixels = convert_image_dtype(image, dtypes.uint8, saturate=True)
        decoded = decode_jpeg(images.EncodeJpegVariableQuality(pixels, jpeg_quality))
        return convert_image_dtype(decoded, image.dtype, saturate=True)


def random_jpeg_quality(
    image: Any, min_jpeg_quality: int, max_jpeg_quality: int, seed: int | None = None
) -> Tensor:
    if not 0 <= min_jpeg_quality < max_jpeg_quality <= 100:
        raise ValueError("the range of qualities must lie between 0 and 100, and not be empty")
    quality = random.uniform([], min_jpeg_quality, max_jpeg_quality, dtypes.int32, seed)
    return adjust_jpeg_quality(image, quality)
