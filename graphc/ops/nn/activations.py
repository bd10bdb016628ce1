"""Activations and biases. Each slope is written once, for the op's gradient and its `*Grad` op."""

from __future__ import annotations

from collections.abc import Callable

from graphc import ir
from graphc.graph.registry import OpDef, op
from graphc.ir import Value
from graphc.ops.math.numerics import in_float32

Function = Callable[[Value], Value]
# From the incoming gradient and either the input or the output, to the outgoing gradient.
Backward = Callable[[Value, Value], Value]

SELU_SCALE = 1.0507009873554804934193349852946
SELU_ALPHA = 1.6732632423543772848170429916717


def _activate(x: Value, forward: Function, backward: Backward, from_output: bool) -> Value:
    return ir.with_derivative(
        [forward(x)], [x], lambda g, out, x: [backward(g[0], out[0] if from_output else x[0])]
    )[0]


def _activation(
    name: str,
    allowed: frozenset[ir.DType],
    forward: Function,
    backward: Backward,
    from_output: bool,
) -> OpDef:
    @op(f"{name}Grad", "T, T -> T", T=allowed)
    def gradient(gradients: Value, features: Value) -> Value:
        return backward(*ir.same_shape(gradients, features))

    @op(name, "T -> T", T=allowed)
    def lower(features: Value) -> Value:
        return _activate(features, forward, backward, from_output)

    return lower


@in_float32
def _softplus(x: Value) -> Value:
    return ir.maximum(x, 0) + ir.log1p(ir.exp(-ir.abs(x)))


def _softsign_backward(grad: Value, x: Value) -> Value:
    denominator = ir.abs(x) + 1
    return grad / (denominator * denominator)


Relu = _activation(
    "Relu", ir.REALS, lambda x: ir.maximum(x, 0), lambda g, y: ir.select(y > 0, g, 0), True
)
Relu6 = _activation(
    "Relu6",
    ir.REALS,
    lambda x: ir.minimum(ir.maximum(x, 0), 6),
    lambda g, y: ir.select((y > 0) & (y < 6), g, 0),
    True,
)
Elu = _activation(
    "Elu",
    ir.FLOATS,
    lambda x: ir.select(x < 0, ir.expm1(x), x),
    lambda g, y: ir.select(y < 0, g * (y + 1), g),
    True,
)
Selu = _activation(
    "Selu",
    ir.FLOATS,
    lambda x: ir.select(x < 0, ir.expm1(x) * (SELU_SCALE * SELU_ALPHA), x * SELU_SCALE),
    lambda g, y: g * ir.select(y < 0, y + SELU_SCALE * SELU_ALPHA, SELU_SCALE),
    True,
)
Softplus = _activation("Softplus", ir.FLOATS, _softplus, lambda g, x: g * ir.logistic(x), False)
Softsign = _activation(
    "Softsign", ir.FLOATS, lambda x: x / (ir.abs(x) + 1), _softsign_backward, False
)


@op("LeakyRelu", "T -> T", T=ir.FLOATS)
def LeakyRelu(features: Value, *, alpha: float = 0.2) -> Value:
    return ir.select(features > 0, features, features * alpha)


@op("LeakyReluGrad", "T, T -> T", T=ir.FLOATS)
def LeakyReluGrad(gradients: Value, features: Value, *, alpha: float = 0.2) -> Value:
    gradients, features = ir.same_shape(gradients, features)
    return ir.select(features > 0, gradients, gradients * alpha)


def channel_axis(x: Value, data_format: str) -> int:
    if data_format not in ("NHWC", "NCHW", "NDHWC", "NCDHW"):
        raise ir.ShapeError(f"{data_format!r} is not a data format")
    if x.rank < 2:
        raise ir.ShapeError(f"the input must have rank 2 or more, but has rank {x.rank}")
    return 1 if data_format.startswith("NC") else x.rank - 1


def per_channel(vector: Value, x: Value, axis: int, what: str) -> Value:
    """`vector`, checked to have an element for each channel of `x`, in a shape that broadcasts."""
    vector = ir.expect_shape(vector, [x.shape[axis]], what)
    return ir.reshape(vector, ir.replaced([1] * x.rank, axis, x.shape[axis]))


@op("BiasAdd", "T, T -> T", T=ir.NUMBERS, ranks={"bias": 1})
def BiasAdd(value: Value, bias: Value, *, data_format: str = "NHWC") -> Value:
    axis = channel_axis(value, data_format)
    value = ir.expect_size(value, axis, ir.expect_rank(bias, 1, "bias").size, "the biased value")
    return value + per_channel(bias, value, axis, "bias")


@op("BiasAddV1", "T, T -> T", T=ir.NUMBERS, ranks={"bias": 1})
def BiasAddV1(value: Value, bias: Value) -> Value:
    result: Value = BiasAdd.lower(value, bias)
    return result


@op("BiasAddGrad", "T -> T", T=ir.NUMBERS)
def BiasAddGrad(out_backprop: Value, *, data_format: str = "NHWC") -> Value:
    axis = channel_axis(out_backprop, data_format)
    return ir.reduce_sum(out_backprop, ir.replaced(range(out_backprop.rank), axis))
