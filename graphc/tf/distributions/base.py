"""What all distributions share. Programs subclass it, so the hooks have TensorFlow's names."""

from __future__ import annotations

import enum
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from graphc.graph import dtypes
from graphc.graph.conversion import convert_to_tensor
from graphc.graph.graph import name_scope
from graphc.graph.shapes import TensorShape
from graphc.graph.tensor import Tensor
from graphc.tf import arrays, control, debugging, math
from graphc.tf.math.arguments import alike

ReparameterizationType = enum.Enum(
    "ReparameterizationType", "FULLY_REPARAMETERIZED NOT_REPARAMETERIZED"
)
FULLY_REPARAMETERIZED, NOT_REPARAMETERIZED = ReparameterizationType

_DIVERGENCES: dict[tuple[type, type], Callable[..., Tensor]] = {}


def _method(public: str, **routes: Callable[[Any], Any]) -> Callable[..., Tensor]:
    """Calls the hook `_<public>`, or else converts the result of another hook that exists."""

    def compute(self: Distribution, name: str, *values: Any) -> Any:
        for hook, convert in {public: lambda x: x, **routes}.items():
            if hasattr(self, f"_{hook}"):
                with name_scope(self.name), name_scope(name):
                    tensors = [
                        convert_to_tensor(x, preferred_dtype=self._value_dtype) for x in values
                    ]
                    return convert(getattr(self, f"_{hook}")(*tensors))
        raise NotImplementedError(f"{public} is not implemented: {type(self).__name__}")

    if public.endswith(("prob", "cdf", "function", "quantile")):
        return lambda self, value, name=public: compute(self, name, value)
    return lambda self, name=public: compute(self, name)


def sample_axes(sample_shape: Any) -> Tensor:
    sizes = convert_to_tensor(sample_shape, preferred_dtype=dtypes.int32)
    return math.to_int32(arrays.reshape(sizes, [-1]))


class Distribution:
    def __init__(
        self,
        dtype: Any,
        reparameterization_type: Any,
        validate_args: bool,
        allow_nan_stats: bool,
        parameters: Any = None,
        graph_parents: Any = None,
        name: str | None = None,
    ) -> None:
        self.dtype = self._value_dtype = dtypes.as_dtype(dtype)
        self.reparameterization_type = reparameterization_type
        self.validate_args, self.allow_nan_stats = validate_args, allow_nan_stats
        self.parameters = {key: x for key, x in (parameters or {}).items() if key != "self"}
        with name_scope(name or type(self).__name__) as self.name:
            pass

    log_prob = _method("log_prob", prob=math.log)
    prob = _method("prob", log_prob=math.exp)
    cdf = _method("cdf", log_cdf=math.exp)
    log_cdf = _method("log_cdf", cdf=math.log)
    survival_function = _method(
        "survival_function", log_survival_function=math.exp, cdf=lambda p: 1 - p
    )
    log_survival_function = _method("log_survival_function", cdf=lambda p: math.log1p(-p))
    quantile = _method("quantile")
    entropy, mean, mode, covariance = map(_method, ["entropy", "mean", "mode", "covariance"])
    variance = _method("variance", stddev=math.square)
    stddev = _method("stddev", variance=math.sqrt)
    batch_shape_tensor, event_shape_tensor = map(
        _method, ["batch_shape_tensor", "event_shape_tensor"]
    )
    batch_shape = property(lambda self: TensorShape(self._batch_shape()))
    event_shape = property(lambda self: TensorShape(self._event_shape()))

    def _batch_shape(self) -> Any:
        return None

    def _event_shape(self) -> Any:
        return None

    def _sample_n(self, n: Any, seed: int | None = None) -> Tensor:
        raise NotImplementedError(f"sample is not implemented: {type(self).__name__}")

    def sample(
        self, sample_shape: Any = (), seed: int | None = None, name: str = "sample"
    ) -> Tensor:
        with name_scope(self.name), name_scope(name):
            leading = sample_axes(sample_shape)
            drawn = self._sample_n(math.reduce_prod(leading), seed)
            return arrays.reshape(drawn, arrays.concat([leading, arrays.shape(drawn)[1:]], 0))

    def kl_divergence(self, other: Distribution, name: str = "kl_divergence") -> Tensor:
        return kl_divergence(self, other, self.allow_nan_stats, name)

    def cross_entropy(self, other: Distribution, name: str = "cross_entropy") -> Tensor:
        return math.add(self.entropy(), self.kl_divergence(other), name)


class Family(Distribution):
    """A distribution whose shapes are those of `like`, a tensor with the shape of one sample."""

    def __init__(
        self,
        like: Tensor,
        validate_args: bool,
        allow_nan_stats: bool,
        name: str,
        event_rank: int = 0,
        dtype: Any = None,
    ) -> None:
        """Only a discrete distribution gives `dtype`."""
        kind = NOT_REPARAMETERIZED if dtype else FULLY_REPARAMETERIZED
        super().__init__(
            dtype or like.dtype.base_dtype, kind, validate_args, allow_nan_stats, name=name
        )
        self._zeros, self._event_rank = arrays.zeros_like(like), event_rank
        self._value_dtype = like.dtype.base_dtype

    def _split(self, shape: Any) -> tuple[Any, Any]:
        return (
            (shape[: -self._event_rank], shape[-self._event_rank :])
            if self._event_rank
            else (shape, shape[:0])
        )

    def _batch_shape(self) -> Any:
        return self._split(self._zeros.shape)[0]

    def _event_shape(self) -> Any:
        return self._split(self._zeros.shape)[1] if self._event_rank else []

    def _batch_shape_tensor(self) -> Tensor:
        return self._split(arrays.shape(self._zeros))[0]

    def _event_shape_tensor(self) -> Tensor:
        return self._split(arrays.shape(self._zeros))[1]

    def _noise(
        self, draw: Callable[..., Tensor], n: Any, seed: int | None, **options: Any
    ) -> Tensor:
        shape = arrays.concat([[n], arrays.shape(self._zeros)], 0)
        return draw(shape, dtype=self._value_dtype, seed=seed, **options)

    def _where_defined(self, is_defined: Tensor, statistic: Tensor) -> Tensor:
        if self.allow_nan_stats:
            return arrays.where_v2(is_defined, statistic + self._zeros, np.nan)
        return checked(
            True,
            is_defined,
            "the statistic is undefined for these parameters",
            statistic + self._zeros,
        )


def checked(validate: bool, holds: Tensor, message: str, x: Tensor) -> Tensor:
    if not validate:
        return x
    return control.with_dependencies([debugging.Assert(math.reduce_all(holds), [message])], x)


def parameters(validate: bool, positive: Sequence[str], **given: Any) -> list[Tensor]:
    """Float tensors of one dtype."""
    tensors = dict(zip(given, alike(**given), strict=True))
    for name, x in tensors.items():
        if not x.dtype.is_floating:
            raise ValueError(f"Expected floating point type for {name}, got {x.dtype.name}.")
        if validate and name in positive:
            tensors[name] = checked(True, x > 0, f"{name} must be positive", x)
    return list(tensors.values())


class RegisterKL:
    def __init__(self, dist_cls_a: type, dist_cls_b: type) -> None:
        self._pair = dist_cls_a, dist_cls_b

    def __call__(self, kl_fn: Callable[..., Tensor]) -> Callable[..., Tensor]:
        if _DIVERGENCES.setdefault(self._pair, kl_fn) is not kl_fn:
            raise ValueError(f"KL for {self._pair} has already been registered")
        return kl_fn


def kl_divergence(
    distribution_a: Any, distribution_b: Any, allow_nan_stats: bool = True, name: str | None = None
) -> Tensor:
    kinds = type(distribution_a), type(distribution_b)
    pairs = [(a, b) for a in kinds[0].__mro__ for b in kinds[1].__mro__ if (a, b) in _DIVERGENCES]
    if not pairs:
        raise NotImplementedError(
            f"No KL divergence is registered between {kinds[0].__name__} and {kinds[1].__name__}"
        )
    with name_scope(name, "KullbackLeibler"):
        divergence = _DIVERGENCES[pairs[0]](distribution_a, distribution_b, name=name)
        return checked(
            not allow_nan_stats, ~math.is_nan(divergence), "the KL divergence is NaN", divergence
        )
