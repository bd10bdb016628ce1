"""Contrib's layers that have no variables."""

from __future__ import annotations

from typing import Any

from graphc.graph import dtypes
from graphc.graph.tensor import Tensor
from graphc.tf import arrays, basic, math, nn, sparse
from graphc.tf.contrib.layers.definition import OUTPUT, layer
from graphc.tf.contrib.layers.utils import last_dimension
from graphc.tf.keras.backend.tensors import sizes_of
from graphc.tf.keras.engine.options import REQUIRED
from graphc.tf.layers import classes
from graphc.tf.variables import custom_gradient, get_variable_scope


def _pooling(name: str, default_scope: str, op: Any, layout: str) -> Any:
    def body(x: Tensor, given: Any) -> Tensor:
        return op(x, given.kernel_size, given.stride, given.padding.upper(), given.data_format)

    options = {"kernel_size": REQUIRED, "stride": 2, "padding": "VALID", "data_format": layout}
    return layer(name, default_scope, options | OUTPUT, body, names_ops_only=True)


def _dropout(x: Tensor, given: Any) -> Tensor:
    inner = classes.Dropout(
        1 - given.keep_prob, given.noise_shape, given.seed, _scope=get_variable_scope()
    )
    return inner(x, training=given.is_training)


def _softmax(x: Tensor, given: Any) -> Tensor:
    """The ops have the names by which programs fetch a frozen network's predictions."""
    rows = nn.softmax(arrays.reshape(x, [-1, last_dimension(x.shape, 2)]))
    return arrays.reshape(rows, sizes_of(x))


def _maxout(x: Tensor, given: Any) -> Tensor:
    sizes, units = sizes_of(x), given.num_units
    features = x.shape[given.axis].value
    if features is None or features % units:
        raise ValueError(f"The size of axis {given.axis} of {x} must be a multiple of {units}")
    sizes[given.axis] = units
    return math.reduce_max(arrays.reshape(x, [*sizes, features // units]), -1)


def _unit_norm(x: Tensor, given: Any) -> Tensor:
    return x / math.sqrt(given.epsilon + math.reduce_sum(math.square(x), given.dim, keepdims=True))


def _dense_to_sparse(x: Tensor, given: Any) -> Any:
    indices = arrays.where(math.not_equal(x, given.eos_token))
    return sparse.SparseTensor(
        indices, arrays.gather_nd(x, indices), arrays.shape(x, out_type=dtypes.int64)
    )


avg_pool2d = _pooling("avg_pool2d", "AvgPool2D", nn.avg_pool, "NHWC")
avg_pool3d = _pooling("avg_pool3d", "AvgPool3D", nn.avg_pool3d, "NDHWC")
max_pool2d = _pooling("max_pool2d", "MaxPool2D", nn.max_pool, "NHWC")
max_pool3d = _pooling("max_pool3d", "MaxPool3D", nn.max_pool3d, "NDHWC")
dropout = layer(
    "dropout",
    "Dropout",
    {"keep_prob": 0.5, "noise_shape": None, "is_training": True, **OUTPUT, "seed": None},
    _dropout,
)
flatten = layer(
    "flatten", "Flatten", OUTPUT, lambda x, given: classes.Flatten()(x), names_ops_only=True
)
softmax = layer("softmax", "softmax", {"scope": None}, _softmax, "logits")
maxout = layer("maxout", "MaxOut", {"num_units": REQUIRED, "axis": -1, "scope": None}, _maxout)
unit_norm = layer(
    "unit_norm", "UnitNorm", {"dim": REQUIRED, "epsilon": 1e-7, "scope": None}, _unit_norm
)
one_hot_encoding = layer(
    "one_hot_encoding",
    "OneHotEncoding",
    {"num_classes": REQUIRED, "on_value": 1.0, "off_value": 0.0, **OUTPUT},
    lambda x, given: arrays.one_hot(x, given.num_classes, given.on_value, given.off_value),
    "labels",
    names_ops_only=True,
)
dense_to_sparse = layer(
    "dense_to_sparse", "dense_to_sparse", {"eos_token": 0, **OUTPUT}, _dense_to_sparse, "tensor"
)


def scale_gradient(inputs: Any, gradient_multiplier: Any) -> Tensor:
    """The identity, but for its gradient."""
    return custom_gradient(lambda x: (basic.identity(x), lambda dy: dy * gradient_multiplier))(
        inputs
    )
