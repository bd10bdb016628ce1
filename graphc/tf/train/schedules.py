"""Learning rates that change with the step."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from math import pi
from typing import Any

from graphc.graph.conversion import convert_to_tensor
from graphc.graph.graph import get_default_graph, name_scope
from graphc.graph.tensor import Tensor
from graphc.tf import arrays, math, random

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
    with name_scope(name, values=[learning_rate, global_step]):
        rate = convert_to_tensor(learning_rate, name="learning_rate")
        yield [rate, *(math.cast(x, rate.dtype.base_dtype) for x in (global_step, *settings))]


def _asked_each_step(schedule: Callable[..., Tensor]) -> Callable[..., Any]:
    """Under eager execution a schedule gives a function, which an optimiser calls at each step."""

    @functools.wraps(schedule)
    def define(*args: Any, **kwargs: Any) -> Any:
        rate = functools.partial(schedule, *args, **kwargs)
        return rate if get_default_graph().is_eager else rate()

    return define


def _periods(step: Tensor, length: Tensor, staircase: bool) -> Tensor:
    return math.floor(step / length) if staircase else step / length


def _falling_cosine(half_turns: Tensor) -> Tensor:
    return 0.5 * (1.0 + math.cos(pi * half_turns))


@_asked_each_step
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
        return rate * math.pow(decay, _periods(step, length, staircase))


@_asked_each_step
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
        return rate * math.exp(-decay * _periods(step, length, staircase))


@_asked_each_step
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


@_asked_each_step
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
            length *= math.maximum(math.ceil(step / length), 1)
        return (rate - end) * math.pow(1 - math.minimum(step, length) / length, exponent) + end


@_asked_each_step
def cosine_decay(
    learning_rate: Any,
    global_step: Any,
    decay_steps: Any,
    alpha: Any = 0.0,
    name: str | None = None,
) -> Tensor:
    settings = learning_rate, global_step, decay_steps, alpha
    with _schedule(name or "CosineDecay", *settings) as (rate, step, length, floor):
        return rate * ((1 - floor) * _falling_cosine(math.minimum(step, length) / length) + floor)


@_asked_each_step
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
        is_even = math.equal(longer, 1)
        restarts = math.floor(
            arrays.where(is_even, time, math.log(1 - time * (1 - longer)) / math.log(longer))
        )
        start = arrays.where(is_even, restarts, (1 - longer**restarts) / (1 - longer))
        height = higher**restarts * _falling_cosine((time - start) / longer**restarts)
        return rate * ((1 - floor) * height + floor)


def _linear_cosine(step: Tensor, length: Tensor, periods: Tensor, offset: Tensor) -> Tensor:
    progress = math.minimum(step, length) / length
    return (offset + 1 - progress) * _falling_cosine(2 * periods * progress)


@_asked_each_step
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


@_asked_each_step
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
        stddev = math.sqrt(variance / math.pow(1 + math.minimum(step, length), decay))
        noise = random.normal(arrays.shape(step), stddev=stddev, dtype=rate.dtype.base_dtype)
        return rate * (_linear_cosine(step, length, periods, offset + noise) + floor)


@_asked_each_step
def piecewise_constant(
    x: Any, boundaries: Sequence[Any], values: Sequence[Any], name: str | None = None
) -> Tensor:
    """`values[i]` up to and including `boundaries[i]`, and the last value after that."""
    if len(boundaries) != len(values) - 1:
        raise ValueError("The length of boundaries should be 1 less than the length of values")
    with name_scope(name, "PiecewiseConstant", [x]):
        x = convert_to_tensor(x)
        result = convert_to_tensor(values[-1])
        for boundary, value in reversed(list(zip(boundaries, values, strict=False))):
            limit = convert_to_tensor(boundary, preferred_dtype=x.dtype.base_dtype)
            if not (limit.dtype.is_integer and x.dtype.is_integer):
                limit = convert_to_tensor(limit, x.dtype)
            is_before = x <= math.cast(limit, x.dtype.base_dtype)
            result = arrays.where(is_before, convert_to_tensor(value, result.dtype), result)
        return result


piecewise_constant_decay = piecewise_constant
