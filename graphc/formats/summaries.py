"""The values that TensorBoard shows, as serialized Summary messages."""

from __future__ import annotations

import functools
import io
import sys
import wave
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError
from tensorboard.compat.proto.summary_pb2 import Summary, SummaryMetadata

from graphc import ir

__all__ = ["Summary", "SummaryMetadata"]


def _serialized(values: Iterable[dict[str, Any]]) -> bytes:
    return bytes(Summary(value=values).SerializeToString())


def scalars(tags: Sequence[str], values: Sequence[float]) -> bytes:
    summary = Summary()
    for tag, value in zip(tags, values, strict=True):
        summary.value.add(tag=tag, simple_value=value)
    return bytes(summary.SerializeToString())


@functools.cache
def _bucket_limits() -> ir.Array:
    """Each is a tenth more than the last, from 1e-12 to 1e20, on both sides of zero."""
    limits = [1e-12]
    while limits[-1] < 1e20:
        limits.append(limits[-1] * 1.1)
    limits[-1] = sys.float_info.max
    return np.array([*(-x for x in reversed(limits)), 0, *limits])


def histogram(tag: str, values: ir.Array) -> bytes:
    sortable = values if values.dtype.itemsize > 2 else values.astype(np.float32)
    ordered, limits = np.sort(sortable, axis=None).astype(np.float64), _bucket_limits()
    low, high = ordered[[0, -1]] if ordered.size else (limits[-1], limits[0])
    if not np.isfinite([low, high]).all():
        raise ValueError(
            f"{'Nan' if np.isnan(high) else 'Infinity'} in summary histogram for: {tag}"
        )
    counts = np.diff(ordered.searchsorted(limits[:-1]), prepend=0, append=ordered.size)
    # A run of empty buckets is written as its last.
    kept = (counts > 0) | np.append(counts[1:] > 0, True)
    fields = {"min": low, "max": high, "num": ordered.size, "sum": ordered.sum()}
    fields["sum_squares"] = np.einsum("i,i", ordered, ordered)
    fields |= {"bucket_limit": limits[kept].tolist(), "bucket": counts[kept].tolist()}
    return _serialized([{"tag": tag, "histo": fields}])


def _numbered(tag: str, kind: str, limit: int, items: Iterable[dict[str, Any]]) -> bytes:
    return _serialized(
        {"tag": f"{tag}/{kind}/{at}" if limit > 1 else f"{tag}/{kind}", kind: fields}
        for at, fields in enumerate(items)
    )


def _pixels(image: ir.Array, bad_color: ir.Array) -> ir.Array:
    """Floats are scaled to fill a byte, with zero at 128 if some are negative."""
    if image.dtype == np.uint8:
        return image
    image = image.astype(np.float32)
    is_good = np.isfinite(image).all(-1, keepdims=True)
    image = np.where(is_good, image, 0)
    top, offset = (127, 128) if image.min() < 0 else (255, 0)
    largest = np.abs(image).max()
    scaled = image * (top / largest if largest >= 1e-6 else 0) + offset
    return np.where(is_good, scaled, bad_color[: image.shape[-1]]).astype(np.uint8)


def images(tag: str, batch: ir.Array, limit: int, bad_color: ir.Array) -> bytes:
    from graphc.formats.images import encode

    _, height, width, depth = batch.shape
    if depth not in (1, 3, 4) or not height * width:
        raise ValueError(
            f"images must be [count, height, width, 1, 3 or 4], not {list(batch.shape)}"
        )
    fields = {"height": height, "width": width, "colorspace": depth}
    encoded = (encode(_pixels(image, bad_color)) for image in batch)
    return _numbered(tag, "image", limit, ({**fields, "encoded_image_string": x} for x in encoded))


def _clip(samples: ir.Array, rate: float) -> dict[str, Any]:
    frames, channels = samples.shape
    scaled = np.nan_to_num(samples).clip(-1, 1) * 2.0**15
    buffer = io.BytesIO()
    with wave.open(buffer, "wb") as file:
        file.setparams((channels, 2, max(round(rate), 1), frames, "NONE", ""))
        rounded = np.trunc(scaled + np.copysign(0.5, scaled))
        file.writeframes(rounded.clip(max=2**15 - 1).astype(np.int16).tobytes())
    fields = {"sample_rate": rate, "num_channels": channels, "length_frames": frames}
    return {**fields, "encoded_audio_string": buffer.getvalue(), "content_type": "audio/wav"}


def audio(tag: str, batch: ir.Array, limit: int, rate: float) -> bytes:
    clips = np.atleast_3d(batch)
    if not 0 < rate < 2**24 or batch.ndim not in (2, 3) or not 0 < clips.shape[2] < 2**6:
        raise ValueError(
            "audio must be [count, frames] or [count, frames, channels] at a positive rate, "
            f"not {list(batch.shape)} at {rate}"
        )
    return _numbered(tag, "audio", limit, (_clip(samples, rate) for samples in clips))


def _parsed(kind: Any, data: bytes) -> Any:
    try:
        return kind.FromString(data)
    except DecodeError:
        raise ValueError(f"{data[:40]!r} is not a serialized {kind.__name__}") from None


def tensor(tag: str, proto: Any, metadata: bytes) -> bytes:
    value = {"tag": tag, "tensor": proto, "metadata": _parsed(SummaryMetadata, metadata)}
    return _serialized([value])


def merge(summaries: Iterable[bytes]) -> bytes:
    """Messages join as their bytes do."""
    merged, seen = b"".join(summaries), set()
    for value in _parsed(Summary, merged).value:
        if value.tag and value.tag in seen:
            raise ValueError(f"Duplicate tag {value.tag} found in summary inputs")
        seen.add(value.tag)
    return merged
