"""Replace each complex value by two real ones, since the back ends know only real types."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from graphc import ir
from graphc.ir import Node, Operand, Region, TensorType, Value
from graphc.ir import complex as cx
from graphc.ir.host import HostFunction
from graphc.ir.types import PART_OF


def expand_complex(function: ir.Function) -> None:
    """Runs after differentiation and before other passes. It leaves no complex value.

    Where a complex tensor meets the outside (parameters, results, host calls), it becomes a real
    one with a last axis of two, which has the same bytes.
    """
    inner = (x for node in function.walk() for x in _values_of(node))
    if not (_any_complex([*function.parameters, *function.results]) or _any_complex(inner)):
        return
    expander = _Expander()
    nodes, function.nodes = function.nodes, []
    with ir.building(function):
        function.parameters = expander.interleaved_in_place_of(function.parameters)
        expander.expand(nodes)
        function.results = [expander.interleave(x) for x in function.results]


def _values_of(node: Node) -> list[Value]:
    return [*node.operands, *node.results, *(x for r in node.regions for x in r.results)]


def _any_complex(values: Iterable[Value]) -> bool:
    return any(x.dtype in ir.COMPLEX for x in values)


@dataclasses.dataclass
class _Pair:
    """A complex tensor's real and imaginary parts."""

    re: Value
    im: Value

    def __mul__(self, other: _Pair) -> _Pair:
        return _product(ir.mul, self, other)

    def __truediv__(self, other: _Pair) -> _Pair:
        """Smith's method: scaling by the divisor's larger part keeps the products in range."""
        steep = ir.abs(other.re) < ir.abs(other.im)
        top = _choose(steep, _Pair(self.im, -self.re), self)
        bottom = _choose(steep, _Pair(other.im, -other.re), other)
        ratio = ir.select(ir.equal(bottom.im, 0), 0, bottom.im / bottom.re)
        scale = bottom.re + bottom.im * ratio
        return _Pair((top.re + top.im * ratio) / scale, (top.im - top.re * ratio) / scale)

    def is_zero(self) -> Value:
        return ir.equal(self.re, 0) & ir.equal(self.im, 0)


def _real_number(x: Operand, dtype: ir.DType) -> _Pair:
    return _Pair(ir.as_value(x, dtype), ir.constant(0, dtype))


def _choose(condition: Value, a: _Pair, b: _Pair) -> _Pair:
    return _Pair(ir.select(condition, a.re, b.re), ir.select(condition, a.im, b.im))


def _product(times: Callable[[Value, Value], Value], a: _Pair, b: _Pair) -> _Pair:
    return _Pair(times(a.re, b.re) - times(a.im, b.im), times(a.re, b.im) + times(a.im, b.re))


def _from_polar(radius: Value, angle: Value) -> _Pair:
    # An infinite radius times a sine of zero would give a real number a NaN part.
    return _Pair(
        radius * ir.cos(angle), ir.select(ir.equal(angle, 0), angle, radius * ir.sin(angle))
    )


def _sqrt(z: _Pair) -> _Pair:
    larger = ir.sqrt(ir.abs(z.re) * 0.5 + cx.hypot(z.re, z.im) * 0.5)
    smaller = ir.select(z.is_zero(), 0, ir.abs(z.im) * 0.5 / larger)
    root = _choose(z.re < 0, _Pair(smaller, larger), _Pair(larger, smaller))
    return _Pair(root.re, cx.copy_sign(root.im, z.im))


def _exp(z: _Pair) -> _Pair:
    return _from_polar(ir.exp(z.re), z.im)


def _expm1(z: _Pair) -> _Pair:
    half_sine = ir.sin(z.im * 0.5)
    return _Pair(ir.expm1(z.re) * ir.cos(z.im) - 2 * half_sine * half_sine, _exp(z).im)


def _log(z: _Pair) -> _Pair:
    return _Pair(ir.log(cx.hypot(z.re, z.im)), ir.atan2(z.im, z.re))


def _log1p(z: _Pair) -> _Pair:
    plain = _log(_Pair(1 + z.re, z.im))
    growth = z.re * (2 + z.re) + z.im * z.im  # |1 + z|^2 - 1, without rounding 1 + z
    return _Pair(ir.select(ir.abs(growth) < 0.5, ir.log1p(growth) * 0.5, plain.re), plain.im)


def _tanh(z: _Pair) -> _Pair:
    tanh, cos, sin = ir.tanh(z.re), ir.cos(z.im), ir.sin(z.im)
    return _Pair(tanh * cos, sin) / _Pair(cos, tanh * sin)


def _logistic(z: _Pair) -> _Pair:
    left = z.re < 0
    small = _exp(_choose(left, z, _Pair(-z.re, -z.im)))
    return _choose(left, small, _real_number(1, z.re.dtype)) / _Pair(1 + small.re, small.im)


def _sinusoid(value: Value, slope: Value, im: Value) -> _Pair:
    """The sine or cosine at x + i im, from its value and slope at x."""
    up, down = ir.expm1(im) * 0.5, ir.expm1(-im) * 0.5
    return _Pair(value * (up + down + 1), slope * (up - down))


def _pow(z: _Pair, w: _Pair) -> _Pair:
    at_zero = _real_number(ir.convert(w.is_zero(), z.re.dtype), z.re.dtype)
    return _choose(z.is_zero() & (w.re >= 0), at_zero, _exp(w * _log(z)))


def _equal(a: _Pair, b: _Pair) -> Value:
    return ir.equal(a.re, b.re) & ir.equal(a.im, b.im)


def _convert(x: _Pair | Value, dtype: ir.DType) -> _Pair | Value:
    if not isinstance(x, _Pair):
        return _real_number(ir.convert(x, PART_OF[dtype]), PART_OF[dtype])
    if dtype not in ir.COMPLEX:
        return ir.convert(x.re, dtype)
    return _Pair(ir.convert(x.re, PART_OF[dtype]), ir.convert(x.im, PART_OF[dtype]))


# Each takes a node's operands, with a pair for each complex one, and its attributes.
_FORMULAS: dict[ir.Primitive, Callable[..., _Pair | Value]] = {
    cx.complex: _Pair,
    cx.real: lambda z: z.re,
    cx.imag: lambda z: z.im,
    ir.CONVERT: _convert,
    ir.equal: _equal,
    ir.not_equal: lambda a, b: ~_equal(a, b),
    ir.mul: _Pair.__mul__,
    ir.div: _Pair.__truediv__,
    ir.sqrt: _sqrt,
    ir.exp: _exp,
    ir.expm1: _expm1,
    ir.log: _log,
    ir.log1p: _log1p,
    ir.tanh: _tanh,
    ir.logistic: _logistic,
    ir.sin: lambda z: _sinusoid(ir.sin(z.re), ir.cos(z.re), z.im),
    ir.cos: lambda z: _sinusoid(ir.cos(z.re), -ir.sin(z.re), z.im),
    ir.pow: _pow,
    ir.DOT: lambda a, b, spec: _product(lambda x, y: ir.DOT.emit(x, y, spec=spec), a, b),
}

# These, and the views, treat the two parts alike and apart.
_LINEAR = {ir.neg, ir.add, ir.sub, ir.SELECT, ir.PAD, ir.CONCAT, ir.GATHER, ir.STORE}


def _apply_to(
    node: Node, operands: Sequence[_Pair | Value], part: Callable[[_Pair], Value], **changes: Any
) -> Value:
    """The node's primitive, applied to one real quantity of each complex operand."""
    reals = [part(x) if isinstance(x, _Pair) else x for x in operands]
    return node.primitive.emit(*reals, **{**node.attributes, **changes})


def _formula(node: Node, operands: Sequence[_Pair | Value]) -> _Pair | Value:
    primitive, combine = node.primitive, node.attributes.get("combine")
    if primitive in _FORMULAS:
        return _FORMULAS[primitive](*operands, **node.attributes)
    if primitive in _LINEAR or primitive.reindex or combine in ("add", "set"):
        return _Pair(
            _apply_to(node, operands, lambda z: z.re), _apply_to(node, operands, lambda z: z.im)
        )
    if combine == "mul":  # In a product of many, the radii multiply and the angles add.
        radius = _apply_to(node, operands, lambda z: cx.hypot(z.re, z.im))
        angle = _apply_to(node, operands, lambda z: ir.atan2(z.im, z.re), combine="add")
        return _from_polar(radius, angle)
    raise NotImplementedError(f"{primitive.name} on complex numbers")


def _on_interleaved(node: Node) -> HostFunction:
    """A host call's function, made to take and give real arrays in place of complex ones."""
    function: HostFunction = node["function"]
    taken = [x.dtype for x in node.operands[node["trips"] :]]
    given = [x.dtype for x in node.results]

    def call(*arrays: ir.Array) -> list[Any]:
        arguments = [
            np.ascontiguousarray(x).view(dtype)[..., 0] if dtype in ir.COMPLEX else x
            for x, dtype in zip(arrays, taken, strict=True)
        ]
        return [
            np.stack([np.real(x), np.imag(x)], -1) if dtype in ir.COMPLEX else x
            for x, dtype in zip(function.call(*arguments), given, strict=True)
        ]

    return dataclasses.replace(function, call=call)


class _Expander:
    def __init__(self) -> None:
        # What stands for each complex value, and for each real one that came from a complex one.
        self.replacements: dict[Value, _Pair | Value] = {}
        # A call and its recall find each other by their function, so they must go on sharing one.
        self.host_functions: dict[HostFunction, HostFunction] = {}

    def read(self, x: Value) -> _Pair | Value:
        if x.constant is not None and x.dtype in ir.COMPLEX and x not in self.replacements:
            parts = x.constant.real, x.constant.imag
            self.replacements[x] = _Pair(*(ir.constant(part.copy()) for part in parts))
        return self.replacements.get(x, x)

    def flatten(self, values: Iterable[Value]) -> list[Value]:
        found = map(self.read, values)
        return [part for x in found for part in ([x.re, x.im] if isinstance(x, _Pair) else [x])]

    def interleave(self, value: Value) -> Value:
        x = self.read(value)
        return ir.stack([x.re, x.im], -1) if isinstance(x, _Pair) else x

    def pairs_in_place_of(self, defined: Sequence[Value]) -> list[Value]:
        """New definitions, two for each complex one among a node's results or a loop's parameters."""
        for x in defined:
            if x.dtype in ir.COMPLEX:
                type = TensorType(PART_OF[x.dtype], x.shape)
                re, im = Value(type, x.name, x.node), Value(type, x.name, x.node)
                self.replacements[x] = _Pair(re, im)
        return self.flatten(defined)

    def interleaved_in_place_of(self, defined: Sequence[Value]) -> list[Value]:
        """New definitions with a last axis of two, and the nodes that take them apart."""
        renewed = list(defined)
        for position, x in enumerate(defined):
            if x.dtype in ir.COMPLEX:
                both = Value(TensorType(PART_OF[x.dtype], (*x.shape, 2)), x.name, x.node)
                self.replacements[x] = _Pair(ir.index_axis(both, -1, 0), ir.index_axis(both, -1, 1))
                renewed[position] = both
        return renewed

    def expand(self, nodes: Iterable[Node]) -> None:
        for node in nodes:
            ir.core.cursor.origin = node.origin
            if node.primitive is ir.HOST_CALL:
                self.expand_host_call(node)
            elif node.regions or not _any_complex(_values_of(node)):
                node.operands = self.flatten(node.operands)
                for region in node.regions:
                    self.expand_region(region)
                node.results = self.pairs_in_place_of(node.results)
                ir.core.append(node)
            else:
                result = _formula(node, [self.read(x) for x in node.operands])
                if isinstance(result, _Pair):  # Either part may have come out as a scalar.
                    parts = (ir.stretch_to(x, node.result.shape) for x in (result.re, result.im))
                    result = _Pair(*parts)
                self.replacements[node.result] = result

    def expand_region(self, region: Region) -> None:
        nodes, region.nodes = region.nodes, []
        region.parameters = self.pairs_in_place_of(region.parameters)
        with ir.building(region):
            self.expand(nodes)
        region.results = self.flatten(region.results)

    def expand_host_call(self, node: Node) -> None:
        function = node["function"]
        if function not in self.host_functions and _any_complex(_values_of(node)):
            self.host_functions[function] = _on_interleaved(node)
        node.attributes = node.attributes | {
            "function": self.host_functions.get(function, function)
        }
        node.operands = [self.interleave(x) for x in node.operands]
        ir.core.append(node)
        node.results = self.interleaved_in_place_of(node.results)
