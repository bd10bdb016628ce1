"""Distributions that are another one folded, or under other parameters."""

from __future__ import annotations

from typing import Any

import numpy as np

from graphc.graph.conversion import convert_to_tensor
from graphc.graph.tensor import Tensor
from graphc.tf import arrays, math, nn
from graphc.tf.distributions.base import Family
from graphc.tf.distributions.gammas import Gamma
from graphc.tf.distributions.located import Normal
from graphc.tf.distributions.vectors import MultivariateNormalDiag


class NormalWithSoftplusScale(Normal):
    def __init__(self, loc: Any, scale: Any, *args: Any, **kwargs: Any) -> None:
        super().__init__(loc, nn.softplus(scale), *args, **kwargs)


class MultivariateNormalDiagWithSoftplusScale(MultivariateNormalDiag):
    def __init__(self, loc: Any, scale_diag: Any, *args: Any, **kwargs: Any) -> None:
        super().__init__(loc, nn.softplus(scale_diag), None, *args, **kwargs)


class Chi2(Gamma):
    def __init__(self, df: Any, *args: Any, **kwargs: Any) -> None:
        self.df = convert_to_tensor(df)
        super().__init__(self.df / 2, 0.5, *args, **kwargs)


class HalfNormal(Family):
    def __init__(
        self,
        scale: Any,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "HalfNormal",
    ) -> None:
        self._whole = Normal(0.0, convert_to_tensor(scale), validate_args)
        self.scale = self._whole.scale
        super().__init__(self.scale, validate_args, allow_nan_stats, name)

    def _sample_n(self, n: Any, seed: int | None = None) -> Tensor:
        return math.abs(self._whole._sample_n(n, seed))

    def _log_prob(self, x: Tensor) -> Tensor:
        return arrays.where_v2(x < 0, -np.inf, self._whole.log_prob(x) + np.log(2))

    def _cdf(self, x: Tensor) -> Tensor:
        return math.erf(nn.relu(x) / self.scale * 0.5**0.5)

    def _entropy(self) -> Tensor:
        return self._whole.entropy() - np.log(2)

    def _mean(self) -> Tensor:
        return self.scale * (2 / np.pi) ** 0.5

    def _variance(self) -> Tensor:
        return math.square(self.scale) * (1 - 2 / np.pi)
