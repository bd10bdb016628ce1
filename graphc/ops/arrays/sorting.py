"""Ops that order elements, or search ordered ones."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import numpy as np

from graphc import ir
from graphc.graph.registry import INDICES, OpDef, op
from graphc.ir import Size, Value
from graphc.ops.arrays.shapes import expect_countable, expect_min_rank

# Up to this many largest elements, a vectorised pass for each beats sorting the row.
_MAX_SELECTED = 8
# Sifting a row in shorter runs than this saves too little of the sort, or of those passes.
_MIN_RUN, _MIN_SELECTED_RUN = 8, 32
_SIGN_BIT = -(2**31)


def _select_largest(x: Value, count: int) -> Value:
    least = ir.types.limits(x.dtype)[0]
    keys, position = x, ir.iota(x.shape, -1, ir.I32)
    # Of equal keys the one with the least rank wins. A NaN's ranks it after minus infinity.
    rank = position + _SIGN_BIT
    if x.dtype in ir.FLOATS:
        keys, rank = ir.select(ir.is_nan(x), least, x), ir.select(ir.is_nan(x), position, rank)
    free = ir.constant(True)
    found = []
    for _ in range(count):
        best = ir.reduce_max(ir.select(free, keys, least), [-1], keepdims=True)
        candidates = ir.select(free & ir.equal(keys, best), rank, ~_SIGN_BIT)
        found.append(ir.reduce_min(candidates, [-1], keepdims=True) & ~_SIGN_BIT)
        free &= ir.not_equal(position, found[-1])
    return ir.concat(found, -1)


def _sort_largest(x: Value, count: Size) -> Value:
    return ir.slice_axis(ir.argsort(-x if x.dtype in ir.FLOATS else ~x), -1, 0, count)


def _largest(x: Value, count: Size) -> Value:
    if isinstance(count, int) and 0 < count <= _MAX_SELECTED and count != x.shape[-1]:
        return _select_largest(x, count)
    return _sort_largest(x, count)


def _sift_largest(x: Value, count: int, width: int) -> Value:
    """The largest elements lie in the `count` runs of `width` that have the largest maxima."""
    *rows, size = x.shape
    least, is_float = ir.types.limits(x.dtype)[0], x.dtype in ir.FLOATS
    x = ir.pad_axis(x, len(rows), 0, -size % width, math.nan if is_float else least)
    runs = ir.reshape(x, [*rows, x.shape[-1] // width, width])
    maxima = ir.reduce_max(ir.select(ir.is_nan(runs), least, runs) if is_float else runs, [-1])
    if is_float:
        maxima = ir.select(ir.reduce_min(ir.is_nan(runs), [-1]), math.nan, maxima)
    chosen = _largest(maxima, count)
    chosen = ir.take_along_last(chosen, ir.argsort(chosen))  # Ties keep their order.
    within = ir.iota([*rows, count, width], -1, chosen.dtype)
    candidates = ir.reshape(ir.expand_dims(chosen, -1) * width + within, [*rows, count * width])
    return ir.take_along_last(candidates, _largest(ir.take_along_last(x, candidates), count))


def _is_worth_sifting(size: int, count: int) -> bool:
    shortest_run = _MIN_RUN if count > _MAX_SELECTED else _MIN_SELECTED_RUN
    return count > 1 and size >= count * shortest_run**2


def top_k(x: Value, k: Size) -> tuple[Value, Value]:
    """The largest elements of each row and their positions. Ties keep their order; NaN is least."""
    size = expect_min_rank(x, 1, "input").shape[-1]
    ir.require_at_most(k, size, "input must have at least {} columns, but has {}", k, size)
    expect_countable([size - 1], ir.I32)
    if isinstance(k, int) and isinstance(size, int) and _is_worth_sifting(size, k):
        # This width makes its two searches about equally long.
        positions = _sift_largest(x, k, 1 << math.isqrt(size // k).bit_length() - 1)
    else:
        positions = _largest(x, k)
    return ir.take_along_last(x, positions), positions


@op(
    "TopKV2",
    "T, Tk -> T, index_type",
    T=ir.REALS,
    Tk=ir.SIGNED,
    index_type=ir.SIGNED,
    ranks={"k": 0},
)
def TopKV2(
    input: Value, k: Value, *, sorted: bool = True, index_type: ir.DType = ir.I32
) -> list[Value]:
    """`sorted=False` allows any order, so the result is sorted regardless."""
    values, positions = top_k(input, ir.to_size(k, "k"))
    expect_countable([input.shape[-1] - 1], index_type)
    return [values, ir.convert(positions, index_type)]


@op("TopK", "T -> T, int32", T=ir.REALS)
def TopK(input: Value, *, k: int, sorted: bool = True) -> list[Value]:
    values, positions = top_k(input, ir.non_negative(k, "k"))
    return [values, ir.convert(positions, ir.I32)]


@op("NthElement", "T, int32 -> T", T=ir.REALS, ranks={"n": 0})
def NthElement(input: Value, n: Value, *, reverse: bool = False) -> Value:
    place, size = ir.to_size(n, "n"), expect_min_rank(input, 1, "input").shape[-1]
    ir.require_at_most(
        place + 1, size, "Input must have more than {} columns, but has {}", place, size
    )
    position = ir.slice_axis(ir.argsort(input), -1, size - 1 - place if reverse else place, 1)
    nth = ir.take_along_last(input, position)

    def share_among_ties(
        grads: list[Value], outputs: list[Value], inputs: list[Value]
    ) -> list[Value]:
        ties = ir.convert(ir.equal(inputs[0], outputs[0]), inputs[0].dtype)
        return [ties * (grads[0] / ir.reduce_sum(ties, [-1], keepdims=True))]

    return ir.index_axis(ir.with_derivative([nth], [input], share_among_ties)[0], -1, 0)


def count_preceding(
    ordered: Value, values: Value, precedes: Callable[[Value, Value], Value]
) -> Value:
    """For each value, how many elements of its row of `ordered` come before it, by bisection."""
    size = ordered.shape[-1]

    def halve(count: Value, width: Value) -> list[Value]:
        probe = count + ((width + 1) >> 1)
        passed = (probe <= size) & precedes(ir.take_along_last(ordered, probe - 1), values)
        return [ir.select(passed, probe, count), width >> 1]

    start = [ir.zeros(values.shape, ir.I64), ir.from_size(size)]
    return ir.while_loop(lambda count, width: width > 0, halve, start)[0]


def _bound(name: str, precedes: Callable[[Value, Value], Value]) -> OpDef:
    @op(
        name,
        "T, T -> out_type",
        T=ir.REALS,
        out_type=INDICES,
        ranks={"sorted_inputs": 2, "values": 2},
    )
    def lower(sorted_inputs: Value, values: Value, *, out_type: ir.DType = ir.I32) -> Value:
        rows = ir.expect_rank(sorted_inputs, 2, "sorted_inputs").shape[0]
        values = ir.expect_shape(
            values, (rows, *ir.expect_rank(values, 2, "values").shape[1:]), "values"
        )
        expect_countable(sorted_inputs.shape[1:], out_type)
        return ir.convert(count_preceding(sorted_inputs, values, precedes), out_type)

    return lower


LowerBound = _bound("LowerBound", ir.less)
UpperBound = _bound("UpperBound", lambda element, value: ~(value < element))


@op("Bucketize", "T -> int32", T=ir.REALS)
def Bucketize(input: Value, *, boundaries: Sequence[float]) -> Value:
    edges = np.array(boundaries, ir.F32)
    if (edges[1:] < edges[:-1]).any():
        raise ValueError("Expected sorted boundaries")
    points = ir.convert(input, ir.F64 if input.dtype == ir.F64 else ir.F32)
    passed = ~(ir.expand_dims(points, -1) < ir.constant(edges, points.dtype))
    return ir.reduce_sum(ir.convert(passed, ir.I32), [-1])
