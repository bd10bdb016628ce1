"""Distributions that are a standard one, shifted and scaled."""

from __future__ import annotations

from typing import Any

import numpy as np

from graphc.graph import dtypes
from graphc.graph.tensor import Tensor
from graphc.tf import arrays, math, nn, random
from graphc.tf.distributions.base import Family, RegisterKL, checked, parameters
from graphc.tf.nn.arguments import either

_LOG_ROOT_2PI, _ROOT_HALF = float(np.log(2 * np.pi) / 2), 0.5**0.5


class Located(Family):
    """A symmetric density. Subclasses describe it at `loc` 0 and `scale` 1."""

    _standard_entropy: Any
    _standard_stddev: Any

    def __init__(
        self,
        loc: Any,
        scale: Any,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str | None = None,
    ) -> None:
        self.loc, self.scale = parameters(validate_args, ["scale"], loc=loc, scale=scale)
        super().__init__(
            self.loc + self.scale, validate_args, allow_nan_stats, name or type(self).__name__
        )

    def _standard_log_prob(self, z: Tensor) -> Tensor:
        raise NotImplementedError

    def _standard_cdf(self, z: Tensor) -> Tensor:
        raise NotImplementedError

    def _standard_log_cdf(self, z: Tensor) -> Tensor:
        return math.log(self._standard_cdf(z))

    def _standard_sample(self, n: Any, seed: int | None) -> Tensor:
        raise NotImplementedError

    def _z(self, x: Tensor) -> Tensor:
        return (x - self.loc) / self.scale

    def _sample_n(self, n: Any, seed: int | None = None) -> Tensor:
        return self._standard_sample(n, seed) * self.scale + self.loc

    def _log_prob(self, x: Tensor) -> Tensor:
        return self._standard_log_prob(self._z(x)) - math.log(self.scale)

    def _cdf(self, x: Tensor) -> Tensor:
        return self._standard_cdf(self._z(x))

    def _log_cdf(self, x: Tensor) -> Tensor:
        return self._standard_log_cdf(self._z(x))

    def _log_survival_function(self, x: Tensor) -> Tensor:
        return self._standard_log_cdf(-self._z(x))

    def _entropy(self) -> Tensor:
        return self._standard_entropy + math.log(self.scale) + self._zeros

    def _stddev(self) -> Tensor:
        return self._standard_stddev * self.scale + self._zeros

    def _mode(self) -> Tensor:
        return self.loc + self._zeros

    def _mean(self) -> Tensor:
        return self._mode()


class Normal(Located):
    _standard_entropy, _standard_stddev = 0.5 + _LOG_ROOT_2PI, 1.0

    def __init__(
        self,
        loc: Any = None,
        scale: Any = None,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "Normal",
        mu: Any = None,
        sigma: Any = None,
    ) -> None:
        """`mu` and `sigma` are the names from before 1.1."""
        super().__init__(
            either(loc=loc, mu=mu),
            either(scale=scale, sigma=sigma),
            validate_args,
            allow_nan_stats,
            name,
        )

    def _standard_sample(self, n: Any, seed: int | None) -> Tensor:
        return self._noise(random.normal, n, seed)

    def _standard_log_prob(self, z: Tensor) -> Tensor:
        return -0.5 * math.square(z) - _LOG_ROOT_2PI

    def _standard_cdf(self, z: Tensor) -> Tensor:
        return 0.5 * math.erfc(-_ROOT_HALF * z)

    def _standard_log_cdf(self, z: Tensor) -> Tensor:
        # Below the edge erfc would underflow, and its asymptotic series has converged.
        edge = -30.0 if z.dtype.base_dtype is dtypes.float64 else -10.0
        far, left, right = math.minimum(z, edge), math.clip_by_value(z, edge, 0), math.maximum(z, 0)
        r = 1 / math.square(far)
        tail = self._standard_log_prob(far) + math.log(
            (1 - r * (1 - r * (3 - r * (15 - r * 105)))) / -far
        )
        near = arrays.where_v2(
            z > 0, math.log1p(-self._standard_cdf(-right)), math.log(self._standard_cdf(left))
        )
        return arrays.where_v2(z < edge, tail, near)

    def _quantile(self, p: Tensor) -> Tensor:
        """Newton's method on the log of the smaller tail, which is concave and so converges."""
        log_tail = math.log(math.minimum(p, 1 - p))
        z = -math.sqrt(-2 * log_tail)
        for _ in range(7):
            log_cdf = self._standard_log_cdf(z)
            z -= (log_cdf - log_tail) * math.exp(log_cdf - self._standard_log_prob(z))
        z = arrays.where_v2(math.is_inf(log_tail), log_tail, z)
        return arrays.where_v2(p > 0.5, -z, z) * self.scale + self.loc


@RegisterKL(Normal, Normal)
def _between_normals(a: Normal, b: Normal, name: str | None = None) -> Tensor:
    ratio = math.square(a.scale / b.scale)
    return 0.5 * (math.square(b._z(a.loc)) + ratio - 1 - math.log(ratio))


class Laplace(Located):
    _standard_entropy, _standard_stddev = float(1 + np.log(2)), 2**0.5

    def _standard_sample(self, n: Any, seed: int | None) -> Tensor:
        above_minus_one = np.nextafter(self.dtype.as_numpy_dtype(-1), self.dtype.as_numpy_dtype(0))
        u = self._noise(random.uniform, n, seed, minval=above_minus_one, maxval=1.0)
        return -math.sign(u) * math.log1p(-math.abs(u))

    def _standard_log_prob(self, z: Tensor) -> Tensor:
        return -math.abs(z) - float(np.log(2))

    def _standard_cdf(self, z: Tensor) -> Tensor:
        return math.exp(self._standard_log_cdf(z))

    def _standard_log_cdf(self, z: Tensor) -> Tensor:
        return arrays.where_v2(
            z < 0, z - float(np.log(2)), math.log1p(-0.5 * math.exp(-math.maximum(z, 0)))
        )


class Logistic(Located):
    _standard_entropy, _standard_stddev = 2.0, np.pi / 3**0.5

    def _standard_sample(self, n: Any, seed: int | None) -> Tensor:
        u = self._noise(
            random.uniform, n, seed, minval=np.finfo(self.dtype.as_numpy_dtype).tiny, maxval=1.0
        )
        return math.log(u) - math.log1p(-u)

    def _standard_log_prob(self, z: Tensor) -> Tensor:
        return -z - 2 * nn.softplus(-z)

    def _standard_cdf(self, z: Tensor) -> Tensor:
        return math.sigmoid(z)

    def _standard_log_cdf(self, z: Tensor) -> Tensor:
        return -nn.softplus(-z)


class StudentT(Located):
    def __init__(
        self,
        df: Any,
        loc: Any,
        scale: Any,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "StudentT",
    ) -> None:
        self.df, loc, scale = parameters(validate_args, ["df"], df=df, loc=loc, scale=scale)
        super().__init__(loc, scale, validate_args, allow_nan_stats, name)
        self._zeros += arrays.zeros_like(self.df)

    def _log_normalizer(self) -> Tensor:
        return (
            0.5 * math.log(np.pi * self.df)
            + math.lgamma(self.df / 2)
            - math.lgamma((self.df + 1) / 2)
        )

    def _standard_sample(self, n: Any, seed: int | None) -> Tensor:
        half = self.df / 2 + self._zeros
        chi = random.gamma([n], half, dtype=self.dtype, seed=None if seed is None else seed + 1)
        return self._noise(random.normal, n, seed) * math.rsqrt(chi / half)

    def _standard_log_prob(self, z: Tensor) -> Tensor:
        return -(self.df + 1) / 2 * math.log1p(z * z / self.df) - self._log_normalizer()

    def _standard_cdf(self, z: Tensor) -> Tensor:
        x = self.df / (z * z + self.df)
        zeros = arrays.zeros_like(x)
        tail = 0.5 * math.betainc(self.df / 2 + zeros, 0.5 + zeros, x)
        return arrays.where_v2(z < 0, tail, 1 - tail)

    @property
    def _standard_entropy(self) -> Tensor:
        half = (self.df + 1) / 2
        return self._log_normalizer() + half * (math.digamma(half) - math.digamma(self.df / 2))

    @property
    def _standard_stddev(self) -> Tensor:
        return self._where_defined(self.df > 1, math.sqrt(self.df / math.maximum(self.df - 2, 0)))

    def _mean(self) -> Tensor:
        return self._where_defined(self.df > 1, self.loc)


class Uniform(Family):
    def __init__(
        self,
        low: Any = 0.0,
        high: Any = 1.0,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "Uniform",
    ) -> None:
        low, self.high = parameters(False, [], low=low, high=high)
        self.low = checked(validate_args, low < self.high, "low must be below high", low)
        super().__init__(self.range(), validate_args, allow_nan_stats, name)

    def range(self, name: str = "range") -> Tensor:
        return math.subtract(self.high, self.low, name)

    def _sample_n(self, n: Any, seed: int | None = None) -> Tensor:
        return self.low + self.range() * self._noise(random.uniform, n, seed)

    def _prob(self, x: Tensor) -> Tensor:
        is_inside = math.cast((x >= self.low) & (x < self.high), self.dtype)
        return arrays.where_v2(math.is_nan(x), x, is_inside / self.range())

    def _cdf(self, x: Tensor) -> Tensor:
        return math.clip_by_value((x - self.low) / self.range(), 0, 1)

    def _entropy(self) -> Tensor:
        return math.log(self.range())

    def _mean(self) -> Tensor:
        return (self.low + self.high) / 2

    def _stddev(self) -> Tensor:
        return self.range() / 12**0.5
