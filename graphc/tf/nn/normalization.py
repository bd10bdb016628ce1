"""Moments, and normalising by them."""

from __future__ import annotations

from typing import Any

from graphc.graph import dtypes
from graphc.graph.conversion import convert_to_tensor
from graphc.graph.graph import name_scope
from graphc.graph.tensor import Tensor
from graphc.ops.nn import normalization
from graphc.tf import arrays, basic, math
from graphc.tf.nn.arguments import either

__all__ = [
    "batch_norm_with_global_normalization",
    "batch_normalization",
    "fused_batch_norm",
    "l2_normalize",
    "local_response_normalization",
    "lrn",
    "moments",
    "normalize_moments",
    "sufficient_statistics",
    "weighted_moments",
]


# TensorFlow raises a smaller epsilon to this, on every device, because cuDNN needs it.
LEAST_EPSILON = 1.001e-5


def _widened(x: Tensor) -> Tensor:
    return math.cast(x, dtypes.float32) if x.dtype.base_dtype == dtypes.float16 else x


def _finish(
    mean: Tensor, variance: Tensor, axes: Any, keepdims: bool, dtype: Any
) -> tuple[Tensor, Tensor]:
    if not keepdims:
        mean, variance = arrays.squeeze(mean, axes), arrays.squeeze(variance, axes)
    return math.cast(mean, dtype), math.cast(variance, dtype)


def moments(
    x: Any,
    axes: Any,
    shift: Any = None,
    name: str | None = None,
    keep_dims: bool | None = None,
    keepdims: bool | None = None,
) -> tuple[Tensor, Tensor]:
    """Two passes keep the variance accurate, so `shift` is not needed, as in TensorFlow."""
    keepdims = either(False, keepdims=keepdims, keep_dims=keep_dims)
    with name_scope(name, "moments", [x, axes]):
        x = convert_to_tensor(x, name="x")
        wide = _widened(x)
        mean = math.reduce_mean(wide, axes, keepdims=True, name="mean")
        squares = math.squared_difference(wide, basic.stop_gradient(mean))
        variance = math.reduce_mean(squares, axes, keepdims=True, name="variance")
        return _finish(mean, variance, axes, keepdims, x.dtype)


def weighted_moments(
    x: Any,
    axes: Any,
    frequency_weights: Any,
    name: str | None = None,
    keep_dims: bool | None = None,
    keepdims: bool | None = None,
) -> tuple[Tensor, Tensor]:
    keepdims = either(False, keepdims=keepdims, keep_dims=keep_dims)
    with name_scope(name, "weighted_moments", [x, frequency_weights, axes]):
        x = convert_to_tensor(x, name="x")
        wide = _widened(x)
        weights = math.cast(frequency_weights, wide.dtype) + arrays.zeros_like(wide)
        total = math.reduce_sum(weights, axes, keepdims=True)
        mean = math.reduce_sum(weights * wide, axes, keepdims=True) / total
        squares = weights * math.squared_difference(wide, mean)
        variance = math.reduce_sum(squares, axes, keepdims=True) / total
        return _finish(mean, variance, axes, keepdims, x.dtype)


def sufficient_statistics(
    x: Any,
    axes: Any,
    shift: Any = None,
    keep_dims: bool | None = None,
    name: str | None = None,
    keepdims: bool | None = None,
) -> tuple[Tensor, Tensor, Tensor, Tensor | None]:
    keepdims = either(False, keepdims=keepdims, keep_dims=keep_dims)
    with name_scope(name, "sufficient_statistics", [x, shift]):
        x = convert_to_tensor(x, name="x")
        axes, shape = sorted(set(axes)), arrays.shape(x)
        count = math.cast(math.reduce_prod([shape[axis] for axis in axes]), x.dtype, name="count")
        if shift is not None:
            shift = convert_to_tensor(shift, x.dtype, "shift")
            x = x - shift
        sums = math.reduce_sum(x, axes, keepdims=keepdims, name="mean_ss")
        return count, sums, math.reduce_sum(x * x, axes, keepdims=keepdims, name="var_ss"), shift


def normalize_moments(
    counts: Any, mean_ss: Any, variance_ss: Any, shift: Any, name: str | None = None
) -> tuple[Tensor, Tensor]:
    with name_scope(name, "normalize", [counts, mean_ss, variance_ss, shift]):
        shifted = math.truediv(mean_ss, counts)
        variance = math.subtract(
            math.truediv(variance_ss, counts), shifted * shifted, name="variance"
        )
        return shifted if shift is None else math.add(shifted, shift, name="mean"), variance


def batch_normalization(
    x: Any,
    mean: Any,
    variance: Any,
    offset: Any,
    scale: Any,
    variance_epsilon: Any,
    name: str | None = None,
) -> Tensor:
    with name_scope(name, "batchnorm", [x, mean, variance, scale, offset]):
        x = convert_to_tensor(x, name="x")
        variance = convert_to_tensor(variance, name="variance", preferred_dtype=x.dtype)
        gain = math.rsqrt(variance + variance_epsilon)
        if scale is not None:
            gain = gain * scale
        shift = -(gain * mean) if offset is None else offset - gain * mean
        return x * math.cast(gain, x.dtype) + math.cast(shift, x.dtype)


def batch_norm_with_global_normalization(
    t: Any = None,
    m: Any = None,
    v: Any = None,
    beta: Any = None,
    gamma: Any = None,
    variance_epsilon: Any = None,
    scale_after_normalization: bool | None = None,
    name: str | None = None,
    input: Any = None,
    mean: Any = None,
    variance: Any = None,
) -> Tensor:
    x, mean, variance = (
        either(input=input, t=t),
        either(mean=mean, m=m),
        either(variance=variance, v=v),
    )
    scale = gamma if scale_after_normalization else None
    return batch_normalization(x, mean, variance, beta, scale, variance_epsilon, name)


def l2_normalize(
    x: Any, axis: Any = None, epsilon: Any = 1e-12, name: str | None = None, dim: Any = None
) -> Tensor:
    with name_scope(name, "l2_normalize", [x]) as scope:
        x = convert_to_tensor(x, name="x")
        squares = math.reduce_sum(math.square(x), either(axis=axis, dim=dim), keepdims=True)
        return math.multiply(x, math.rsqrt(math.maximum(squares, epsilon)), name=scope)


def fused_batch_norm(
    x: Any,
    scale: Any,
    offset: Any,
    mean: Any = None,
    variance: Any = None,
    epsilon: float = 0.001,
    data_format: str = "NHWC",
    is_training: bool = True,
    name: str | None = None,
) -> tuple[Tensor, Tensor, Tensor]:
    if is_training and not (mean is None and variance is None):
        raise ValueError("Both 'mean' and 'variance' must be None if is_training is True.")
    if not is_training and (mean is None or variance is None):
        raise ValueError("Both 'mean' and 'variance' must be given if is_training is False.")
    moments = [[], []] if is_training else [mean, variance]
    y, mean, variance, *_ = normalization.FusedBatchNormV3(
        x,
        scale,
        offset,
        *moments,
        epsilon=max(epsilon, LEAST_EPSILON),
        data_format=data_format,
        is_training=is_training,
        name=name,
    )
    return y, mean, variance


def local_response_normalization(
    input: Any,
    depth_radius: int = 5,
    bias: float = 1,
    alpha: float = 1,
    beta: float = 0.5,
    name: str | None = None,
) -> Tensor:
    return normalization.LRN(
        input,
        depth_radius=depth_radius,
        bias=float(bias),
        alpha=float(alpha),
        beta=float(beta),
        name=name,
    )


lrn = local_response_normalization
