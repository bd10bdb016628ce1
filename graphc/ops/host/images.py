"""Decoding and encoding image files. As in TensorFlow, each decoder accepts every format."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Sequence
from typing import Any

from graphc import ir
from graphc.graph.registry import INDICES, op
from graphc.ir import Size, Value
from graphc.ops.host.calls import as_bytes, call, map_elements

_PIXELS = frozenset({ir.U8, ir.U16})


def _codec(
    name: str,
    function: Callable[..., Any],
    operands: Sequence[Value],
    dtype: ir.DType,
    *shape: Size | None,
) -> Value:
    """Call `function` with `graphc.formats.images`, which loads pillow, and the operands."""

    def run(*arrays: ir.Array) -> list[Any]:
        images = importlib.import_module("graphc.formats.images")
        return [function(images, *(x if x.ndim else x.item() for x in arrays))]

    if operands[0].dtype == ir.STRING and operands[0].shape:
        raise ValueError(f"contents must be a scalar, not of shape {list(operands[0].shape)}")
    return call(name, run, operands, [(dtype, shape)])[0]


def _decode(contents: Value, channels: int, dtype: ir.DType = ir.U8, **options: Any) -> Value:
    if channels not in range(5):
        raise ValueError(f"channels must be from 0 to 4, not {channels}")

    def decode(images: Any, data: bytes) -> ir.Array:
        pixels: ir.Array = images.decode(data, channels, dtype == ir.U16, **options)
        return pixels

    return _codec("decode_image", decode, [contents], dtype, None, None, channels or None)


@op("DecodeJpeg", "string -> uint8", ranks={"contents": 0})
def DecodeJpeg(
    contents: Value,
    *,
    channels: int = 0,
    ratio: int = 1,
    fancy_upscaling: bool = True,
    try_recover_truncated: bool = False,
    acceptable_fraction: float = 1.0,
    dct_method: str = "",
) -> Value:
    if ratio not in (1, 2, 4, 8):
        raise ValueError(f"ratio must be 1, 2, 4, or 8, not {ratio}")
    if dct_method not in ("", "INTEGER_FAST", "INTEGER_ACCURATE"):
        raise ValueError(f"dct_method must be INTEGER_FAST or INTEGER_ACCURATE, not {dct_method!r}")
    if try_recover_truncated and acceptable_fraction < 1:
        raise NotImplementedError("graphc does not recover the start of a truncated JPEG")
    fast = dct_method != "INTEGER_ACCURATE"
    return _decode(contents, channels, ratio=ratio, smooth=fancy_upscaling, fast=fast)


@op("DecodePng", "string -> dtype", dtype=_PIXELS, ranks={"contents": 0})
def DecodePng(contents: Value, *, channels: int = 0, dtype: ir.DType = ir.U8) -> Value:
    return _decode(contents, channels, dtype)


@op("DecodeBmp", "string -> uint8", ranks={"contents": 0})
def DecodeBmp(contents: Value, *, channels: int = 0) -> Value:
    return _decode(contents, channels)


@op("DecodeImage", "string -> dtype", dtype=frozenset({ir.U8, ir.F32}), ranks={"contents": 0})
def DecodeImage(
    contents: Value, *, channels: int = 0, dtype: ir.DType = ir.U8, expand_animations: bool = True
) -> Value:
    """Its rank is always 3, so it takes a GIF only for its first frame."""
    if expand_animations:
        is_gif = map_elements("is_gif", lambda x: x.startswith(b"GIF8"), [contents], ir.BOOL)
        ir.check(~is_gif, "decode_image takes a GIF only with expand_animations=False")
    if dtype == ir.U8:
        return _decode(contents, channels)
    return ir.convert(_decode(contents, channels, ir.U16), dtype) / 0xFFFF


@op("DecodeGif", "string -> uint8", ranks={"contents": 0})
def DecodeGif(contents: Value) -> Value:
    def decode(images: Any, data: bytes) -> Any:
        return images.decode_frames(data)

    return _codec("decode_gif", decode, [contents], ir.U8, None, None, None, 3)


@op("ExtractJpegShape", "string -> output_type", output_type=INDICES, ranks={"contents": 0})
def ExtractJpegShape(contents: Value, *, output_type: ir.DType = ir.I32) -> Value:
    return _codec("image_shape", lambda images, x: images.shape(x), [contents], output_type, 3)


@op("EncodePng", "T -> string", T=_PIXELS, ranks={"image": 3})
def EncodePng(image: Value, *, compression: int = -1) -> Value:
    def encode(images: Any, pixels: ir.Array) -> Any:
        return images.encode(pixels, "PNG", compress_level=compression)

    return _codec("encode_png", encode, [image], ir.STRING)


@op("EncodeJpeg", "uint8 -> string", ranks={"image": 3})
def EncodeJpeg(
    image: Value,
    *,
    format: str = "",
    quality: int = 95,
    progressive: bool = False,
    optimize_size: bool = False,
    chroma_downsampling: bool = True,
    density_unit: str = "in",
    x_density: int = 300,
    y_density: int = 300,
    xmp_metadata: str = "",
) -> Value:
    channels = {"": (1, 3), "grayscale": (1,), "rgb": (3,)}.get(format, ())
    per_inch = {"in": 1, "cm": 2.54}[density_unit]
    options = {
        "quality": quality,
        "progressive": progressive,
        "optimize": optimize_size,
        "subsampling": "4:2:0" if chroma_downsampling else "4:4:4",
        "dpi": (x_density * per_inch, y_density * per_inch),
        "xmp": as_bytes(xmp_metadata),
    }

    def encode(images: Any, pixels: ir.Array) -> Any:
        if pixels.shape[-1] not in channels:
            raise ValueError(f"the format {format!r} does not have {pixels.shape[-1]} channels")
        return images.encode(pixels, "JPEG", **options)

    return _codec("encode_jpeg", encode, [image], ir.STRING)


@op("EncodeJpegVariableQuality", "uint8, int32 -> string", ranks={"images": 3, "quality": 0})
def EncodeJpegVariableQuality(images: Value, quality: Value) -> Value:
    def encode(codec: Any, pixels: ir.Array, quality: int) -> Any:
        return codec.encode(pixels, "JPEG", quality=quality, subsampling="4:2:0")

    return _codec("encode_jpeg", encode, [images, quality], ir.STRING)
