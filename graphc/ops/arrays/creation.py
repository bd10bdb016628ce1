"""Ops that make tensors from sizes and scalars."""

from __future__ import annotations

from graphc import ir
from graphc.graph.registry import INDICES, op
from graphc.ir import Value, sizes
from graphc.ops.precision import widen


def scalar(x: Value, what: str) -> Value:
    """Old graphs hold some scalars as vectors of one element."""
    return ir.reshape(ir.expect_shape(x, [1] if x.rank else [], what), ())


@op("Fill", "index_type, T -> T", index_type=INDICES, ranks={"value": 0})
def Fill(dims: Value, value: Value) -> Value:
    return ir.full(ir.to_shape(dims), scalar(value, "value"), value.dtype)


@op("Empty", "int32 -> dtype")
def Empty(shape: Value, *, dtype: ir.DType, init: bool = False) -> Value:
    return ir.zeros(ir.to_shape(shape), dtype)


@op("ZerosLike", "T -> T", differentiable=False)
def ZerosLike(x: Value) -> Value:
    return ir.zeros_like(x)


@op("OnesLike", "T -> T", T=ir.NUMBERS | {ir.BOOL}, differentiable=False)
def OnesLike(x: Value) -> Value:
    return ir.full(x.shape, 1, x.dtype)


_EMPTY_RANGE = "Requires start <= limit when delta > 0, and start >= limit when delta < 0"


def range_steps(start: Value, limit: Value, delta: Value) -> Value:
    """How many steps reach or pass the limit; not positive if they lead away from it."""
    if start.dtype in ir.INTEGERS:
        start, limit, delta = (ir.convert(x, ir.I64) for x in (start, limit, delta))
        return -((start - limit) // delta)
    steps = ir.ceil((limit - start) / delta)
    ir.check(steps < 2.0**62, "the range has too many elements")
    return ir.convert(ir.maximum(steps, 0), ir.I64)


def _range_length(start: Value, limit: Value, delta: Value) -> ir.Size:
    if start.dtype in ir.FLOATS:
        ir.check(ir.not_equal(delta, 0), "Requires delta != 0")
        ir.check((limit - start) / delta >= 0, _EMPTY_RANGE)
        return sizes.maximum(ir.to_integer(range_steps(start, limit, delta)), 0)
    first, end, step = map(ir.to_integer, (start, limit, delta))
    direction = 1 - 2 * sizes.is_negative(step)
    span, stride = (end - first) * direction, step * direction
    ir.require_at_most(1, stride, "Requires delta != 0")
    ir.require_at_most(0, span, _EMPTY_RANGE + ": {}/{}", first, end)
    return sizes.ceil_div(sizes.maximum(span, 0), sizes.maximum(stride, 1))


@op(
    "Range",
    "Tidx, Tidx, Tidx -> Tidx",
    Tidx=ir.REALS,
    ranks={"start": 0, "limit": 0, "delta": 0},
    differentiable=False,
)
def Range(start: Value, limit: Value, delta: Value) -> Value:
    first, end, step = (widen(scalar(x, "each bound")) for x in (start, limit, delta))
    steps = ir.iota([_range_length(first, end, step)], dtype=first.dtype)
    return ir.convert(first + steps * step, start.dtype)


@op(
    "LinSpace",
    "T, T, Tidx -> T",
    T=ir.FLOATS,
    Tidx=INDICES,
    ranks={"start": 0, "stop": 0, "num": 0},
)
def LinSpace(start: Value, stop: Value, num: Value) -> Value:
    count = ir.to_size(num, "num")
    ir.require_at_most(1, count, "Requires num > 0: {}", count)
    first, last = widen(scalar(start, "start")), widen(scalar(stop, "stop"))
    gaps, position = sizes.maximum(count - 1, 1), ir.iota([count])
    points = first + ir.convert(position, first.dtype) * ((last - first) / gaps)
    return ir.convert(ir.select(ir.equal(position, gaps), last, points), start.dtype)


@op(
    "OneHot",
    "TI, int32, T, T -> T",
    TI=ir.INTEGERS,
    ranks={"depth": 0, "on_value": 0, "off_value": 0},
    differentiable=False,
)
def OneHot(
    indices: Value, depth: Value, on_value: Value, off_value: Value, *, axis: int = -1
) -> Value:
    axis = ir.normalize_axis(axis, indices.rank + 1)
    shape = (*indices.shape[:axis], ir.to_size(depth, "depth"), *indices.shape[axis:])
    wide = indices if indices.dtype.itemsize >= 4 else ir.convert(indices, ir.I32)
    is_on = ir.equal(ir.expand_dims(wide, axis), ir.iota(shape, axis, wide.dtype))
    return ir.select(is_on, scalar(on_value, "on_value"), scalar(off_value, "off_value"))
