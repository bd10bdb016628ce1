"""Momentum with a rate for each layer (You, Gitman and Ginsburg, 2017)."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from graphc.graph.tensor import Tensor
from graphc.graph.variable import Variable
from graphc.tf import arrays, linalg, math, train


class LARSOptimizer(train.MomentumOptimizer):
    """Sparse gradients get plain momentum. So do variables with a word of `skip_list` in their name."""

    def __init__(
        self,
        learning_rate: Any,
        momentum: float = 0.9,
        weight_decay: float = 0.0001,
        eeta: float = 0.001,
        epsilon: float = 0.0,
        name: str = "LARSOptimizer",
        skip_list: Sequence[str] | None = None,
        use_nesterov: bool = False,
    ) -> None:
        if min(momentum, weight_decay) < 0:
            raise ValueError("momentum and weight_decay must not be negative")
        super().__init__(learning_rate, momentum, False, name, use_nesterov)
        self._rate, self._inertia, self._looks_ahead = learning_rate, momentum, use_nesterov
        self._decay, self._trust, self._epsilon = weight_decay, eeta, epsilon
        self._skipped = skip_list or ()

    def _apply_dense(self, grad: Tensor, var: Variable) -> Any:
        rate = math.cast(self._call_if_callable(self._rate), grad.dtype)
        if not any(word in var.name for word in self._skipped):
            size, slope = linalg.norm(var), linalg.norm(grad)
            share = self._trust * size / (slope + self._decay * size + self._epsilon)
            rate *= arrays.where_v2((size > 0) & (slope > 0), share, 1)
            grad += self._decay * var
        slot: Any = self.get_slot(var, "momentum")
        velocity = slot.assign(slot * self._inertia + rate * grad)
        return var.assign_sub(
            rate * grad + self._inertia * velocity if self._looks_ahead else velocity
        )
