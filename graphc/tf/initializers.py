"""`tf.initializers`: callables from a shape and a dtype to a variable's first value."""

from __future__ import annotations

import dataclasses
from math import erf, exp, pi, prod, sqrt
from typing import Any, Self

import numpy as np

from graphc.graph import dtypes
from graphc.graph.dtypes import DType
from graphc.graph.shapes import TensorShape
from graphc.graph.tensor import Tensor
from graphc.tf import arrays, basic, linalg, lookup, math, random
from graphc.tf.variables import state

# The standard deviation of a unit normal distribution that is cut off at -2 and 2.
_TRUNCATED_STDDEV = sqrt(1 - 4 * exp(-2) / sqrt(2 * pi) / erf(2**0.5))


class Initializer:
    """The fields of a subclass are its configuration."""

    dtype: Any = dtypes.float32

    def __call__(self, shape: Any, dtype: Any = None, partition_info: Any = None) -> Tensor:
        dtype = dtypes.as_dtype(self.dtype if dtype is None else dtype).base_dtype
        return self._make_part(
            shape, dtype, shape if partition_info is None else partition_info.full_shape
        )

    def _make_part(self, shape: Any, dtype: DType, whole: Any) -> Tensor:
        """For those whose scale follows from the shape of the whole variable."""
        return self._make(shape, dtype)

    def _make(self, shape: Any, dtype: DType) -> Tensor:
        raise NotImplementedError(f"{type(self).__name__} must define __call__")

    def get_config(self) -> dict[str, Any]:
        return {**vars(self), "dtype": dtypes.as_dtype(self.dtype).name}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(**config)


class _Filler(Initializer):
    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        """Before 1.0 these were functions from a shape to the tensor."""
        if "shape" in kwargs or (args and isinstance(args[0], list | tuple | TensorShape)):
            return cls()(*args, **kwargs)
        return super().__new__(cls)


@dataclasses.dataclass(eq=False)
class Zeros(_Filler):
    dtype: Any = dtypes.float32

    def _make(self, shape: Any, dtype: DType) -> Tensor:
        return arrays.zeros(shape, dtype)


@dataclasses.dataclass(eq=False)
class Ones(_Filler):
    dtype: Any = dtypes.float32

    def _make(self, shape: Any, dtype: DType) -> Tensor:
        return arrays.ones(shape, dtype)


@dataclasses.dataclass(eq=False)
class Constant(Initializer):
    value: Any = 0
    dtype: Any = dtypes.float32
    verify_shape: bool = False

    def __post_init__(self) -> None:
        if not (np.isscalar(self.value) or isinstance(self.value, list | tuple | np.ndarray)):
            raise TypeError(
                f"The initial value must be a scalar, list, tuple or array, not {type(self.value)}"
            )

    def _make(self, shape: Any, dtype: DType) -> Tensor:
        return basic.constant(self.value, dtype, shape, verify_shape=self.verify_shape)

    def get_config(self) -> dict[str, Any]:
        return {"value": self.value, "dtype": super().get_config()["dtype"]}


@dataclasses.dataclass(eq=False)
class RandomUniform(Initializer):
    minval: Any = 0
    maxval: Any = None
    seed: int | None = None
    dtype: Any = dtypes.float32

    def _make(self, shape: Any, dtype: DType) -> Tensor:
        return random.uniform(shape, self.minval, self.maxval, dtype, self.seed)


@dataclasses.dataclass(eq=False)
class RandomNormal(Initializer):
    mean: Any = 0.0
    stddev: Any = 1.0
    seed: int | None = None
    dtype: Any = dtypes.float32

    def _make(self, shape: Any, dtype: DType) -> Tensor:
        return random.normal(shape, self.mean, self.stddev, dtype, self.seed)


class TruncatedNormal(RandomNormal):
    def _make(self, shape: Any, dtype: DType) -> Tensor:
        return random.truncated_normal(shape, self.mean, self.stddev, dtype, self.seed)


@dataclasses.dataclass(eq=False)
class UniformUnitScaling(Initializer):
    factor: float = 1.0
    seed: int | None = None
    dtype: Any = dtypes.float32

    def _make_part(self, shape: Any, dtype: DType, whole: Any) -> Tensor:
        limit = self.factor * sqrt(3 / max(prod(TensorShape(whole).as_list()[:-1]), 1))
        return random.uniform(shape, -limit, limit, dtype, self.seed)


def fans(shape: list[int]) -> dict[str, float]:
    """How many inputs a unit has, and how many outputs. Leading axes are a filter's window."""
    *window, inputs, outputs = shape if len(shape) > 1 else (shape or [1]) * 2
    fan_in, fan_out = inputs * prod(window), outputs * prod(window)
    return {"fan_in": fan_in, "fan_out": fan_out, "fan_avg": (fan_in + fan_out) / 2}


@dataclasses.dataclass(eq=False)
class VarianceScaling(Initializer):
    scale: float = 1.0
    mode: str = "fan_in"
    distribution: str = "truncated_normal"
    seed: int | None = None
    dtype: Any = dtypes.float32

    def __post_init__(self) -> None:
        self.distribution = self.distribution.lower()
        if self.scale <= 0:
            raise ValueError("`scale` must be a positive float.")
        if self.mode not in fans([]):
            raise ValueError(f"Invalid `mode` argument: {self.mode}")
        if self.distribution not in ("normal", "truncated_normal", "untruncated_normal", "uniform"):
            raise ValueError(f"Invalid `distribution` argument: {self.distribution}")

    def _make_part(self, shape: Any, dtype: DType, whole: Any) -> Tensor:
        stddev = sqrt(self.scale / max(1, fans(TensorShape(whole).as_list())[self.mode]))
        if self.distribution == "uniform":
            limit = sqrt(3) * stddev
            return random.uniform(shape, -limit, limit, dtype, self.seed)
        if self.distribution == "untruncated_normal":
            return random.normal(shape, 0.0, stddev, dtype, self.seed)
        return random.truncated_normal(shape, 0.0, stddev / _TRUNCATED_STDDEV, dtype, self.seed)


class GlorotUniform(VarianceScaling):
    distribution = "uniform"

    def __init__(self, seed: int | None = None, dtype: Any = dtypes.float32) -> None:
        super().__init__(1.0, "fan_avg", self.distribution, seed, dtype)

    def get_config(self) -> dict[str, Any]:
        return {"seed": self.seed, "dtype": super().get_config()["dtype"]}


class GlorotNormal(GlorotUniform):
    distribution = "truncated_normal"


@dataclasses.dataclass(eq=False)
class Orthogonal(Initializer):
    gain: float = 1.0
    seed: int | None = None
    dtype: Any = dtypes.float32

    def _make(self, shape: Any, dtype: DType) -> Tensor:
        *leading, columns = TensorShape(shape).with_rank_at_least(2).as_list()
        rows = prod(leading)
        tall = sorted([rows, columns], reverse=True)
        q, r = linalg.qr(random.normal(tall, dtype=dtype, seed=self.seed))
        q *= math.sign(linalg.diag_part(r))  # Without this, q is not uniformly distributed.
        return self.gain * arrays.reshape(arrays.transpose(q) if rows < columns else q, shape)


@dataclasses.dataclass(eq=False)
class Identity(Initializer):
    gain: float = 1.0
    dtype: Any = dtypes.float32

    def _make(self, shape: Any, dtype: DType) -> Tensor:
        rows, columns = TensorShape(shape).with_rank(2).as_list()
        return self.gain * linalg.eye(rows, columns, dtype=dtype)


def he_normal(seed: int | None = None) -> VarianceScaling:
    return VarianceScaling(2.0, seed=seed)


def he_uniform(seed: int | None = None) -> VarianceScaling:
    return VarianceScaling(2.0, distribution="uniform", seed=seed)


def lecun_normal(seed: int | None = None) -> VarianceScaling:
    return VarianceScaling(seed=seed)


def lecun_uniform(seed: int | None = None) -> VarianceScaling:
    return VarianceScaling(distribution="uniform", seed=seed)


constant = Constant
glorot_normal = GlorotNormal
glorot_uniform = GlorotUniform
identity = Identity
ones = Ones
orthogonal = Orthogonal
random_normal = RandomNormal
random_uniform = RandomUniform
truncated_normal = TruncatedNormal
uniform_unit_scaling = UniformUnitScaling
variance_scaling = VarianceScaling
zeros = Zeros

global_variables = state.global_variables_initializer
local_variables = state.local_variables_initializer
variables = state.variables_initializer
tables_initializer = lookup.tables_initializer
