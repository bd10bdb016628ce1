"""MobileNet."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from graphc.tf.keras import layers
from graphc.tf.keras.applications import assembly, imagenet_utils
from graphc.tf.keras.backend.settings import one_of

decode_predictions = imagenet_utils.decode_predictions
preprocess_input = functools.partial(imagenet_utils.preprocess_input, mode="tf")
_WIDTHS = (64, 128, 128, 256, 256, 512, 512, 512, 512, 512, 512, 1024, 1024)
_PUBLISHED = {0.25: "2_5", 0.5: "5_0", 0.75: "7_5", 1.0: "1_0"}


def sizes(
    shape: Any, include_top: bool, weights: Any, published: tuple[int, ...]
) -> tuple[int, Any]:
    """The side of the published weights that suit `shape`, and the one in the model's name."""
    rows, columns = assembly.sides_of(shape) if shape else [224 if include_top else None] * 2
    size = rows if rows == columns and rows in published else 224
    return size, size if weights == "imagenet" else rows


def _activated(x: Any, layer: Callable[..., Any], name: str, *args: Any, **kwargs: Any) -> Any:
    x = layer(*args, use_bias=False, name=name, **kwargs)(x)
    return layers.ReLU(6.0, name=f"{name}_relu")(assembly.normalized(x, f"{name}_bn"))


def MobileNet(
    input_shape: Any = None,
    alpha: float = 1.0,
    depth_multiplier: int = 1,
    dropout: float = 1e-3,
    include_top: bool = True,
    weights: Any = "imagenet",
    input_tensor: Any = None,
    pooling: str | None = None,
    classes: int = 1000,
) -> Any:
    def body(x: Any) -> Any:
        margins = (0, 1), (0, 1)
        x = layers.ZeroPadding2D(margins, name="conv1_pad")(x)
        x = _activated(x, layers.Conv2D, "conv1", int(32 * alpha), 3, 2)
        for block, width in enumerate(_WIDTHS, 1):
            window = (3, 2, "valid") if block in (2, 4, 6, 12) else (3, 1, "same")
            if "valid" in window:
                x = layers.ZeroPadding2D(margins, name=f"conv_pad_{block}")(x)
            x = _activated(x, layers.DepthwiseConv2D, f"conv_dw_{block}", *window, depth_multiplier)
            x = _activated(x, layers.Conv2D, f"conv_pw_{block}", int(width * alpha), 1, 1, "same")
        return x

    def top(x: Any, classes: int) -> Any:
        shape = [int(1024 * alpha) if axis == assembly.channel_axis() else 1 for axis in (1, 2, 3)]
        x = layers.Reshape(shape, name="reshape_1")(layers.GlobalAveragePooling2D()(x))
        x = layers.Dropout(dropout, name="dropout")(x)
        x = layers.Conv2D(classes, 1, padding="same", name="conv_preds")(x)
        x = layers.Reshape([classes], name="reshape_2")(x)
        return layers.Activation("softmax", name="act_softmax")(x)

    def published(has_top: bool) -> tuple[str, None]:
        one_of("With ImageNet's weights, depth_multiplier", depth_multiplier, 1)
        width = _PUBLISHED[one_of("With ImageNet's weights, alpha", alpha, *_PUBLISHED)]
        ending = "" if has_top else "_no_top"
        return f"{assembly.RELEASES}/v0.6/mobilenet_{width}_{size}_tf{ending}.h5", None

    size, named = sizes(input_shape, include_top, weights, (128, 160, 192, 224))
    design = assembly.Design(f"mobilenet_{alpha:.2f}_{named}", body, top, published, size)
    return design.model(include_top, weights, input_tensor, input_shape, pooling, classes)
