"""A weight's gradient as one product after a loop, in place of a sum of one product a trip.

A trip's product is short, over a batch alone, and adding it reads and writes the whole sum. So the
backward loop records the two operands, and the trips become one more axis to sum over.
"""

from __future__ import annotations

import functools
from collections.abc import Collection
from typing import NamedTuple

from graphc import ir
from graphc.ir import sizes
from graphc.ir.control_tapes import record
from graphc.ir.core import Node, Value, append, clone
from graphc.ir.reductions import LABELS, dot_labels
from graphc.ir.sizes import Size, Symbol

# What a size that is known only at run time, usually a batch, is taken to be.
_USUAL_SIZE = 32
# Recording was measured to pay once a product is about this many times larger than its operands.
_SAVING = 8


class Product(NamedTuple):
    """A term of a gradient: a `dot`, then the linear steps that give it the weight's shape."""

    dot: Node
    steps: list[Node]


def _count(x: Value) -> Size:
    count: Size = sizes.substitute(x.size, dict.fromkeys(sizes.symbols_in(x.shape), _USUAL_SIZE))
    return count


def _is_linear(node: Node) -> bool:
    is_view = node.primitive in (ir.RESHAPE, ir.TRANSPOSE, ir.ASSUME_SHAPE)
    return is_view or ir.pieces.zero_padding(node.result) is not None


def _as_product(x: Value, unsteady: Collection[Symbol]) -> Product | None:
    steps: list[Node] = []
    while x.node is not None and x.node.symbols().isdisjoint(unsteady):
        if x.node.primitive is ir.DOT:
            pays = sizes.at_most(_SAVING * sizes.total(map(_count, x.node.operands)), _count(x))
            return Product(x.node, steps) if pays else None
        if not _is_linear(x.node):
            break
        steps.insert(0, x.node)
        x = x.node.operands[0]
    return None


def split_products(grad: Value, unsteady: Collection[Symbol]) -> tuple[Value | None, list[Product]]:
    """A trip's gradient as a sum of the rest, if any, and of products that can wait for the loop's end."""
    rest, products = [], []
    pending, seen = [grad], set()
    while pending:
        x = pending.pop()
        # Opening a shared sum twice could take forever.
        node = None if x in seen else x.made_by(ir.add)
        seen.add(x)
        if node is not None and all(term.rank for term in node.operands):
            pending += node.operands
        elif product := _as_product(x, unsteady):
            products.append(product)
        else:
            rest.append(x)
    if not products:
        return grad, []
    return functools.reduce(ir.add, rest) if rest else None, products


def over_all_trips(product: Product, loop_result: Value, trip_count: Value) -> Value:
    """The sum of a product over the trips of the finished loop whose body it is in."""
    loop, trips = loop_result.node, sizes.maximum(ir.to_integer(trip_count), 0)
    assert loop is not None
    left, right, result = dot_labels(product.dot["spec"])
    operands = [
        ir.reshape(ir.assume_shape(record(loop, x), [trips * x.size]), (trips, *x.shape))
        for x in product.dot.operands
    ]
    if left[:1] == right[:1] and left[:1] not in result:  # One long axis makes the better kernel.
        operands = [ir.reshape(x, (trips * x.shape[1], *x.shape[2:])) for x in operands]
        label = ""
    else:
        label = next(x for x in LABELS if x not in left + right)
    total = ir.DOT.emit(*operands, spec=f"{label}{left},{label}{right}->{result}")
    for step in product.steps:
        total = append(clone(step, {step.operands[0]: total}, {})).result
    return total
