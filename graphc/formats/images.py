"""JPEG, PNG, GIF and BMP files as arrays of [height, width, channels]. Bad data is a ValueError."""

from __future__ import annotations

import contextlib
import io
from collections.abc import Iterator
from typing import Any

import numpy as np
import simplejpeg
from PIL import Image, ImageSequence, UnidentifiedImageError

from graphc.ir import U8, Array
from graphc.runtime.buffers import pooled_empty

_MODES = {1: "L", 2: "LA", 3: "RGB", 4: "RGBA"}
_PNG_BIT_DEPTH, _PNG_COLOR_TYPE = 24, 25  # Offsets in the file.


@contextlib.contextmanager
def _opened(data: bytes) -> Iterator[Any]:
    try:
        with Image.open(io.BytesIO(data), formats=["JPEG", "PNG", "GIF", "BMP"]) as image:
            image.decodermaxblock = max(len(data), 1)
            yield image
    except UnidentifiedImageError:
        raise ValueError(
            f"Expected an image (JPEG, PNG, GIF or BMP), got {len(data)} bytes that start {data[:16]!r}"
        ) from None
    except (OSError, SyntaxError, EOFError, Image.DecompressionBombError) as error:
        raise ValueError(f"Invalid image data, size {len(data)}: {error}") from None


def _as_image(pixels: Array) -> Any:
    return Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)


def _own_channels(image: Any, data: bytes) -> int:
    is_gray = data[_PNG_COLOR_TYPE] in (0, 4) if image.format == "PNG" else image.mode in ("1", "L")
    return (1 if is_gray else 3) + bool(image.format != "GIF" and image.has_transparency_data)


def shape(data: bytes) -> tuple[int, int, int]:
    with _opened(data) as image:
        return image.height, image.width, _own_channels(image, data)


def _jpeg_pixels(
    image: Any, data: bytes, gray: bool, ratio: int, smooth: bool, fast: bool
) -> Array:
    """Pillow cannot choose the transform and the interpolation apart, and simplejpeg can."""
    space = "GRAY" if gray else "CMYK" if image.mode == "CMYK" else "RGB"
    height, width = -(-image.height // ratio), -(-image.width // ratio)

    def read(strict: bool = True) -> Array:
        pixels: Array = simplejpeg.decode_jpeg(
            data, space, fast, not smooth, height, width, ratio, strict=strict
        )
        if space != "CMYK":
            return pixels
        light = pixels if "adobe" in image.info else ~pixels  # Adobe stores inks inverted.
        return (light[..., :3].astype(np.uint16) * light[..., 3:] // 255).astype(np.uint8)

    with contextlib.suppress(ValueError):
        return read()
    # Like TensorFlow, pillow refuses a truncated file and passes lesser flaws.
    mode = "L" if gray else "RGB"
    image.draft(mode, (max(image.width // ratio, 1), max(image.height // ratio, 1)))
    image.decoderconfig = (image.decoderconfig[0], int(not smooth))
    tolerated = np.atleast_3d(np.asarray(image.convert(mode)))
    with contextlib.suppress(ValueError):  # It takes no flaw in the header.
        return read(strict=False)
    return tolerated


def _plain_jpeg(data: bytes, channels: int, smooth: bool, fast: bool) -> Array | None:
    """The usual file needs no pillow, which parses in Python and so holds up other threads."""
    with contextlib.suppress(ValueError, KeyError):
        height, width, own, _ = simplejpeg.decode_jpeg_header(data)
        channels = channels or (1 if own == "Gray" else 3)
        space = {1: "GRAY", 3: "RGB"}[channels]
        if own in ("Gray", "YCbCr") and height * width <= (Image.MAX_IMAGE_PIXELS or 0):
            pixels = pooled_empty((height, width, channels), U8)
            simplejpeg.decode_jpeg(data, space, fast, not smooth, buffer=pixels.reshape(-1))
            return pixels
    return None


def decode(
    data: bytes,
    channels: int = 0,
    wide: bool = False,
    ratio: int = 1,
    smooth: bool = True,
    fast: bool = True,
) -> Array:
    """The first frame, as uint16 if `wide`. No `channels` means the file's own.

    A JPEG is scaled down by `ratio`, its colours are interpolated if `smooth`, and its inverse
    transform is the less accurate one if `fast`.
    """
    if ratio == 1 and not wide and (plain := _plain_jpeg(data, channels, smooth, fast)) is not None:
        return plain
    with _opened(data) as image:
        channels = channels or _own_channels(image, data)
        if image.format in ("JPEG", "MPO"):
            pixels = _jpeg_pixels(image, data, channels < 3, ratio, smooth, fast)
            if pixels.shape[2] == channels and not wide:
                return pixels
            image = _as_image(pixels)
        if image.mode == "I;16":
            gray = np.asarray(image)
            planes = [gray] * (1 if channels < 3 else 3)
            planes += [np.full_like(gray, 0xFFFF)] * (channels - len(planes))
            pixels = np.stack(planes, -1)
            return pixels if wide else (pixels >> 8).astype(np.uint8)
        if wide and image.format == "PNG" and data[_PNG_BIT_DEPTH] == 16:
            raise ValueError("graphc decodes a PNG to 16 bits only if it is gray, with no alpha")
        if image.mode == "P":  # Pillow warns if a palette's transparency is dropped in one step.
            image = image.convert("RGBA")
        if image.mode != _MODES[channels]:
            image = image.convert(_MODES[channels])
        pixels = np.atleast_3d(np.asarray(image))
        return pixels.astype(np.uint16) * 0x101 if wide else pixels


def decode_frames(data: bytes) -> Array:
    """An animation as [frames, height, width, 3]."""
    with _opened(data) as image:
        return np.stack([np.asarray(x.convert("RGB")) for x in ImageSequence.Iterator(image)])


def encode(pixels: Array, format: str = "PNG", **options: Any) -> bytes:
    """`options` are pillow's."""
    if pixels.ndim != 3 or not pixels.size or pixels.shape[2] not in _MODES:
        raise ValueError(f"an image must be [height, width, 1 to 4], not {list(pixels.shape)}")
    if pixels.dtype != np.uint8 and pixels.shape[2] != 1:
        raise ValueError("graphc encodes a PNG of 16 bits only if it is gray, with no alpha")
    file = io.BytesIO()
    try:
        _as_image(pixels).save(file, format, **options)
    except OSError as error:
        raise ValueError(str(error)) from None
    return file.getvalue()
