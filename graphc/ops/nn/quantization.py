"""Rounding floats to the levels that a quantised network would have."""

from __future__ import annotations

from graphc import ir
from graphc.graph.registry import OpDef, op
from graphc.ir import Value


class _Levels:
    """Evenly spaced over about `[low, high]`, and nudged so that zero is one of them."""

    def __init__(self, low: Value, high: Value, num_bits: int, narrow_range: bool) -> None:
        if not 2 <= num_bits <= 16:
            raise ir.ShapeError(f"num_bits must be between 2 and 16, not {num_bits}")
        first, last = int(narrow_range), 2**num_bits - 1
        # A range that has not been calibrated yet gives zeros and passes every gradient.
        self.is_unset = ir.equal(low, 0) & ir.equal(high, 0)
        self.step = (high - low) / (last - first)
        zero = ir.floor(ir.minimum(ir.maximum(first - low / self.step, first), last) + 0.5)
        self.low, self.high = (first - zero) * self.step, (last - zero) * self.step

    def round(self, x: Value) -> Value:
        above_low = ir.minimum(ir.maximum(x, self.low), self.high) - self.low
        rounded = ir.floor(above_low * (1 / self.step) + 0.5) * self.step + self.low
        return ir.select(self.is_unset, 0, rounded)

    def gradients(self, grad: Value, x: Value) -> list[Value]:
        """Straight through inside the range. Outside it, to the end that clipped the input."""
        below, above = x < self.low, x > self.high
        axes = range(x.rank - self.low.rank)
        ends = [ir.reduce_sum(ir.select(clipped, grad, 0), axes) for clipped in (below, above)]
        return [ir.select(below | above, 0, grad), *ends]


def _fake_quantize(x: Value, low: Value, high: Value, num_bits: int, narrow_range: bool) -> Value:
    return ir.with_derivative(
        [_Levels(low, high, num_bits, narrow_range).round(x)],
        [x, low, high],
        lambda g, _, v: _Levels(v[1], v[2], num_bits, narrow_range).gradients(g[0], v[0]),
    )[0]


def _fixed_range(low: float, high: float) -> tuple[Value, Value]:
    if not low < high:
        raise ir.ShapeError(f"min has to be smaller than max, but they are {low} and {high}")
    return ir.constant(low, ir.F32), ir.constant(high, ir.F32)


@op("FakeQuantWithMinMaxArgs", "float32 -> float32")
def FakeQuantWithMinMaxArgs(
    inputs: Value,
    *,
    min: float = -6.0,
    max: float = 6.0,
    num_bits: int = 8,
    narrow_range: bool = False,
) -> Value:
    return _fake_quantize(inputs, *_fixed_range(min, max), num_bits, narrow_range)


@op("FakeQuantWithMinMaxArgsGradient", "float32, float32 -> float32")
def FakeQuantWithMinMaxArgsGradient(
    gradients: Value,
    inputs: Value,
    *,
    min: float = -6.0,
    max: float = 6.0,
    num_bits: int = 8,
    narrow_range: bool = False,
) -> Value:
    levels = _Levels(*_fixed_range(min, max), num_bits, narrow_range)
    return levels.gradients(*ir.same_shape(gradients, inputs))[0]


def _with_variable_range(name: str, per_channel: bool) -> OpDef:
    def ends(x: Value, low: Value, high: Value) -> tuple[Value, Value]:
        shape = x.shape[-1:] if per_channel else ()
        return ir.expect_shape(low, shape, "min"), ir.expect_shape(high, shape, "max")

    @op(name, "float32, float32, float32 -> float32")
    def forward(
        inputs: Value, min: Value, max: Value, *, num_bits: int = 8, narrow_range: bool = False
    ) -> Value:
        return _fake_quantize(inputs, *ends(inputs, min, max), num_bits, narrow_range)

    @op(f"{name}Gradient", "float32, float32, float32, float32 -> float32, float32, float32")
    def gradient(
        gradients: Value,
        inputs: Value,
        min: Value,
        max: Value,
        *,
        num_bits: int = 8,
        narrow_range: bool = False,
    ) -> list[Value]:
        gradients, inputs = ir.same_shape(gradients, inputs)
        return _Levels(*ends(inputs, min, max), num_bits, narrow_range).gradients(gradients, inputs)

    return forward


FakeQuantWithMinMaxVars = _with_variable_range("FakeQuantWithMinMaxVars", False)
FakeQuantWithMinMaxVarsPerChannel = _with_variable_range("FakeQuantWithMinMaxVarsPerChannel", True)
