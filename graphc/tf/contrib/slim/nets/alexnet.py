"""AlexNet, in the one-tower form of 2014. Its dense layers are convolutions."""

from __future__ import annotations

from typing import Any

from graphc.tf import initializers, nn
from graphc.tf.contrib.framework.scopes import Defaults, arg_scope
from graphc.tf.contrib.layers import conv2d, fully_connected, l2_regularizer, max_pool2d
from graphc.tf.contrib.slim.nets.vgg import classifier, with_end_points


def alexnet_v2_arg_scope(weight_decay: float = 0.0005) -> Defaults:
    with (
        arg_scope(
            [conv2d, fully_connected],
            activation_fn=nn.relu,
            biases_initializer=initializers.constant(0.1),
            weights_regularizer=l2_regularizer(weight_decay),
        ),
        arg_scope([conv2d], padding="SAME"),
        arg_scope([max_pool2d], padding="VALID") as defaults,
    ):
        return defaults


def _layers(x: Any, classes: int, is_training: Any, keep_prob: Any) -> Any:
    x = max_pool2d(
        conv2d(x, 64, 11, stride=4, padding="VALID", scope="conv1"), 3, stride=2, scope="pool1"
    )
    x = max_pool2d(conv2d(x, 192, 5, scope="conv2"), 3, stride=2, scope="pool2")
    for number, width in enumerate((384, 384, 256), 3):
        x = conv2d(x, width, 3, scope=f"conv{number}")
    x = max_pool2d(x, 3, stride=2, scope="pool5")
    with arg_scope(
        [conv2d],
        weights_initializer=initializers.truncated_normal(0.0, 0.005),
        biases_initializer=initializers.constant(0.1),
    ):
        last_bias = initializers.zeros()
        return classifier(x, 5, classes, is_training, keep_prob, biases_initializer=last_bias)


alexnet_v2 = with_end_points("alexnet_v2", _layers)
