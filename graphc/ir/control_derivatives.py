"""Gradients of branches and loops.

The gradient of a region runs a copy of it, then goes backward through the copy. So a loop records
only what it carries, and a nested loop's record lasts for one outer trip. It also records matrix
products, which cost more to redo than to keep, and rows read from a carried tensor, which cost less
to keep than the tensor. A record, or tape, is an ordinary vector that grows by `concat`: memory
planning makes that an append in place, and a tape that nothing reads is dead code.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

from graphc import ir
from graphc.ir import sizes
from graphc.ir.control_sums import carry, rebased
from graphc.ir.core import Node, Region, Value, append, building, clone, constant
from graphc.ir.derivatives import CUSTOM_DERIVATIVE, gradients, stand_in
from graphc.ir.sizes import Shape, Size, Symbol
from graphc.ir.types import I64, INEXACT, TensorType

Grads = Sequence[Value | None]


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
    grads: Mapping[int, Value],
    inputs: Sequence[Value],
    recall: Callable[[Value, Shape], Value | None] = lambda x, shape: None,
) -> list[Value | None]:
    """Gradients for `inputs`, parameters or captures of `region`, from those of its results.

    A gradient may have more rows than its result; only the first ones count.
    """
    for x in inputs:  # A value of its own, so that paths outside the region do not count.
        source = values.get(x, x)
        values[x] = stand_in(source, source)
    for node in region.nodes:
        for copy in _without_effects([clone(node, values, symbols)]):
            append(copy)
        for x in node.results:
            if (recorded := recall(x, values[x].shape)) is not None:
                values[x] = stand_in(recorded, values[x]) if x.dtype in INEXACT else recorded
    outputs = [values.get(x, x) for x in map(region.results.__getitem__, grads)]
    seeds = [_first_rows(grad, x.shape) for grad, x in zip(grads.values(), outputs, strict=True)]
    fresh = [values[x] for x in inputs]
    return gradients(outputs, seeds, fresh, stop=fresh)


def _first_rows(grad: Value, shape: Shape) -> Value:
    return ir.assume_shape(ir.slice_axis(grad, 0, 0, shape[0]), shape) if shape else grad


def _reached(region: Region, positions: Sequence[int]) -> set[Value]:
    """The values that the gradients of these results can flow to."""
    reached = {region.results[at] for at in positions}
    for node in reversed(region.nodes):
        if node.primitive.vjp is not None and not reached.isdisjoint(node.results):
            skipped = len(node.results) if node.primitive is CUSTOM_DERIVATIVE else 0
            reached.update(x for x in node.inputs[skipped:] if x.dtype in INEXACT)
    return {x for x in reached if x.constant is None}


def _or_zeros(grad: Value | None, like: Value) -> Value:
    return ir.zeros_like(like) if grad is None else grad


def if_vjp(node: Node, grads: Grads) -> list[Value | None]:
    given = {at: grad for at, grad in enumerate(grads) if grad is not None}
    reached = set().union(*(_reached(branch, list(given)) for branch in node.regions))
    captures = [x for x in node.inputs[1:] if x in reached]

    def backward(branch: Region) -> list[Value]:
        return list(
            map(_or_zeros, _backward_through_copy(branch, {}, {}, given, captures), captures)
        )

    if_true, if_false = node.regions
    results = ir.cond(node.operands[0], lambda: backward(if_true), lambda: backward(if_false))
    by_capture = {x: ir.assume_shape(g, x.shape) for x, g in zip(captures, results, strict=True)}
    return [by_capture.get(x) for x in node.inputs]


def _record(loop: Node, value: Value) -> Value:
    """Make a loop also return the vector of all that `value`, of its body, has been."""
    (body,) = loop.regions
    length = Symbol("tape")
    loop.binds += (length,)
    tape = carry(loop, constant([], value.dtype), TensorType(value.dtype, (length,)))
    with building(body):
        body.results.append(ir.concat([tape, ir.flatten(value)], 0))
    return loop.results[-1]


def _worth_recording(body: Region) -> list[Value]:
    """Beside what a loop carries: its products, and what it picks out of the carried tensors."""
    whole = set(body.parameters)
    found = []
    for node in body.nodes:
        kind = node.primitive
        if kind is ir.DOT:
            found.append(node.result)
        elif kind is CUSTOM_DERIVATIVE:
            whole.update(x for x, y in zip(node.results, node.operands, strict=False) if y in whole)
        elif node.operands and node.operands[0] in whole:
            if kind in (ir.SCATTER, ir.CONCAT, ir.ASSUME_SHAPE):
                whole.add(node.result)
            elif kind is ir.GATHER or (kind is ir.SLICE and sizes.symbols_in(node["starts"])):
                found.append(node.result)
    return found


def _active(body: Region, grads: Grads) -> tuple[list[int], list[Value]]:
    """The positions of the carried values that get a gradient, and the captures that do."""
    positions = [at for at, grad in enumerate(grads) if grad is not None]
    while True:
        reached = _reached(body, [at + 1 for at in positions])
        more = [at for at, x in enumerate(body.parameters) if x in reached and at not in positions]
        if not more:
            return positions, [x for x in body.captures() if x in reached]
        positions += more


class _Tapes:
    """What a loop records. Making this adds the tapes to the loop."""

    def __init__(self, loop: Node, body: Region) -> None:
        changing = loop.binds
        unsteady = {*changing, *ir.control.bound_in(body)}
        self.values = {x: _record(loop, x) for x in body.parameters[1:] + _worth_recording(body)}
        with building(loop.regions[0]):
            self.sizes = {symbol: _record(loop, ir.from_size(symbol)) for symbol in changing}
        # Where a size changes, each trip's entry ends where the one after it was found to start.
        self.ragged = [x for x in self.values if not unsteady.isdisjoint(sizes.symbols_in(x.shape))]

    def sizes_at(self, trip: Size) -> dict[Symbol, Size]:
        return {
            symbol: sizes.maximum(ir.to_integer(ir.index_axis(tape, 0, trip)), 0)
            for symbol, tape in self.sizes.items()
        }

    def recall(self, x: Value, shape: Shape, trip: Size, ends: dict[Value, Value]) -> Value | None:
        """What `x` was on a trip, if it has a tape. Moves its entry in `ends` one trip back."""
        if x not in self.values:
            return None
        count = sizes.product(shape)
        if x in ends:
            ends[x] = ends[x] - count
        start = ir.to_integer(ends[x]) if x in ends else trip * count
        return ir.reshape(ir.slice_axis(self.values[x], 0, start, count), shape)


def while_vjp(node: Node, grads: Grads) -> list[Value | None]:
    (forward,) = node.regions
    body = Region(forward.parameters[:], forward.nodes[:], forward.results[:])  # before the tapes
    active, captures = _active(body, grads)
    inputs = [body.parameters[at] for at in active] + captures
    tapes = _Tapes(node, body)
    counter, *carried = body.parameters
    trips = node.results[0]

    def backward(done: Value, *state: Value) -> list[Value]:
        ends = dict(zip(tapes.ragged, state, strict=False))
        sums = state[len(ends) :]
        trip = trips - 1 - done
        position = sizes.maximum(ir.to_integer(trip), 0)
        symbols = tapes.sizes_at(position)

        def recall(x: Value, shape: Shape) -> Value | None:
            return tapes.recall(x, shape, position, ends)

        values = {x: recall(x, sizes.substitute(x.shape, symbols)) or x for x in carried}
        values[counter] = trip
        seeds = {at + 1: grad for at, grad in zip(active, sums, strict=False)}
        found = _backward_through_copy(body, values, symbols, seeds, inputs, recall)
        following = list(ends.values())
        for x, before, grad in zip(inputs, sums, found, strict=True):
            grad = _or_zeros(grad, values[x])
            if x in body.parameters:
                following.append(rebased(grad, before, before) or grad)
            else:
                following.append(rebased(grad, None, before) or before + grad)
        return following

    initial = [
        *(ir.from_size(tapes.values[x].size, I64) for x in tapes.ragged),
        *(_or_zeros(grads[at], node.results[at]) for at in active),
        *map(ir.zeros_like, captures),
    ]
    final = ir.repeat(trips, backward, initial)[len(tapes.ragged) :]
    answers: list[Value | None] = [None] * len(node.operands)
    for at, grad in zip(active, final, strict=False):
        answers[at + 1] = _first_rows(grad, node.operands[at + 1].shape)
    by_capture = dict(zip(captures, final[len(active) :], strict=True))
    return answers + [by_capture.get(x) for x in node.inputs[len(node.operands) :]]
