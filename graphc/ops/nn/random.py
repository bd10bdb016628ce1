"""Uniform, normal and categorical numbers, from an op's own stream or from a seed; shuffling."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from graphc import ir
from graphc.graph.registry import INDICES, OpDef, op
from graphc.graph.slots import Slot
from graphc.ir import Value, sizes
from graphc.ops.arrays.sorting import count_preceding
from graphc.ops.math.numerics import is_finite
from graphc.ops.nn.streams import Stream, first_state, positions

STATEFUL: dict[str, Any] = {"state": first_state, "differentiable": False}
_STATELESS: dict[str, Any] = {"Tseed": INDICES, "differentiable": False}

Draw = Callable[[Stream, Value, ir.DType], Value]


def _stateful(name: str, draw: Draw) -> OpDef:
    @op(name, "T -> dtype", T=INDICES, dtype=ir.FLOATS, **STATEFUL)
    def lower(
        shape: Value, *, state: Slot, dtype: ir.DType, seed: int = 0, seed2: int = 0
    ) -> Value:
        at = positions(ir.to_shape(shape))
        return draw(Stream.reserve(state, at.size), at, dtype)

    return lower


def _stateless(name: str, draw: Draw) -> OpDef:
    @op(name, "T, Tseed -> dtype", T=INDICES, dtype=ir.FLOATS, ranks={"seed": 1}, **_STATELESS)
    def lower(shape: Value, seed: Value, *, dtype: ir.DType = ir.F32) -> Value:
        return draw(Stream.from_seed(seed), positions(ir.to_shape(shape)), dtype)

    return lower


RandomUniform = _stateful("RandomUniform", Stream.uniform)
RandomStandardNormal = _stateful("RandomStandardNormal", Stream.normal)
TruncatedNormal = _stateful("TruncatedNormal", Stream.truncated_normal)
StatelessRandomUniform = _stateless("StatelessRandomUniform", Stream.uniform)
StatelessRandomNormal = _stateless("StatelessRandomNormal", Stream.normal)
StatelessTruncatedNormal = _stateless("StatelessTruncatedNormal", Stream.truncated_normal)

_THREEFRY = 2


@op("StatelessRandomGetKeyCounter", "Tseed -> uint64, uint64", ranks={"seed": 1}, **_STATELESS)
def StatelessRandomGetKeyCounter(seed: Value) -> list[Value]:
    stream = Stream.from_seed(seed)
    return [ir.reshape(stream.key, [1]), ir.stack([stream.start, stream.name], 0)]


def _keyed(name: str, draw: Draw) -> None:
    """TensorFlow 2 splits a stateless op in two. The counter's first half counts blocks of 4 words."""

    @op(name, "Tshape, uint64, uint64, int32 -> dtype", Tshape=INDICES, dtype=ir.FLOATS)
    def lower(
        shape: Value, key: Value, counter: Value, alg: Value, *, dtype: ir.DType = ir.F32
    ) -> Value:
        counter = ir.expect_shape(counter, [2], "counter")
        block, stream_name = (ir.index_axis(counter, 0, at) for at in range(2))
        ir.check(~ir.equal(alg, _THREEFRY), "ThreeFry is not supported", code="UNIMPLEMENTED")
        ir.check(block < 2**61, "a counter from 2^61 on is not supported", code="UNIMPLEMENTED")
        stream = Stream(ir.reshape(ir.expect_shape(key, [1], "key"), []), stream_name, block << 2)
        return draw(stream, positions(ir.to_shape(shape)), dtype)


_keyed("StatelessRandomUniformV2", Stream.uniform)
_keyed("StatelessRandomNormalV2", Stream.normal)

_BOUNDS = {"minval": 0, "maxval": 0}


def _integers(stream: Stream, at: Value, minval: Value, maxval: Value) -> Value:
    low, high = ir.expect_rank(minval, 0, "minval"), ir.expect_rank(maxval, 0, "maxval")
    is_empty = ir.equal(ir.from_size(at.size), 0)
    ir.check((low < high) | is_empty, "Need minval < maxval, got {} >= {}", low, high)
    return stream.integers(at, low, high)


@op("RandomUniformInt", "T, Tout, Tout -> Tout", T=INDICES, Tout=INDICES, ranks=_BOUNDS, **STATEFUL)
def RandomUniformInt(
    shape: Value, minval: Value, maxval: Value, *, state: Slot, seed: int = 0, seed2: int = 0
) -> Value:
    at = positions(ir.to_shape(shape))
    return _integers(Stream.reserve(state, at.size), at, minval, maxval)


@op(
    "StatelessRandomUniformInt",
    "T, Tseed, dtype, dtype -> dtype",
    T=INDICES,
    dtype=INDICES,
    ranks={"seed": 1, **_BOUNDS},
    **_STATELESS,
)
def StatelessRandomUniformInt(shape: Value, seed: Value, minval: Value, maxval: Value) -> Value:
    return _integers(Stream.from_seed(seed), positions(ir.to_shape(shape)), minval, maxval)


def _categorical(stream: Stream, logits: Value, count: ir.Size, dtype: ir.DType) -> Value:
    """A sample is the number of classes whose cumulative weight its uniform number has passed."""
    rows, classes = logits.shape
    ir.require_at_most(1, classes, "logits must have at least one class")
    x = ir.convert(logits, ir.F64)
    x = ir.select(is_finite(x), x, float("-inf"))
    top = ir.maximum(ir.reduce_max(x, [1], keepdims=True), -1e308)
    weights = ir.cumulative(ir.exp(x - top), "add", 1)
    total = ir.slice_axis(weights, 1, classes - 1, 1)
    targets = stream.uniform(positions([rows, count]), ir.F64) * total
    return ir.convert(count_preceding(weights, targets, ir.less_equal), dtype)


_CATEGORICAL: dict[str, Any] = {
    "T": ir.REALS,
    "output_dtype": INDICES,
    "ranks": {"logits": 2, "num_samples": 0, "seed": 1},
}


@op("Multinomial", "T, int32 -> output_dtype", **_CATEGORICAL, **STATEFUL)
def Multinomial(
    logits: Value,
    num_samples: Value,
    *,
    state: Slot,
    output_dtype: ir.DType = ir.I64,
    seed: int = 0,
    seed2: int = 0,
) -> Value:
    rows, _ = ir.expect_rank(logits, 2, "logits").shape
    count = ir.to_size(num_samples, "num_samples")
    reserved = rows * sizes.ceil_div(count, 4) * 8  # as TensorFlow counts it
    return _categorical(Stream.reserve(state, reserved), logits, count, output_dtype)


@op("StatelessMultinomial", "T, int32, Tseed -> output_dtype", **_CATEGORICAL, **_STATELESS)
def StatelessMultinomial(
    logits: Value, num_samples: Value, seed: Value, *, output_dtype: ir.DType = ir.I64
) -> Value:
    logits, count = ir.expect_rank(logits, 2, "logits"), ir.to_size(num_samples, "num_samples")
    return _categorical(Stream.from_seed(seed), logits, count, output_dtype)


@op("RandomShuffle", "T -> T", **STATEFUL)
def RandomShuffle(value: Value, *, state: Slot, seed: int = 0, seed2: int = 0) -> Value:
    """Fisher and Yates's shuffle, of the positions along the first axis."""
    if not value.rank:
        return value
    count = value.shape[0]
    stream = Stream.reserve(state, sizes.ceil_div(sizes.maximum(count - 1, 0), 4), words=4)
    places = ir.iota([count])
    partners = places + ir.convert(stream.bits(positions([count]), ir.U32), ir.I64) % (
        count - places
    )

    def swap(place: Value, order: Value) -> list[Value]:
        partner = ir.gather(partners, [place])
        pair = ir.gather(order, [ir.stack([partner, place], 0)])
        return [ir.scatter(order, [ir.stack([place, partner], 0)], pair)]

    return ir.gather(value, ir.repeat(count - 1, swap, [places]))
