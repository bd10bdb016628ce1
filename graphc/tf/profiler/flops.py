"""The arithmetic in an op, counted as TensorFlow counts it: a multiply-add is two operations.

The types that it leaves out, such as AddV2 and Relu, are left out here too, so that totals compare.
"""

from __future__ import annotations

import math
from collections.abc import Callable

from graphc.graph.tensor import Operation, Tensor


class UnknownSize(Exception):
    """The count depends on a size that the graph leaves open."""


def _sizes(x: Tensor) -> list[int]:
    if not x.shape.is_fully_defined():
        raise UnknownSize
    return list(map(int, x.shape))


def _size(x: Tensor) -> int:
    return math.prod(_sizes(x))


def _per_result(cost: Callable[[Operation], int]) -> Callable[[Operation], int]:
    return lambda op: _size(op.outputs[0]) * cost(op)


def _inner_product(op: Operation) -> int:
    is_transposed = op.attributes.get("transpose_a") or op.attributes.get("adj_x")
    return 2 * _sizes(op.inputs[0])[-2 if is_transposed else -1]


def _transposed_convolution(op: Operation) -> int:
    taps = math.prod(_sizes(op.inputs[1])) // _sizes(op.inputs[1])[2]
    return 2 * _size(op.outputs[0]) * taps // math.prod(op.get_attr("strides"))


_RULES: dict[str, Callable[[Operation], int]] = {
    """Add AssignAdd AssignSub BiasAdd Equal Greater GreaterEqual Less LessEqual Log Maximum Minimum
    Mul Neg NotEqual Pow RealDiv Reciprocal Square Sub""": _per_result(lambda op: 1),
    "Rsqrt SquaredDifference": _per_result(lambda op: 2),
    "Softmax": _per_result(lambda op: 5),
    "AddN": _per_result(lambda op: len(op.inputs) - 1),
    "AvgPool MaxPool": _per_result(lambda op: math.prod(op.get_attr("ksize"))),
    "MatMul BatchMatMul BatchMatMulV2": _per_result(_inner_product),
    "Conv2D Conv3D": _per_result(lambda op: 2 * math.prod(_sizes(op.inputs[1])[:-1])),
    "DepthwiseConv2dNative Dilation2D": _per_result(
        lambda op: 2 * math.prod(_sizes(op.inputs[1])[:2])
    ),
    "Conv2DBackpropInput": _transposed_convolution,
    "L2Loss": lambda op: 3 * _size(op.inputs[0]) - 1,
    "Mean": lambda op: _size(op.inputs[0]),
    "ArgMax ArgMin Sum": lambda op: _size(op.inputs[0]) - _size(op.outputs[0]),
}
_BY_TYPE = {kind: rule for kinds, rule in _RULES.items() for kind in kinds.split()}


def count(op: Operation) -> int:
    return _BY_TYPE[op.type](op) if op.type in _BY_TYPE else 0
