"""Arithmetic that chooses its op by dtype, or takes several."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from graphc.graph import dtypes
from graphc.graph.conversion import convert_to_tensor
from graphc.graph.graph import name_scope
from graphc.graph.indexed_slices import IndexedSlices
from graphc.graph.shapes import TensorShape
from graphc.graph.tensor import Tensor
from graphc.ops import basic
from graphc.ops.math import complex, elementwise
from graphc.tf import arrays
from graphc.tf.math.arguments import alike, as_operand, sparse_too
from graphc.tf.math.casts import cast

__all__ = [
    "abs",
    "accumulate_n",
    "add_n",
    "div",
    "divide",
    "logical_xor",
    "polyval",
    "reciprocal_no_nan",
    "scalar_mul",
    "truediv",
]


@sparse_too
def abs(x: Any, name: str | None = None) -> Tensor:
    with name_scope(name, "Abs", [x]) as scope:
        x = as_operand(x, name="x")
        if x.dtype.is_complex:
            return complex.ComplexAbs(x, Tout=x.dtype.real_dtype, name=scope)
        return elementwise.Abs(x, name=scope)


def truediv(x: Any, y: Any, name: str | None = None) -> Tensor:
    """Integers become float32, or float64 if they have 32 bits or more."""
    with name_scope(name, "truediv", [x, y]) as scope:
        x, y = alike(x=x, y=y)
        if x.dtype.is_integer:
            dtype = dtypes.float32 if x.dtype.size < 4 else dtypes.float64
            x, y = cast(x, dtype), cast(y, dtype)
        return elementwise.RealDiv(x, y, name=scope)


def divide(x: Any, y: Any, name: str | None = None) -> Tensor:
    return truediv(x, y, name)


def div(x: Any, y: Any, name: str | None = None) -> Tensor:
    """Python 2's division: integers round down."""
    with name_scope(name, "div", [x, y]) as scope:
        x, y = alike(x=x, y=y)
        return (elementwise.FloorDiv if x.dtype.is_integer else elementwise.RealDiv)(
            x, y, name=scope
        )


def logical_xor(x: Any, y: Any, name: str | None = "LogicalXor") -> Tensor:
    with name_scope(name, "LogicalXor", [x, y]) as scope:
        either, both = elementwise.LogicalOr(x, y), elementwise.LogicalAnd(x, y)
        return elementwise.NotEqual(either, both, name=scope)


def _addends(inputs: Any) -> list[Any]:
    addends = (
        list(inputs) if isinstance(inputs, Iterable) and not isinstance(inputs, Tensor) else []
    )
    if not addends:
        raise ValueError(
            "inputs must be a list of at least one Tensor with the same dtype and shape"
        )
    return addends


def add_n(inputs: Any, name: str | None = None) -> Tensor:
    addends = _addends(inputs)
    if len(addends) > 1:
        return elementwise.AddN(addends, name=name)
    return basic.Identity(addends[0], name=name) if name else convert_to_tensor(addends[0])


def accumulate_n(
    inputs: Any, shape: Any = None, tensor_dtype: Any = None, name: str | None = None
) -> Tensor:
    return elementwise.AccumulateNV2(
        _addends(inputs), shape=TensorShape(shape), T=tensor_dtype, name=name
    )


def scalar_mul(scalar: Any, x: Any, name: str | None = None) -> Any:
    convert_to_tensor(scalar).shape.assert_has_rank(0)
    if isinstance(x, IndexedSlices):
        return IndexedSlices(scalar_mul(scalar, x.values, name), x.indices, x.dense_shape)
    return elementwise.Mul(scalar, x, name=name)


def reciprocal_no_nan(x: Any, name: str | None = None) -> Tensor:
    return elementwise.DivNoNan(1, convert_to_tensor(x), name=name or "reciprocal_no_nan")


def polyval(coeffs: Any, x: Any, name: str | None = None) -> Tensor:
    """The highest power's coefficient comes first."""
    with name_scope(name, "polyval", [coeffs, x]):
        x = convert_to_tensor(x, name="x")
        if not len(coeffs):
            return arrays.zeros_like(x)
        result = convert_to_tensor(coeffs[0], x.dtype)
        for coefficient in coeffs[1:]:
            result = result * x + coefficient
        return result
