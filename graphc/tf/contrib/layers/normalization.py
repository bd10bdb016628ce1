"""Normalising over a batch, a layer, an image or groups of channels."""

from __future__ import annotations

from typing import Any

from graphc.graph import dtypes
from graphc.graph.collections import GraphKeys
from graphc.graph.tensor import Tensor
from graphc.tf import arrays, initializers, nn
from graphc.tf.collections import add_to_collections
from graphc.tf.contrib.layers.definition import (
    VARIABLES,
    collect_variables,
    in_this_scope,
    keras_format,
    layer,
)
from graphc.tf.control.ordering import with_dependencies
from graphc.tf.keras.backend.tensors import sizes_of
from graphc.tf.layers import classes
from graphc.tf.variables import get_variable

_ROLES = ("beta", "gamma", "moving_mean", "moving_variance")


class _BatchNorm(classes.BatchNormalization):  # type: ignore[misc]
    """It keeps its updates for `batch_norm` to place."""

    def adapt(self, given: Any, rank: int) -> None:
        self.placed_updates: list[Tensor] = []
        self._batch_weights, self._zero_debias = given.batch_weights, given.zero_debias_moving_mean
        # TensorFlow has a second implementation for these cases, with small differences.
        self.is_special = (
            given.batch_weights is not None
            or given.zero_debias_moving_mean
            or given.updates_collections != GraphKeys.UPDATE_OPS
            or (given.fused is not False and self._can_fuse(rank) and rank == 2)
        )

    def _can_fuse(self, rank: int) -> bool:
        return (
            rank in (2, 4) and self._batch_weights is None and not (self.renorm or self.adjustment)
        )

    def _build_affine(self, shape: list[int], dtype: Any) -> None:
        for role in ("beta", "gamma") if self.is_special else ("gamma", "beta"):
            is_used = self.center if role == "beta" else self.scale
            setattr(self, role, self._weight(role, shape, dtype=dtype) if is_used else None)

    def _moments(self, x: Tensor) -> tuple[Tensor, Tensor]:
        if self._batch_weights is None:
            return super()._moments(x)
        weights = arrays.reshape(self._batch_weights, [-1, *[1] * (len(x.shape) - 1)])
        return nn.weighted_moments(x, self._reduced, weights, keepdims=True)

    def add_update(self, updates: Any, inputs: Any = None) -> None:
        self.placed_updates += updates if self.trainable or self.is_special else []


def _batch_norm(x: Tensor, given: Any) -> Tensor:
    initializer_of, regularizer_of = given.param_initializers or {}, given.param_regularizers or {}
    passed = ("epsilon", "center", "scale", "renorm", "renorm_clipping", "fused", "adjustment")
    inner = in_this_scope(
        _BatchNorm,
        given,
        axis=1 if keras_format(given.data_format) == "channels_first" else -1,
        momentum=given.decay,
        renorm_momentum=given.renorm_decay,
        **{key: getattr(given, key) for key in passed},
        **{
            f"{role}_initializer": initializer_of[role] for role in _ROLES if role in initializer_of
        },
        **{f"{role}_regularizer": regularizer_of.get(role) for role in ("beta", "gamma")},
    )
    inner.adapt(given, len(x.shape))
    y = inner(x, training=given.is_training)
    collect_variables(given, **{role: getattr(inner, role) for role in _ROLES})
    if given.updates_collections is None:
        return with_dependencies(inner.placed_updates, y)
    for update in inner.placed_updates:
        add_to_collections(given.updates_collections, update)
    return y


def _normalized(
    x: Tensor, given: Any, axes: list[int], epsilon: float, shape: Any, spread: Any
) -> Tensor:
    """`beta` and `gamma` have `shape`, and broadcast against `x` in the shape `spread`."""
    if not shape.is_fully_defined():
        raise ValueError(f"The sizes of {x} that have an offset and a scale must be known")

    def weight(role: str, default: Any) -> Tensor:
        initializer = (getattr(given, "param_initializers", None) or {}).get(role, default)
        found = get_variable(
            role, shape, x.dtype.base_dtype, initializer, trainable=given.trainable
        )
        collect_variables(given, **{role: found})
        return arrays.reshape(found, spread)

    beta = weight("beta", initializers.zeros) if given.center else None
    gamma = weight("gamma", initializers.ones) if given.scale else None
    mean, variance = nn.moments(x, axes, keepdims=True)
    return nn.batch_normalization(x, mean, variance, beta, gamma, epsilon)


def _layer_norm(x: Tensor, given: Any) -> Tensor:
    rank = len(x.shape)
    if max(given.begin_norm_axis, given.begin_params_axis) >= rank:
        raise ValueError(f"begin_norm_axis and begin_params_axis must be axes of {x}")
    shape, axes = x.shape[given.begin_params_axis :], list(range(rank))[given.begin_norm_axis :]
    epsilon = 1e-3 if x.dtype.base_dtype == dtypes.float16 else 1e-12
    return _normalized(x, given, axes, epsilon, shape, shape.as_list())


def _instance_norm(x: Tensor, given: Any) -> Tensor:
    rank = len(x.shape)
    channel = 1 if keras_format(given.data_format) == "channels_first" else rank - 1
    axes = [axis for axis in range(1, rank) if axis != channel]
    spread = [-1, *[1] * (rank - 1 - channel)]
    return _normalized(x, given, axes, given.epsilon, x.shape[channel : channel + 1], spread)


def _group_norm(x: Tensor, given: Any) -> Tensor:
    """The variance takes two passes, so it is exact whether or not `mean_close_to_zero`."""
    sizes, groups = sizes_of(x), given.groups
    channel = range(len(sizes))[given.channels_axis]
    reduced = [range(len(sizes))[axis] for axis in given.reduction_axes]
    channels = x.shape[channel].value
    if channels is None or channels % groups or channel in reduced:
        raise ValueError(
            f"Axis {channel} of {x} must divide into {groups} groups, and not be reduced"
        )
    split, after = [groups, channels // groups], sizes[channel + 1 :]
    grouped = arrays.reshape(x, [*sizes[:channel], *split, *after])
    axes = [channel + 1, *(axis + (axis > channel) for axis in reduced)]
    shape, spread = x.shape[channel : channel + 1], [*split, *[1] * len(after)]
    return arrays.reshape(_normalized(grouped, given, axes, given.epsilon, shape, spread), sizes)


_AFFINE = {"center": True, "scale": True}
_PER_IMAGE = {
    **_AFFINE,
    "epsilon": 1e-6,
    "activation_fn": None,
    "param_initializers": None,
    **VARIABLES,
}
batch_norm = layer(
    "batch_norm",
    "BatchNorm",
    {
        "decay": 0.999,
        "center": True,
        "scale": False,
        "epsilon": 0.001,
        **dict.fromkeys(["activation_fn", "param_initializers", "param_regularizers"]),
        "updates_collections": GraphKeys.UPDATE_OPS,
        "is_training": True,
        **VARIABLES,
        "batch_weights": None,
        "fused": None,
        "data_format": "NHWC",
        "zero_debias_moving_mean": False,
        "scope": None,
        "renorm": False,
        "renorm_clipping": None,
        "renorm_decay": 0.99,
        "adjustment": None,
    },
    _batch_norm,
)
layer_norm = layer(
    "layer_norm",
    "LayerNorm",
    {
        **_AFFINE,
        "activation_fn": None,
        **VARIABLES,
        "begin_norm_axis": 1,
        "begin_params_axis": -1,
        "scope": None,
    },
    _layer_norm,
)
instance_norm = layer(
    "instance_norm",
    "InstanceNorm",
    {**_PER_IMAGE, "data_format": "NHWC", "scope": None},
    _instance_norm,
)
group_norm = layer(
    "group_norm",
    "GroupNorm",
    {
        "groups": 32,
        "channels_axis": -1,
        "reduction_axes": (-3, -2),
        **_PER_IMAGE,
        "scope": None,
        "mean_close_to_zero": False,
    },
    _group_norm,
)
