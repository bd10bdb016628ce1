"""The NumPy meaning of the IR: it folds constants and is the oracle for generated code."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from graphc import ir
from graphc.ir import sizes
from graphc.ir.core import Function, Node, Region, Value, symbols_of
from graphc.ir.errors import CheckError
from graphc.ir.host import HostCaller
from graphc.ir.sizes import Size, Symbol
from graphc.ir.types import Array


def evaluate(node: Node, operands: Sequence[Any], attributes: Mapping[str, Any]) -> Array:
    """The result of a node without regions or effects, given attributes without symbols."""
    assert node.primitive.numpy is not None
    with np.errstate(all="ignore"):
        result = node.primitive.numpy(*operands, **attributes)
        if node.result.dtype == ir.STRING:
            return np.asarray(result, ir.STRING)
        return np.asarray(result).astype(node.result.dtype, copy=False)


def interpret(function: Function, *arguments: Array) -> list[Array]:
    """All of the function's results, the new values of updated parameters among them."""
    return Run().function(function, arguments)


class Run:
    """One execution: the arrays and sizes so far."""

    def __init__(self) -> None:
        self.arrays: dict[Value, Array] = {}
        self.sizes: dict[Symbol, Size] = {}
        self.call_host = HostCaller()

    def read(self, values: Sequence[Value]) -> list[Array]:
        return [self.arrays[x] if x.constant is None else x.constant for x in values]

    def define(self, values: Sequence[Value], arrays: Sequence[Array], binds: Any) -> None:
        for value, array in zip(values, arrays, strict=True):
            self.arrays[value] = array
            for size, actual in zip(value.shape, array.shape, strict=True):
                if isinstance(size, Symbol) and size in binds:
                    self.sizes[size] = actual
            expected = sizes.substitute(value.shape, self.sizes)
            assert (array.dtype, array.shape) == (value.dtype, expected), (value, array.shape)

    def function(self, function: Function, arguments: Sequence[Array]) -> list[Array]:
        self.define(function.parameters, arguments, symbols_of(function.parameters))
        return self.region(function)

    def region(self, region: Region) -> list[Array]:
        for node in region.nodes:
            self.define(node.results, self.node(node, self.read(node.operands)), node.binds)
        return self.read(region.results)

    def node(self, node: Node, operands: list[Array]) -> list[Array]:
        match node.primitive.name:
            case "if":
                return self.region(node.regions[0 if operands[0] else 1])
            case "while":
                again, *carried = operands
                while again:
                    self.define(node.regions[0].parameters, carried, node.binds)
                    again, *carried = self.region(node.regions[0])
                return carried
            case "fused" | "tiled":
                return self.region(node.regions[0])
            case "bind":
                self.sizes[node.binds[0]] = int(operands[0])
                return []
            case "check":
                if not operands[0]:
                    message = ir.checks.fill_message(node["message"], operands[1:])
                    raise CheckError(node["code"], message, node.origin)
                return []
            case "host_call":
                shapes = [
                    [None if n in node.binds else sizes.substitute(n, self.sizes) for n in x.shape]
                    for x in node.results
                ]
                return self.call_host(node, [x.copy() for x in operands], shapes)
        attributes = {key: sizes.substitute(x, self.sizes) for key, x in node.attributes.items()}
        return [evaluate(node, operands, attributes)]
