"""Shapes, and ops that rearrange elements."""

from __future__ import annotations

from graphc import ir
from graphc.graph.registry import INDICES, op
from graphc.ir import Value


@op("Pack", "N*T -> T")
def Pack(values: list[Value], *, axis: int = 0) -> Value:
    return ir.stack(values, axis)


@op("Shape", "T -> out_type", out_type=INDICES, differentiable=False)
def Shape(input: Value, *, out_type: ir.DType = ir.I32) -> Value:
    return ir.from_sizes(input.shape, out_type)
