"""Distributions over classes and counts."""

from __future__ import annotations

from typing import Any

from graphc.graph import dtypes
from graphc.graph.conversion import convert_to_tensor
from graphc.graph.tensor import Tensor
from graphc.tf import arrays, basic, math, nn, random
from graphc.tf.distributions.base import Family, RegisterKL, checked, parameters


def logits_and_probs(
    logits: Any, probs: Any, validate: bool, over_classes: bool
) -> tuple[Tensor, Tensor]:
    if (logits is None) == (probs is None):
        raise ValueError("Must pass probs or logits, but not both.")
    if probs is None:
        (logits,) = parameters(False, [], logits=logits)
        return logits, nn.softmax(logits) if over_classes else math.sigmoid(logits)
    (probs,) = parameters(False, [], probs=probs)
    is_valid = (
        math.abs(math.reduce_sum(probs, -1, keepdims=True) - 1) < 1e-4
        if over_classes
        else probs <= 1
    )
    probs = checked(validate, is_valid & (probs >= 0), "probs are not probabilities", probs)
    return math.log(probs) if over_classes else math.log(probs) - math.log1p(-probs), probs


class Bernoulli(Family):
    def __init__(
        self,
        logits: Any = None,
        probs: Any = None,
        dtype: Any = dtypes.int32,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "Bernoulli",
    ) -> None:
        self.logits, self.probs = logits_and_probs(logits, probs, validate_args, False)
        super().__init__(self.logits, validate_args, allow_nan_stats, name, dtype=dtype)

    def _sample_n(self, n: Any, seed: int | None = None) -> Tensor:
        return math.cast(self._noise(random.uniform, n, seed) < self.probs, self.dtype)

    def _log_prob(self, x: Tensor) -> Tensor:
        x = math.cast(x, self._value_dtype)
        return -math.multiply_no_nan(nn.softplus(-self.logits), x) - math.multiply_no_nan(
            nn.softplus(self.logits), 1 - x
        )

    def _entropy(self) -> Tensor:
        return -self._log_prob(self.probs)

    def _mean(self) -> Tensor:
        return basic.identity(self.probs)

    def _variance(self) -> Tensor:
        return self.probs * (1 - self.probs)

    def _mode(self) -> Tensor:
        return math.cast(self.probs > 0.5, self.dtype)


@RegisterKL(Bernoulli, Bernoulli)
def _between_bernoullis(a: Bernoulli, b: Bernoulli, name: str | None = None) -> Tensor:
    return a._log_prob(a.probs) - b._log_prob(a.probs)


class _OverClasses(Family):
    def __init__(
        self,
        logits: Any,
        probs: Any,
        dtype: Any,
        validate_args: bool,
        allow_nan_stats: bool,
        name: str,
        event_rank: int,
    ) -> None:
        self.logits, self.probs = logits_and_probs(logits, probs, validate_args, True)
        self.event_size = arrays.shape(self.logits)[-1]
        like = self.logits if event_rank else self.logits[..., 0]
        super().__init__(
            like,
            validate_args,
            allow_nan_stats,
            name,
            event_rank,
            dtype or self.logits.dtype.base_dtype,
        )

    def _classes(self, n: Any, seed: int | None) -> Tensor:
        drawn = random.categorical(arrays.reshape(self.logits, [-1, self.event_size]), n, seed=seed)
        return arrays.reshape(
            arrays.transpose(drawn), arrays.concat([[n], arrays.shape(self.logits)[:-1]], 0)
        )

    def _one_hot(self, classes: Tensor, dtype: Any = None) -> Tensor:
        return arrays.one_hot(classes, self.event_size, dtype=dtype or self._value_dtype)

    def _log_likelihood(self, counts: Tensor) -> Tensor:
        counts = math.cast(counts, self._value_dtype)
        return math.reduce_sum(math.multiply_no_nan(nn.log_softmax(self.logits), counts), -1)


class Categorical(_OverClasses):
    def __init__(
        self,
        logits: Any = None,
        probs: Any = None,
        dtype: Any = dtypes.int32,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "Categorical",
    ) -> None:
        super().__init__(logits, probs, dtype, validate_args, allow_nan_stats, name, 0)

    def _sample_n(self, n: Any, seed: int | None = None) -> Tensor:
        return math.cast(self._classes(n, seed), self.dtype)

    def _log_prob(self, x: Tensor) -> Tensor:
        x = math.to_int32(x)
        x = checked(
            True, (x >= 0) & (x < self.event_size), f"a class is out of range for {self.name}", x
        )
        return self._log_likelihood(self._one_hot(x))

    def _cdf(self, x: Tensor) -> Tensor:
        """Of the classes below `x`, as in TensorFlow 1."""
        is_below = arrays.range(self.event_size) < math.to_int32(x)[..., None]
        return math.reduce_sum(self.probs * math.cast(is_below, self._value_dtype), -1)

    def _entropy(self) -> Tensor:
        return -self._log_likelihood(self.probs)

    def _mode(self) -> Tensor:
        return math.cast(math.argmax(self.logits, -1), self.dtype)


class OneHotCategorical(_OverClasses):
    def __init__(
        self,
        logits: Any = None,
        probs: Any = None,
        dtype: Any = dtypes.int32,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "OneHotCategorical",
    ) -> None:
        super().__init__(logits, probs, dtype, validate_args, allow_nan_stats, name, 1)

    def _sample_n(self, n: Any, seed: int | None = None) -> Tensor:
        return self._one_hot(self._classes(n, seed), self.dtype)

    _log_prob = _OverClasses._log_likelihood

    def _entropy(self) -> Tensor:
        return -self._log_likelihood(self.probs)

    def _mode(self) -> Tensor:
        return self._one_hot(math.argmax(self.logits, -1), self.dtype)


@RegisterKL(Categorical, Categorical)
@RegisterKL(OneHotCategorical, OneHotCategorical)
def _between_categoricals(a: _OverClasses, b: _OverClasses, name: str | None = None) -> Tensor:
    probs = nn.softmax(a.logits)
    return a._log_likelihood(probs) - b._log_likelihood(probs)


class Multinomial(_OverClasses):
    def __init__(
        self,
        total_count: Any,
        logits: Any = None,
        probs: Any = None,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "Multinomial",
    ) -> None:
        super().__init__(logits, probs, None, validate_args, allow_nan_stats, name, 1)
        self.total_count = math.cast(total_count, self.dtype)
        self._zeros += arrays.zeros_like(self.total_count)[..., None]
        self.logits += self._zeros

    def _sample_n(self, n: Any, seed: int | None = None) -> Tensor:
        """Draws the largest count for all, and keeps as many as each needs."""
        most = math.to_int32(math.reduce_max(self.total_count))
        draws = self._one_hot(self._classes(n * most, seed))
        draws = arrays.reshape(draws, arrays.concat([[n, most], arrays.shape(self._zeros)], 0))
        is_kept = math.cumsum(arrays.ones_like(draws), 1) <= self.total_count[..., None]
        return math.reduce_sum(draws * math.cast(is_kept, self.dtype), 1)

    def _log_prob(self, x: Tensor) -> Tensor:
        orders = math.lgamma(self.total_count + 1) - math.reduce_sum(math.lgamma(x + 1), -1)
        return self._log_likelihood(x) + orders

    def _mean(self) -> Tensor:
        return self.total_count[..., None] * self.probs

    def _variance(self) -> Tensor:
        return self._mean() * (1 - self.probs)


class Poisson(Family):
    def __init__(
        self,
        rate: Any = None,
        log_rate: Any = None,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "Poisson",
    ) -> None:
        if (rate is None) == (log_rate is None):
            raise ValueError("Must pass rate or log_rate, but not both.")
        (self.rate,) = parameters(
            validate_args, ["rate"], rate=math.exp(log_rate) if rate is None else rate
        )
        self.log_rate = math.log(self.rate) if log_rate is None else convert_to_tensor(log_rate)
        super().__init__(
            self.rate, validate_args, allow_nan_stats, name, dtype=self.rate.dtype.base_dtype
        )

    def _sample_n(self, n: Any, seed: int | None = None) -> Tensor:
        return random.poisson(self.rate, [n], self.dtype, seed)

    def _log_prob(self, x: Tensor) -> Tensor:
        return x * self.log_rate - math.lgamma(x + 1) - self.rate

    def _cdf(self, x: Tensor) -> Tensor:
        return math.igammac(x + 1, self.rate)

    def _mean(self) -> Tensor:
        return basic.identity(self.rate)

    _variance = _mean

    def _mode(self) -> Tensor:
        return math.floor(self.rate)
