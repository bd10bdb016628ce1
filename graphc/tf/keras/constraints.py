"""`tf.keras.constraints`: projections that an optimiser applies to a weight after each update."""

from __future__ import annotations

import dataclasses
from typing import Any

from graphc.graph.tensor import Tensor
from graphc.tf import math
from graphc.tf.keras.backend.settings import epsilon
from graphc.tf.keras.serialization import Catalog

__all__ = [
    "Constraint",
    "MaxNorm",
    "MinMaxNorm",
    "NonNeg",
    "UnitNorm",
    "max_norm",
    "maxnorm",
    "min_max_norm",
    "non_neg",
    "nonneg",
    "unit_norm",
    "unitnorm",
]


class Constraint:
    def __call__(self, w: Any) -> Any:
        return w

    def get_config(self) -> dict[str, Any]:
        return dict(vars(self)) if dataclasses.is_dataclass(self) else {}


class NonNeg(Constraint):
    def __call__(self, w: Any) -> Tensor:
        return w * math.cast(w >= 0, w.dtype.base_dtype)


class _Rescaling(Constraint):
    """Scales each slice along `axis` to the norm that it should have."""

    axis: Any

    def __call__(self, w: Any) -> Tensor:
        norms = math.sqrt(math.reduce_sum(math.square(w), self.axis, keepdims=True))
        return w * (self._wanted(norms) / (epsilon() + norms))

    def _wanted(self, norms: Tensor) -> Any:
        return 1.0


@dataclasses.dataclass(eq=False)
class UnitNorm(_Rescaling):
    axis: Any = 0


@dataclasses.dataclass(eq=False)
class MaxNorm(_Rescaling):
    max_value: float = 2
    axis: Any = 0

    def _wanted(self, norms: Tensor) -> Tensor:
        return math.minimum(norms, self.max_value)


@dataclasses.dataclass(eq=False)
class MinMaxNorm(_Rescaling):
    min_value: float = 0.0
    max_value: float = 1.0
    rate: float = 1.0
    axis: Any = 0

    def _wanted(self, norms: Tensor) -> Tensor:
        clipped = math.clip_by_value(norms, self.min_value, self.max_value)
        return self.rate * clipped + (1 - self.rate) * norms


max_norm = maxnorm = MaxNorm
min_max_norm = MinMaxNorm
non_neg = nonneg = NonNeg
unit_norm = unitnorm = UnitNorm

get, serialize, deserialize = Catalog.of_module("constraint", globals()).functions()
