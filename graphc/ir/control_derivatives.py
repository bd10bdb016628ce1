"""Gradients of branches and loops.

The gradient of a region runs a copy of it, then goes backward through the copy. So a loop records
little more than what it carries (see `control_tapes`), and a nested loop's record lasts for one outer
trip.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence

from graphc import ir
from graphc.ir import sizes
from graphc.ir.control_products import Product, over_all_trips, split_products
from graphc.ir.control_sums import rebased
from graphc.ir.control_tapes import Tapes
from graphc.ir.core import Node, Region, Value, append, clone, cursor
from graphc.ir.derivatives import differentiable_inputs, gradients, stand_in
from graphc.ir.sizes import Shape, Size, Symbol
from graphc.ir.types import I64, INEXACT

Grads = Sequence[Value | None]
# A value of the original, of this shape in the copy, if there is a record of it.
Recall = Callable[[Value, Shape], Value | None]


def _without_effects(nodes: Sequence[Node]) -> list[Node]:
    """Make copied nodes safe to run again: the checks have passed and the host has answered."""
    for node in nodes:
        if node.primitive is ir.HOST_CALL and node["mode"] == "effect":
            node["function"].remembered = True
            node.attributes["mode"] = "recall"
        for region in node.regions:
            region.nodes = _without_effects(region.nodes)
    return [node for node in nodes if node.primitive is not ir.CHECK]


def _replay(
    region: Region, values: dict[Value, Value], symbols: dict[Symbol, Size], recall: Recall
) -> None:
    """Emit a copy of `region` that prefers the records. It is there to be differentiated."""

    def replay_branch(node: Node, side: int) -> list[Value]:
        _replay(node.regions[side], values, symbols, recall)
        pairs = zip(node.regions[side].results, node.results, strict=True)
        return [
            ir.assume_shape(values.get(x, x), sizes.substitute(y.shape, symbols)) for x, y in pairs
        ]

    for node in region.nodes:
        if node.primitive is ir.IF and all(symbol in symbols for symbol in node.binds):
            branches = (functools.partial(replay_branch, node, side) for side in range(2))
            predicate = values.get(node.operands[0], node.operands[0])
            values.update(zip(node.results, ir.cond(predicate, *branches), strict=True))
            continue
        for copy in _without_effects([clone(node, values, symbols)]):
            append(copy)
        for x in node.results:
            if (recorded := recall(x, values[x].shape)) is not None:
                values[x] = stand_in(recorded, values[x]) if x.dtype in INEXACT else recorded


def _backward_through_copy(
    region: Region,
    values: dict[Value, Value],
    symbols: dict[Symbol, Size],
    grads: Mapping[int, Value],
    inputs: Sequence[Value],
    recall: Recall = lambda x, shape: None,
) -> list[Value | None]:
    """Gradients for `inputs`, parameters or captures of `region`, from those of its results.

    A gradient may have more rows than its result; only the first ones count.
    """
    for x in inputs:  # A value of its own, so that paths outside the region do not count.
        source = values.get(x, x)
        values[x] = stand_in(source, source)
    _replay(region, values, symbols, recall)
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
        if not reached.isdisjoint(node.results):
            reached.update(differentiable_inputs(node))
    return {x for x in reached if x.constant is None}


def _or_zeros(grad: Value | None, like: Value) -> Value:
    return ir.zeros_like(like) if grad is None else grad


def if_vjp(node: Node, grads: Grads) -> list[Value | None]:
    given = {at: grad for at, grad in enumerate(grads) if grad is not None}
    reached = set().union(*(_reached(branch, list(given)) for branch in node.regions))
    captures = [x for x in node.inputs[1:] if x in reached]

    def backward(branch: Region) -> list[Value]:
        found = _backward_through_copy(branch, {}, {}, given, captures)
        return list(map(_or_zeros, found, captures))

    if_true, if_false = node.regions
    results = ir.cond(node.operands[0], lambda: backward(if_true), lambda: backward(if_false))
    by_capture = {x: ir.assume_shape(g, x.shape) for x, g in zip(captures, results, strict=True)}
    return [by_capture.get(x) for x in node.inputs]


def _active(body: Region, grads: Grads) -> tuple[list[int], list[Value]]:
    """The positions of the carried values that get a gradient, and the captures that do."""
    positions = [at for at, grad in enumerate(grads) if grad is not None]
    while True:
        reached = _reached(body, [at + 1 for at in positions])
        more = [at for at, x in enumerate(body.parameters) if x in reached and at not in positions]
        if not more:
            return positions, [x for x in body.captures() if x in reached]
        positions += more


def while_vjp(node: Node, grads: Grads) -> list[Value | None]:
    (forward,) = node.regions
    body = Region(forward.parameters[:], forward.nodes[:], forward.results[:])  # before the tapes
    active, captures = _active(body, grads)
    inputs = [body.parameters[at] for at in active] + captures
    tapes = Tapes(node)
    counter, *carried = body.parameters
    trips = node.results[0]
    splits: dict[Value, tuple[Value | None, list[Product]]] = {}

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
        unsteady = {symbol for inner in cursor.nodes or () for symbol in inner.binds}
        for x, before, grad in zip(inputs, sums, found, strict=True):
            grad = _or_zeros(grad, values[x])
            if x in body.parameters:
                following.append(rebased(grad, before, before) or grad)
            else:
                rest, _ = splits[x] = split_products(grad, unsteady)
                following.append(rebased(rest, None, before) or before + rest if rest else before)
        return following

    initial = [
        *(ir.from_size(tapes.tapes[x].size, I64) for x in tapes.ragged),
        *(_or_zeros(grads[at], node.results[at]) for at in active),
        *map(ir.zeros_like, captures),
    ]
    final = ir.repeat(trips, backward, initial)[len(tapes.ragged) :]
    answers: list[Value | None] = [None] * len(node.operands)
    for at, grad in zip(active, final, strict=False):
        answers[at + 1] = _first_rows(grad, node.operands[at + 1].shape)
    by_capture = dict(zip(captures, final[len(active) :], strict=True))
    for x, (rest, products) in splits.items():
        terms = [over_all_trips(product, final[0], trips) for product in products]
        by_capture[x] = functools.reduce(ir.add, [by_capture[x], *terms] if rest else terms)
    return answers + [by_capture.get(x) for x in node.inputs[len(node.operands) :]]
