"""Softmax, and the operators that scale a tensor by its own statistics."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from graphc import ir
from graphc.ir import Value, sizes
from graphc.ops.arrays.shapes import exact_div, expect_min_rank
from graphc.ops.math.elementwise import Pow, div_no_nan
from graphc.ops.math.reductions import position_of_extreme
from graphc.ops.nn.softmax import Softmax
from graphc.ops.nn.windows import Axis, windows
from graphc.ops.onnx import rule
from graphc.ops.onnx.arrays import flatten
from graphc.ops.onnx.reductions import log_sum_parts
from graphc.ops.precision import widen

_DOUBLE = 11  # ONNX's number for float64.


def _over_rows(lower: Callable[[Value], Value]) -> Callable[..., Value]:
    def over_axis(x: Value, *, axis: int | None = None, opset: int) -> Value:
        if axis is None:
            axis = -1 if opset >= 13 else 1
        if opset < 13 and ir.normalize_axis(axis, x.rank) < x.rank - 1:
            # Until then a row was all the axes from `axis` on.
            return ir.reshape(lower(flatten(x, axis=axis)), x.shape)
        return ir.move_axis(lower(ir.move_axis(x, axis, -1)), -1, axis)

    return over_axis


def _log_softmax(x: Value) -> Value:
    top, excess = log_sum_parts(x := widen(x), [-1])
    return x - top - excess


def _hardmax(x: Value) -> Value:
    first = position_of_extreme(x, "maximum", x.rank - 1, ir.I64)
    return ir.equal(ir.iota(x.shape, -1), ir.expand_dims(first, -1))


rule("Softmax")(_over_rows(Softmax.lower))
rule("LogSoftmax")(_over_rows(_log_softmax))
rule("Hardmax")(_over_rows(_hardmax))


def _mean(x: Value, axes: Sequence[int]) -> Value:
    return ir.reduce_sum(x, axes, True) / sizes.product(x.shape[axis] for axis in axes)


def _moments(x: Value, axes: Sequence[int]) -> tuple[Value, Value]:
    centered = x - (mean := _mean(x, axes))
    return mean, _mean(centered * centered, axes)


def _per_channel(parameter: Value, x: Value) -> Value:
    """`parameter` has the sizes of the axes of `x` from the second on, as far as it goes."""
    shape = expect_min_rank(x, 2, "the input").shape[1 : 1 + parameter.rank]
    parameter = ir.expect_shape(ir.convert(parameter, x.dtype), shape, "each parameter")
    return ir.reshape(parameter, shape + (1,) * (x.rank - 1 - len(shape)))


@rule("BatchNormalization")
def batch_normalization(
    x: Value,
    scale: Value,
    bias: Value,
    mean: Value,
    variance: Value,
    *,
    epsilon: float = 1e-5,
    momentum: float = 0.9,
    spatial: int = 1,
    training_mode: int = 0,
) -> list[Value]:
    """Without `spatial` the parameters have more axes, which says the same."""
    x = ir.expect_size(expect_min_rank(widen(x), 2, "the input"), 1, scale.shape[0], "the input")
    scale, bias, mean, variance = (_per_channel(p, x) for p in (scale, bias, mean, variance))
    running = []
    if training_mode:
        found = _moments(x, [0, *range(2, x.rank)])
        running = [
            ir.flatten(old * momentum + new * (1 - momentum))
            for old, new in zip((mean, variance), found, strict=True)
        ]
        mean, variance = found
    factor = scale / ir.sqrt(variance + epsilon)
    return [x * factor + (bias - mean * factor), *running]


def _standardized(x: Value, first: int, epsilon: float) -> list[Value]:
    """The result over the axes from `first` on, their mean, and one over their deviation."""
    mean, variance = _moments(x, range(ir.normalize_axis(first, x.rank), x.rank))
    inverse = 1 / ir.sqrt(variance + epsilon)
    return [(x - mean) * inverse, mean, inverse]


def _stashed(x: Value, stash_type: int) -> Value:
    return ir.convert(x, ir.F64) if stash_type == _DOUBLE else widen(x)


@rule("LayerNormalization")
def layer_normalization(
    x: Value,
    scale: Value,
    bias: Value | None = None,
    *,
    axis: int = -1,
    epsilon: float = 1e-5,
    stash_type: int = 1,
) -> list[Value]:
    y, *statistics = _standardized(_stashed(x, stash_type), axis, epsilon)
    y *= ir.broadcast_to(ir.convert(scale, y.dtype), y.shape)
    if bias is not None:
        y += ir.broadcast_to(ir.convert(bias, y.dtype), y.shape)
    return [y, *statistics]


@rule("InstanceNormalization")
def instance_normalization(x: Value, scale: Value, bias: Value, *, epsilon: float = 1e-5) -> Value:
    y = _standardized(widen(x), 2, epsilon)[0]
    return y * _per_channel(scale, y) + _per_channel(bias, y)


@rule("GroupNormalization")
def group_normalization(
    x: Value,
    scale: Value,
    bias: Value,
    *,
    num_groups: int,
    epsilon: float = 1e-5,
    stash_type: int = 1,
    opset: int,
) -> Value:
    batch, depth, *image = expect_min_rank(x, 2, "the input").shape
    shape = [batch, num_groups, exact_div(depth, num_groups, "the depth"), *image]
    y = _standardized(ir.reshape(_stashed(x, stash_type), shape), 2, epsilon)[0]
    y = ir.reshape(y, x.shape) if opset >= 21 else y  # Until then, parameters were for groups.
    return ir.reshape(y * _per_channel(scale, y) + _per_channel(bias, y), x.shape)


def p_norm(x: Value, p: int, total: Callable[[Value], Value]) -> Any:
    powers = total(Pow.lower(ir.abs(x := widen(x)), ir.constant(p, x.dtype)))
    return Pow.lower(powers, 1 / ir.constant(p, x.dtype))


@rule("LpNormalization")
def lp_normalization(x: Value, *, axis: int = -1, p: int = 2) -> Value:
    return div_no_nan(widen(x), p_norm(x, p, lambda y: ir.reduce_sum(y, [axis], True)))


@rule("LRN")
def local_response_normalization(
    x: Value, *, size: int, alpha: float = 1e-4, beta: float = 0.75, bias: float = 1.0
) -> Value:
    x = expect_min_rank(widen(x), 2, "the input")
    ir.require_at_most(1, size, "the size must be positive")
    nearby = windows(x * x, {1: Axis(x.shape[1], size, low=(size - 1) // 2, high=size // 2)})
    return x / ir.pow(ir.reduce_sum(nearby, [2]) * (alpha / size) + bias, beta)
