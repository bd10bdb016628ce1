"""What the networks share: their input, their pooling and their weights."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from graphc.tf.keras import layers, utils
from graphc.tf.keras.backend.settings import image_data_format, one_of
from graphc.tf.keras.engine.nodes import history_of
from graphc.tf.keras.engine.wiring import alone

RELEASES = "https://github.com/fchollet/deep-learning-models/releases/download"
LATER_RELEASES = "https://github.com/keras-team/keras-applications/releases/download"


def channel_axis() -> int:
    return 1 if image_data_format() == "channels_first" else 3


def sides_of(shape: Sequence[Any]) -> list[Any]:
    """The rows and columns of one image's shape."""
    return [size for axis, size in enumerate(shape, 1) if axis != channel_axis()]


def normalized(x: Any, name: str | None = None, **options: Any) -> Any:
    return layers.BatchNormalization(channel_axis(), name=name, **options)(x)


def classified(x: Any, classes: int, name: str, pool: str | None = "avg_pool") -> Any:
    pooled = layers.GlobalAveragePooling2D(name=pool)(x)
    return layers.Dense(classes, activation="softmax", name=name)(pooled)


@dataclasses.dataclass(frozen=True)
class Design:
    name: str
    body: Callable[[Any], Any]
    top: Callable[[Any, int], Any]
    # Gives the address of the published weights, with or without the top, and their MD5 hash.
    published: Callable[[bool], tuple[str, str | None]]
    size: int = 224
    least_size: int = 32
    pool_names: tuple[str | None, str | None] = (None, None)

    def _input_shape(self, given: Any, include_top: bool, is_published: bool) -> Any:
        usual: list[Any] = [self.size if include_top else None] * 2
        usual.insert(channel_axis() - 1, 3)
        shape = list(given or usual)
        sides = sides_of(shape)
        if len(shape) != 3 or any(x < self.least_size if x else include_top for x in sides):
            raise ValueError(
                f"{self.name} takes images of at least {self.least_size} pixels a side, whose size "
                f"is known if it has its top. input_shape is {given}."
            )
        if is_published and (shape != usual if include_top else shape[channel_axis() - 1] != 3):
            raise ValueError(f"{self.name}'s ImageNet weights are for {tuple(usual)}, not {given}.")
        return shape

    def model(
        self,
        include_top: bool = True,
        weights: Any = "imagenet",
        input_tensor: Any = None,
        input_shape: Any = None,
        pooling: str | None = None,
        classes: int = 1000,
    ) -> Any:
        """`weights` is "imagenet", a file, or None for random ones."""
        is_published = weights == "imagenet"
        if not (is_published or weights is None or Path(weights).exists()):
            raise ValueError(f'weights must be "imagenet", None or a file that exists: {weights!r}')
        if is_published and include_top and classes != 1000:
            raise ValueError(
                f"The top that was trained on ImageNet has 1000 classes, not {classes}."
            )
        shape = self._input_shape(input_shape, include_top, is_published)
        images = (
            input_tensor if history_of(input_tensor) else layers.Input(shape, tensor=input_tensor)
        )
        x = self.body(images)
        if include_top:
            x = self.top(x, classes)
        elif one_of("pooling", pooling, None, "none", "None", "avg", "max") == "avg":
            x = layers.GlobalAveragePooling2D(name=self.pool_names[0])(x)
        elif pooling == "max":
            x = layers.GlobalMaxPooling2D(name=self.pool_names[1])(x)
        model = layers.Model(alone(utils.get_source_inputs(images)), x, name=self.name)
        if is_published:
            address, checksum = self.published(include_top)
            weights = utils.get_file(
                Path(address).name, address, cache_subdir="models", file_hash=checksum
            )
        if weights is not None:
            model.load_weights(weights)
        return model


def release(folder: str, name: str, checksums: str) -> Callable[[bool], tuple[str, str]]:
    """Two files with the usual names. `checksums` has that of the one with the top first."""
    stem, (whole, topless) = (
        f"{folder}/{name}_weights_tf_dim_ordering_tf_kernels",
        checksums.split(),
    )
    return lambda has_top: (f"{stem}.h5", whole) if has_top else (f"{stem}_notop.h5", topless)
