"""Inception with factored convolutions."""

from __future__ import annotations

from typing import Any

from graphc.graph.collections import GraphKeys
from graphc.tf.contrib import layers
from graphc.tf.contrib.framework.scopes import Defaults
from graphc.tf.contrib.slim.nets import inception_parts as parts
from graphc.tf.contrib.slim.nets.inception_parts import EndPoints, Stage, conv, fork, mixed, pool
from graphc.tf.variables import variable_scope


def _halving(width: int, name: str | None = None) -> Stage:
    return conv("1a", width, 3, name=name, stride=2, padding="VALID")


def _halving_pool(tag: str) -> Stage:
    return pool("Max", tag, stride=2, padding="VALID")


def _averaged(width: int) -> list[Stage]:
    return [pool("Avg", "0a"), conv("0b", width, 1)]


def _square_block(tag: str, width: int, first: str = "0a", second: str | None = None) -> Stage:
    return mixed(
        tag,
        [conv("0a", 64, 1)],
        [conv(first, 48, 1), conv("0b", 64, 5, name=second)],
        [conv("0a", 64, 1), conv("0b", 96, 3), conv("0c", 96, 3)],
        _averaged(width),
    )


def _sevens(width: int) -> list[Stage]:
    return [conv("0a", width, 1), conv("0b", width, 1, 7), conv("0c", 192, 7, 1)]


def _factored_block(tag: str, width: int) -> Stage:
    turns = [conv("0b", width, 7, 1), conv("0c", width, 1, 7), conv("0d", width, 7, 1)]
    return mixed(
        tag,
        [conv("0a", 192, 1)],
        _sevens(width),
        [conv("0a", width, 1), *turns, conv("0e", 192, 1, 7)],
        _averaged(192),
    )


def _forked_block(tag: str, column_tag: str) -> Stage:
    def both_ways(row: str, column: str) -> Stage:
        return fork(conv(row, 384, 1, 3), conv(column, 384, 3, 1))

    return mixed(
        tag,
        [conv("0a", 320, 1)],
        [conv("0a", 384, 1), both_ways("0b", column_tag)],
        [conv("0a", 448, 1), conv("0b", 384, 3), both_ways("0c", "0d")],
        _averaged(192),
    )


_NETWORK = parts.Network(
    "InceptionV3",
    [
        _halving(32),
        conv("2a", 32, 3, padding="VALID"),
        conv("2b", 64, 3),
        _halving_pool("3a"),
        conv("3b", 80, 1, padding="VALID"),
        conv("4a", 192, 3, padding="VALID"),
        _halving_pool("5a"),
        _square_block("5b", 32),
        _square_block("5c", 64, "0b", "Conv_1_0c_5x5"),
        _square_block("5d", 64),
        mixed(
            "6a",
            [_halving(384, "Conv2d_1a_1x1")],
            [conv("0a", 64, 1), conv("0b", 96, 3), _halving(96, "Conv2d_1a_1x1")],
            [_halving_pool("1a")],
        ),
        *map(_factored_block, ["6b", "6c", "6d", "6e"], [128, 160, 160, 192]),
        mixed(
            "7a",
            [conv("0a", 192, 1), _halving(320)],
            [*_sevens(192), _halving(192)],
            [_halving_pool("1a")],
        ),
        _forked_block("7b", "0b"),
        _forked_block("7c", "0c"),
    ],
)


def inception_v3_base(
    inputs: Any,
    final_endpoint: str = "Mixed_7c",
    min_depth: int = 16,
    depth_multiplier: float = 1.0,
    scope: Any = None,
) -> tuple[Any, EndPoints]:
    return _NETWORK.base(inputs, final_endpoint, parts.widths(depth_multiplier, min_depth), scope)


def _auxiliary_logits(x: Any, classes: int, widths: parts.Widths, squeeze: bool) -> Any:
    with variable_scope("AuxLogits"):
        for stage in (pool("Avg", "1a", 5, 3, "VALID"), conv("1b", 128, 1)):
            x = stage.apply(x, widths)
        rows, columns = parts.fitting(x, 5)
        x = conv("2a", 768, rows, columns, stddev=0.01, padding="VALID").apply(x, widths)
        return parts.logits(x, classes, squeeze, "Conv2d_2b_1x1", **parts.spread(0.001))


def inception_v3(
    inputs: Any,
    num_classes: int = 1000,
    is_training: Any = True,
    dropout_keep_prob: Any = 0.8,
    min_depth: int = 16,
    depth_multiplier: float = 1.0,
    prediction_fn: Any = layers.softmax,
    spatial_squeeze: bool = True,
    reuse: Any = None,
    scope: Any = "InceptionV3",
) -> tuple[Any, EndPoints]:
    widths = parts.widths(depth_multiplier, min_depth)
    with _NETWORK.scope(inputs, scope, reuse, is_training) as own:
        x, ends = _NETWORK.base(inputs, "Mixed_7c", widths, own)
        ends["AuxLogits"] = _auxiliary_logits(
            ends["Mixed_6e"], num_classes, widths, spatial_squeeze
        )
        with variable_scope("Logits"):
            x = layers.dropout(parts.pooled(x, 8), dropout_keep_prob, scope="Dropout_1b")
            ends["PreLogits"] = x
            x = parts.logits(x, num_classes, spatial_squeeze, "Conv2d_1c_1x1")
        return parts.predicted(x, ends, prediction_fn)


vars(inception_v3)["default_image_size"] = 299


def inception_v3_arg_scope(
    weight_decay: float = 0.00004,
    batch_norm_var_collection: str = "moving_vars",
    batch_norm_decay: float = 0.9997,
    batch_norm_epsilon: float = 0.001,
    updates_collections: Any = GraphKeys.UPDATE_OPS,
    use_fused_batchnorm: bool = True,
) -> Defaults:
    return parts.defaults(
        weight_decay,
        batch_norm_var_collection,
        decay=batch_norm_decay,
        epsilon=batch_norm_epsilon,
        updates_collections=updates_collections,
        fused=use_fused_batchnorm,
    )
