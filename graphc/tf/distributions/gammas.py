"""The gamma distribution, and those built from it."""

from __future__ import annotations

from typing import Any

import numpy as np

from graphc.graph.conversion import convert_to_tensor
from graphc.graph.tensor import Tensor
from graphc.tf import arrays, math, random
from graphc.tf.distributions.base import Family, RegisterKL, parameters


class Gamma(Family):
    def __init__(
        self,
        concentration: Any,
        rate: Any,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "Gamma",
    ) -> None:
        given = {"concentration": concentration, "rate": rate}
        self.concentration, self.rate = parameters(validate_args, list(given), **given)
        super().__init__(self.concentration + self.rate, validate_args, allow_nan_stats, name)

    def _sample_n(self, n: Any, seed: int | None = None) -> Tensor:
        return random.gamma([n], self.concentration, self.rate, self.dtype, seed)

    def _log_prob(self, x: Tensor) -> Tensor:
        a = self.concentration
        return math.xlogy(a - 1, x) - self.rate * x + a * math.log(self.rate) - math.lgamma(a)

    def _cdf(self, x: Tensor) -> Tensor:
        return math.igamma(self.concentration, self.rate * x)

    def _entropy(self) -> Tensor:
        a = self.concentration
        return a - math.log(self.rate) + math.lgamma(a) + (1 - a) * math.digamma(a)

    def _mean(self) -> Tensor:
        return self.concentration / self.rate

    def _variance(self) -> Tensor:
        return self._mean() / self.rate

    def _mode(self) -> Tensor:
        return self._where_defined(self.concentration > 1, (self.concentration - 1) / self.rate)


@RegisterKL(Gamma, Gamma)
def _between_gammas(a: Gamma, b: Gamma, name: str | None = None) -> Tensor:
    p, q, ratio = a.concentration, b.concentration, b.rate / a.rate
    return (
        (p - q) * math.digamma(p)
        + math.lgamma(q)
        - math.lgamma(p)
        - q * math.log(ratio)
        + p * (ratio - 1)
    )


class Exponential(Gamma):
    def __init__(
        self,
        rate: Any,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "Exponential",
    ) -> None:
        super().__init__(1, convert_to_tensor(rate), validate_args, allow_nan_stats, name)

    def _sample_n(self, n: Any, seed: int | None = None) -> Tensor:
        tiny = np.finfo(self.dtype.as_numpy_dtype).tiny
        return -math.log(self._noise(random.uniform, n, seed, minval=tiny, maxval=1.0)) / self.rate

    def _log_survival_function(self, x: Tensor) -> Tensor:
        return -self.rate * x


class Dirichlet(Family):
    def __init__(
        self,
        concentration: Any,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "Dirichlet",
    ) -> None:
        (self.concentration,) = parameters(
            validate_args, ["concentration"], concentration=concentration
        )
        self.total_concentration = math.reduce_sum(self.concentration, -1)
        super().__init__(self.concentration, validate_args, allow_nan_stats, name, event_rank=1)

    def _expected_log(self) -> Tensor:
        return math.digamma(self.concentration) - math.digamma(self.total_concentration)[..., None]

    def _sample_n(self, n: Any, seed: int | None = None) -> Tensor:
        parts = random.gamma([n], self.concentration, dtype=self.dtype, seed=seed)
        return parts / math.reduce_sum(parts, -1, keepdims=True)

    def _log_prob(self, x: Tensor) -> Tensor:
        return math.reduce_sum(math.xlogy(self.concentration - 1, x), -1) - math.lbeta(
            self.concentration
        )

    def _entropy(self) -> Tensor:
        return math.lbeta(self.concentration) - math.reduce_sum(
            (self.concentration - 1) * self._expected_log(), -1
        )

    def _mean(self) -> Tensor:
        return self.concentration / self.total_concentration[..., None]

    def _variance(self) -> Tensor:
        mean = self._mean()
        return mean * (1 - mean) / (1 + self.total_concentration[..., None])

    def _mode(self) -> Tensor:
        excess = self.concentration - 1
        is_defined = math.reduce_all(excess > 0, -1, keepdims=True)
        return self._where_defined(is_defined, excess / math.reduce_sum(excess, -1, keepdims=True))


@RegisterKL(Dirichlet, Dirichlet)
def _between_dirichlets(a: Dirichlet, b: Dirichlet, name: str | None = None) -> Tensor:
    gap = math.reduce_sum((a.concentration - b.concentration) * a._expected_log(), -1)
    return gap - math.lbeta(a.concentration) + math.lbeta(b.concentration)


class Beta(Family):
    """The first coordinate of a Dirichlet distribution over two."""

    def __init__(
        self,
        concentration1: Any = None,
        concentration0: Any = None,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "Beta",
    ) -> None:
        given = {"concentration1": concentration1, "concentration0": concentration0}
        both = self.concentration1, self.concentration0 = parameters(
            validate_args, list(given), **given
        )
        self.total_concentration = self.concentration1 + self.concentration0
        super().__init__(self.total_concentration, validate_args, allow_nan_stats, name)
        self._pair = Dirichlet(
            arrays.stack([x + self._zeros for x in both], -1), False, allow_nan_stats
        )

    def _sample_n(self, n: Any, seed: int | None = None) -> Tensor:
        return self._pair._sample_n(n, seed)[..., 0]

    def _log_prob(self, x: Tensor) -> Tensor:
        return self._pair._log_prob(arrays.stack([x, 1 - x], -1))

    def _cdf(self, x: Tensor) -> Tensor:
        zeros = self._zeros + arrays.zeros_like(x)
        return math.betainc(self.concentration1 + zeros, self.concentration0 + zeros, x + zeros)

    def _entropy(self) -> Tensor:
        return self._pair._entropy()

    def _mean(self) -> Tensor:
        return self._pair._mean()[..., 0]

    def _variance(self) -> Tensor:
        return self._pair._variance()[..., 0]

    def _mode(self) -> Tensor:
        return self._pair._mode()[..., 0]


@RegisterKL(Beta, Beta)
def _between_betas(a: Beta, b: Beta, name: str | None = None) -> Tensor:
    return _between_dirichlets(a._pair, b._pair)
