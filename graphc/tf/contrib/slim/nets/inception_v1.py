"""GoogLeNet."""

from __future__ import annotations

from typing import Any

from graphc.tf.contrib import layers
from graphc.tf.contrib.framework.scopes import Defaults, arg_scope
from graphc.tf.contrib.slim.nets import inception_parts as parts
from graphc.tf.contrib.slim.nets.inception_parts import EndPoints, Stage, conv, mixed, pool
from graphc.tf.variables import variable_scope


def _block(tag: str, *widths: int, last_tag: str = "0b") -> Stage:
    return mixed(
        tag,
        [conv("0a", widths[0], 1)],
        [conv("0a", widths[1], 1), conv("0b", widths[2], 3)],
        [conv("0a", widths[3], 1), conv(last_tag, widths[4], 3)],
        [pool("Max", "0a"), conv("0b", widths[5], 1)],
    )


_NETWORK = parts.Network(
    "InceptionV1",
    [
        conv("1a", 64, 7, stride=2),
        pool("Max", "2a", stride=2),
        conv("2b", 64, 1),
        conv("2c", 192, 3),
        pool("Max", "3a", stride=2),
        _block("3b", 64, 96, 128, 16, 32, 32),
        _block("3c", 128, 128, 192, 32, 96, 64),
        pool("Max", "4a", stride=2),
        _block("4b", 192, 96, 208, 16, 48, 64),
        _block("4c", 160, 112, 224, 24, 64, 64),
        _block("4d", 128, 128, 256, 24, 64, 64),
        _block("4e", 112, 144, 288, 32, 64, 64),
        _block("4f", 256, 160, 320, 32, 128, 128),
        pool("Max", "5a", 2, stride=2),
        _block("5b", 256, 160, 320, 32, 128, 128, last_tag="0a"),
        _block("5c", 384, 192, 384, 48, 128, 128),
    ],
)


def inception_v1_base(
    inputs: Any, final_endpoint: str = "Mixed_5c", scope: Any = "InceptionV1"
) -> tuple[Any, EndPoints]:
    with arg_scope([layers.conv2d], **parts.spread(0.01)):
        return _NETWORK.base(inputs, final_endpoint, int, scope)


def inception_v1(
    inputs: Any,
    num_classes: int = 1000,
    is_training: Any = True,
    dropout_keep_prob: Any = 0.8,
    prediction_fn: Any = layers.softmax,
    spatial_squeeze: bool = True,
    reuse: Any = None,
    scope: Any = "InceptionV1",
) -> tuple[Any, EndPoints]:
    with _NETWORK.scope(inputs, scope, reuse, is_training) as own:
        x, end_points = inception_v1_base(inputs, scope=own)
        with variable_scope("Logits"):
            x = layers.avg_pool2d(x, 7, stride=1, scope="MaxPool_0a_7x7")
            x = layers.dropout(x, dropout_keep_prob, scope="Dropout_0b")
            x = parts.logits(x, num_classes, spatial_squeeze, "Conv2d_0c_1x1")
            return parts.predicted(x, end_points, prediction_fn)


vars(inception_v1)["default_image_size"] = 224


def inception_v1_arg_scope(
    weight_decay: float = 0.00004,
    use_batch_norm: bool = True,
    batch_norm_var_collection: str = "moving_vars",
) -> Defaults:
    return parts.defaults(weight_decay, batch_norm_var_collection if use_batch_norm else None)
