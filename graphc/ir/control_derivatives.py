"""Gradients of branches and loops.

The gradient of a region runs a copy of it, then goes backward through the copy. So a loop records
only what it carries (and its matrix products, which cost more to redo than to keep), and a nested
loop's record lasts for one outer trip. A record, or tape, is an ordinary vector that grows by
`concat`; memory planning makes that an append in place.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from graphc import ir
from graphc.ir import sizes
from graphc.ir.core import Node, Region, Value, append, building, clone, constant
from graphc.ir.derivatives import accumulate, gradients, stand_in
from graphc.ir.sizes import Size, Symbol
from graphc.ir.types import I64, INEXACT, TensorType


def _without_effects(nodes: Sequence[Node]) -> list[Node]:
    """Make copied nodes safe to run again: the checks have passed and the host has answered."""
    for node in nodes:
        if node.primitive is ir.HOST_CALL and node["mode"] == "effect":
            node["function"].remembered = True
            node.attributes["mode"] = "recall"
        for region in node.regions:
            region.nodes = _without_effects(region.nodes)
    return [node for node in nodes if node.primitive is not ir.CHECK]


def _backward_through_copy(
    region: Region,
    values: dict[Value, Value],
    symbols: dict[Symbol, Size],
    grads: Sequence[Value | None],
    inputs: Sequence[Value],
    recorded: Mapping[Value, Value],
) -> list[Value | None]:
    """Gradients for `inputs`, parameters or captures of `region`, from those of its results."""
    for x in inputs:  # A value of its own, so that paths outside the region do not count.
        source = values.get(x, x)
        values[x] = stand_in(source, source)
    for node in region.nodes:
        for copy in _without_effects([clone(node, values, symbols)]):
            append(copy)
        for x in node.results:
            if x in recorded:
                values[x] = stand_in(recorded[x], values[x])
    pairs = [
        (values.get(x, x), g) for x, g in zip(region.results, grads, strict=True) if g is not None
    ]
    fresh = [values[x] for x in inputs]
    return gradients(
        [x for x, _ in pairs], [ir.assume_shape(g, x.shape) for x, g in pairs], fresh, stop=fresh
    )


def _differentiable(values: Sequence[Value]) -> list[Value]:
    return [x for x in values if x.dtype in INEXACT and x.constant is None]


def _or_zeros(grad: Value | None, like: Value) -> Value:
    return ir.zeros_like(like) if grad is None else grad


def if_vjp(node: Node, grads: Sequence[Value | None]) -> list[Value | None]:
    captures = _differentiable(node.inputs[1:])

    def backward(branch: Region) -> list[Value]:
        found = _backward_through_copy(branch, {}, {}, grads, captures, {})
        return list(map(_or_zeros, found, captures))

    if_true, if_false = node.regions
    results = ir.cond(node.operands[0], lambda: backward(if_true), lambda: backward(if_false))
    by_capture = dict(zip(captures, results, strict=True))
    return [by_capture.get(x) for x in node.inputs]


def _record(node: Node, value: Value) -> Value:
    """Make a loop also return the vector of all that `value`, of its body, has been."""
    (body,) = node.regions
    length = Symbol("tape")
    tape = Value(TensorType(value.dtype, (length,)))
    with building(body):
        body.results.append(ir.concat([tape, ir.flatten(value)], 0))
    body.parameters.append(tape)
    node.operands.append(constant([], value.dtype))
    node.results.append(Value(tape.type, node=node))
    node.binds += (length,)
    return node.results[-1]


def while_vjp(node: Node, grads: Sequence[Value | None]) -> list[Value | None]:
    (forward,) = node.regions
    body = Region(forward.parameters[:], forward.nodes[:], forward.results[:])  # before the tapes
    changing = node.binds
    counter, *carried = body.parameters
    active = [position for position, x in enumerate(body.parameters) if x.dtype in INEXACT]
    captures = _differentiable(body.captures())
    unsteady = {*changing, *ir.control.bound_in(body)}
    products = [
        inner.result
        for inner in body.nodes
        if inner.primitive is ir.DOT and unsteady.isdisjoint(sizes.symbols_in(inner.result.shape))
    ]
    tapes = {x: _record(node, x) for x in carried + products}
    with building(forward):
        size_tapes = [_record(node, ir.from_size(symbol)) for symbol in changing]
    # Where a size changes, each trip's entry starts where the one after it was found to.
    ragged = [x for x in carried if not unsteady.isdisjoint(sizes.symbols_in(x.shape))]
    trips = node.results[0]

    def backward(done: Value, *state: Value) -> list[Value]:
        ends = dict(zip(ragged, state, strict=False))
        carried_grads = state[len(ragged) : len(ragged) + len(active)]
        totals = state[len(ragged) + len(active) :]
        trip = trips - 1 - done
        position = sizes.maximum(ir.to_integer(trip), 0)
        symbols: dict[Symbol, Size] = {
            symbol: sizes.maximum(ir.to_integer(ir.index_axis(tape, 0, position)), 0)
            for symbol, tape in zip(changing, size_tapes, strict=True)
        }
        recalled = {}
        for x, tape in tapes.items():
            shape = sizes.substitute(x.shape, symbols)
            count = sizes.product(shape)
            if x in ends:
                ends[x] = ends[x] - count
            start = ir.to_integer(ends[x]) if x in ends else position * count
            recalled[x] = ir.reshape(ir.slice_axis(tape, 0, start, count), shape)
        values = {counter: trip, **{x: recalled[x] for x in carried}}
        result_grads: list[Value | None] = [None] * len(body.results)
        for at, grad in zip(active, carried_grads, strict=True):
            result_grads[at + 1] = grad
        inputs = [body.parameters[at] for at in active] + captures
        found = _backward_through_copy(body, values, symbols, result_grads, inputs, recalled)
        earlier = [
            _or_zeros(g, values[x]) for g, x in zip(found, inputs[: len(active)], strict=False)
        ]
        sums = [
            t if g is None else accumulate(t, g)
            for t, g in zip(totals, found[len(active) :], strict=True)
        ]
        return [*ends.values(), *earlier, *sums]

    initial = [
        *(ir.from_size(tapes[x].size, I64) for x in ragged),
        *(_or_zeros(grads[at], node.results[at]) for at in active),
        *map(ir.zeros_like, captures),
    ]
    final = ir.repeat(trips, backward, initial)[len(ragged) :]
    answers: list[Value | None] = [None] * len(node.operands)
    for at, grad in zip(active, final, strict=False):
        answers[at + 1] = ir.assume_shape(grad, node.operands[at + 1].shape)
    by_capture = dict(zip(captures, final[len(active) :], strict=True))
    return answers + [by_capture.get(x) for x in node.inputs[len(node.operands) :]]
