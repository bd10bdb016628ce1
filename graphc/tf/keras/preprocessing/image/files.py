"""Between files, Pillow's images and arrays."""

from __future__ import annotations

import io
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from graphc.formats import files
from graphc.tf.keras.backend.settings import floatx, one_of, resolve_data_format

MODES = {"grayscale": "L", "rgb": "RGB", "rgba": "RGBA"}


def channel_axis(data_format: str | None) -> int:
    """Of one image."""
    return 0 if resolve_data_format(data_format) == "channels_first" else 2


def load_img(
    path: Any,
    grayscale: bool = False,
    color_mode: str = "rgb",
    target_size: Any = None,
    interpolation: str = "nearest",
) -> Any:
    mode = MODES[one_of("color_mode", "grayscale" if grayscale else color_mode, *MODES)]
    method = one_of("interpolation", interpolation, *(x.name.lower() for x in Image.Resampling))
    with Image.open(path) as stored:
        is_deep_gray = mode == "L" and stored.mode in ("I", "I;16")
        image = stored.copy() if is_deep_gray else stored.convert(mode)
    size = image.size if target_size is None else (target_size[1], target_size[0])
    return image.resize(size, Image.Resampling[method.upper()])


def img_to_array(img: Any, data_format: str | None = None, dtype: Any = None) -> Any:
    x = np.array(img, dtype or floatx())
    if x.ndim not in (2, 3):
        raise ValueError(f"An image has two or three axes, not the shape {x.shape}")
    return np.moveaxis(np.atleast_3d(x), 2, channel_axis(data_format))


def array_to_img(
    x: Any, data_format: str | None = None, scale: bool = True, dtype: Any = None
) -> Any:
    """With `scale`, the values are stretched to fill 0 to 255."""
    x, axis = np.asarray(x, dtype or floatx()), channel_axis(data_format)
    if x.ndim != 3 or x.shape[axis] not in (1, 3, 4):
        raise ValueError(f"An image has three axes and 1, 3 or 4 channels, not the shape {x.shape}")
    x = np.moveaxis(x, axis, 2)
    if scale:
        x = (x - x.min()) / (np.ptp(x) or 1) * 255
    if x.shape[2] == 1:
        return Image.fromarray(x[..., 0].astype(np.int32 if x.max() > 255 else np.uint8))
    return Image.fromarray(x.astype(np.uint8))


def save_img(
    path: Any,
    x: Any,
    data_format: str | None = None,
    file_format: str | None = None,
    scale: bool = True,
    **kwargs: Any,
) -> None:
    image = array_to_img(x, data_format, scale)
    suffix = (f".{file_format}" if file_format else Path(path).suffix).lower()
    kind = Image.registered_extensions().get(suffix, suffix[1:])
    image = image.convert("RGB") if (kind, image.mode) == ("JPEG", "RGBA") else image
    if isinstance(path, io.IOBase):
        image.save(path, kind, **kwargs)
    else:
        with files.replacing(path) as file:
            image.save(file, kind, **kwargs)
