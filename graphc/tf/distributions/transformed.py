"""A distribution seen through a bijector, and the relaxations of discrete ones."""

from __future__ import annotations

from typing import Any

import numpy as np

from graphc.graph import dtypes
from graphc.graph.conversion import convert_to_tensor
from graphc.graph.shapes import TensorShape
from graphc.graph.sparse import shape_from_tensor
from graphc.graph.tensor import Tensor
from graphc.tf import arrays, math, nn, random
from graphc.tf.distributions import bijectors
from graphc.tf.distributions.base import Family, parameters, sample_axes
from graphc.tf.distributions.discrete import logits_and_probs
from graphc.tf.distributions.located import Logistic


def _rotated(x: Tensor, first: int) -> Tensor:
    axes = list(range(len(x.shape)))
    return arrays.transpose(x, axes[first:] + axes[:first])


class TransformedDistribution(Family):
    """`batch_shape` and `event_shape` ask for independent copies, where `distribution` has none."""

    def __init__(
        self,
        distribution: Any,
        bijector: Any = None,
        batch_shape: Any = None,
        event_shape: Any = None,
        validate_args: bool = False,
        name: str | None = None,
    ) -> None:
        self.distribution, self.bijector = distribution, bijector or bijectors.Identity()
        batch, self._batch_copies = self._shape_of("batch_shape", batch_shape)
        event, self._event_copies = self._shape_of("event_shape", event_shape)
        self._copied_rank = int(self._event_copies.shape[0])
        event = self.bijector.forward_event_shape_tensor(event)
        like = arrays.zeros(arrays.concat([batch, event], 0), distribution.dtype)
        like.set_shape(shape_from_tensor(batch).concatenate(shape_from_tensor(event)))
        name = name or self.bijector.name + distribution.name.strip("/").rpartition("/")[2]
        allow_nan_stats = distribution.allow_nan_stats
        super().__init__(like, validate_args, allow_nan_stats, name, int(event.shape[0]))
        self.reparameterization_type = distribution.reparameterization_type

    def _shape_of(self, kind: str, given: Any) -> tuple[Tensor, Tensor]:
        """The whole batch or event shape, and the part of it that is copies."""
        copies = convert_to_tensor([] if given is None else given, dtypes.int32)
        own: TensorShape = getattr(self.distribution, kind)
        if not int(copies.shape[0]):
            return getattr(self.distribution, f"{kind}_tensor")(), copies
        if own.rank:
            raise ValueError(f"{kind} is given, but the distribution has one already: {own}")
        return copies, copies

    def sample(
        self, sample_shape: Any = (), seed: int | None = None, name: str = "sample"
    ) -> Tensor:
        """Transformed last, so that the bijector recognises the result."""
        leading, copies = sample_axes(sample_shape), self._event_copies
        if self._copied_rank and self.distribution.batch_shape.rank:
            # An event's copies are drawn as samples, and belong behind the batch.
            x = self.distribution.sample(arrays.concat([copies, leading], 0), seed, name)
            x = _rotated(x, self._copied_rank)
        else:
            shape = arrays.concat([leading, self._batch_copies, copies], 0)
            x = self.distribution.sample(shape, seed, name)
        return self.bijector.forward(x)

    def _sample_n(self, n: Any, seed: int | None = None) -> Tensor:
        return self.sample([n], seed)

    def _log_prob(self, y: Tensor) -> Tensor:
        x, count = self.bijector.inverse(y), self._copied_rank
        if count:  # The copies go in front of every axis of the batch.
            shape = arrays.concat([self.batch_shape_tensor(), [1] * count], 0)
            x = _rotated(x + arrays.zeros(shape, x.dtype), -count)
        inner = math.reduce_sum(self.distribution.log_prob(x), list(range(count)))
        return inner + self.bijector.inverse_log_det_jacobian(y, self._event_rank)

    def _inner(self, statistic: str) -> Any:
        if self._event_rank:
            raise NotImplementedError(f"{statistic} is not implemented for events with axes")
        return getattr(self.distribution, statistic)

    # As in TensorFlow, these four take the bijector to be increasing.
    def _cdf(self, y: Tensor) -> Tensor:
        return self._inner("cdf")(self.bijector.inverse(y))

    def _log_cdf(self, y: Tensor) -> Tensor:
        return self._inner("log_cdf")(self.bijector.inverse(y))

    def _log_survival_function(self, y: Tensor) -> Tensor:
        return self._inner("log_survival_function")(self.bijector.inverse(y))

    def _quantile(self, value: Tensor) -> Tensor:
        return self.bijector.forward(self._inner("quantile")(value))

    def _entropy(self) -> Tensor:
        if not self.bijector.is_constant_jacobian:
            raise NotImplementedError(f"entropy is not implemented through {self.bijector.name}")
        copies = math.cast(math.reduce_prod(self._event_copies), self.dtype)
        inner = self.distribution.entropy() * copies + arrays.zeros(
            self.batch_shape_tensor(), self.dtype
        )
        return inner - self.bijector.inverse_log_det_jacobian(self._zeros, self._event_rank)


class RelaxedBernoulli(TransformedDistribution):
    def __init__(
        self,
        temperature: Any,
        logits: Any = None,
        probs: Any = None,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "RelaxedBernoulli",
    ) -> None:
        self.logits, self.probs = logits_and_probs(logits, probs, validate_args, False)
        self.temperature = _temperature(temperature, self.logits, validate_args)
        scale = 1 / self.temperature
        noisy = Logistic(self.logits * scale, scale, validate_args, allow_nan_stats)
        super().__init__(noisy, bijectors.Sigmoid(), validate_args=validate_args, name=name)


def _temperature(value: Any, logits: Tensor, validate: bool) -> Tensor:
    return parameters(validate, ["temperature"], temperature=math.cast(value, logits.dtype))[0]


class ExpRelaxedOneHotCategorical(Family):
    """The logarithm of a Gumbel-softmax sample."""

    def __init__(
        self,
        temperature: Any,
        logits: Any = None,
        probs: Any = None,
        dtype: Any = None,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "ExpRelaxedOneHotCategorical",
    ) -> None:
        both = logits_and_probs(logits, probs, validate_args, True)
        self.logits, self.probs = (math.cast(x, dtype or x.dtype) for x in both)
        self.temperature = _temperature(temperature, self.logits, validate_args)
        self.event_size = arrays.shape(self.logits)[-1]
        like = self.logits + self.temperature[..., None]
        super().__init__(like, validate_args, allow_nan_stats, name, event_rank=1)

    def _sample_n(self, n: Any, seed: int | None = None) -> Tensor:
        least = np.finfo(self.dtype.numpy).tiny
        gumbel = -math.log(-math.log(self._noise(random.uniform, n, seed, minval=least, maxval=1)))
        return nn.log_softmax((self.logits + gumbel) / self.temperature[..., None])

    def _log_prob(self, x: Tensor) -> Tensor:
        classes = math.cast(self.event_size, self.dtype)
        scores = nn.log_softmax(self.logits - x * self.temperature[..., None])
        constant = math.lgamma(classes) + (classes - 1) * math.log(self.temperature)
        return constant + math.reduce_sum(scores, -1)


class RelaxedOneHotCategorical(TransformedDistribution):
    def __init__(
        self,
        temperature: Any,
        logits: Any = None,
        probs: Any = None,
        dtype: Any = None,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "RelaxedOneHotCategorical",
    ) -> None:
        logarithm = ExpRelaxedOneHotCategorical(
            temperature, logits, probs, dtype, validate_args, allow_nan_stats
        )
        super().__init__(logarithm, bijectors.Exp(), validate_args=validate_args, name=name)
