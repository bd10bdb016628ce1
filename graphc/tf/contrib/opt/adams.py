"""Adam's relatives. Given a sparse gradient, each moves only the rows that it names."""

from __future__ import annotations

from typing import Any

from graphc.graph.graph import control_dependencies
from graphc.graph.indexed_slices import IndexedSlices
from graphc.graph.variable import Variable
from graphc.tf import arrays, basic, math
from graphc.tf.train.optimizers import AdamOptimizer
from graphc.tf.variables import state


class LazyAdamOptimizer(AdamOptimizer):
    def _moved(self, grad: Any, var: Variable, m: Any, v: Any) -> tuple[Any, Any, Any]:
        """For some rows: the step, and the new moments."""
        power1, power2, rate, beta1, beta2, epsilon = self._scalars(var)
        m, v = beta1 * m + (1 - beta1) * grad, beta2 * v + (1 - beta2) * grad * grad
        direction = beta1 * m + (1 - beta1) * grad if self._attributes.get("use_nesterov") else m
        return (
            rate * math.sqrt(1 - power2) / (1 - power1) * direction / (math.sqrt(v) + epsilon),
            m,
            v,
        )

    def _apply_sparse(self, grad: IndexedSlices, var: Variable) -> Any:
        rows, slots = grad.indices, self._state(var)[1:]
        step, *moments = self._moved(grad.values, var, *(arrays.gather(x, rows) for x in slots))
        with control_dependencies([step]):
            writes = [
                self._write_rows(slot, rows, new) for slot, new in zip(slots, moments, strict=True)
            ]
        return basic.group(state.scatter_sub(var, rows, step, self._use_locking), writes)

    def _write_rows(self, slot: Variable, rows: Any, values: Any) -> Any:
        return state.scatter_update(slot, rows, values, self._use_locking)


class NadamOptimizer(LazyAdamOptimizer):
    def _prepare(self) -> None:
        super()._prepare()
        self._attributes = {"use_nesterov": True}

    def _write_rows(self, slot: Variable, rows: Any, values: Any) -> Any:
        """The other rows' moments still decay."""
        beta = self._beta1_t if slot in self._slots["m"].values() else self._beta2_t
        decayed = slot.assign(slot * math.cast(beta, slot.dtype.base_dtype), self._use_locking)
        with control_dependencies([decayed]):
            return super()._write_rows(slot, rows, values)


class AdaMaxOptimizer(LazyAdamOptimizer):
    _powers = ("beta1",)

    def __init__(
        self,
        learning_rate: Any = 0.001,
        beta1: Any = 0.9,
        beta2: Any = 0.999,
        epsilon: Any = 1e-8,
        use_locking: bool = False,
        name: str = "AdaMax",
    ) -> None:
        super().__init__(learning_rate, beta1, beta2, epsilon, use_locking, name)
        self._rule = "AdaMax"

    def _moved(self, grad: Any, var: Variable, m: Any, v: Any) -> tuple[Any, Any, Any]:
        power1, rate, beta1, beta2, epsilon = self._scalars(var)
        m, v = beta1 * m + (1 - beta1) * grad, math.maximum(beta2 * v, math.abs(grad))
        return rate / (1 - power1) * m / (v + epsilon), m, v
