"""DenseNet."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from graphc.tf.keras import layers
from graphc.tf.keras.applications import assembly, imagenet_utils
from graphc.tf.keras.applications.resnet import activated, conv

decode_predictions = imagenet_utils.decode_predictions
preprocess_input = functools.partial(imagenet_utils.preprocess_input, mode="torch")
_GROWTH = 32


def _relu(x: Any, scope: str) -> Any:
    x = assembly.normalized(x, f"{scope}bn", epsilon=1.001e-5)
    return layers.Activation("relu", name=f"{scope}relu")(x)


def _block(x: Any, name: str) -> Any:
    new = conv(activated(x, f"{name}_0"), f"{name}_1", 4 * _GROWTH, 1, use_bias=False)
    new = conv(activated(new, f"{name}_1"), f"{name}_2", _GROWTH, 3, padding="same", use_bias=False)
    return layers.Concatenate(assembly.channel_axis(), name=f"{name}_concat")([x, new])


def _network(name: str, counts: tuple[int, int], checksums: str) -> Callable[..., Any]:
    def body(x: Any) -> Any:
        x = layers.Conv2D(64, 7, 2, use_bias=False, name="conv1/conv")(layers.ZeroPadding2D(3)(x))
        x = _relu(x, "conv1/")
        x = layers.MaxPooling2D(3, 2, name="pool1")(layers.ZeroPadding2D(1)(x))
        for stage, count in enumerate((6, 12, *counts), 2):
            for number in range(1, count + 1):
                x = _block(x, f"conv{stage}_block{number}")
            if stage < 5:
                half = int(x.shape[assembly.channel_axis()]) // 2
                x = conv(activated(x, f"pool{stage}"), f"pool{stage}", half, 1, use_bias=False)
                x = layers.AveragePooling2D(2, name=f"pool{stage}_pool")(x)
        return _relu(x, "")

    return assembly.Design(
        name,
        body,
        lambda x, classes: assembly.classified(x, classes, "fc1000"),
        assembly.release(f"{assembly.LATER_RELEASES}/densenet", name, checksums),
        pool_names=("avg_pool", "max_pool"),
    ).model


DenseNet121 = _network(
    "densenet121", (24, 16), "9d60b8095a5708f2dcce2bca79d332c7 30ee3e1110167f948a6b9946edeeb738"
)
DenseNet169 = _network(
    "densenet169", (32, 32), "d699b8f76981ab1b30698df4c175e90b b8c4d4c20dd625c148057b9ff1c1176b"
)
DenseNet201 = _network(
    "densenet201", (48, 32), "1ceb130c1ea1b78c3bf6114dbdfd8807 c13680b51ded0fb44dff2d8f86ac8bb1"
)
