"""Branches and loops."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from graphc import ir
from graphc.ir import sizes
from graphc.ir.core import Node, Primitive, Region, Value, append, building, constant, cursor
from graphc.ir.errors import ShapeError
from graphc.ir.sizes import Size, Symbol
from graphc.ir.types import BOOL, I64, TensorType

# Runs its first region if the operand is true, else its second. It binds a symbol for each size
# on which the two disagree.
IF = Primitive("if", vjp=lambda node, grads: ir.control_derivatives.if_vjp(node, grads))
# Operands: whether to start, then the carried values. Its region takes the carried values and
# returns whether to go on, then their next values. It binds a symbol for each size that changes:
# inside the region that is the current size, and after the loop the final one.
WHILE = Primitive("while", vjp=lambda node, grads: ir.control_derivatives.while_vjp(node, grads))


def _widen(
    a: TensorType, b: TensorType, is_usable: Callable[[Size], bool], binds: list[Symbol]
) -> TensorType:
    """A type that covers both, with new symbols (added to `binds`) where their sizes differ."""
    if a.dtype != b.dtype:
        raise TypeError(f"the types {a} and {b} must have one dtype")
    if len(a.shape) != len(b.shape):
        raise ShapeError(f"the types {a} and {b} must have one rank")
    shape = []
    for size, other in zip(a.shape, b.shape, strict=True):
        if size not in binds and (size != other or not is_usable(size)):
            binds.append(size := Symbol("v"))
        shape.append(size)
    return TensorType(a.dtype, tuple(shape))


def bound_in(region: Region) -> set[Symbol]:
    return {symbol for node in region.nodes for symbol in node.binds}


def splice(region: Region) -> None:
    """Move nodes that were built on trial into the region being built."""
    for node in region.nodes:
        append(node)


def region_of(body: Callable[[], Sequence[Value]]) -> Region:
    region = Region()
    with building(region), ir.known.forgetting():
        region.results = list(body())
    return region


def cond(
    predicate: Value,
    if_true: Callable[[], Sequence[Value]],
    if_false: Callable[[], Sequence[Value]],
) -> list[Value]:
    return choose(predicate, region_of(if_true), region_of(if_false))


def choose(predicate: Value, if_true: Region, if_false: Region) -> list[Value]:
    assert predicate.type == TensorType(BOOL, ())
    inner = bound_in(if_true) | bound_in(if_false)
    binds: list[Symbol] = []
    types = [
        _widen(a.type, b.type, lambda size: inner.isdisjoint(sizes.symbols_in(size)), binds)
        for a, b in zip(if_true.results, if_false.results, strict=True)
    ]
    return append(Node(IF, [predicate], {}, types, [if_true, if_false], binds)).results


def loop(
    start: Value, initial: Sequence[Value], body: Callable[..., tuple[Value, Sequence[Value]]]
) -> list[Value]:
    """While `start` and then the body's first result hold, run `body(trip, *carried)`.

    The body is built again, with a symbol for that size, whenever it changes a carried size.
    The node's first carried value counts the trips, for gradients and host calls.
    """
    initial = [constant(0, I64), *initial]
    types = [x.type for x in initial]
    binds: list[Symbol] = []
    outer_trips = cursor.trips
    while True:
        region = Region([Value(type) for type in types])
        trip = region.parameters[0]
        cursor.trips = (*outer_trips, trip)
        try:
            with building(region), ir.known.forgetting():
                again, carried = body(*region.parameters)
                region.results = [again, trip + 1, *carried]
        finally:
            cursor.trips = outer_trips
        pairs = zip(types, region.results[1:], strict=True)
        widened = [_widen(type, x.type, lambda size: True, binds) for type, x in pairs]
        if widened == types:
            return append(Node(WHILE, [start, *initial], {}, types, [region], binds)).results[1:]
        types = widened


def while_loop(
    condition: Callable[..., Value], body: Callable[..., Sequence[Value]], initial: Sequence[Value]
) -> list[Value]:
    def step(trip: Value, *carried: Value) -> tuple[Value, Sequence[Value]]:
        following = body(*carried)
        return condition(*following), following

    return loop(condition(*initial), initial, step)


def repeat(
    count: Size | Value, body: Callable[..., Sequence[Value]], initial: Sequence[Value]
) -> list[Value]:
    """Run `body(trip, *carried)` a number of times; `trip` is an i64 scalar that starts at 0."""
    limit = ir.convert(ir.as_value(count, I64), I64)
    return loop(limit > 0, initial, lambda trip, *carried: (trip + 1 < limit, body(trip, *carried)))


def carry(loop: Node, initial: Value, type: TensorType) -> Value:
    """Give a finished loop one more parameter. The caller appends its next value to the body."""
    loop.operands.append(initial)
    loop.results.append(Value(type, node=loop))
    loop.regions[0].parameters.append(Value(type))
    return loop.regions[0].parameters[-1]


def add_result(branching: Node, values: Sequence[Value]) -> Value:
    """Give a finished `if` one more result, from a value of the same type in each branch."""
    for branch, value in zip(branching.regions, values, strict=True):
        branch.results.append(value)
    branching.results.append(Value(values[0].type, node=branching))
    return branching.results[-1]
