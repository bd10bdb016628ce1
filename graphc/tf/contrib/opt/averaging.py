"""An optimiser that keeps a moving average of each variable."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from graphc.graph.graph import control_dependencies
from graphc.graph.tensor import Operation
from graphc.tf import basic, train
from graphc.tf.variables import state


class MovingAverageOptimizer(train.Optimizer):
    def __init__(
        self,
        opt: Any,
        average_decay: Any = 0.9999,
        num_updates: Any = None,
        sequential_update: bool = True,
    ) -> None:
        super().__init__(False, "MovingAverageOptimizer")
        self._optimizer, self._is_sequential = opt, sequential_update
        self._averages = train.ExponentialMovingAverage(average_decay, num_updates)
        self._partners: dict[Any, Any] = {}

    def compute_gradients(self, *args: Any, **kwargs: Any) -> Any:
        return self._optimizer.compute_gradients(*args, **kwargs)

    def apply_gradients(
        self, grads_and_vars: Any, global_step: Any = None, name: str | None = None
    ) -> Operation:
        pairs = list(grads_and_vars)
        step = self._optimizer.apply_gradients(pairs, global_step=global_step, name=name)
        trained = [x for grad, x in pairs if grad is not None]
        with control_dependencies([step] if self._is_sequential else []):
            averaging = self._averages.apply(trained)
        for x in trained:
            self._partners |= {x: self._averages.average(x), self._averages.average(x): x}
        return basic.group(step, averaging, name="train_with_avg")

    def swapping_saver(
        self, var_list: Any = None, name: str = "swapping_saver", **kwargs: Any
    ) -> Any:
        """Saves each average under its variable's name, and the variable under the average's."""
        if not self._partners:
            raise RuntimeError("swapping_saver must come after minimize or apply_gradients.")
        named = state.global_variables() if var_list is None else var_list
        if not isinstance(named, Mapping):
            named = {x.op.name: x for x in named}
        if any(getattr(x, "_save_slice_info", None) for x in self._partners):
            raise NotImplementedError("swapping_saver does not take partitioned variables.")
        swapped: dict[str, Any] = {key: self._partners.get(x, x) for key, x in named.items()}
        if absent := set(swapped.values()) - set(named.values()):
            raise ValueError(f"{absent.pop().op.name} must be among the variables to save.")
        return train.Saver(swapped, name=name, **kwargs)
