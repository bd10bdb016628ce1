"""The functions of `tf.layers`. Each makes a layer and calls it once."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from graphc.graph.tensor import Tensor
from graphc.tf.keras.engine.layer import to_snake_case
from graphc.tf.keras.engine.options import REQUIRED, bind, signature_of
from graphc.tf.layers import classes

_DEFAULTS = {"inputs": REQUIRED, "training": False, "reuse": None}


def _function(layer: Any, order: list[str] | None = None) -> Callable[..., Tensor]:
    """Unless `order` says otherwise, it takes the inputs, the layer's options, and `reuse`."""
    has_weights, defaults = "trainable" in layer._options, _DEFAULTS | layer._options
    order = order or [*layer._options, *["reuse"] * has_weights]
    signature = signature_of({key: defaults[key] for key in ["inputs", *order]})

    def function(*args: Any, **kwargs: Any) -> Tensor:
        options = bind(function.__name__, signature, args, kwargs)
        inputs = options.pop("inputs")
        call = {"training": options.pop("training", False)} if "training" in order else {}
        if has_weights:
            options.update(_scope=options.get("name"), _reuse=options.pop("reuse", None))
        return layer(**options)(inputs, **call)

    function.__name__ = function.__qualname__ = to_snake_case(layer.__name__)
    vars(function)["__signature__"] = signature
    return function


_NORMALIZATION = list(classes.BatchNormalization._options)
batch_normalization = _function(
    classes.BatchNormalization,
    [
        *_NORMALIZATION[: _NORMALIZATION.index("renorm")],
        *("training", "trainable", "name", "reuse", "renorm", "renorm_clipping", "renorm_momentum"),
        *("fused", "virtual_batch_size", "adjustment"),
    ],
)
dropout = _function(classes.Dropout, ["rate", "noise_shape", "seed", "training", "name"])
flatten = _function(classes.Flatten, ["name", "data_format"])
dense = _function(classes.Dense)
conv1d = _function(classes.Conv1D)
conv2d = _function(classes.Conv2D)
conv3d = _function(classes.Conv3D)
conv2d_transpose = _function(classes.Conv2DTranspose)
conv3d_transpose = _function(classes.Conv3DTranspose)
separable_conv1d = _function(classes.SeparableConv1D)
separable_conv2d = _function(classes.SeparableConv2D)
average_pooling1d = _function(classes.AveragePooling1D)
average_pooling2d = _function(classes.AveragePooling2D)
average_pooling3d = _function(classes.AveragePooling3D)
max_pooling1d = _function(classes.MaxPooling1D)
max_pooling2d = _function(classes.MaxPooling2D)
max_pooling3d = _function(classes.MaxPooling3D)
