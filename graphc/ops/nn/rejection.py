"""Gamma and Poisson numbers. All elements try at once, until every one has been accepted.

Each element has a stretch of the stream to itself, which it reads in TensorFlow's order: block by
block, and each block from its end.
"""

from __future__ import annotations

import math
from collections.abc import Callable

from graphc import ir
from graphc.graph.registry import INDICES, op
from graphc.graph.slots import Slot
from graphc.ir import Value, sizes
from graphc.ops.math.gamma import lgamma
from graphc.ops.math.incomplete import IgammaGradA
from graphc.ops.math.numerics import in_float64, is_finite
from graphc.ops.nn.random import STATEFUL
from graphc.ops.nn.streams import WORDS_RESERVED, Stream, first_state, positions

# From this rate on, multiplying uniform numbers takes longer than transformed rejection.
_LARGE_RATE = 10


def _first_blocks(shape: Value, parameter: Value) -> Value:
    """Where each result's stretch starts. The samples for one parameter lie together."""
    samples = ir.to_shape(shape)
    order = ir.transpose(positions([parameter.size, sizes.product(samples)]), [1, 0])
    return ir.reshape(order, samples + parameter.shape) * (WORDS_RESERVED // 4)


def _until_accepted(
    attempt: Callable[..., list[Value]], is_wanted: Value, state: list[Value]
) -> list[Value]:
    """`attempt(trip, *state)` gives a candidate, whether it passes, and the next state.

    Gives the result, which is NaN where it is not wanted, and the state just after it.
    """

    def body(
        trip: Value, result: Value, is_open: Value, *state: Value
    ) -> tuple[Value, list[Value]]:
        candidate, passes, *following = attempt(ir.convert(trip, ir.U64), *state)
        following = [ir.select(is_open, *pair) for pair in zip(following, state, strict=True)]
        result, is_open = ir.select(is_open & passes, candidate, result), is_open & ~passes
        return ir.reduce_max(is_open), [result, is_open, *following]

    start = [ir.full(is_wanted.shape, math.nan, ir.F64), is_wanted, *state]
    result, _, *state = ir.loop(ir.reduce_max(is_wanted), start, body)
    return [result, *state]


def _next_position(last: Value, block: Value) -> tuple[Value, Value]:
    """A block holds two doubles. The one after `last`, and the first block still unused."""
    is_spent = ir.equal(last & 1, 0)
    return ir.select(is_spent, block * 2 + 1, last - 1), block + ir.convert(is_spent, ir.U64)


def _gamma(stream: Stream, blocks: Value, alpha: Value) -> Value:
    """By Marsaglia and Tsang's method. Below 1, a sample for `alpha + 1` is scaled down."""
    d = ir.select(alpha < 1, alpha + 2 / 3, alpha - 1 / 3)
    c = (1 / 3) / ir.sqrt(d)

    def attempt(trip: Value, block: Value, normal_at: Value, uniform_at: Value) -> list[Value]:
        normal_at, block = _next_position(normal_at, block)
        x = stream.normal(normal_at, ir.F64)
        root = 1 + c * x
        v = root * root * root
        at, after = _next_position(uniform_at, block)
        passes = (root > 0) & (
            ir.log(stream.uniform(at, ir.F64)) < 0.5 * x * x + d * (1 - v + ir.log(v))
        )
        following = [
            ir.select(root > 0, after, block),
            normal_at,
            ir.select(root > 0, at, uniform_at),
        ]
        return [d * v, passes, *following]

    is_wanted = ir.views.stretch_to((alpha > 0) & is_finite(alpha), blocks.shape)
    start = [blocks, *[ir.zeros_like(blocks)] * 2]
    sample, block, _, uniform_at = _until_accepted(attempt, is_wanted, start)
    shrink = ir.pow(stream.uniform(_next_position(uniform_at, block)[0], ir.F64), 1 / alpha)
    general = sample * ir.select(alpha < 1, shrink, 1)
    exponential = -ir.log(1 - stream.uniform(blocks * 2 + 1, ir.F64))
    return ir.select(ir.equal(alpha, 1), exponential, general)


@op("RandomGammaGrad", "T, T -> T", T=ir.FLOATS)
@in_float64
def RandomGammaGrad(alpha: Value, sample: Value) -> Value:
    """How a sample moves with `alpha` while its quantile stays the same."""
    density = ir.exp((alpha - 1) * ir.log(sample) - sample - lgamma(alpha))
    return ir.select(sample > 0, -IgammaGradA.lower(alpha, sample) / density, 0)


@op("RandomGamma", "S, T -> T", S=INDICES, T=ir.FLOATS, state=first_state)
def RandomGamma(shape: Value, alpha: Value, *, state: Slot, seed: int = 0, seed2: int = 0) -> Value:
    blocks = _first_blocks(shape, alpha)
    samples = _gamma(Stream.reserve(state, blocks.size), blocks, ir.convert(alpha, ir.F64))
    return ir.with_derivative(
        [ir.convert(samples, alpha.dtype)],
        [ir.views.stretch_to(alpha, blocks.shape)],
        lambda g, out, x: [g[0] * RandomGammaGrad.lower(x[0], out[0])],
    )[0]


def _poisson(stream: Stream, blocks: Value, rate: Value) -> Value:
    """Knuth's product of uniform numbers for small rates, and Hörmann's method for large ones."""
    rate = ir.convert(rate, ir.F64)

    def uniform(number: Value) -> Value:
        return stream.uniform(blocks * 2 + (number ^ 1), ir.F64)

    def multiply(trip: Value, product: Value) -> list[Value]:
        product *= uniform(trip)
        return [ir.convert(trip, ir.F64), product <= ir.exp(-rate), product]

    def transform(trip: Value) -> list[Value]:
        b = 0.931 + 2.53 * ir.sqrt(rate)
        a = 0.02483 * b - 0.059
        u, v = uniform(trip * 2) - 0.5, uniform(trip * 2 + 1)
        margin = 0.5 - ir.abs(u)
        k = ir.floor((2 * a / margin + b) * u + rate + 0.43)
        is_sure = (margin >= 0.07) & (v <= 0.9277 - 3.6224 / (b - 2))
        height = ir.log(v * (1.1239 + 1.1328 / (b - 3.4)) / (a / (margin * margin) + b))
        is_under = height <= k * ir.log(rate) - rate - lgamma(k + 1)
        return [k, is_sure | ((k >= 0) & ((margin >= 0.013) | (v <= margin)) & is_under)]

    is_small = ir.views.stretch_to(rate < _LARGE_RATE, blocks.shape)
    small = _until_accepted(multiply, is_small, [ir.full(blocks.shape, 1, ir.F64)])[0]
    large = _until_accepted(transform, ~is_small & is_finite(rate), [])[0]
    return ir.select(is_small, small, ir.select(is_finite(rate), large, rate))


@op("RandomPoissonV2", "S, R -> dtype", S=INDICES, R=ir.REALS, dtype=ir.REALS, **STATEFUL)
def RandomPoissonV2(
    shape: Value,
    rate: Value,
    *,
    state: Slot,
    dtype: ir.DType = ir.I64,
    seed: int = 0,
    seed2: int = 0,
) -> Value:
    blocks = _first_blocks(shape, rate)
    return ir.convert(_poisson(Stream.reserve(state, blocks.size), blocks, rate), dtype)
