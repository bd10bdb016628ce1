"""Copies. Values never change, so each one is its input."""

from __future__ import annotations

from graphc.graph.registry import op
from graphc.ir import Value

DeepCopy = op("DeepCopy", "T -> T")(lambda x: x)
Snapshot = op("Snapshot", "T -> T")(lambda input: input)


@op(
    "IdentityN",
    "*T -> *T",
    shapes=lambda op: [x.shape for x in op.inputs],
    differentiable=lambda output: [output.op.inputs[output.value_index]],
)
def IdentityN(input: list[Value]) -> list[Value]:
    return input
