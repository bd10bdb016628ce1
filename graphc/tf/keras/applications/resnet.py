"""ResNet with batch norm after each convolution, and what its second version shares."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from graphc.tf.keras import layers
from graphc.tf.keras.applications import assembly
from graphc.tf.keras.applications.imagenet_utils import decode_predictions as decode_predictions
from graphc.tf.keras.applications.imagenet_utils import preprocess_input as preprocess_input

# The blocks in each of the four stages, by the network's depth.
_BLOCKS = {50: (3, 4, 6, 3), 101: (3, 4, 23, 3), 152: (3, 8, 36, 3)}


def normalized(x: Any, name: str) -> Any:
    return assembly.normalized(x, f"{name}_bn", epsilon=1.001e-5)


def activated(x: Any, name: str) -> Any:
    return layers.Activation("relu", name=f"{name}_relu")(normalized(x, name))


def conv(x: Any, name: str, *sizes: int, **options: Any) -> Any:
    return layers.Conv2D(*sizes, name=f"{name}_conv", **options)(x)


def stem(x: Any, between: Callable[[Any, str], Any]) -> Any:
    x = between(conv(layers.ZeroPadding2D(3, name="conv1_pad")(x), "conv1", 64, 7, 2), "conv1")
    return layers.MaxPooling2D(3, 2, name="pool1_pool")(
        layers.ZeroPadding2D(1, name="pool1_pad")(x)
    )


def blocks(depth: int) -> Iterator[tuple[str, int, bool, bool]]:
    """Each block's name and width, and whether it is the first or the last of its stage."""
    for stage, count in enumerate(_BLOCKS[depth]):
        for number in range(1, count + 1):
            yield f"conv{stage + 2}_block{number}", 64 << stage, number == 1, number == count


def network(name: str, body: Callable[[Any], Any], checksums: str) -> Callable[..., Any]:
    return assembly.Design(
        name,
        body,
        lambda x, classes: assembly.classified(x, classes, "probs"),
        assembly.release(f"{assembly.LATER_RELEASES}/resnet", name, checksums),
        pool_names=("avg_pool", "max_pool"),
    ).model


def _network(depth: int, checksums: str) -> Callable[..., Any]:
    def body(x: Any) -> Any:
        x = stem(x, activated)
        for name, width, is_first, _ in blocks(depth):
            stride, shortcut = 2 if is_first and width > 64 else 1, x
            if is_first:
                shortcut = normalized(conv(x, f"{name}_0", 4 * width, 1, stride), f"{name}_0")
            x = activated(conv(x, f"{name}_1", width, 1, stride), f"{name}_1")
            x = activated(conv(x, f"{name}_2", width, 3, padding="same"), f"{name}_2")
            x = normalized(conv(x, f"{name}_3", 4 * width, 1), f"{name}_3")
            x = layers.Activation("relu", name=f"{name}_out")(
                layers.Add(name=f"{name}_add")([shortcut, x])
            )
        return x

    return network(f"resnet{depth}", body, checksums)


ResNet50 = _network(50, "2cb95161c43110f7111970584f804107 4d473c1dd8becc155b73f8504c6f6626")
ResNet101 = _network(101, "f1aeb4b969a6efcfb50fad2f0c20cfc5 88cf7a10940856eca736dc7b7e228a21")
ResNet152 = _network(152, "100835be76be38e30d865e96f2aaae62 ee4c566cf9a93f14d82f913c2dc6dd0c")
