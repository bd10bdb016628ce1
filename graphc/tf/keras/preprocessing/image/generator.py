"""`ImageDataGenerator`. It draws from NumPy's global generator in Keras's order, so seeds carry over."""

from __future__ import annotations

import dataclasses
from typing import Any

import numpy as np

from graphc.tf import logging
from graphc.tf.keras.backend.settings import floatx, resolve_data_format
from graphc.tf.keras.preprocessing.image import files, iterators, transforms
from graphc.tf.keras.preprocessing.image.transforms import around_zero

_EPSILON = 1e-6


def _shift(reach: Any, size: int) -> float:
    """A float bounds the shift, and an integer or a list gives choices. Below 1 they are shares."""
    if not np.any(reach):
        return 0
    is_bound = isinstance(reach, float | np.floating)
    shift = around_zero(reach) if is_bound else np.random.choice(reach) * np.random.choice([-1, 1])
    return shift * size if np.max(reach) < 1 else shift


@dataclasses.dataclass(eq=False)
class ImageDataGenerator:
    featurewise_center: bool = False
    samplewise_center: bool = False
    featurewise_std_normalization: bool = False
    samplewise_std_normalization: bool = False
    zca_whitening: bool = False
    zca_epsilon: float = 1e-6
    rotation_range: float = 0
    width_shift_range: Any = 0.0
    height_shift_range: Any = 0.0
    brightness_range: Any = None
    shear_range: float = 0.0
    zoom_range: Any = 0.0
    channel_shift_range: float = 0.0
    fill_mode: str = "nearest"
    cval: float = 0.0
    horizontal_flip: bool = False
    vertical_flip: bool = False
    rescale: float | None = None
    preprocessing_function: Any = None
    data_format: Any = None
    validation_split: float = 0.0
    dtype: Any = None

    def __post_init__(self) -> None:
        self.data_format, self.dtype = resolve_data_format(self.data_format), self.dtype or floatx()
        self.channel_axis = files.channel_axis(self.data_format) + 1
        self.row_axis, self.col_axis = (axis for axis in (1, 2, 3) if axis != self.channel_axis)
        if not 0 <= self.validation_split < 1:
            raise ValueError(f"validation_split must lie between 0 and 1: {self.validation_split}")
        if np.ndim(self.zoom_range) == 0:
            self.zoom_range = [1 - self.zoom_range, 1 + self.zoom_range]
        for name in ("zoom_range", "brightness_range"):
            if (bounds := getattr(self, name)) is not None and np.shape(bounds) != (2,):
                raise ValueError(f"{name} must be two numbers, not {bounds}")
        self.featurewise_center |= self.zca_whitening or self.featurewise_std_normalization
        self.featurewise_std_normalization &= not self.zca_whitening
        self.samplewise_center |= self.samplewise_std_normalization
        self.mean: Any = None
        self.std: Any = None
        self.principal_components: Any = None

    def flow(
        self,
        x: Any,
        y: Any = None,
        batch_size: int = 32,
        shuffle: bool = True,
        sample_weight: Any = None,
        seed: int | None = None,
        save_to_dir: Any = None,
        save_prefix: str = "",
        save_format: str = "png",
        subset: str | None = None,
    ) -> iterators.NumpyArrayIterator:
        return iterators.NumpyArrayIterator(**self._passed_on(locals()))

    def flow_from_directory(
        self,
        directory: Any,
        target_size: Any = (256, 256),
        color_mode: str = "rgb",
        classes: Any = None,
        class_mode: str | None = "categorical",
        batch_size: int = 32,
        shuffle: bool = True,
        seed: int | None = None,
        save_to_dir: Any = None,
        save_prefix: str = "",
        save_format: str = "png",
        follow_links: bool = False,
        subset: str | None = None,
        interpolation: str = "nearest",
    ) -> iterators.DirectoryIterator:
        return iterators.DirectoryIterator(**self._passed_on(locals()))

    def flow_from_dataframe(
        self,
        dataframe: Any,
        directory: Any = None,
        x_col: Any = "filename",
        y_col: Any = "class",
        weight_col: Any = None,
        target_size: Any = (256, 256),
        color_mode: str = "rgb",
        classes: Any = None,
        class_mode: str | None = "categorical",
        batch_size: int = 32,
        shuffle: bool = True,
        seed: int | None = None,
        save_to_dir: Any = None,
        save_prefix: str = "",
        save_format: str = "png",
        subset: str | None = None,
        interpolation: str = "nearest",
        validate_filenames: bool = True,
    ) -> iterators.DataFrameIterator:
        return iterators.DataFrameIterator(**self._passed_on(locals()))

    def _passed_on(self, arguments: dict[str, Any]) -> dict[str, Any]:
        own = {"image_data_generator": self, "data_format": self.data_format, "dtype": self.dtype}
        return {key: x for key, x in arguments.items() if key != "self"} | own

    def standardize(self, x: Any) -> Any:
        """In place, as far as it can be: programs count on that."""
        x = self.preprocessing_function(x) if self.preprocessing_function else x
        if self.rescale:
            x *= self.rescale
        if self.samplewise_center:
            x -= x.mean()
        if self.samplewise_std_normalization:
            x /= x.std() + _EPSILON
        if self.featurewise_center and self.mean is None:
            logging.warning("This ImageDataGenerator needs `fit` before it can normalise features.")
        elif self.featurewise_center:
            x -= self.mean
        if self.featurewise_std_normalization and self.std is not None:
            x /= self.std + _EPSILON
        if self.zca_whitening and (whitening := self.principal_components) is not None:
            x = (x.reshape(-1, len(whitening)) @ whitening).reshape(x.shape)
        return x

    def get_random_transform(self, img_shape: Any, seed: int | None = None) -> dict[str, Any]:
        if seed is not None:
            np.random.seed(seed)
        tint, light = self.channel_shift_range, self.brightness_range
        return {
            "theta": self.rotation_range and around_zero(self.rotation_range),
            "tx": _shift(self.height_shift_range, img_shape[self.row_axis - 1]),
            "ty": _shift(self.width_shift_range, img_shape[self.col_axis - 1]),
            "shear": self.shear_range and around_zero(self.shear_range),
            **transforms.zooms(self.zoom_range),
            "flip_horizontal": np.random.random() < 0.5 and self.horizontal_flip,
            "flip_vertical": np.random.random() < 0.5 and self.vertical_flip,
            "channel_shift_intensity": around_zero(tint) if tint else None,
            "brightness": None if light is None else np.random.uniform(*light),
        }

    def apply_transform(self, x: Any, transform_parameters: dict[str, Any]) -> Any:
        given = transform_parameters
        warp = {
            key: given[key] for key in ("theta", "tx", "ty", "shear", "zx", "zy") if key in given
        }
        axes = {key: getattr(self, key) - 1 for key in ("row_axis", "col_axis", "channel_axis")}
        x = transforms.apply_affine_transform(
            x, **warp, **axes, fill_mode=self.fill_mode, cval=self.cval
        )
        if given.get("channel_shift_intensity") is not None:
            x = transforms.apply_channel_shift(x, given["channel_shift_intensity"])
        flips = {"flip_horizontal": axes["col_axis"], "flip_vertical": axes["row_axis"]}
        x = np.flip(x, tuple(axis for key, axis in flips.items() if given.get(key)))
        if given.get("brightness") is not None:
            x = transforms.apply_brightness_shift(x, given["brightness"], self.data_format)
        return x

    def random_transform(self, x: Any, seed: int | None = None) -> Any:
        return self.apply_transform(x, self.get_random_transform(x.shape, seed))

    def fit(self, x: Any, augment: bool = False, rounds: int = 1, seed: int | None = None) -> None:
        """Find the statistics that `standardize` uses."""
        x = iterators.as_images(x, self.dtype) * (self.rescale or 1)
        if seed is not None:
            np.random.seed(seed)
        if augment:
            x = np.array([self.random_transform(y) for _ in range(rounds) for y in x], self.dtype)
        pixels = (0, self.row_axis, self.col_axis)
        if self.featurewise_center:
            self.mean = x.mean(pixels, keepdims=True)[0]
            x -= self.mean
        if self.featurewise_std_normalization:
            self.std = x.std(pixels, keepdims=True)[0]
        if self.zca_whitening:
            flat = x.reshape(len(x), -1)
            directions, variances, _ = np.linalg.svd(flat.T @ flat / len(flat), hermitian=True)
            self.principal_components = (
                directions / np.sqrt(variances + self.zca_epsilon) @ directions.T
            )
