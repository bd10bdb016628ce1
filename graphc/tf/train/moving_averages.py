"""Exponential moving averages of variables and tensors."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from graphc.graph.collections import GraphKeys
from graphc.graph.conversion import convert_to_tensor
from graphc.graph.graph import colocate_with, init_scope, name_scope
from graphc.graph.tensor import Operation, Tensor
from graphc.graph.variable import Variable
from graphc.tf import basic, initializers, math
from graphc.tf.collections import add_to_collection
from graphc.tf.train.slots import create_filled_slot, create_slot
from graphc.tf.variables import state
from graphc.tf.variables.scopes import get_variable, variable_scope


def _debiased(variable: Variable, value: Any, rate: Tensor) -> Tensor:
    """An average that starts from zero, scaled to undo the pull of that start."""
    dtype = variable.dtype.base_dtype
    with variable_scope(variable.op.name):
        biased, steps = (
            get_variable(name, shape, dtype, initializers.zeros(), trainable=False)
            for name, shape in [("biased", variable.shape), ("local_step", [])]
        )
        total = state.assign_sub(biased, (biased - value) * rate)
        return total / (1 - math.pow(1 - rate, steps.assign_add(1)))


def assign_moving_average(
    variable: Variable, value: Any, decay: Any, zero_debias: bool = True, name: str | None = None
) -> Tensor:
    with (
        name_scope(name, "AssignMovingAvg", [variable, value, decay]) as scope,
        colocate_with(variable),
    ):
        rate = math.cast(convert_to_tensor(1.0 - decay, name="decay"), variable.dtype.base_dtype)
        if zero_debias:
            return state.assign(variable, _debiased(variable, value, rate), name=scope)
        return state.assign_sub(variable, (variable - value) * rate, name=scope)


class ExponentialMovingAverage:
    """A variable's average starts from its first value, and a tensor's from zero."""

    def __init__(
        self,
        decay: Any,
        num_updates: Any = None,
        zero_debias: bool = False,
        name: str = "ExponentialMovingAverage",
    ) -> None:
        self.name = name
        self._decay = decay
        self._num_updates = num_updates
        self._zero_debias = zero_debias
        self._averages: dict[Any, Variable] = {}

    def _create_average(self, var: Any) -> Variable:
        if not var.dtype.is_floating:
            raise TypeError(f"The variables must be half, float, or double: {var.name}")
        with init_scope():
            if not isinstance(var, Variable):
                return create_filled_slot(var, self.name)
            add_to_collection(GraphKeys.MOVING_AVERAGE_VARIABLES, var)
            return create_slot(var, self.name, var.initialized_value())

    def apply(self, var_list: Iterable[Any] | None = None) -> Operation:
        tracked = state.trainable_variables() if var_list is None else list(var_list)
        new = [x for x in dict.fromkeys(tracked) if x not in self._averages]
        self._averages.update({x: self._create_average(x) for x in new})
        debiased = {x for x in new if self._zero_debias and not isinstance(x, Variable)}
        with name_scope(self.name) as scope:
            decay = convert_to_tensor(self._decay, name="decay")
            if self._num_updates is not None:
                count = math.cast(self._num_updates, decay.dtype.base_dtype)
                decay = math.minimum(decay, (1.0 + count) / (10.0 + count))
            updates = [
                assign_moving_average(self._averages[x], x, decay, x in debiased) for x in tracked
            ]
            return basic.group(updates, name=scope)

    def average(self, var: Any) -> Variable | None:
        return self._averages.get(var)

    def average_name(self, var: Any) -> str:
        if var in self._averages:
            return self._averages[var].op.name
        return var.graph.unique_name(f"{var.op.name}/{self.name}", mark_as_used=False)

    def variables_to_restore(
        self, moving_avg_variables: Iterable[Variable] | None = None
    ) -> dict[str, Variable]:
        """The names under which a checkpoint's averages load into the variables themselves."""
        if moving_avg_variables is None:
            moving_avg_variables = state.trainable_variables() + state.moving_average_variables()
        names = {self.average_name(x): x for x in moving_avg_variables}
        averaged = set(names.values())
        return {x.op.name: x for x in state.global_variables() if x not in averaged} | names
