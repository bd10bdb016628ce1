"""What a loop records for its gradient.

A tape is an ordinary vector that grows by `concat`. Memory planning makes that an append in place,
and a tape that the gradient turns out not to read is dead code. There is one for each carried value,
and for what would be dear to work out from those: matrix products, and what only a whole large tensor
could tell again, namely its size and the rows read from it.
"""

from __future__ import annotations

from graphc import ir
from graphc.ir import sizes
from graphc.ir.control import add_result, bound_in, carry
from graphc.ir.core import Node, Region, Value, building, constant
from graphc.ir.derivatives import CUSTOM_DERIVATIVE
from graphc.ir.sizes import Shape, Size, Symbol
from graphc.ir.types import TensorType


def record(loop: Node, value: Value) -> Value:
    """Make a loop also return the vector of all that `value`, of its body, has been."""
    (body,) = loop.regions
    length = Symbol("tape")
    loop.binds += (length,)
    tape = carry(loop, constant([], value.dtype), TensorType(value.dtype, (length,)))
    with building(body):
        body.results.append(ir.concat([tape, ir.flatten(value)], 0))
    return loop.results[-1]


def _worth_recording(
    region: Region, whole: set[Value], unsteady: set[Symbol]
) -> dict[Value | Symbol, Value]:
    """Values and sizes from `region` or its branches, each with a value of `region` that holds it.

    `whole` collects the carried tensors and their updated versions.
    """
    found: dict[Value | Symbol, Value] = {}
    unsteady.update(bound_in(region))
    for node in region.nodes[:]:
        kind = node.primitive
        if kind is ir.IF:
            found |= _from_branches(node, whole, unsteady)
            with building(region):
                found |= {symbol: ir.from_size(symbol) for symbol in node.binds}
        elif kind is CUSTOM_DERIVATIVE:
            whole.update(x for x, y in zip(node.results, node.operands, strict=False) if y in whole)
        elif kind is ir.DOT:
            found[node.result] = node.result
        elif node.operands and node.operands[0] in whole:
            if kind in (ir.SCATTER, ir.CONCAT, ir.ASSUME_SHAPE):
                whole.add(node.result)
            elif kind is ir.GATHER or (kind is ir.SLICE and sizes.symbols_in(node["starts"])):
                found[node.result] = node.result
    return found


def _from_branches(
    node: Node, whole: set[Value], unsteady: set[Symbol]
) -> dict[Value | Symbol, Value]:
    found = {}
    for taken, other in (node.regions, node.regions[::-1]):
        for key, value in _worth_recording(taken, whole, unsteady).items():
            if unsteady.isdisjoint(sizes.symbols_in(value.shape)):
                with building(other):
                    unused = ir.zeros_like(value)
                values = [value if x is taken else unused for x in node.regions]
                found[key] = add_result(node, values)
        whole.update(x for x, y in zip(node.results, taken.results, strict=True) if y in whole)
    return found


class Tapes:
    """Making this adds the tapes to the loop."""

    def __init__(self, loop: Node) -> None:
        (body,) = loop.regions
        carried, unsteady = body.parameters[1:], set(loop.binds)
        recorded = _worth_recording(body, set(carried), unsteady) | {x: x for x in carried}
        with building(body):
            recorded |= {symbol: ir.from_size(symbol) for symbol in loop.binds}
        self.tapes = {key: record(loop, value) for key, value in recorded.items()}
        # Where a size changes, each trip's entry ends where the one after it was found to start.
        self.ragged = [
            x
            for x in recorded
            if isinstance(x, Value) and not unsteady.isdisjoint(sizes.symbols_in(x.shape))
        ]

    def sizes_at(self, trip: Size) -> dict[Symbol, Size]:
        return {
            symbol: sizes.maximum(ir.to_integer(ir.index_axis(tape, 0, trip)), 0)
            for symbol, tape in self.tapes.items()
            if isinstance(symbol, Symbol)
        }

    def recall(self, x: Value, shape: Shape, trip: Size, ends: dict[Value, Value]) -> Value | None:
        """What `x` was on a trip, if it has a tape. Moves its entry in `ends` one trip back."""
        if x not in self.tapes:
            return None
        count = sizes.product(shape)
        if x in ends:
            ends[x] = ends[x] - count
        start = ir.to_integer(ends[x]) if x in ends else trip * count
        return ir.reshape(ir.slice_axis(self.tapes[x], 0, start, count), shape)
