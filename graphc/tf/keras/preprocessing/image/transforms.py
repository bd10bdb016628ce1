"""Changes to one image. Angles are in degrees, and `x` runs down the rows."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from PIL import ImageEnhance

from graphc.runtime import extras
from graphc.tf.keras.preprocessing.image.files import array_to_img, img_to_array


def _shift(down: float, across: float) -> Any:
    return np.array([[1, 0, down], [0, 1, across], [0, 0, 1]])


def apply_affine_transform(
    x: Any,
    theta: float = 0,
    tx: float = 0,
    ty: float = 0,
    shear: float = 0,
    zx: float = 1,
    zy: float = 1,
    row_axis: int = 0,
    col_axis: int = 1,
    channel_axis: int = 2,
    fill_mode: str = "nearest",
    cval: float = 0.0,
    order: int = 1,
) -> Any:
    (sin, slant), (cos, squash) = (f(np.deg2rad([theta, shear])) for f in (np.sin, np.cos))
    turn = np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])
    matrix = turn @ _shift(tx, ty) @ [[zx, -slant * zy, 0], [0, squash * zy, 0], [0, 0, 1]]
    if (matrix == np.eye(3)).all():
        return x
    extras.require("scipy", "Rotating, shifting, shearing or zooming an image")
    from scipy import ndimage

    # Keras turns about this point, a pixel past the middle.
    centre = np.array([x.shape[row_axis], x.shape[col_axis]]) / 2 + 0.5
    matrix = _shift(*centre) @ matrix @ _shift(*-centre)
    planes = [
        ndimage.affine_transform(plane, matrix, order=order, mode=fill_mode, cval=cval)
        for plane in np.moveaxis(x, channel_axis, 0)
    ]
    return np.stack(planes, channel_axis)


def apply_channel_shift(x: Any, intensity: float, channel_axis: int = 0) -> Any:
    """Every channel moves alike, so their axis does not matter."""
    return np.clip(x + float(intensity), x.min(), x.max())


def apply_brightness_shift(x: Any, brightness: float, data_format: str = "channels_last") -> Any:
    """The result runs from 0 to 255, whatever the input does."""
    image = ImageEnhance.Brightness(array_to_img(x, data_format)).enhance(brightness)
    return img_to_array(image, data_format)


def around_zero(reach: float) -> float:
    return np.random.uniform(-reach, reach)


def zooms(bounds: Any) -> dict[str, float]:
    low, high = bounds
    zx, zy = (1, 1) if low == high == 1 else np.random.uniform(low, high, 2)
    return {"zx": zx, "zy": zy}


def _warped(
    draw: Callable[[int, int], dict[str, float]],
    x: Any,
    row_axis: int = 1,
    col_axis: int = 2,
    channel_axis: int = 0,
    fill_mode: str = "nearest",
    cval: float = 0.0,
    interpolation_order: int = 1,
) -> Any:
    """`draw` gives a transform, for an image's rows and columns."""
    axes = {"row_axis": row_axis, "col_axis": col_axis, "channel_axis": channel_axis}
    options: dict[str, Any] = draw(x.shape[row_axis], x.shape[col_axis]) | axes
    return apply_affine_transform(
        x, fill_mode=fill_mode, cval=cval, order=interpolation_order, **options
    )


def random_rotation(x: Any, rg: float, *args: Any, **kwargs: Any) -> Any:
    return _warped(lambda *_: {"theta": around_zero(rg)}, x, *args, **kwargs)


def random_shift(x: Any, wrg: float, hrg: float, *args: Any, **kwargs: Any) -> Any:
    def draw(rows: int, columns: int) -> dict[str, float]:
        return {"tx": around_zero(hrg) * rows, "ty": around_zero(wrg) * columns}

    return _warped(draw, x, *args, **kwargs)


def random_shear(x: Any, intensity: float, *args: Any, **kwargs: Any) -> Any:
    return _warped(lambda *_: {"shear": around_zero(intensity)}, x, *args, **kwargs)


def random_zoom(x: Any, zoom_range: Any, *args: Any, **kwargs: Any) -> Any:
    return _warped(lambda *_: zooms(zoom_range), x, *args, **kwargs)


def random_channel_shift(x: Any, intensity_range: float, channel_axis: int = 0) -> Any:
    return apply_channel_shift(x, around_zero(intensity_range))


def random_brightness(x: Any, brightness_range: Any) -> Any:
    return apply_brightness_shift(x, np.random.uniform(*brightness_range))
