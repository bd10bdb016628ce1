"""The VGG networks. Their dense layers are convolutions, so they take larger images too."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from graphc.tf import arrays, initializers, nn
from graphc.tf.contrib.framework.scopes import Defaults, arg_scope
from graphc.tf.contrib.layers import (
    conv2d,
    dropout,
    fully_connected,
    l2_regularizer,
    max_pool2d,
    repeat,
    utils,
)
from graphc.tf.variables import variable_scope

Network = Callable[..., tuple[Any, dict[str, Any]]]
_WIDTHS = (64, 128, 256, 512, 512)


def vgg_arg_scope(weight_decay: float = 0.0005) -> Defaults:
    with (
        arg_scope(
            [conv2d, fully_connected],
            activation_fn=nn.relu,
            weights_regularizer=l2_regularizer(weight_decay),
            biases_initializer=initializers.Zeros(),
        ),
        arg_scope([conv2d], padding="SAME") as defaults,
    ):
        return defaults


def classifier(
    x: Any, window: int, classes: int, is_training: Any, keep_prob: Any, **last: Any
) -> Any:
    """The three dense layers. `last` has options for the third."""
    x = conv2d(x, 4096, window, padding="VALID", scope="fc6")
    x = dropout(x, keep_prob, is_training=is_training, scope="dropout6")
    x = conv2d(x, 4096, 1, scope="fc7")
    x = dropout(x, keep_prob, is_training=is_training, scope="dropout7")
    return conv2d(x, classes, 1, activation_fn=None, normalizer_fn=None, scope="fc8", **last)


def with_end_points(name: str, layers: Callable[[Any, int, Any, Any], Any]) -> Network:
    def network(
        inputs: Any,
        num_classes: int = 1000,
        is_training: Any = True,
        dropout_keep_prob: float = 0.5,
        spatial_squeeze: bool = True,
        scope: Any = name,
    ) -> tuple[Any, dict[str, Any]]:
        with variable_scope(scope, name, [inputs]) as own:
            collection = f"{own.original_name_scope}_end_points"
            with arg_scope([conv2d, max_pool2d], outputs_collections=collection):
                x = layers(inputs, num_classes, is_training, dropout_keep_prob)
            end_points = utils.convert_collection_to_dict(collection)
            if spatial_squeeze:
                x = end_points[f"{own.name}/fc8"] = arrays.squeeze(x, [1, 2], "fc8/squeezed")
            return x, end_points

    vars(network)["default_image_size"] = 224
    return network


def _network(name: str, *depths: int) -> Network:
    def layers(x: Any, classes: int, is_training: Any, keep_prob: Any) -> Any:
        for stage, (depth, width) in enumerate(zip(depths, _WIDTHS, strict=True), 1):
            x = repeat(x, depth, conv2d, width, 3, scope=f"conv{stage}")
            x = max_pool2d(x, 2, scope=f"pool{stage}")
        return classifier(x, 7, classes, is_training, keep_prob)

    return with_end_points(name, layers)


vgg_a = _network("vgg_a", 1, 1, 2, 2, 2)
vgg_16 = vgg_d = _network("vgg_16", 2, 2, 3, 3, 3)
vgg_19 = vgg_e = _network("vgg_19", 2, 2, 4, 4, 4)
