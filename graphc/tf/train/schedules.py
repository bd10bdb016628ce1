"""Learning rates that change with the step."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator, Sequence
from typing import Any

import graphc as tf
from graphc.graph.tensor import Tensor

__all__ = [
    "cosine_decay",
    "cosine_decay_restarts",
    "exponential_decay",
    "inverse_time_decay",
    "linear_cosine_decay",
    "natural_exp_decay",
    "noisy_linear_cosine_decay",
    "piecewise_constant",
    "piecewise_constant_decay",
    "polynomial_decay",
]


@contextlib.contextmanager
def _schedule(
    name: str, learning_rate: Any, global_step: Any, *settings: Any
) -> Iterator[list[Tensor]]:
    """Gives the other arguments as tensors of the learning rate's dtype."""
    if global_step is None:
        raise ValueError(f"global_step is required for {name}.")
    with tf.name_scope(name, values=[learning_rate, global_step]):
        rate = tf.convert_to_tensor(learning_rate, name="learning_rate")
        yield [rate, *(tf.cast(x, rate.dtype.base_dtype) for x in (global_step, *settings))]


def _periods(step: Tensor, length: Tensor, staircase: bool) -> Tensor:
    return tf.floor(step / length) if staircase else step / length


def _falling_cosine(half_turns: Tensor) -> Tensor:
    return 0.5 * (1.0 + tf.cos(math.pi * half_turns))


def exponential_decay(
    learning_rate: Any,
    global_step: Any,
    decay_steps: Any,
    decay_rate: Any,
    staircase: bool = False,
    name: str | None = None,
) -> Tensor:
    settings = learning_rate, global_step, decay_steps, decay_rate
    with _schedule(name or "ExponentialDecay", *settings) as (rate, step, length, decay):
        return rate * tf.pow(decay, _periods(step, length, staircase))


def natural_exp_decay(
    learning_rate: Any,
    global_step: Any,
    decay_steps: Any,
    decay_rate: Any,
    staircase: bool = False,
    name: str | None = None,
) -> Tensor:
    settings = learning_rate, global_step, decay_steps, decay_rate
    with _schedule(name or "NaturalExpDecay", *settings) as (rate, step, length, decay):
        return rate * tf.exp(-decay * _periods(step, length, staircase))


def inverse_time_decay(
    learning_rate: Any,
    global_step: Any,
    decay_steps: Any,
    decay_rate: Any,
    staircase: bool = False,
    name: str | None = None,
) -> Tensor:
    settings = learning_rate, global_step, decay_steps, decay_rate
    with _schedule(name or "InverseTimeDecay", *settings) as (rate, step, length, decay):
        return rate / (1 + decay * _periods(step, length, staircase))


def polynomial_decay(
    learning_rate: Any,
    global_step: Any,
    decay_steps: Any,
    end_learning_rate: Any = 0.0001,
    power: Any = 1.0,
    cycle: bool = False,
    name: str | None = None,
) -> Tensor:
    settings = learning_rate, global_step, decay_steps, end_learning_rate, power
    with _schedule(name or "PolynomialDecay", *settings) as (rate, step, length, end, exponent):
        if cycle:
            length *= tf.maximum(tf.ceil(step / length), 1)
        return (rate - end) * tf.pow(1 - tf.minimum(step, length) / length, exponent) + end


def cosine_decay(
    learning_rate: Any,
    global_step: Any,
    decay_steps: Any,
    alpha: Any = 0.0,
    name: str | None = None,
) -> Tensor:
    settings = learning_rate, global_step, decay_steps, alpha
    with _schedule(name or "CosineDecay", *settings) as (rate, step, length, floor):
        return rate * ((1 - floor) * _falling_cosine(tf.minimum(step, length) / length) + floor)


def cosine_decay_restarts(
    learning_rate: Any,
    global_step: Any,
    first_decay_steps: Any,
    t_mul: Any = 2.0,
    m_mul: Any = 1.0,
    alpha: Any = 0.0,
    name: str | None = None,
) -> Tensor:
    """Each period is `t_mul` times as long as the one before, and `m_mul` times as high."""
    settings = learning_rate, global_step, first_decay_steps, t_mul, m_mul, alpha
    with _schedule(name or "SGDRDecay", *settings) as (rate, step, length, longer, higher, floor):
        time = step / length
        is_even = tf.equal(longer, 1)
        restarts = tf.floor(
            tf.where(is_even, time, tf.log(1 - time * (1 - longer)) / tf.log(longer))
        )
        start = tf.where(is_even, restarts, (1 - longer**restarts) / (1 - longer))
        height = higher**restarts * _falling_cosine((time - start) / longer**restarts)
        return rate * ((1 - floor) * height + floor)


def _linear_cosine(step: Tensor, length: Tensor, periods: Tensor, offset: Tensor) -> Tensor:
    progress = tf.minimum(step, length) / length
    return (offset + 1 - progress) * _falling_cosine(2 * periods * progress)


def linear_cosine_decay(
    learning_rate: Any,
    global_step: Any,
    decay_steps: Any,
    num_periods: Any = 0.5,
    alpha: Any = 0.0,
    beta: Any = 0.001,
    name: str | None = None,
) -> Tensor:
    settings = learning_rate, global_step, decay_steps, num_periods, alpha, beta
    with _schedule(name or "LinearCosineDecay", *settings) as (rate, *curve, floor):
        return rate * (_linear_cosine(*curve) + floor)


def noisy_linear_cosine_decay(
    learning_rate: Any,
    global_step: Any,
    decay_steps: Any,
    initial_variance: Any = 1.0,
    variance_decay: Any = 0.55,
    num_periods: Any = 0.5,
    alpha: Any = 0.0,
    beta: Any = 0.001,
    name: str | None = None,
) -> Tensor:
    settings = learning_rate, global_step, decay_steps, num_periods, alpha, beta
    scope = name or "NoisyLinearCosineDecay"
    with _schedule(scope, *settings, initial_variance, variance_decay) as tensors:
        rate, step, length, periods, offset, floor, variance, decay = tensors
        stddev = tf.sqrt(variance / tf.pow(1 + tf.minimum(step, length), decay))
        noise = tf.random.normal(tf.shape(step), stddev=stddev, dtype=rate.dtype.base_dtype)
        return rate * (_linear_cosine(step, length, periods, offset + noise) + floor)


def piecewise_constant(
    x: Any, boundaries: Sequence[Any], values: Sequence[Any], name: str | None = None
) -> Tensor:
    """`values[i]` up to and including `boundaries[i]`, and the last value after that."""
    if len(boundaries) != len(values) - 1:
        raise ValueError("The length of boundaries should be 1 less than the length of values")
    with tf.name_scope(name, "PiecewiseConstant", [x]):
        x = tf.convert_to_tensor(x)
        result = tf.convert_to_tensor(values[-1])
        for boundary, value in reversed(list(zip(boundaries, values, strict=False))):
            limit = tf.convert_to_tensor(boundary, preferred_dtype=x.dtype.base_dtype)
            if not (limit.dtype.is_integer and x.dtype.is_integer):
                limit = tf.convert_to_tensor(limit, x.dtype)
            is_before = x <= tf.cast(limit, x.dtype.base_dtype)
            result = tf.where(is_before, tf.convert_to_tensor(value, result.dtype), result)
        return result


piecewise_constant_decay = piecewise_constant
