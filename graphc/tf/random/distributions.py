"""Random tensors: from an op's own stream, which moves on with each run, or from a seed tensor."""

from __future__ import annotations

from typing import Any

import numpy as np

from graphc.graph import dtypes
from graphc.graph.conversion import convert_to_tensor
from graphc.graph.graph import name_scope
from graphc.graph.registry import OpDef
from graphc.graph.tensor import Tensor
from graphc.ops.nn import random, rejection
from graphc.tf import arrays, math
from graphc.tf.random.seeds import seed_attributes


def _shape_tensor(shape: Any) -> Tensor:
    return convert_to_tensor(shape, name="shape", preferred_dtype=dtypes.int32)


def _draw(op: OpDef, first: list[Any], seed: Any, *rest: Any, **attributes: Any) -> Tensor:
    """A stateful op takes its seed as attributes, and a stateless one as an input."""
    if op.state is None:
        return op(*first, seed, *rest, **attributes)
    return op(*first, *rest, **seed_attributes(seed), **attributes)


def _uniform(
    ops: tuple[OpDef, OpDef], shape: Any, minval: Any, maxval: Any, dtype: Any, seed: Any, name: str
) -> Tensor:
    dtype = dtypes.as_dtype(dtype).base_dtype
    if not dtype.is_floating and dtype not in (dtypes.int32, dtypes.int64):
        raise ValueError(f"Invalid dtype {dtype!r}")
    if maxval is None and dtype.is_integer:
        raise ValueError(f"Must specify maxval for integer dtype {dtype!r}")
    floats, integers = ops
    with name_scope(name, values=[shape, minval, maxval, seed]) as scope:
        shape = _shape_tensor(shape)
        low = convert_to_tensor(minval, dtype, "min")
        high = convert_to_tensor(1 if maxval is None else maxval, dtype, "max")
        if dtype.is_integer:
            return _draw(integers, [shape], seed, low, high, name=scope)
        return math.add(_draw(floats, [shape], seed, dtype=dtype) * (high - low), low, name=scope)


def _normal(
    op: OpDef, shape: Any, mean: Any, stddev: Any, dtype: Any, seed: Any, name: str
) -> Tensor:
    dtype = dtypes.as_dtype(dtype).base_dtype
    with name_scope(name, values=[shape, mean, stddev, seed]) as scope:
        shape = _shape_tensor(shape)
        mean = convert_to_tensor(mean, dtype, "mean")
        stddev = convert_to_tensor(stddev, dtype, "stddev")
        return math.add(_draw(op, [shape], seed, dtype=dtype) * stddev, mean, name=scope)


def _categorical(op: OpDef, logits: Any, count: Any, dtype: Any, seed: Any, name: str) -> Tensor:
    with name_scope(name, values=[logits, seed]):
        logits = convert_to_tensor(logits, name="logits")
        return _draw(op, [logits, count], seed, output_dtype=dtype or dtypes.int64)


def uniform(
    shape: Any,
    minval: Any = 0,
    maxval: Any = None,
    dtype: Any = dtypes.float32,
    seed: int | None = None,
    name: str | None = None,
) -> Tensor:
    ops = random.RandomUniform, random.RandomUniformInt
    return _uniform(ops, shape, minval, maxval, dtype, seed, name or "random_uniform")


def normal(
    shape: Any,
    mean: Any = 0.0,
    stddev: Any = 1.0,
    dtype: Any = dtypes.float32,
    seed: int | None = None,
    name: str | None = None,
) -> Tensor:
    name = name or "random_normal"
    return _normal(random.RandomStandardNormal, shape, mean, stddev, dtype, seed, name)


def truncated_normal(
    shape: Any,
    mean: Any = 0.0,
    stddev: Any = 1.0,
    dtype: Any = dtypes.float32,
    seed: int | None = None,
    name: str | None = None,
) -> Tensor:
    name = name or "truncated_normal"
    return _normal(random.TruncatedNormal, shape, mean, stddev, dtype, seed, name)


def categorical(
    logits: Any,
    num_samples: Any,
    dtype: Any = None,
    seed: int | None = None,
    name: str | None = None,
) -> Tensor:
    return _categorical(random.Multinomial, logits, num_samples, dtype, seed, name or "categorical")


def multinomial(
    logits: Any,
    num_samples: Any,
    seed: int | None = None,
    name: str | None = None,
    output_dtype: Any = None,
) -> Tensor:
    return categorical(logits, num_samples, output_dtype, seed, name or "multinomial")


def gamma(
    shape: Any,
    alpha: Any,
    beta: Any = None,
    dtype: Any = dtypes.float32,
    seed: int | None = None,
    name: str | None = None,
) -> Tensor:
    """The axes of the parameters follow `shape`. No sample is zero, so logarithms are finite."""
    with name_scope(name, "random_gamma", [shape, alpha, beta]):
        shape, alpha = _shape_tensor(shape), convert_to_tensor(alpha, dtype, "alpha")
        beta = convert_to_tensor(1 if beta is None else beta, dtype, "beta")
        samples = _draw(rejection.RandomGamma, [shape, alpha + arrays.zeros_like(beta)], seed)
        return math.maximum(np.finfo(alpha.dtype.numpy).tiny, samples / beta)


def poisson(
    lam: Any,
    shape: Any,
    dtype: Any = dtypes.float32,
    seed: int | None = None,
    name: str | None = None,
) -> Tensor:
    with name_scope(name, "random_poisson", [lam, shape]):
        return _draw(rejection.RandomPoissonV2, [_shape_tensor(shape), lam], seed, dtype=dtype)


def shuffle(value: Any, seed: int | None = None, name: str | None = None) -> Tensor:
    return _draw(random.RandomShuffle, [value], seed, name=name)


def stateless_uniform(
    shape: Any,
    seed: Any,
    minval: Any = 0,
    maxval: Any = None,
    dtype: Any = dtypes.float32,
    name: str | None = None,
) -> Tensor:
    ops = random.StatelessRandomUniform, random.StatelessRandomUniformInt
    return _uniform(ops, shape, minval, maxval, dtype, seed, name or "stateless_random_uniform")


def stateless_normal(
    shape: Any,
    seed: Any,
    mean: Any = 0.0,
    stddev: Any = 1.0,
    dtype: Any = dtypes.float32,
    name: str | None = None,
) -> Tensor:
    name = name or "stateless_random_normal"
    return _normal(random.StatelessRandomNormal, shape, mean, stddev, dtype, seed, name)


def stateless_truncated_normal(
    shape: Any,
    seed: Any,
    mean: Any = 0.0,
    stddev: Any = 1.0,
    dtype: Any = dtypes.float32,
    name: str | None = None,
) -> Tensor:
    name = name or "stateless_truncated_normal"
    return _normal(random.StatelessTruncatedNormal, shape, mean, stddev, dtype, seed, name)


def stateless_categorical(
    logits: Any, num_samples: Any, seed: Any, dtype: Any = dtypes.int64, name: str | None = None
) -> Tensor:
    name = name or "stateless_categorical"
    return _categorical(random.StatelessMultinomial, logits, num_samples, dtype, seed, name)


def stateless_multinomial(
    logits: Any,
    num_samples: Any,
    seed: Any,
    output_dtype: Any = dtypes.int64,
    name: str | None = None,
) -> Tensor:
    name = name or "stateless_multinomial"
    return stateless_categorical(logits, num_samples, seed, output_dtype, name)
