"""Inception with factored convolutions."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from graphc.tf.keras import layers
from graphc.tf.keras.applications import assembly, imagenet_utils

decode_predictions = imagenet_utils.decode_predictions
preprocess_input = functools.partial(imagenet_utils.preprocess_input, mode="tf")
Step = Callable[[Any], Any]


def _conv(width: int, kernel: Any = 1, stride: int = 1, padding: str = "same") -> Step:
    def step(x: Any) -> Any:
        x = layers.Conv2D(width, kernel, stride, padding, use_bias=False)(x)
        return layers.Activation("relu")(assembly.normalized(x, scale=False))

    return step


def _halving(width: int | None = None) -> Step:
    return _conv(width, 3, 2, "valid") if width else lambda x: layers.MaxPooling2D(3, 2)(x)


def _averaged(width: int) -> list[Step]:
    return [lambda x: layers.AveragePooling2D(3, 1, "same")(x), _conv(width)]


def _through(x: Any, steps: list[Step]) -> Any:
    return functools.reduce(lambda x, step: step(x), steps, x)


def _mixed(name: str | None, *branches: list[Step]) -> Step:
    axis = assembly.channel_axis()
    return lambda x: layers.concatenate([_through(x, y) for y in branches], axis, name=name)


def _body(x: Any) -> Any:
    row, column = (1, 7), (7, 1)
    steps = [_halving(32), _conv(32, 3, 1, "valid"), _conv(64, 3), _halving()]
    steps += [_conv(80, 1, 1, "valid"), _conv(192, 3, 1, "valid"), _halving()]
    for number, width in enumerate((32, 64, 64)):
        five, threes = [_conv(48), _conv(64, 5)], [_conv(64), _conv(96, 3), _conv(96, 3)]
        steps += [_mixed(f"mixed{number}", [_conv(64)], five, threes, _averaged(width))]
    steps += [_mixed("mixed3", [_halving(384)], [*threes[:2], _halving(96)], [_halving()])]
    for number, width in enumerate((128, 160, 160, 192), 4):
        once = [_conv(width), _conv(width, row), _conv(192, column)]
        twice = [*(_conv(width, y) for y in (1, column, row, column)), _conv(192, row)]
        steps += [_mixed(f"mixed{number}", [_conv(192)], once, twice, _averaged(192))]
    steps += [_mixed("mixed8", [_conv(192), _halving(320)], [*once, _halving(192)], [_halving()])]
    both_ways = [_conv(384, (1, 3))], [_conv(384, (3, 1))]
    for number in range(2):
        short = [_conv(384), _mixed(f"mixed9_{number}", *both_ways)]
        long = [_conv(448), _conv(384, 3), _mixed(None, *both_ways)]
        steps += [_mixed(f"mixed{9 + number}", [_conv(320)], short, long, _averaged(192))]
    return _through(x, steps)


InceptionV3 = assembly.Design(
    "inception_v3",
    _body,
    lambda x, classes: assembly.classified(x, classes, "predictions"),
    assembly.release(
        f"{assembly.RELEASES}/v0.5",
        "inception_v3",
        "9a0d58056eeedaa3f26cb7ebd46da564 bcbd6486424b2319ff4ef7d526e38f63",
    ),
    size=299,
    least_size=75,
).model
