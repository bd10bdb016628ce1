"""Einstein sums, as diagonals, reductions and a `dot`."""

from __future__ import annotations

import re
from collections.abc import Sequence

from graphc import ir
from graphc.graph.registry import INDICES, op
from graphc.graph.tensor import Operation
from graphc.ir import Value
from graphc.ir.reductions import LABELS

ELLIPSIS = "..."
_TERM = re.compile(r"[a-zA-Z]*(\.\.\.)?[a-zA-Z]*")

Labelled = tuple[Value, str]


def labels_of(term: str) -> str:
    return term.replace(ELLIPSIS, "")


def parse_equation(equation: str, count: int) -> tuple[list[str], str]:
    """The terms of `count` operands and of the result, which the equation may leave implicit."""
    left, arrow, result = "".join(equation.split()).partition("->")
    terms = left.split(",")
    if not all(_TERM.fullmatch(term) for term in (*terms, result)):
        raise ValueError(f"'{equation}' is not an einsum equation")
    if len(terms) != count:
        raise ValueError(f"'{equation}' has {len(terms)} operands, but {count} are given")
    if not arrow:
        once = sorted(label for label in left if label.isalpha() and left.count(label) == 1)
        result = ELLIPSIS * (ELLIPSIS in left) + "".join(once)
    if any(label not in left or result.count(label) > 1 for label in labels_of(result)):
        raise ValueError(
            f"each label of the result of '{equation}' must be an operand's, and unique"
        )
    return terms, result


def _spell_out(
    inputs: Sequence[Value], terms: list[str], result: str
) -> tuple[list[Labelled], str]:
    """Give labels to the axes under an ellipsis, and broadcast them."""
    spans = []
    for x, term in zip(inputs, terms, strict=True):
        hidden = x.rank - len(labels_of(term))
        if hidden < 0 or (hidden and ELLIPSIS not in term):
            raise ir.ShapeError(f"'{term}' does not describe a tensor of rank {x.rank}")
        spans.append(slice(term.find(ELLIPSIS), term.find(ELLIPSIS) + hidden))
    batch = ir.broadcast_shapes(*(x.shape[span] for x, span in zip(inputs, spans, strict=True)))
    if batch and ELLIPSIS not in result:
        raise ir.ShapeError("the operands have axes under an ellipsis, so the result needs one too")
    spare = "".join(label for label in LABELS if label not in "".join(terms))[: len(batch)]
    operands = []
    for x, term, span in zip(inputs, terms, spans, strict=True):
        skipped = len(batch) - len(x.shape[span])
        if x.shape[span]:
            x = ir.views.stretch_to(
                x, x.shape[: span.start] + batch[skipped:] + x.shape[span.stop :]
            )
        operands.append((x, term.replace(ELLIPSIS, spare[skipped:])))
    return operands, result.replace(ELLIPSIS, spare)


def _simplify(x: Value, term: str, needed: str) -> Labelled:
    """Take the diagonal for each repeated label, and sum over those that are not needed."""
    for second in reversed(range(len(term))):
        if (first := term.index(term[second])) < second:
            square = ir.replaced(x.shape, second, x.shape[first])
            x = ir.diagonal(ir.expect_shape(x, square, f"the operand '{term}'"), first, second)
            term = term[:second] + term[second + 1 :]
    summed = [axis for axis, label in enumerate(term) if label not in needed]
    return ir.reduce_sum(x, summed), "".join(label for label in term if label in needed)


def einsum(equation: str, *inputs: Value) -> Value:
    if len(inputs) > 2:
        raise ir.ShapeError(f"the Einsum op takes one or two operands, not {len(inputs)}")
    operands, result = _spell_out(inputs, *parse_equation(equation, len(inputs)))
    if len(operands) == 1:
        x, term = _simplify(*operands[0], result)
        return ir.transpose(x, [term.index(label) for label in result])
    a, left = _simplify(*operands[0], result + operands[1][1])
    b, right = _simplify(*operands[1], result + left)
    return ir.dot(a, b, f"{left},{right}->{result}")


def _shape_from_equation(op: Operation) -> list[list[int | None] | None]:
    terms, result = parse_equation(op.attributes["equation"], len(op.inputs))
    if ELLIPSIS in result:
        return [None]
    sizes = {
        label: size
        for x, term in zip(op.inputs, terms, strict=True)
        for label, size in zip(labels_of(term), x.shape.sizes or (), strict=False)
        if size is not None
    }
    return [[sizes.get(label) for label in result]]


@op("Einsum", "N*T -> T", T=ir.NUMBERS, fallback_shapes=_shape_from_equation)
def Einsum(inputs: list[Value], *, equation: str) -> Value:
    return einsum(equation, *inputs)


def tensordot_equation(ranks: Sequence[int], a_axes: Sequence[int], b_axes: Sequence[int]) -> str:
    left, right = LABELS[: ranks[0]], list(LABELS[ranks[0] : sum(ranks)])
    pairs = {
        ir.normalize_axis(a, ranks[0]): ir.normalize_axis(b, ranks[1])
        for a, b in zip(a_axes, b_axes, strict=False)
    }
    if not len(a_axes) == len(b_axes) == len(set(pairs.values())):
        raise ir.ShapeError(f"the axes {list(a_axes)} and {list(b_axes)} do not pair up")
    for a, b in pairs.items():
        right[b] = left[a]
    both = left + "".join(right)
    return f"{left},{''.join(right)}->{''.join(x for x in both if both.count(x) == 1)}"


@op("Tensordot", "T, T, Tidx, Tidx -> T", T=ir.NUMBERS, Tidx=INDICES)
def Tensordot(a: Value, b: Value, a_axes: Value, b_axes: Value) -> Value:
    """graphc's own op, for when the graph does not know the ranks or axes that an Einsum needs."""
    axes = (ir.to_constant(x).ravel().tolist() for x in (a_axes, b_axes))
    return einsum(tensordot_equation([a.rank, b.rank], *axes), a, b)
