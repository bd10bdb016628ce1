"""The optimisers of `tf.train`. Each names an update rule, its slots and its settings."""

from __future__ import annotations

from typing import Any

from graphc.graph import dtypes
from graphc.graph.conversion import convert_to_tensor
from graphc.graph.graph import colocate_with, control_dependencies, get_default_graph
from graphc.graph.indexed_slices import IndexedSlices
from graphc.graph.tensor import Operation, Tensor
from graphc.graph.variable import Variable
from graphc.ops.state.apply import DENSE, SPARSE
from graphc.tf import arrays, math
from graphc.tf.train.optimizer import Optimizer, OptimizerBase
from graphc.tf.train.slots import create_filled_slot
from graphc.tf.variables import state

__all__ = [
    "AdadeltaOptimizer",
    "AdagradDAOptimizer",
    "AdagradOptimizer",
    "AdamOptimizer",
    "FtrlOptimizer",
    "GradientDescentOptimizer",
    "MomentumOptimizer",
    "ProximalAdagradOptimizer",
    "ProximalGradientDescentOptimizer",
    "RMSPropOptimizer",
]


def require_positive(strictly: bool, **settings: float) -> None:
    for name, value in settings.items():
        if value < 0 or (strictly and value == 0):
            wanted = "positive" if strictly else "positive or zero"
            raise ValueError(f"{name} must be {wanted}, but is {value}")


def apply_rule(rule: str, inputs: list[Any], grad: Any, **attributes: Any) -> Operation:
    """`inputs` are those of the rule, less the gradient. That may be slices with distinct indices."""
    is_sparse = isinstance(grad, IndexedSlices)
    definition = (SPARSE if is_sparse else DENSE)[rule]
    at = [x.name for x in definition.inputs].index("grad")
    given = [grad.values, grad.indices] if is_sparse else [grad]
    return definition(*inputs[:at], *given, *inputs[at:], **attributes).op


class _RuleOptimizer(OptimizerBase):
    """`slots` has each slot's first value, and `settings` the rule's scalars, both in its order.

    As in TensorFlow, a setting such as beta1 is the attribute `_beta1`, and programs read it.
    """

    def __init__(
        self,
        use_locking: bool,
        name: str,
        rule: str,
        slots: dict[str, float],
        settings: dict[str, Any],
        **attributes: Any,
    ) -> None:
        super().__init__(use_locking, name)
        self._rule, self._first_values, self._attributes = rule, slots, attributes
        self._slot_op_names: dict[str, str | None] = {}
        self._settings = list(settings)
        self._tensors: dict[str, Tensor] = {}
        vars(self).update({f"_{key}": value for key, value in settings.items()})

    def _create_slots(self, var_list: list[Variable]) -> None:
        for var in var_list:
            for name in self._first_values:
                if var not in self._slot_dict(name):
                    op_name = self._slot_op_names.get(name) or self._name
                    self._slots[name][var] = create_filled_slot(
                        var, op_name, self._first_values[name]
                    )

    def _prepare(self) -> None:
        for key in self._settings:
            setting = self._call_if_callable(getattr(self, f"_{key}"))
            self._tensors[key] = convert_to_tensor(setting, name=key)
            setattr(self, f"_{key}_tensor", self._tensors[key])

    def _state(self, var: Variable) -> list[Any]:
        return [var, *(self.get_slot(var, name) for name in self._first_values)]

    def _scalars(self, var: Variable) -> list[Any]:
        return [math.cast(x, var.dtype.base_dtype) for x in self._tensors.values()]

    def _apply(self, grad: Any, var: Variable) -> Any:
        inputs = [*self._state(var), *self._scalars(var)]
        return apply_rule(
            self._rule, inputs, grad, use_locking=self._use_locking, **self._attributes
        )

    _apply_dense = _apply_sparse = _apply


class GradientDescentOptimizer(Optimizer, _RuleOptimizer):
    def __init__(
        self, learning_rate: Any, use_locking: bool = False, name: str = "GradientDescent"
    ) -> None:
        super().__init__(use_locking, name, "GradientDescent", {}, {"learning_rate": learning_rate})

    def _apply_sparse_duplicate_indices(self, grad: IndexedSlices, var: Variable) -> Any:
        (rate,) = self._scalars(var)
        return state.scatter_sub(var, grad.indices, rate * grad.values, self._use_locking)


class ProximalGradientDescentOptimizer(Optimizer, _RuleOptimizer):
    def __init__(
        self,
        learning_rate: Any,
        l1_regularization_strength: Any = 0.0,
        l2_regularization_strength: Any = 0.0,
        use_locking: bool = False,
        name: str = "ProximalGradientDescent",
    ) -> None:
        settings = _regularized(
            learning_rate, l1_regularization_strength, l2_regularization_strength
        )
        super().__init__(use_locking, name, "ProximalGradientDescent", {}, settings)


def _regularized(learning_rate: Any, l1: Any, l2: Any) -> dict[str, Any]:
    return {
        "learning_rate": learning_rate,
        "l1_regularization_strength": l1,
        "l2_regularization_strength": l2,
    }


class MomentumOptimizer(Optimizer, _RuleOptimizer):
    def __init__(
        self,
        learning_rate: Any,
        momentum: Any,
        use_locking: bool = False,
        name: str = "Momentum",
        use_nesterov: bool = False,
    ) -> None:
        settings = {"learning_rate": learning_rate, "momentum": momentum}
        super().__init__(
            use_locking, name, "Momentum", {"momentum": 0}, settings, use_nesterov=use_nesterov
        )


class AdagradOptimizer(Optimizer, _RuleOptimizer):
    def __init__(
        self,
        learning_rate: Any,
        initial_accumulator_value: float = 0.1,
        use_locking: bool = False,
        name: str = "Adagrad",
    ) -> None:
        require_positive(True, initial_accumulator_value=initial_accumulator_value)
        slots = {"accumulator": initial_accumulator_value}
        super().__init__(use_locking, name, "Adagrad", slots, {"learning_rate": learning_rate})


class ProximalAdagradOptimizer(Optimizer, _RuleOptimizer):
    def __init__(
        self,
        learning_rate: Any,
        initial_accumulator_value: float = 0.1,
        l1_regularization_strength: Any = 0.0,
        l2_regularization_strength: Any = 0.0,
        use_locking: bool = False,
        name: str = "ProximalAdagrad",
    ) -> None:
        require_positive(True, initial_accumulator_value=initial_accumulator_value)
        slots = {"accumulator": initial_accumulator_value}
        settings = _regularized(
            learning_rate, l1_regularization_strength, l2_regularization_strength
        )
        super().__init__(use_locking, name, "ProximalAdagrad", slots, settings)


class AdagradDAOptimizer(Optimizer, _RuleOptimizer):
    def __init__(
        self,
        learning_rate: Any,
        global_step: Any,
        initial_gradient_squared_accumulator_value: float = 0.1,
        l1_regularization_strength: Any = 0.0,
        l2_regularization_strength: Any = 0.0,
        use_locking: bool = False,
        name: str = "AdagradDA",
    ) -> None:
        first = initial_gradient_squared_accumulator_value
        require_positive(True, initial_gradient_squared_accumulator_value=first)
        slots = {"gradient_accumulator": 0, "gradient_squared_accumulator": first}
        settings = _regularized(
            learning_rate, l1_regularization_strength, l2_regularization_strength
        )
        super().__init__(use_locking, name, "AdagradDA", slots, settings)
        self._global_step = global_step

    def _prepare(self) -> None:
        super()._prepare()
        self._steps = math.cast(self._global_step, dtypes.int64) + 1

    def _scalars(self, var: Variable) -> list[Any]:
        return [*super()._scalars(var), self._steps]


class AdadeltaOptimizer(Optimizer, _RuleOptimizer):
    def __init__(
        self,
        learning_rate: Any = 0.001,
        rho: Any = 0.95,
        epsilon: Any = 1e-8,
        use_locking: bool = False,
        name: str = "Adadelta",
    ) -> None:
        settings = {"lr": learning_rate, "rho": rho, "epsilon": epsilon}
        super().__init__(use_locking, name, "Adadelta", {"accum": 0, "accum_update": 0}, settings)


class RMSPropOptimizer(Optimizer, _RuleOptimizer):
    def __init__(
        self,
        learning_rate: Any,
        decay: Any = 0.9,
        momentum: Any = 0.0,
        epsilon: Any = 1e-10,
        use_locking: bool = False,
        centered: bool = False,
        name: str = "RMSProp",
    ) -> None:
        slots = {"rms": 1.0, **({"mg": 0} if centered else {}), "momentum": 0}
        settings = {
            "learning_rate": learning_rate,
            "decay": decay,
            "momentum": momentum,
            "epsilon": epsilon,
        }
        super().__init__(
            use_locking, name, "CenteredRMSProp" if centered else "RMSProp", slots, settings
        )

    def _state(self, var: Variable) -> list[Any]:
        """The rule takes the slots in another order than the one that numbers their names."""
        return [
            var,
            *(self.get_slot(var, x) for x in ("mg", "rms", "momentum") if x in self._slots),
        ]


class FtrlOptimizer(Optimizer, _RuleOptimizer):
    def __init__(
        self,
        learning_rate: Any,
        learning_rate_power: float = -0.5,
        initial_accumulator_value: float = 0.1,
        l1_regularization_strength: float = 0.0,
        l2_regularization_strength: float = 0.0,
        use_locking: bool = False,
        name: str = "Ftrl",
        accum_name: str | None = None,
        linear_name: str | None = None,
        l2_shrinkage_regularization_strength: float = 0.0,
    ) -> None:
        if learning_rate_power > 0:
            raise ValueError(
                f"learning_rate_power must not be positive, but is {learning_rate_power}"
            )
        strengths = {
            "l1_regularization_strength": l1_regularization_strength,
            "l2_regularization_strength": l2_regularization_strength,
        }
        if shrinkage := l2_shrinkage_regularization_strength:
            strengths["l2_shrinkage_regularization_strength"] = shrinkage
        require_positive(False, initial_accumulator_value=initial_accumulator_value, **strengths)
        slots = {"accum": initial_accumulator_value, "linear": 0}
        settings = {
            "learning_rate": learning_rate,
            **strengths,
            "learning_rate_power": learning_rate_power,
        }
        super().__init__(use_locking, name, "FtrlV2" if shrinkage else "Ftrl", slots, settings)
        self._slot_op_names = {"accum": accum_name, "linear": linear_name}


class AdamOptimizer(Optimizer, _RuleOptimizer):
    # The settings whose running powers correct the moments' bias.
    _powers: tuple[str, ...] = ("beta1", "beta2")

    def __init__(
        self,
        learning_rate: Any = 0.001,
        beta1: Any = 0.9,
        beta2: Any = 0.999,
        epsilon: Any = 1e-8,
        use_locking: bool = False,
        name: str = "Adam",
    ) -> None:
        settings = {"lr": learning_rate, "beta1": beta1, "beta2": beta2, "epsilon": epsilon}
        super().__init__(use_locking, name, "Adam", {"m": 0, "v": 0}, settings)

    def _create_slots(self, var_list: list[Variable]) -> None:
        for key in self._powers:
            first = self._call_if_callable(getattr(self, f"_{key}"))
            self._create_non_slot_variable(first, f"{key}_power", var_list[0])
        super()._create_slots(var_list)

    def _prepare(self) -> None:
        super()._prepare()
        self._lr_t, self._beta1_t, self._beta2_t, self._epsilon_t = self._tensors.values()

    def _get_beta_accumulators(self) -> list[Variable]:
        graph = get_default_graph()
        return [self._get_non_slot_variable(f"{x}_power", graph) for x in self._powers]

    def _scalars(self, var: Variable) -> list[Any]:
        powers = [math.cast(x, var.dtype.base_dtype) for x in self._get_beta_accumulators()]
        return powers + super()._scalars(var)

    def _apply_sparse_duplicate_indices(self, grad: IndexedSlices, var: Variable) -> Any:
        if type(self)._apply_sparse is AdamOptimizer._apply_sparse:  # It sums repeats by itself.
            return self._apply_sparse(grad, var)
        return super()._apply_sparse_duplicate_indices(grad, var)

    def _apply_sparse(self, grad: IndexedSlices, var: Variable) -> Any:
        """Rows without a gradient still decay and move, which is the dense rule."""
        indices = arrays.expand_dims(math.cast(grad.indices, dtypes.int64), 1)
        dense = arrays.scatter_nd(indices, grad.values, arrays.shape(var, out_type=dtypes.int64))
        return self._apply_dense(dense, var)

    def _finish(self, update_ops: list[Any], name_scope: str) -> Any:
        pairs = zip(
            self._get_beta_accumulators(), map(self._tensors.get, self._powers), strict=True
        )
        with control_dependencies(update_ops), colocate_with(self._get_beta_accumulators()[0]):
            decays = [power.assign(power * beta, self._use_locking) for power, beta in pairs]
        return super()._finish(update_ops + decays, name_scope)
