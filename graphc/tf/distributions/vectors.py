"""Distributions of vectors: independent coordinates, correlated normals, and mixtures."""

from __future__ import annotations

from typing import Any

from graphc.graph.conversion import convert_to_tensor
from graphc.graph.tensor import Tensor
from graphc.tf import arrays, linalg, math, nn
from graphc.tf.distributions.base import Family, RegisterKL, checked, kl_divergence
from graphc.tf.distributions.discrete import Categorical
from graphc.tf.distributions.located import Normal
from graphc.tf.linalg import operators


class Independent(Family):
    """The last axes of a batch, taken as one event."""

    def __init__(
        self,
        distribution: Any,
        reinterpreted_batch_ndims: int | None = None,
        validate_args: bool = False,
        name: str | None = None,
    ) -> None:
        rank = reinterpreted_batch_ndims
        rank = max(len(distribution.batch_shape) - 1, 0) if rank is None else rank
        self.distribution, self.reinterpreted_batch_ndims = distribution, rank
        super().__init__(
            distribution._zeros,
            validate_args,
            distribution.allow_nan_stats,
            name or "Independent",
            distribution._event_rank + rank,
        )
        self.dtype, self.reparameterization_type = (
            distribution.dtype,
            distribution.reparameterization_type,
        )
        self._mean, self._mode, self._variance = (
            distribution.mean,
            distribution.mode,
            distribution.variance,
        )

    def _joint(self, x: Tensor) -> Tensor:
        return math.reduce_sum(x, list(range(-self.reinterpreted_batch_ndims, 0)))

    def _sample_n(self, n: Any, seed: int | None = None) -> Tensor:
        return self.distribution._sample_n(n, seed)

    def _log_prob(self, x: Tensor) -> Tensor:
        return self._joint(self.distribution.log_prob(x))

    def _entropy(self) -> Tensor:
        return self._joint(self.distribution.entropy())


@RegisterKL(Independent, Independent)
def _between_independents(a: Independent, b: Independent, name: str | None = None) -> Tensor:
    if not a.event_shape.is_compatible_with(b.event_shape):
        raise ValueError(f"the event shapes {a.event_shape} and {b.event_shape} differ")
    return a._joint(kl_divergence(a.distribution, b.distribution))


class _MultivariateNormal(Family):
    """`loc` plus the operator `scale` times standard normal noise."""

    def __init__(
        self,
        loc: Any,
        scale: operators.LinearOperatorFullMatrix,
        validate_args: bool,
        allow_nan_stats: bool,
        name: str,
    ) -> None:
        diagonal = scale.diag_part()
        self.loc = convert_to_tensor(
            arrays.zeros_like(diagonal) if loc is None else loc, scale.dtype
        )
        self.scale = scale
        super().__init__(self.loc + diagonal, validate_args, allow_nan_stats, name, event_rank=1)
        self._zeros = checked(
            validate_args, math.not_equal(diagonal, 0), "the scale is singular", self._zeros
        )
        self._standard = Independent(Normal(self._zeros, 1), 1)

    def _sample_n(self, n: Any, seed: int | None = None) -> Tensor:
        return self.loc + self.scale.matvec(self._standard._sample_n(n, seed))

    def _log_prob(self, x: Tensor) -> Tensor:
        return (
            self._standard._log_prob(self.scale.solvevec(x - self.loc))
            - self.scale.log_abs_determinant()
        )

    def _entropy(self) -> Tensor:
        return self._standard._entropy() + self.scale.log_abs_determinant()

    def _mean(self) -> Tensor:
        return self.loc + self._zeros

    _mode = _mean

    def _covariance(self) -> Tensor:
        return self.scale.matmul(self.scale.to_dense(), adjoint_arg=True)

    def _variance(self) -> Tensor:
        return linalg.diag_part(self._covariance())


@RegisterKL(_MultivariateNormal, _MultivariateNormal)
def _between_normals(
    a: _MultivariateNormal, b: _MultivariateNormal, name: str | None = None
) -> Tensor:
    if isinstance(a, MultivariateNormalDiag) and isinstance(b, MultivariateNormalDiag):
        spread = math.square(a.scale.diag_part() / b.scale.diag_part())
    else:
        spread = math.reduce_sum(math.square(b.scale.solve(a.scale.to_dense())), -1)
    shift = math.square(b.scale.solvevec(b.loc - a.loc))
    return (
        0.5 * math.reduce_sum(spread + shift - 1, -1)
        + b.scale.log_abs_determinant()
        - a.scale.log_abs_determinant()
    )


class MultivariateNormalDiag(_MultivariateNormal):
    def __init__(
        self,
        loc: Any = None,
        scale_diag: Any = None,
        scale_identity_multiplier: Any = None,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "MultivariateNormalDiag",
    ) -> None:
        multiplier = scale_identity_multiplier
        if scale_diag is None:
            scale_diag = arrays.ones_like(loc) if multiplier is None else arrays.zeros_like(loc)
        diagonal = convert_to_tensor(scale_diag, preferred_dtype=getattr(loc, "dtype", None))
        if multiplier is not None:
            diagonal += convert_to_tensor(multiplier, diagonal.dtype)[..., None]
        super().__init__(
            loc, operators.LinearOperatorDiag(diagonal), validate_args, allow_nan_stats, name
        )

    def _variance(self) -> Tensor:
        return math.square(self.scale.diag_part())


class MultivariateNormalTriL(_MultivariateNormal):
    def __init__(
        self,
        loc: Any = None,
        scale_tril: Any = None,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "MultivariateNormalTriL",
    ) -> None:
        lower = linalg.diag(arrays.ones_like(loc)) if scale_tril is None else scale_tril
        super().__init__(
            loc,
            operators.LinearOperatorLowerTriangular(lower),
            validate_args,
            allow_nan_stats,
            name,
        )


class MultivariateNormalFullCovariance(MultivariateNormalTriL):
    def __init__(
        self,
        loc: Any = None,
        covariance_matrix: Any = None,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "MultivariateNormalFullCovariance",
    ) -> None:
        lower = None if covariance_matrix is None else linalg.cholesky(covariance_matrix)
        super().__init__(loc, lower, validate_args, allow_nan_stats, name)


class Mixture(Family):
    def __init__(
        self,
        cat: Any,
        components: Any,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        use_static_graph: bool = False,
        name: str = "Mixture",
    ) -> None:
        self.cat, self.components, first = cat, list(components), components[0]
        self.num_components = len(self.components)
        cat.logits.shape[-1].assert_is_compatible_with(self.num_components)
        super().__init__(
            first._zeros, validate_args, allow_nan_stats, name, first._event_rank, first.dtype
        )

    def _blend(self, shares: Tensor, values: list[Tensor]) -> Tensor:
        for _ in range(self._event_rank):
            shares = shares[..., None, :]
        return math.reduce_sum(arrays.stack(values, -1) * math.cast(shares, values[0].dtype), -1)

    def _sample_n(self, n: Any, seed: int | None = None) -> Tensor:
        seeds = [None if seed is None else seed + 1 + i for i in range(self.num_components)]
        drawn = [x._sample_n(n, own) for x, own in zip(self.components, seeds, strict=True)]
        return self._blend(arrays.one_hot(self.cat._sample_n(n, seed), self.num_components), drawn)

    def _log_prob(self, x: Tensor) -> Tensor:
        each = arrays.stack([component.log_prob(x) for component in self.components], -1)
        return math.reduce_logsumexp(each + nn.log_softmax(self.cat.logits), -1)

    def _mean(self) -> Tensor:
        return self._blend(self.cat.probs, [x.mean() for x in self.components])

    def _variance(self) -> Tensor:
        mean = self._mean()
        return self._blend(
            self.cat.probs, [x.variance() + math.square(x.mean() - mean) for x in self.components]
        )


class MixtureSameFamily(Family):
    """The components are the last axis of one distribution's batch."""

    def __init__(
        self,
        mixture_distribution: Any,
        components_distribution: Any,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "MixtureSameFamily",
    ) -> None:
        self.mixture_distribution = weights = mixture_distribution
        self.components_distribution = parts = components_distribution
        weights.logits.shape[-1].assert_is_compatible_with(parts.batch_shape[-1])
        rank = parts._event_rank
        self._axis = -1 - rank
        like = math.reduce_sum(parts._zeros, self._axis)
        super().__init__(like, validate_args, allow_nan_stats, name, rank, parts.dtype)

    def _blend(self, shares: Tensor, values: Tensor) -> Tensor:
        shares = shares[(..., *[None] * self._event_rank)]
        return math.reduce_sum(values * math.cast(shares, values.dtype), self._axis)

    def _sample_n(self, n: Any, seed: int | None = None) -> Tensor:
        parts = self.components_distribution
        logits = self.mixture_distribution.logits
        # Each member of the batch chooses for itself, even if they share their weights.
        chooser = Categorical(arrays.broadcast_to(logits, parts.batch_shape_tensor()))
        chosen = chooser._sample_n(n, None if seed is None else seed + 1)
        return self._blend(arrays.one_hot(chosen, chooser.event_size), parts._sample_n(n, seed))

    def _log_prob(self, x: Tensor) -> Tensor:
        each = self.components_distribution.log_prob(arrays.expand_dims(x, self._axis))
        return math.reduce_logsumexp(each + nn.log_softmax(self.mixture_distribution.logits), -1)

    def _mean(self) -> Tensor:
        return self._blend(self.mixture_distribution.probs, self.components_distribution.mean())

    def _variance(self) -> Tensor:
        parts = self.components_distribution
        apart = math.square(parts.mean() - arrays.expand_dims(self._mean(), self._axis))
        return self._blend(self.mixture_distribution.probs, parts.variance() + apart)
