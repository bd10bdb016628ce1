"""Keeping sizes symbolic through the arithmetic that exporters write for them."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence

import numpy as np

from graphc import ir
from graphc.ir import Size, Value, sizes


def integers(x: Value) -> list[int]:
    """The elements of an input that decides a rank or an axis."""
    return [int(n) for n in ir.to_constant(x).flat]


def distinct_axes(axes: Sequence[int], rank: int) -> list[int]:
    found = [ir.normalize_axis(axis, rank) for axis in axes]
    if len(set(found)) < len(found):
        raise ir.ShapeError(f"an axis is repeated in {list(axes)}")
    return found


def scalar(x: Value) -> Value:
    return ir.reshape(ir.expect_shape(x, (1,) * x.rank, "a scalar input"), ())


def along(x: Value, axis: int, rank: int) -> Value:
    """A vector, or a lone element, shaped to broadcast along one axis."""
    return ir.reshape(x, () if x.size == 1 else ir.replaced([1] * rank, axis, x.size))


def known_sizes(x: Value) -> ir.Array | None:
    """The elements of a small integer tensor, if each is a number or an expression."""
    if x.known is None or x.dtype not in (ir.I32, ir.I64) or x.known.size > ir.known.MAX_ELEMENTS:
        return None
    return None if any(n is None for n in x.known.flat) else x.known.astype(object)


def is_natural(x: Value) -> bool:
    known = known_sizes(x)
    return known is not None and all(sizes.at_most(0, n) for n in known.flat)


def decided(compare: Callable[[Value, Value], Value], x: Value, y: Value) -> Value:
    """A comparison, as a constant if it comes out the same for all the sizes that can occur."""
    result = compare(x, y)
    left, right = known_sizes(x), known_sizes(y)
    if left is None or right is None or result.known is not None:
        return result
    answers = []
    for gap in np.asarray(left - right, object).flat:
        low, high = sizes.bounds(gap)
        signs = [sign for sign, can in [(-1, low < 0), (0, low <= 0 <= high), (1, high > 0)] if can]
        outcomes = ir.to_constant(compare(ir.constant(signs, ir.I64), ir.constant(0, ir.I64)))
        if outcomes.min() != outcomes.max():
            return result
        answers.append(outcomes[0])
    return ir.constant(np.reshape(answers, ir.static_shape(result)), ir.BOOL)


def _unclamped(size: Size) -> Size:
    """What `size` would be if no slice had run into the end of its table."""

    def atom(x: sizes.Atom) -> Size:
        if not isinstance(x, sizes.Call):
            return x
        kept = [
            n for n in x.arguments if not (x.function == "min" and isinstance(n, int) and n > 1)
        ]
        return sizes.FUNCTIONS[x.function](*map(_unclamped, kept))

    return sizes.total(c * sizes.product(map(atom, atoms)) for atoms, c in sizes.terms_of(size))


def aligned(*values: Value) -> list[Value]:
    """Operands to broadcast, where `table[:n]` has the size n if it meets that size.

    Position embeddings and causal masks are such slices. Their size is `min(n, length)`, which
    would otherwise spread, as a size to be broadcast at run time, through the rest of the model.
    """

    def settled(x: Value) -> Value:
        shape = list(x.shape)
        for axis in range(-x.rank, 0):
            others = [y.shape[axis] for y in values if y.rank >= -axis]
            if not isinstance(shape[axis], int) and (plain := _unclamped(shape[axis])) in others:
                shape[axis] = plain
        return ir.expect_shape(x, shape, "an operand")

    return list(map(settled, values))


def broadcasting(combine: Callable[[Value, Value], Value]) -> Callable[..., Value]:
    return lambda *inputs: functools.reduce(combine, aligned(*inputs))
