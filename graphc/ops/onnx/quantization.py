"""Quantised operators. Products are exact in int32, and scales are applied in floats."""

from __future__ import annotations

from collections.abc import Sequence

from graphc import ir
from graphc.ir import Value, sizes
from graphc.ops.onnx import rule
from graphc.ops.onnx.narrow import integer_limits, narrowed
from graphc.ops.onnx.reductions import matmul
from graphc.ops.onnx.sizes import along
from graphc.ops.onnx.windows import Geometry, convolve, sliding_rule
from graphc.ops.precision import widen

_PRECISIONS = {1: ir.F32, 10: ir.F16, 11: ir.F64, 16: ir.BF16}


def _spread(parameter: Value, x: Value, axis: int, block_size: int) -> Value:
    """A scale or a zero point for all of `x`, for each slice along an axis, or for each block."""
    if parameter.size == 1:
        return ir.reshape(parameter, ())
    axis = ir.normalize_axis(axis, x.rank)
    if not block_size:
        return along(ir.expect_shape(parameter, [x.shape[axis]], "each parameter"), axis, x.rank)
    shape = ir.replaced(x.shape, axis, sizes.ceil_div(x.shape[axis], block_size))
    blocks = ir.expect_shape(parameter, shape, "each parameter")
    return ir.take(blocks, ir.iota([x.shape[axis]]) // block_size, axis)


def _saturated(x: Value, zero: Value | None, dtype: ir.DType, narrow: str = "") -> Value:
    x = ir.round(widen(x))
    x = x if zero is None else x + ir.convert(zero, x.dtype)
    low, high = integer_limits(narrow) if narrow else ir.types.limits(dtype)
    return ir.convert(ir.minimum(ir.select(x > low, x, low), high), dtype)


def _centered(x: Value, zero: Value | None) -> Value:
    wide = x if x.dtype in ir.FLOATS else ir.convert(x, ir.I32)
    return wide if zero is None else wide - ir.convert(zero, wide.dtype)


@rule("QuantizeLinear")
def quantize(
    x: Value,
    scale: Value,
    zero: Value | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
    precision: int = 0,
    saturate: int = 1,
    narrow: str = "",
    types: Sequence[ir.DType],
) -> Value:
    dtype = _PRECISIONS.get(precision, scale.dtype if scale.dtype in ir.FLOATS else ir.F32)
    ratio = ir.convert(x, dtype) / ir.convert(_spread(scale, x, axis, block_size), dtype)
    zero = zero and _spread(zero, x, axis, block_size)
    if types[0] in ir.FLOATS:
        return narrowed(
            ratio if zero is None else ir.convert(ratio, ir.F32) + zero, narrow, saturate
        )
    return _saturated(ratio, zero, types[0], narrow)


@rule("DequantizeLinear")
def dequantize(
    x: Value,
    scale: Value,
    zero: Value | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
) -> Value:
    scale = widen(_spread(scale, x, axis, block_size))
    return (
        ir.convert(_centered(x, zero and _spread(zero, x, axis, block_size)), scale.dtype) * scale
    )


@rule("DynamicQuantizeLinear")
def quantize_by_range(x: Value) -> list[Value]:
    low, high = ir.minimum(ir.reduce_min(x), 0), ir.maximum(ir.reduce_max(x), 0)
    scale = ir.select(ir.equal(low, high), 1, (high - low) / 255)
    zero = _saturated(-low / scale, None, ir.U8)
    return [_saturated(x / scale, zero, ir.U8), scale, zero]


def _per_row(parameter: Value) -> Value:
    return along(parameter, 0, 2) if parameter.rank == 1 else parameter


@rule("MatMulInteger")
def integer_matmul(
    a: Value, b: Value, a_zero: Value | None = None, b_zero: Value | None = None
) -> Value:
    return matmul(_centered(a, a_zero and _per_row(a_zero)), _centered(b, b_zero))


@rule("QLinearMatMul")
def quantized_matmul(
    a: Value,
    a_scale: Value,
    a_zero: Value,
    b: Value,
    b_scale: Value,
    b_zero: Value,
    scale: Value,
    zero: Value,
) -> Value:
    product = ir.convert(integer_matmul(a, b, a_zero, b_zero), ir.F32)
    factor = widen(_per_row(a_scale) * b_scale / _per_row(scale))
    return _saturated(product * factor, _per_row(zero), zero.dtype)


@sliding_rule("ConvInteger")
def integer_convolve(
    x: Value,
    weights: Value,
    x_zero: Value | None = None,
    weights_zero: Value | None = None,
    bias: Value | None = None,
    *,
    geometry: Geometry,
    group: int = 1,
) -> Value:
    weights = _centered(weights, weights_zero and along(weights_zero, 0, weights.rank))
    return convolve(_centered(x, x_zero), weights, bias, geometry=geometry, group=group)


@sliding_rule("QLinearConv")
def quantized_convolve(
    x: Value,
    x_scale: Value,
    x_zero: Value,
    weights: Value,
    weights_scale: Value,
    weights_zero: Value,
    scale: Value,
    zero: Value,
    bias: Value | None = None,
    *,
    geometry: Geometry,
    group: int = 1,
) -> Value:
    sums = integer_convolve(x, weights, x_zero, weights_zero, bias, geometry=geometry, group=group)
    factor = along(x_scale * weights_scale / scale, 1, x.rank)
    return _saturated(ir.convert(sums, ir.F32) * factor, zero, zero.dtype)
