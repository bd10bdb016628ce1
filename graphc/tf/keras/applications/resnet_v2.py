"""ResNet with batch norm before each convolution."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from graphc.tf.keras import layers
from graphc.tf.keras.applications import imagenet_utils, resnet
from graphc.tf.keras.applications.resnet import activated, conv

decode_predictions = imagenet_utils.decode_predictions
preprocess_input = functools.partial(imagenet_utils.preprocess_input, mode="tf")


def _network(depth: int, checksums: str) -> Callable[..., Any]:
    def body(x: Any) -> Any:
        x = resnet.stem(x, lambda x, name: x)
        for name, width, is_first, is_last in resnet.blocks(depth):
            stride, ready = 2 if is_last and width < 512 else 1, activated(x, f"{name}_preact")
            if is_first:
                shortcut = conv(ready, f"{name}_0", 4 * width, 1)
            else:
                shortcut = layers.MaxPooling2D(1, stride)(x) if stride > 1 else x
            x = activated(conv(ready, f"{name}_1", width, 1, use_bias=False), f"{name}_1")
            x = layers.ZeroPadding2D(1, name=f"{name}_2_pad")(x)
            x = activated(conv(x, f"{name}_2", width, 3, stride, use_bias=False), f"{name}_2")
            x = layers.Add(name=f"{name}_out")([shortcut, conv(x, f"{name}_3", 4 * width, 1)])
        return activated(x, "post")

    return resnet.network(f"resnet{depth}v2", body, checksums)


ResNet50V2 = _network(50, "3ef43a0b657b3be2300d5770ece849e0 fac2f116257151a9d068a22e544a4917")
ResNet101V2 = _network(101, "6343647c601c52e1368623803854d971 c0ed64b8031c3730f411d2eb4eea35b5")
ResNet152V2 = _network(152, "a49b44d1979771252814e80f8ec446f9 ed17cf2e0169df9d443503ef94b23b33")
