"""Xception."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

from graphc.tf.keras import layers
from graphc.tf.keras.applications import assembly, imagenet_utils

decode_predictions = imagenet_utils.decode_predictions
preprocess_input = functools.partial(imagenet_utils.preprocess_input, mode="tf")


def _relu(x: Any, name: str) -> Any:
    return layers.Activation("relu", name=f"{name}_act")(x)


def _separable(x: Any, name: str, width: int) -> Any:
    x = layers.SeparableConv2D(width, 3, padding="same", use_bias=False, name=name)(x)
    return assembly.normalized(x, f"{name}_bn")


def _block(x: Any, block: int, widths: Sequence[int]) -> Any:
    """One of two convolutions halves the image, and one of three keeps it."""
    shortcut, halves = x, len(widths) == 2
    if halves:
        shortcut = assembly.normalized(layers.Conv2D(widths[-1], 1, 2, "same", use_bias=False)(x))
    for number, width in enumerate(widths, 1):
        name = f"block{block}_sepconv{number}"
        x = _separable(x if (block, number) == (2, 1) else _relu(x, name), name, width)
    if halves:
        x = layers.MaxPooling2D(3, 2, "same", name=f"block{block}_pool")(x)
    return layers.add([x, shortcut])


def _body(x: Any) -> Any:
    for name, width, stride in [("block1_conv1", 32, 2), ("block1_conv2", 64, 1)]:
        x = layers.Conv2D(width, 3, stride, use_bias=False, name=name)(x)
        x = _relu(assembly.normalized(x, f"{name}_bn"), name)
    table = [[128, 128], [256, 256], [728, 728], *[[728] * 3] * 8, [728, 1024]]
    for block, widths in enumerate(table, 2):
        x = _block(x, block, widths)
    for name, width in [("block14_sepconv1", 1536), ("block14_sepconv2", 2048)]:
        x = _relu(_separable(x, name, width), name)
    return x


Xception = assembly.Design(
    "xception",
    _body,
    lambda x, classes: assembly.classified(x, classes, "predictions"),
    assembly.release(
        f"{assembly.RELEASES}/v0.4",
        "xception",
        "0a58e3b7378bc2990ea3b43d5981f1f6 b0042744bf5b25fce3cb969f33bebb97",
    ),
    size=299,
    least_size=71,
).model
