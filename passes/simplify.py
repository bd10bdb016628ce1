"""Algebraic rules. Each keeps every float result as it was, NaN and signed zeros included."""

from __future__ import annotations

import math
import operator

import numpy as np

from graphc import ir
from graphc.ir import Node, Value, sizes
from graphc.ir.reductions import dot_labels, identity_of
from graphc.ir.views import stretch_to
from graphc.passes.fold_constants import FOLDING
from graphc.passes.merge_duplicates import constant_key
from graphc.passes.rewrite import Rules

RULES = Rules(FOLDING)
ELEMENTWISE = [p for p in ir.PRIMITIVES.values() if isinstance(p, ir.Elementwise)]
_VIEWS = [p for p in ir.PRIMITIVES.values() if p.reindex]


def simplify(function: ir.Function) -> None:
    """Folds constants too, since each finds work for the other."""
    RULES.apply(function)


def _scalar_behind(x: Value) -> Value | None:
    """The scalar that fills `x`, if there is one."""
    if (node := x.made_by(ir.BROADCAST)) is not None:
        x = node.operands[0]
    if x.constant is not None and x.rank and x.constant.size and not any(x.constant.strides):
        return ir.constant(x.constant.flat[0], x.dtype)
    if x.constant is not None and x.rank and x.constant.size == 1:
        return ir.constant(x.constant.reshape(()))
    return None if x.rank else x


@RULES.on(*(p for p in ir.PRIMITIVES.values() if p.type_rule and p is not ir.BROADCAST))
def replace_empty_results(node: Node) -> Value | None:
    return ir.zeros_like(node.result) if 0 in node.result.shape else None


# Elementwise


@RULES.on(*ELEMENTWISE)
def use_scalars(node: Node) -> Value | None:
    operands = [_scalar_behind(x) or x for x in node.operands]
    if operands == node.operands:
        return None
    return stretch_to(node.primitive.emit(*operands, **node.attributes), node.result.shape)


@RULES.on(*ELEMENTWISE)
def broadcast_afterwards(node: Node) -> Value | None:
    """Work on the small operands, when all the large ones are broadcasts of one shape."""
    sources = [x.made_by(ir.BROADCAST) for x in node.operands if x.rank]
    if not sources or None in sources or len({x.operands[0].shape for x in sources if x}) > 1:
        return None
    operands = [x.node.operands[0] if x.rank and x.node else x for x in node.operands]
    return stretch_to(node.primitive.emit(*operands, **node.attributes), node.result.shape)


@RULES.on(ir.add, ir.sub, ir.mul, ir.div, ir.floor_div)
def drop_neutral_operand(node: Node) -> Value | None:
    commutes = node.primitive in (ir.add, ir.mul)
    for x, other in [node.operands, node.operands[::-1]][: 1 + commutes]:
        number = ir.splat_of(other)
        if number is None or x.shape != node.result.shape:
            continue
        if node.primitive in (ir.add, ir.sub):
            # -0.0 + 0.0 is 0.0, so only adding -0.0 and subtracting 0.0 change nothing.
            if number == 0 and (x.dtype in ir.INTEGERS or np.signbit(number) == commutes):
                return x
        elif number == 1:
            return x
    return None


@RULES.on(ir.div)
def multiply_by_exact_reciprocal(node: Node) -> Value | None:
    x, divisor = node.operands
    number = ir.splat_of(divisor)
    if number is None or divisor.rank or not 2**-10 <= abs(number) <= 2**10:
        return None
    return x * (1 / float(number)) if abs(math.frexp(number)[0]) == 0.5 else None


@RULES.on(ir.neg, ir.not_)
def cancel_involutions(node: Node) -> Value | None:
    inner = node.operands[0].made_by(node.primitive)
    return inner.operands[0] if inner else None


@RULES.on(ir.SELECT)
def select_by_constant(node: Node) -> Value | None:
    condition, if_true, if_false = node.operands
    truth = ir.splat_of(condition)
    return None if truth is None else stretch_to(if_true if truth else if_false, node.result.shape)


# Views


@RULES.on(*_VIEWS)
def view_of_one_number(node: Node) -> Value | None:
    (x,) = node.operands
    scalar = _scalar_behind(x)
    if scalar is None or (scalar is x and node.primitive is ir.BROADCAST):
        return None
    return stretch_to(scalar, node.result.shape)


@RULES.on(ir.RESHAPE, ir.ASSUME_SHAPE, ir.BROADCAST)
def merge_shape_changes(node: Node) -> Value | None:
    (x,) = node.operands
    if x.shape == node.result.shape:
        return x
    inner = x.made_by(node.primitive)
    if inner is None:
        return None
    return node.primitive.emit(inner.operands[0], shape=node.result.shape)


@RULES.on(ir.TRANSPOSE)
def merge_transposes(node: Node) -> Value | None:
    (x,), order = node.operands, node["permutation"]
    if (inner := x.made_by(ir.TRANSPOSE)) is not None:
        return ir.transpose(inner.operands[0], [inner["permutation"][axis] for axis in order])
    moved = [axis for axis in order if x.shape[axis] != 1]
    return ir.reshape(x, node.result.shape) if moved == sorted(moved) else None


@RULES.on(ir.SLICE)
def merge_slices(node: Node) -> Value | None:
    inner = node.operands[0].made_by(ir.SLICE)
    if inner is None:
        return None
    starts = [
        a + b * step
        for a, b, step in zip(inner["starts"], node["starts"], inner["steps"], strict=True)
    ]
    steps = [a * b for a, b in zip(inner["steps"], node["steps"], strict=True)]
    return ir.slice(inner.operands[0], starts, node["shape"], steps)


# A search through more pieces than this, for each of as many slices, would be quadratic.
_SEARCHED_PIECES = 32


@RULES.on(ir.SLICE)
def slice_one_piece(node: Node) -> Value | None:
    """A slice that lies inside one operand of a concatenation is a slice of that operand."""
    joined = node.operands[0].made_by(ir.CONCAT)
    if joined is None or node["steps"][axis := joined["axis"]] != 1:
        return None
    start = node["starts"][axis]
    for piece in joined.operands[:_SEARCHED_PIECES]:
        end = start + node["shape"][axis]
        if sizes.at_most(0, start) and sizes.at_most(end, piece.shape[axis]):
            starts = ir.replaced(node["starts"], axis, start)
            return ir.slice(piece, starts, node["shape"], node["steps"])
        start -= piece.shape[axis]
    return None


@RULES.on(ir.CONCAT)
def drop_empty_pieces(node: Node) -> Value | None:
    pieces = [x for x in node.operands if x.shape[node["axis"]] != 0]
    return ir.concat(pieces, node["axis"]) if len(pieces) < len(node.operands) else None


@RULES.on(ir.PAD)
def pad_nothing(node: Node) -> Value | None:
    x, fill = node.operands
    return stretch_to(fill, node.result.shape) if 0 in x.shape else None


@RULES.on(ir.PAD)
def merge_pads(node: Node) -> Value | None:
    inner = node.operands[0].made_by(ir.PAD)
    if inner is None or any(node["interior"]):
        return None
    fills = [x.operands[1].constant for x in (inner, node)]
    if fills[0] is None or fills[1] is None or constant_key(fills[0]) != constant_key(fills[1]):
        return None
    low, high = (list(map(operator.add, inner[side], node[side])) for side in ("low", "high"))
    return ir.pad(inner.operands[0], low, high, node.operands[1], inner["interior"])


@RULES.on(ir.GATHER, ir.SCATTER)
def index_nothing(node: Node) -> Value | None:
    if node.primitive is ir.GATHER:
        return ir.zeros_like(node.result) if 0 in node.operands[0].shape else None
    return node.operands[0] if 0 in node.operands[1].shape else None


# Reductions


@RULES.on(ir.REDUCE)
def reduce_over_one_or_none(node: Node) -> Value | None:
    (x,) = node.operands
    count = sizes.product(x.shape[axis] for axis in node["axes"])
    if count == 0:
        return ir.full(node.result.shape, identity_of(node["combine"], x.dtype), x.dtype)
    return ir.reshape(x, node.result.shape) if count == 1 else None


@RULES.on(ir.DOT)
def absorb_transposed_operands(node: Node) -> Value | None:
    *terms, result = dot_labels(node["spec"])
    operands = list(node.operands)
    for at, x in enumerate(operands):
        if (inner := x.made_by(ir.TRANSPOSE)) is not None:
            back = ir.inverse_permutation(inner["permutation"])
            terms[at], operands[at] = "".join(terms[at][axis] for axis in back), inner.operands[0]
    if operands == node.operands:
        return None
    return ir.DOT.emit(*operands, **node.attributes | {"spec": f"{','.join(terms)}->{result}"})


@RULES.on(ir.DOT)
def outer_product(node: Node) -> Value | None:
    """With nothing to sum, a product is elementwise, and fuses as such."""
    *terms, result = dot_labels(node["spec"])
    axes = zip(terms[0], node.operands[0].shape, strict=True)
    summed = sizes.product(size for label, size in axes if label not in result)
    if summed == 0:
        return ir.zeros_like(node.result)
    if summed != 1 or "words" in node.attributes:
        return None
    factors = []
    for x, term in zip(node.operands, terms, strict=True):
        ordered = ir.transpose(x, sorted(range(x.rank), key=lambda axis: result.find(term[axis])))
        shape = [x.shape[term.index(label)] if label in term else 1 for label in result]
        factors.append(stretch_to(ir.reshape(ordered, shape), node.result.shape))
    return ir.mul(*factors)


# Control


@RULES.on(ir.CHECK)
def drop_passed_check(node: Node) -> list[Value] | None:
    return [] if ir.splat_of(node.operands[0]) else None


@RULES.on(ir.IF)
def take_known_branch(node: Node) -> list[Value] | None:
    truth = ir.splat_of(node.operands[0])
    if truth is None or node.binds:
        return None
    branch = node.regions[0 if truth else 1]
    ir.control.splice(branch)
    return branch.results
