"""A node as its converter sees it, and the table of converters."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from graphc import ir
from graphc.graph.registry import OPS
from graphc.graph.tensor import Tensor
from graphc.ops.onnx.narrow import CARRIERS

if TYPE_CHECKING:
    from graphc.models.onnx.importer import Scope

# What a name stands for: a tensor, a `Narrow`, a sequence, or None for an optional that is empty.
Item: TypeAlias = Any
Converter = Callable[["Node"], Any]

# The operators that become ops other than `Onnx`, by their names with their domains.
CONVERTERS: dict[str, Converter] = {}


@dataclass
class Narrow:
    """A tensor of a type that graphs lack, in a wider one that holds its values exactly."""

    tensor: Tensor
    dtype: np.dtype[Any]


def carrier_of(dtype: np.dtype[Any]) -> np.dtype[Any]:
    return CARRIERS.get(dtype.name, dtype)


def as_item(tensor: Tensor, dtype: np.dtype[Any]) -> Item:
    return Narrow(tensor, dtype) if dtype.name in CARRIERS else tensor


def stored(array: ir.Array, name: str | None = None) -> Item:
    """A constant that the file holds."""
    return as_item(constant(array, carrier_of(array.dtype), name), array.dtype)


@dataclass
class Node:
    scope: Scope
    operator: str
    opset: int
    inputs: list[Item]
    attributes: dict[str, Any]

    def padded_inputs(self, count: int) -> list[Item]:
        return self.inputs + [None] * (count - len(self.inputs))


def converts(*operators: str) -> Callable[[Converter], Converter]:
    def register(converter: Converter) -> Converter:
        CONVERTERS.update(dict.fromkeys(operators, converter))
        return converter

    return register


def constant(value: Any, dtype: Any = None, name: str | None = None) -> Tensor:
    """Unlike `tf.constant`, it does not copy."""
    array = np.asarray(value, dtype)
    tensor: Tensor = OPS["Const"](value=array, dtype=array.dtype, name=name)
    return tensor


def scalar(x: Tensor) -> Tensor:
    reshaped: Tensor = OPS["Reshape"](x, constant([], np.int64))
    return reshaped


def apply_rule(
    operator: str,
    inputs: Sequence[Tensor | None],
    types: Sequence[Any] = (),
    opset: int = 18,
    **attributes: Any,
) -> list[Tensor]:
    """Add an `Onnx` op. By default it has one result, of its first input's dtype."""
    given = [x for x in inputs if x is not None]
    results: list[Tensor] = OPS["Onnx"](
        given,
        operator=operator,
        opset=opset,
        attributes=json.dumps(attributes),
        absent=[position for position, x in enumerate(inputs) if x is None],
        Tout=list(types) or [given[0].dtype],
        name=operator,
    )
    return results
