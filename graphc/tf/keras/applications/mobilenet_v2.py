"""MobileNet with inverted residual blocks."""

from __future__ import annotations

import functools
from typing import Any

from graphc.tf.keras import layers
from graphc.tf.keras.applications import assembly, imagenet_utils, mobilenet
from graphc.tf.keras.backend.settings import one_of

decode_predictions = imagenet_utils.decode_predictions
preprocess_input = functools.partial(imagenet_utils.preprocess_input, mode="tf")
_RELEASE = "https://github.com/JonathanCMitchell/mobilenet_v2_keras/releases/download/v1.1"
_WIDTHS = (16, 24, 24, 32, 32, 32, 64, 64, 64, 64, 96, 96, 96, 160, 160, 160, 320)


def _rounded(width: float) -> int:
    """The nearest multiple of 8 that loses no more than a tenth."""
    near = max(8, int(width + 4) // 8 * 8)
    return near + 8 if near < 0.9 * width else near


def _padded(x: Any, name: str) -> Any:
    """As "same" would pad it, for a window of 3 and a stride of 2."""
    margins = [((side or 0) % 2, 1) for side in assembly.sides_of(x.shape.as_list()[1:])]
    return layers.ZeroPadding2D(margins, name=name)(x)


def _finished(x: Any, norm: str, relu: str | None = None) -> Any:
    x = assembly.normalized(x, norm, momentum=0.999)
    return layers.ReLU(6.0, name=relu)(x) if relu else x


def _block(source: Any, number: int, width: int) -> Any:
    x, channels = source, int(source.shape[assembly.channel_axis()])
    name, halves = f"block_{number}" if number else "expanded_conv", number in (1, 3, 6, 13)
    if number:
        x = layers.Conv2D(6 * channels, 1, 1, "same", use_bias=False, name=f"{name}_expand")(x)
        x = _finished(x, f"{name}_expand_BN", f"{name}_expand_relu")
    x, window = (_padded(x, f"{name}_pad"), (2, "valid")) if halves else (x, (1, "same"))
    x = layers.DepthwiseConv2D(3, *window, use_bias=False, name=f"{name}_depthwise")(x)
    x = _finished(x, f"{name}_depthwise_BN", f"{name}_depthwise_relu")
    x = layers.Conv2D(width, 1, 1, "same", use_bias=False, name=f"{name}_project")(x)
    x = _finished(x, f"{name}_project_BN")
    return layers.Add(name=f"{name}_add")([source, x]) if channels == width and not halves else x


def MobileNetV2(
    input_shape: Any = None,
    alpha: float = 1.0,
    include_top: bool = True,
    weights: Any = "imagenet",
    input_tensor: Any = None,
    pooling: str | None = None,
    classes: int = 1000,
) -> Any:
    def body(x: Any) -> Any:
        x = _padded(x, "Conv1_pad")
        x = layers.Conv2D(_rounded(32 * alpha), 3, 2, use_bias=False, name="Conv1")(x)
        x = _finished(x, "bn_Conv1", "Conv1_relu")
        for number, width in enumerate(_WIDTHS):
            x = _block(x, number, _rounded(int(width * alpha)))
        x = layers.Conv2D(_rounded(1280 * max(alpha, 1)), 1, use_bias=False, name="Conv_1")(x)
        return _finished(x, "Conv_1_bn", "out_relu")

    def top(x: Any, classes: int) -> Any:
        return assembly.classified(x, classes, "Logits", None)

    def published(has_top: bool) -> tuple[str, None]:
        one_of("With ImageNet's weights, alpha", alpha, 0.35, 0.5, 0.75, 1.0, 1.3, 1.4)
        name = f"mobilenet_v2_weights_tf_dim_ordering_tf_kernels_{float(alpha)}_{size}"
        return f"{_RELEASE}/{name}{'' if has_top else '_no_top'}.h5", None

    size, named = mobilenet.sizes(input_shape, include_top, weights, (96, 128, 160, 192, 224))
    design = assembly.Design(f"mobilenetv2_{alpha:.2f}_{named}", body, top, published, size)
    return design.model(include_top, weights, input_tensor, input_shape, pooling, classes)
