"""Rounding to the levels of a quantised network, with gradients that pass straight through."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from graphc.graph.registry import OpDef
from graphc.graph.tensor import Tensor
from graphc.ops.nn import quantization


def fake_quant_with_min_max_args(
    inputs: Any,
    min: float = -6,
    max: float = 6,
    num_bits: int = 8,
    narrow_range: bool = False,
    name: str | None = None,
) -> Tensor:
    return quantization.FakeQuantWithMinMaxArgs(
        inputs,
        min=float(min),
        max=float(max),
        num_bits=num_bits,
        narrow_range=narrow_range,
        name=name,
    )


def _with_variable_range(op: OpDef) -> Callable[..., Tensor]:
    def fake_quant(
        inputs: Any,
        min: Any,
        max: Any,
        num_bits: int = 8,
        narrow_range: bool = False,
        name: str | None = None,
    ) -> Tensor:
        return op(inputs, min, max, num_bits=num_bits, narrow_range=narrow_range, name=name)

    return fake_quant


fake_quant_with_min_max_vars = _with_variable_range(quantization.FakeQuantWithMinMaxVars)
fake_quant_with_min_max_vars_per_channel = _with_variable_range(
    quantization.FakeQuantWithMinMaxVarsPerChannel
)
