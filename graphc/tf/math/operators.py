"""What Python's operators do to tensors."""

from __future__ import annotations

import functools
from typing import Any

from graphc.graph import dtypes
from graphc.graph.conversion import first_tensor
from graphc.graph.operators import IMPLEMENTATIONS
from graphc.graph.tensor import Tensor
from graphc.ops.math import elementwise
from graphc.tf.math import arithmetic, products


def _add(x: Any, y: Any) -> Tensor:
    joins_strings = first_tensor([x, y]).dtype.base_dtype is dtypes.string
    return (elementwise.Add if joins_strings else elementwise.AddV2)(x, y, name="add")


# The ops that these add are named after the operator.
_NAMED: dict[str, Any] = {
    "sub": elementwise.Sub,
    "mul": elementwise.Mul,
    "truediv": arithmetic.truediv,
    "floordiv": elementwise.FloorDiv,
    "mod": elementwise.FloorMod,
    "pow": elementwise.Pow,
    "matmul": products.matmul,
    "and": elementwise.LogicalAnd,
    "or": elementwise.LogicalOr,
    "xor": arithmetic.logical_xor,
}

IMPLEMENTATIONS.update(
    {name: functools.partial(function, name=name) for name, function in _NAMED.items()},
    add=_add,
    lt=elementwise.Less,
    le=elementwise.LessEqual,
    gt=elementwise.Greater,
    ge=elementwise.GreaterEqual,
    neg=elementwise.Neg,
    abs=arithmetic.abs,
    invert=elementwise.LogicalNot,
)
