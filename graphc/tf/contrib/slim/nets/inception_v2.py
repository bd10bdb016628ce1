"""Inception with batch normalisation."""

from __future__ import annotations

from typing import Any

from graphc.tf.contrib import layers
from graphc.tf.contrib.framework.scopes import Defaults
from graphc.tf.contrib.slim.nets import inception_parts as parts
from graphc.tf.contrib.slim.nets.inception_parts import EndPoints, Stage, conv, mixed, pool
from graphc.tf.variables import variable_scope

_STEM = "Conv2d_1a_7x7"


def _stem(x: Any, widths: parts.Widths) -> Any:
    options = {"depth_multiplier": min(widths(64) // 3, 8), "stride": 2, "padding": "SAME"}
    return layers.separable_conv2d(x, widths(64), 7, scope=_STEM, **options, **parts.spread(1.0))


def _narrowing(width: int) -> Stage:
    return conv("0a", width, 1, stddev=0.09)


def _block(tag: str, *widths: int, pooling: str = "Avg") -> Stage:
    return mixed(
        tag,
        [conv("0a", widths[0], 1)],
        [_narrowing(widths[1]), conv("0b", widths[2], 3)],
        [_narrowing(widths[3]), conv("0b", widths[4], 3), conv("0c", widths[4], 3)],
        [pool(pooling, "0a"), conv("0b", widths[5], 1, stddev=0.1)],
    )


def _halving(tag: str, *widths: int) -> Stage:
    return mixed(
        tag,
        [_narrowing(128), conv("1a", widths[0], 3, stride=2)],
        [_narrowing(widths[1]), conv("0b", widths[2], 3), conv("1a", widths[2], 3, stride=2)],
        [pool("Max", "1a", stride=2)],
    )


_NETWORK = parts.Network(
    "InceptionV2",
    [
        Stage(_STEM, _stem),
        pool("Max", "2a", stride=2),
        conv("2b", 64, 1, stddev=0.1),
        conv("2c", 192, 3),
        pool("Max", "3a", stride=2),
        _block("3b", 64, 64, 64, 64, 96, 32),
        _block("3c", 64, 64, 96, 64, 96, 64),
        _halving("4a", 160, 64, 96),
        _block("4b", 224, 64, 96, 96, 128, 128),
        _block("4c", 192, 96, 128, 96, 128, 128),
        _block("4d", 160, 128, 160, 128, 160, 96),
        _block("4e", 96, 128, 192, 160, 192, 96),
        _halving("5a", 192, 192, 256),
        _block("5b", 352, 192, 320, 160, 224, 128),
        _block("5c", 352, 192, 320, 192, 224, 128, pooling="Max"),
    ],
)


def inception_v2_base(
    inputs: Any,
    final_endpoint: str = "Mixed_5c",
    min_depth: int = 16,
    depth_multiplier: float = 1.0,
    scope: Any = None,
) -> tuple[Any, EndPoints]:
    return _NETWORK.base(inputs, final_endpoint, parts.widths(depth_multiplier, min_depth), scope)


def inception_v2(
    inputs: Any,
    num_classes: int = 1000,
    is_training: Any = True,
    dropout_keep_prob: Any = 0.8,
    min_depth: int = 16,
    depth_multiplier: float = 1.0,
    prediction_fn: Any = layers.softmax,
    spatial_squeeze: bool = True,
    reuse: Any = None,
    scope: Any = "InceptionV2",
) -> tuple[Any, EndPoints]:
    with _NETWORK.scope(inputs, scope, reuse, is_training) as own:
        x, end_points = inception_v2_base(inputs, "Mixed_5c", min_depth, depth_multiplier, own)
        with variable_scope("Logits"):
            x = layers.dropout(parts.pooled(x, 7), dropout_keep_prob, scope="Dropout_1b")
            x = parts.logits(x, num_classes, spatial_squeeze, "Conv2d_1c_1x1")
        return parts.predicted(x, end_points, prediction_fn)


vars(inception_v2)["default_image_size"] = 224


def inception_v2_arg_scope(
    weight_decay: float = 0.00004, batch_norm_var_collection: str = "moving_vars"
) -> Defaults:
    return parts.defaults(weight_decay, batch_norm_var_collection)
