"""Batch normalisation and local response normalisation."""

from __future__ import annotations

import functools

from graphc import ir
from graphc.graph.registry import OpDef, op
from graphc.graph.tensor import Operation
from graphc.ir import Size, Value, sizes
from graphc.ops.arrays.gradients import pull_back
from graphc.ops.nn.activations import channel_axis, per_channel
from graphc.ops.nn.windows import Axis, windows
from graphc.ops.precision import widen


def _count(x: Value, axis: int) -> Size:
    """The elements in each channel."""
    return sizes.product(ir.replaced(x.shape, axis))


def _channel_sum(x: Value, axis: int) -> Value:
    return ir.reduce_sum(x, ir.replaced(range(x.rank), axis), keepdims=True)


def _batch_norm_gradients(
    grad: Value,
    x: Value,
    scale: Value,
    mean: Value,
    variance: Value,
    axis: int,
    epsilon: float,
    is_training: bool,
) -> list[Value]:
    """For `x`, the scale and the offset. In training, the moments are those of `x` itself."""
    centred, gain = x - mean, 1 / ir.sqrt(variance + epsilon)
    for_offset = _channel_sum(grad, axis)
    for_scale = _channel_sum(grad * centred, axis) * gain
    if is_training:
        count = _count(x, axis)
        grad = grad - for_offset / count - centred * (for_scale * gain / count)
    return [grad * (scale * gain), for_scale, for_offset]


def _fused_batch_norm(version: str, moments_type: str, reserved: int) -> OpDef:
    """The reserved outputs hand the moments to the `Grad` op, as TensorFlow's CPU kernel does."""
    vectors = ", ".join([moments_type] * 4)
    ranks = dict.fromkeys(["scale", "offset", "mean", "variance"], 1)
    signature = f"T, {vectors} -> T, {vectors}" + f", {moments_type}" * (reserved - 2)

    def shapes(op: Operation) -> list[list[int | None]]:
        """The layout gives the rank of `x`."""
        (channels,) = op.inputs[1].shape.with_rank(1).as_list()
        layout = op.attributes.get("data_format", "NHWC")
        y = [channels if letter == "C" else None for letter in layout]
        return [y, *[[channels]] * 4, *[[]] * (reserved - 2)]

    @op(
        f"FusedBatchNorm{version}",
        signature,
        T=ir.FLOATS,
        U=ir.FLOATS,
        ranks=ranks,
        fallback_shapes=shapes,
    )
    def forward(
        x: Value,
        scale: Value,
        offset: Value,
        mean: Value,
        variance: Value,
        *,
        epsilon: float = 1e-4,
        exponential_avg_factor: float = 1.0,
        data_format: str = "NHWC",
        is_training: bool = True,
    ) -> list[Value]:
        axis = channel_axis(ir.expect_rank(x, len(data_format), "x"), data_format)
        for vector in (scale, offset):
            x = ir.expect_size(x, axis, vector.size, "x")
        wide = ir.convert(x, scale.dtype)
        channels = functools.partial(per_channel, x=wide, axis=axis)
        scale, offset = channels(scale, what="scale"), channels(offset, what="offset")
        factor = exponential_avg_factor if is_training else 0
        given = (
            []
            if factor == 1
            else [channels(mean, what="mean"), channels(variance, what="variance")]
        )
        if is_training:
            count = _count(x, axis)
            mean = _channel_sum(wide, axis) / count
            variance = _channel_sum((centred := wide - mean) * centred, axis) / count
            running = [mean, variance * count / sizes.maximum(count - 1, 1)]
            if given:
                running = [
                    old * (1 - factor) + new * factor
                    for old, new in zip(given, running, strict=True)
                ]
        else:
            mean, variance = running = given

        def rule(grads: list[Value], _: list[Value], inputs: list[Value]) -> list[Value | None]:
            x, scale, _offset, mean, variance = inputs
            found = _batch_norm_gradients(
                grads[0], x, scale, mean, variance, axis, epsilon, is_training
            )
            return [*found, None, None]

        y = (wide - mean) * (scale / ir.sqrt(variance + epsilon)) + offset
        (y,) = ir.with_derivative([y], [wide, scale, offset, mean, variance], rule)
        moments = [ir.stop_gradient(ir.flatten(v)) for v in (*running, mean, variance)]
        return [ir.convert(y, x.dtype), *moments, *[ir.zeros((), scale.dtype)] * (reserved - 2)]

    return forward


FusedBatchNorm = _fused_batch_norm("", "T", 2)
FusedBatchNormV2 = _fused_batch_norm("V2", "U", 2)
FusedBatchNormV3 = _fused_batch_norm("V3", "U", 3)


@op("FusedBatchNormGrad", "T, T, T, T, T -> T, T, T, T, T", T=ir.FLOATS)
def FusedBatchNormGrad(
    y_backprop: Value,
    x: Value,
    scale: Value,
    reserve_space_1: Value,
    reserve_space_2: Value,
    *,
    epsilon: float = 1e-4,
    data_format: str = "NHWC",
    is_training: bool = True,
) -> list[Value]:
    dtype = reserve_space_1.dtype
    grad, wide = (ir.convert(v, dtype) for v in ir.same_shape(y_backprop, x))
    axis = channel_axis(ir.expect_rank(wide, len(data_format), "x"), data_format)
    scale, mean, variance = (
        per_channel(ir.convert(v, dtype), wide, axis, "each per-channel input")
        for v in (scale, reserve_space_1, reserve_space_2)
    )
    for_x, *vectors = _batch_norm_gradients(
        grad, wide, scale, mean, variance, axis, epsilon, is_training
    )
    return [ir.convert(for_x, x.dtype), *map(ir.flatten, vectors), *[ir.zeros([0], dtype)] * 2]


op("FusedBatchNormGradV2", "T, T, float32, U, U -> T, U, U, U, U", T=ir.FLOATS, U=ir.FLOATS)(
    FusedBatchNormGrad.lower
)


@op("FusedBatchNormGradV3", "T, T, float32, U, U, U -> T, U, U, U, U", T=ir.FLOATS, U=ir.FLOATS)
def FusedBatchNormGradV3(
    y_backprop: Value,
    x: Value,
    scale: Value,
    reserve_space_1: Value,
    reserve_space_2: Value,
    reserve_space_3: Value,
    *,
    epsilon: float = 1e-4,
    data_format: str = "NHWC",
    is_training: bool = True,
) -> list[Value]:
    results: list[Value] = FusedBatchNormGrad.lower(
        y_backprop,
        x,
        scale,
        reserve_space_1,
        reserve_space_2,
        epsilon=epsilon,
        data_format=data_format,
        is_training=is_training,
    )
    return results


@op("BatchNormWithGlobalNormalization", "T, T, T, T, T -> T", T=ir.FLOATS, ranks={"t": 4})
def BatchNormWithGlobalNormalization(
    t: Value,
    m: Value,
    v: Value,
    beta: Value,
    gamma: Value,
    *,
    variance_epsilon: float,
    scale_after_normalization: bool,
) -> Value:
    t = ir.expect_rank(t, 4, "t")
    m, v, beta, gamma = (
        per_channel(x, t, 3, "each per-channel input") for x in (m, v, beta, gamma)
    )
    return (t - m) * (
        (gamma if scale_after_normalization else 1) / ir.sqrt(v + variance_epsilon)
    ) + beta


def _inverse_power(x: Value, exponent: float) -> Value:
    """The exponents that networks use come from square roots, which cost far less than `pow`."""
    if exponent == 0.5:
        return 1 / ir.sqrt(x)
    return 1 / ir.sqrt(x * ir.sqrt(x)) if exponent == 0.75 else ir.pow(x, -exponent)


@op("LRN", "T -> T", T=ir.FLOATS, ranks={"input": 4})
def LRN(
    input: Value, *, depth_radius: int = 5, bias: float = 1.0, alpha: float = 1.0, beta: float = 0.5
) -> Value:
    x = widen(ir.expect_rank(input, 4, "input"))
    ir.non_negative(depth_radius, "depth_radius")
    depth = Axis(x.shape[3], 2 * depth_radius + 1, low=depth_radius, high=depth_radius)
    energy = ir.reduce_sum(windows(x * x, {3: depth}), [4])
    return ir.convert(x * _inverse_power(energy * alpha + bias, beta), input.dtype)


@op("LRNGrad", "T, T, T -> T", T=ir.FLOATS)
def LRNGrad(
    input_grads: Value,
    input_image: Value,
    output_image: Value,
    *,
    depth_radius: int = 5,
    bias: float = 1.0,
    alpha: float = 1.0,
    beta: float = 0.5,
) -> Value:
    forward = functools.partial(
        LRN.lower, depth_radius=depth_radius, bias=bias, alpha=alpha, beta=beta
    )
    return pull_back(forward, input_image, input_grads)
