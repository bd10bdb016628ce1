"""Sampling the classes that a sampled loss compares with the true ones."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from graphc import ir
from graphc.graph.registry import OpDef, op
from graphc.graph.slots import Slot
from graphc.graph.tensor import Operation
from graphc.ir import Value
from graphc.ops.arrays.data_dependent import true_positions
from graphc.ops.arrays.sorting import count_preceding
from graphc.ops.nn.random import STATEFUL
from graphc.ops.nn.streams import STATE_SIZE, Stream, first_state, positions

_SIGNATURE = "int64 -> int64, float32, float32"
_OPTIONS: dict[str, Any] = {**STATEFUL, "ranks": {"true_classes": 2}}


class _Distribution(NamedTuple):
    # The classes at some positions of a stream.
    draw: Callable[[Stream, Value], Value]
    probability: Callable[[Value], Value]
    # How many classes can be drawn.
    support: int


def _uniform(count: int) -> _Distribution:
    return _Distribution(
        lambda stream, at: ir.convert(stream.bits(at, ir.U64) % count, ir.I64),
        lambda classes: ir.full(classes.shape, 1 / count, ir.F64),
        count,
    )


def _log_uniform(count: int) -> _Distribution:
    span = math.log1p(count)
    return _Distribution(
        lambda stream, at: (
            (ir.convert(ir.exp(stream.uniform(at, ir.F64) * span), ir.I64) - 1) % count
        ),
        lambda classes: ir.log1p(1 / (ir.convert(classes, ir.F64) + 1)) / span,
        count,
    )


def _weighted(weights: Value, running: Value, support: int) -> _Distribution:
    """`running` is the cumulative sum of `weights`."""
    total = ir.index_axis(running, 0, running.size - 1)
    return _Distribution(
        lambda stream, at: count_preceding(
            running, stream.uniform(at, ir.F64) * total, ir.less_equal
        ),
        lambda classes: ir.gather(weights, [classes]) / total,
        support,
    )


def _draw_distinct(distribution: _Distribution, stream: Stream, count: int) -> tuple[Value, Value]:
    """The first `count` different classes that come up, and the draws that it took."""
    message = "cannot draw {} different classes from {}"
    ir.require_at_most(count, distribution.support, message, count, distribution.support)

    def draw(found: Value, tries: Value, classes: Value) -> list[Value]:
        drawn = ir.reshape(distribution.draw(stream, ir.expand_dims(tries, 0)), ())
        is_new = ir.reduce_min(ir.not_equal(classes, drawn))
        classes = ir.scatter(classes, [ir.select(is_new, found, -1)], drawn)
        return [found + ir.convert(is_new, ir.I64), tries + 1, classes]

    start = [ir.constant(0, ir.I64), ir.constant(0, ir.U64), ir.full([count], -1, ir.I64)]
    _, tries, classes = ir.while_loop(lambda found, *_: found < count, draw, start)
    return classes, ir.convert(tries, ir.F64)


def _true_classes(classes: Value, num_true: int) -> Value:
    rows = ir.expect_rank(classes, 2, "true_classes").shape[0]
    return ir.expect_shape(classes, [rows, num_true], "true_classes")


def _sample(
    distribution: _Distribution,
    true_classes: Value,
    state: Slot,
    num_true: int,
    num_sampled: int,
    unique: bool,
    range_max: int,
) -> list[Value]:
    """The sample, and how often each true and each sampled class is expected in it."""
    true_classes = _true_classes(true_classes, num_true)
    ir.check_indices(true_classes, range_max, "true class")
    ir.require_at_most(1, num_sampled, "num_sampled must be positive")
    stream = Stream.reserve(state, 2 * num_sampled)
    if unique:
        sampled, tries = _draw_distinct(distribution, stream, num_sampled)
    else:
        sampled, tries = (
            distribution.draw(stream, positions([num_sampled])),
            ir.constant(num_sampled, ir.F64),
        )

    def expected(classes: Value) -> Value:
        p = distribution.probability(classes)
        count = ir.select(tries > num_sampled, -ir.expm1(tries * ir.log1p(-p)), p * num_sampled)
        return ir.convert(count, ir.F32)

    return [sampled, expected(true_classes), expected(sampled)]


def _sampler(name: str, distribution: Callable[[int], _Distribution]) -> OpDef:
    @op(name, _SIGNATURE, **_OPTIONS)
    def lower(
        true_classes: Value,
        *,
        state: Slot,
        num_true: int,
        num_sampled: int,
        unique: bool,
        range_max: int,
        seed: int = 0,
        seed2: int = 0,
    ) -> list[Value]:
        ir.require_at_most(1, range_max, "range_max must be positive")
        return _sample(
            distribution(range_max), true_classes, state, num_true, num_sampled, unique, range_max
        )

    return lower


UniformCandidateSampler = _sampler("UniformCandidateSampler", _uniform)
LogUniformCandidateSampler = _sampler("LogUniformCandidateSampler", _log_uniform)


@op("FixedUnigramCandidateSampler", _SIGNATURE, **_OPTIONS)
def FixedUnigramCandidateSampler(
    true_classes: Value,
    *,
    state: Slot,
    num_true: int,
    num_sampled: int,
    unique: bool,
    range_max: int,
    vocab_file: str = "",
    distortion: float = 1.0,
    num_reserved_ids: int = 0,
    num_shards: int = 1,
    shard: int = 0,
    unigrams: Sequence[float] = (),
    seed: int = 0,
    seed2: int = 0,
) -> list[Value]:
    if (num_shards, shard) != (1, 0):
        raise NotImplementedError("a unigram sampler with several shards")
    if bool(vocab_file) == bool(unigrams):
        raise ir.ShapeError("exactly one of vocab_file and unigrams must be given")
    if vocab_file:
        unigrams = [
            float(line.split(b",")[-1])
            for line in Path(vocab_file).read_bytes().splitlines()
            if line
        ]
    weights = np.pad(np.array(unigrams, ir.F64) ** distortion, (num_reserved_ids, 0))
    if weights.size != range_max or not (weights >= 0).all() or not 0 < weights.sum() < np.inf:
        raise ir.ShapeError(
            f"the sampler needs {range_max} finite weights, none negative and not all zero"
        )
    running = weights.cumsum()
    support = int(np.count_nonzero(np.diff(running, prepend=0)))
    distribution = _weighted(ir.constant(weights), ir.constant(running), support)
    return _sample(distribution, true_classes, state, num_true, num_sampled, unique, range_max)


def _state_with_counts(op: Operation) -> ir.Array:
    return np.append(first_state(op), np.ones(op.attributes["range_max"], ir.U64))


@op("LearnedUnigramCandidateSampler", _SIGNATURE, **{**_OPTIONS, "state": _state_with_counts})
def LearnedUnigramCandidateSampler(
    true_classes: Value,
    *,
    state: Slot,
    num_true: int,
    num_sampled: int,
    unique: bool,
    range_max: int,
    seed: int = 0,
    seed2: int = 0,
) -> list[Value]:
    """A class weighs one more than the times that it has been true in earlier runs."""
    ir.require_at_most(1, range_max, "range_max must be positive")
    weights = ir.convert(ir.slice_axis(state.read(), 0, STATE_SIZE, range_max), ir.F64)
    distribution = _weighted(weights, ir.cumulative(weights, "add", 0), range_max)
    results = _sample(distribution, true_classes, state, num_true, num_sampled, unique, range_max)
    state.write(
        ir.scatter(state.read(), [true_classes + STATE_SIZE], ir.constant(1, ir.U64), "add")
    )
    return results


@op("AllCandidateSampler", _SIGNATURE, ranks={"true_classes": 2}, differentiable=False)
def AllCandidateSampler(
    true_classes: Value,
    *,
    num_true: int,
    num_sampled: int,
    unique: bool,
    seed: int = 0,
    seed2: int = 0,
) -> list[Value]:
    shapes = (
        _true_classes(true_classes, num_true).shape,
        [ir.non_negative(num_sampled, "num_sampled")],
    )
    return [ir.iota(shapes[1]), *(ir.full(shape, 1, ir.F32) for shape in shapes)]


@op(
    "ComputeAccidentalHits",
    "int64, int64 -> int32, int64, float32",
    ranks={"true_classes": 2, "sampled_candidates": 1},
    differentiable=False,
)
def ComputeAccidentalHits(
    true_classes: Value, sampled_candidates: Value, *, num_true: int, seed: int = 0, seed2: int = 0
) -> list[Value]:
    """Where a true class was sampled too. Of equal candidates, the last stands for all."""
    sampled = ir.expect_rank(sampled_candidates, 1, "sampled_candidates")
    is_same = ir.equal(
        ir.expand_dims(ir.flatten(_true_classes(true_classes, num_true)), 1), sampled
    )
    places = ir.reduce_max(ir.select(is_same, ir.iota(sampled.shape), -1), [1])
    hits = true_positions(places >= 0)
    lowest = ir.full(hits.shape, float(np.finfo(np.float32).min), ir.F32)
    return [ir.convert(hits // num_true, ir.I32), ir.gather(places, [hits]), lowest]
