"""VGG with 16 layers."""

from __future__ import annotations

from typing import Any

from graphc.tf.keras import layers
from graphc.tf.keras.applications.assembly import RELEASES, Design, release
from graphc.tf.keras.applications.imagenet_utils import decode_predictions as decode_predictions
from graphc.tf.keras.applications.imagenet_utils import preprocess_input as preprocess_input


def _top(x: Any, classes: int) -> Any:
    x = layers.Flatten(name="flatten")(x)
    for name in ("fc1", "fc2"):
        x = layers.Dense(4096, activation="relu", name=name)(x)
    return layers.Dense(classes, activation="softmax", name="predictions")(x)


def design(name: str, depth: int, checksums: str) -> Design:
    """`depth` is the number of convolutions in each of the last three blocks."""

    def body(x: Any) -> Any:
        for block, width in enumerate((64, 128, 256, 512, 512), 1):
            for number in range(1, (depth if block > 2 else 2) + 1):
                label = f"block{block}_conv{number}"
                x = layers.Conv2D(width, 3, padding="same", activation="relu", name=label)(x)
            x = layers.MaxPooling2D(2, name=f"block{block}_pool")(x)
        return x

    return Design(name, body, _top, release(f"{RELEASES}/v0.1", name, checksums))


VGG16 = design(
    "vgg16", 3, "64373286793e3c8b2b4e3219cbf3544b 6d6bbae143d832006294945121d1f1fc"
).model
