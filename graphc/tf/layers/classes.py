"""The layers of `tf.layers`. Each is the Keras layer, with other defaults and scoped variables."""

from __future__ import annotations

from typing import Any

from graphc.graph.tensor import Tensor
from graphc.tf.keras.engine.options import REQUIRED
from graphc.tf.keras.layers import convolutional, core, noise, normalization, pooling, reshaping
from graphc.tf.layers.base import Layer

# A kernel with no initialiser gets that of its variable scope.
_DEFAULTS = {
    "data_format": "channels_last",
    **dict.fromkeys(["kernel_initializer", "depthwise_initializer", "pointwise_initializer"]),
}
_WEIGHTED = {"trainable": True}
_POOL = {"pool_size": REQUIRED, "strides": REQUIRED}


def _scoped(keras: Any, changes: dict[str, Any], *dropped: str, **members: Any) -> Any:
    kept = {key: _DEFAULTS.get(key, x) for key, x in keras._options.items() if key not in dropped}
    members |= {"_options": {**kept, **changes, "name": None}, "__module__": __name__}
    return type(keras.__name__, (keras, Layer), members)


def _infers_by_default(keras: Any) -> Any:
    """A `call` that does not follow Keras's learning phase."""

    def call(self: Any, inputs: Any, training: Any = False) -> Tensor:
        return keras.call(self, inputs, training)

    return call


Dense = _scoped(core.Dense, _WEIGHTED)
Flatten = _scoped(reshaping.Flatten, {})
Dropout = _scoped(noise.Dropout, {"rate": 0.5}, call=_infers_by_default(noise.Dropout))
BatchNormalization = _scoped(
    normalization.BatchNormalization, {}, call=_infers_by_default(normalization.BatchNormalization)
)
Conv1D = _scoped(convolutional.Conv1D, _WEIGHTED)
Conv2D = _scoped(convolutional.Conv2D, _WEIGHTED)
Conv3D = _scoped(convolutional.Conv3D, _WEIGHTED)
Conv2DTranspose = _scoped(
    convolutional.Conv2DTranspose, _WEIGHTED, "output_padding", "dilation_rate"
)
Conv3DTranspose = _scoped(convolutional.Conv3DTranspose, _WEIGHTED, "output_padding")
SeparableConv1D = _scoped(convolutional.SeparableConv1D, _WEIGHTED)
SeparableConv2D = _scoped(convolutional.SeparableConv2D, _WEIGHTED)
DepthwiseConv2D = _scoped(convolutional.DepthwiseConv2D, _WEIGHTED)
AveragePooling1D = _scoped(pooling.AveragePooling1D, _POOL)
AveragePooling2D = _scoped(pooling.AveragePooling2D, _POOL)
AveragePooling3D = _scoped(pooling.AveragePooling3D, _POOL)
MaxPooling1D = _scoped(pooling.MaxPooling1D, _POOL)
MaxPooling2D = _scoped(pooling.MaxPooling2D, _POOL)
MaxPooling3D = _scoped(pooling.MaxPooling3D, _POOL)
