"""Keras's optimisers. They use the update rules of `tf.train` where the formula is the same."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any, ClassVar

from graphc.graph.conversion import convert_to_tensor
from graphc.graph.indexed_slices import IndexedSlices
from graphc.graph.tensor import Tensor
from graphc.graph.variable import Variable
from graphc.tf import arrays, basic, initializers, math
from graphc.tf.keras import backend as K
from graphc.tf.keras.engine.options import bind, signature_of
from graphc.tf.keras.optimizers.base import Optimizer
from graphc.tf.keras.optimizers.schedules import LearningRateSchedule
from graphc.tf.train.optimizers import apply_rule, require_positive
from graphc.tf.variables import state

# Options that are no variables, since they choose the formula or are used once.
_FIXED = "amsgrad centered epsilon initial_accumulator_value nesterov"
_FIXED += " l2_shrinkage_regularization_strength"
_MOMENTS = {"learning_rate": 0.001, "beta_1": 0.9, "beta_2": 0.999, "epsilon": 1e-7}


def _rewrite(variables: Sequence[Variable], grad: Any, formula: Callable[..., Any]) -> Any:
    """`formula` gives their new values from the gradient and the old ones: all rows, or a few."""
    if not isinstance(grad, IndexedSlices):
        values = formula(grad, *map(convert_to_tensor, variables))
        return basic.group(list(map(state.assign, variables, values)))
    values = formula(grad.values, *(arrays.gather(x, grad.indices) for x in variables))
    pairs = zip(variables, values, strict=True)
    return basic.group([state.scatter_update(x, grad.indices, rows) for x, rows in pairs])


class _Standard(Optimizer):
    """`_options` has the constructor's arguments, and `_step` takes them in the variable's type."""

    _options: ClassVar[dict[str, Any]]
    _slot_names: Sequence[str] = ()

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        common = {x: kwargs.pop(x) for x in ("clipnorm", "clipvalue", "decay") if x in kwargs}
        rate = {"learning_rate": kwargs.pop("lr")} if "lr" in kwargs else {}
        defaults = {**self._options, "name": self._options.get("name", type(self).__name__)}
        options = defaults | bind(type(self).__name__, signature_of(defaults), args, kwargs) | rate
        super().__init__(options.pop("name"), **common)
        for key, value in {**options, "decay": self._initial_decay}.items():
            if key in _FIXED.split():
                setattr(self, key, value or K.epsilon() if key == "epsilon" else value)
            else:
                self._set_hyper(key, value)
        momentum = options.get("momentum", 0)
        if isinstance(momentum, int | float) and not 0 <= momentum <= 1:
            raise ValueError(f"`momentum` must be between 0 and 1, but is {momentum}")
        self._has_momentum = momentum != 0
        require_positive(
            False, initial_accumulator_value=options.get("initial_accumulator_value", 0)
        )

    def _create_slots(self, var_list: list[Variable]) -> None:
        for name in self._slot_names:
            first = self.initial_accumulator_value if name == "accumulator" else 0
            for var in var_list:
                self.add_slot(var, name, initializers.Constant(first) if first else "zeros")

    def _prepare(self) -> None:
        self._settings: dict[Any, SimpleNamespace] = {}

    def _settings_for(self, dtype: Any) -> SimpleNamespace:
        others = [key for key in self._hyper if key != "learning_rate"]
        return SimpleNamespace(
            rate=self._decayed_lr(dtype),
            step=math.cast(self.iterations + 1, dtype),
            **{key: self._get_hyper(key, dtype) for key in others},
        )

    def _apply_dense(self, grad: Any, var: Variable) -> Any:
        if (dtype := var.dtype.base_dtype) not in self._settings:
            self._settings[dtype] = self._settings_for(dtype)
        slots = [self.get_slot(var, name) for name in self._slot_names]
        return self._step([var, *slots], grad, self._settings[dtype])

    _apply_sparse = _apply_dense

    def _step(self, variables: list[Variable], grad: Any, s: SimpleNamespace) -> Any:
        raise NotImplementedError

    def get_config(self) -> dict[str, Any]:
        hypers = {key: self._serialize_hyperparameter(key) for key in self._hyper}
        fixed = {key: getattr(self, key) for key in self._options if key in _FIXED.split()}
        return {**super().get_config(), **hypers, **fixed}


class _MovesAllRows(_Standard):
    """The slots of rows without a gradient decay too."""

    def _apply_sparse_duplicate_indices(self, grad: IndexedSlices, var: Variable) -> Any:
        return self._apply_dense(convert_to_tensor(grad), var)


class SGD(_Standard):
    _options = {"learning_rate": 0.01, "momentum": 0.0, "nesterov": False}
    _slot_names = property(lambda self: ["momentum"] * self._has_momentum)

    def _apply_sparse_duplicate_indices(self, grad: IndexedSlices, var: Variable) -> Any:
        if self._has_momentum:
            return super()._apply_sparse_duplicate_indices(grad, var)
        return state.scatter_sub(var, grad.indices, self._decayed_lr(grad.dtype) * grad.values)

    def _step(self, variables: list[Variable], grad: Any, s: SimpleNamespace) -> Any:
        def formula(grad: Tensor, var: Tensor, velocity: Tensor) -> list[Tensor]:
            velocity = velocity * s.momentum - s.rate * grad
            move = velocity * s.momentum - s.rate * grad if self.nesterov else velocity
            return [var + move, velocity]

        if self._has_momentum:
            return _rewrite(variables, grad, formula)
        return apply_rule("GradientDescent", [*variables, s.rate], grad)


class RMSprop(_Standard):
    _options = {
        "learning_rate": 0.001,
        "rho": 0.9,
        "momentum": 0.0,
        "epsilon": 1e-7,
        "centered": False,
    }
    _slot_names = property(
        lambda self: ["rms", *["momentum"] * self._has_momentum, *["mg"] * self.centered]
    )

    def _step(self, variables: list[Variable], grad: Any, s: SimpleNamespace) -> Any:
        def formula(grad: Tensor, var: Tensor, square: Tensor, *means: Tensor) -> list[Tensor]:
            square = s.rho * square + (1 - s.rho) * grad * grad
            means = tuple(s.rho * mean + (1 - s.rho) * grad for mean in means)
            spread = square - means[0] * means[0] if means else square
            return [var - s.rate * grad / (math.sqrt(spread) + self.epsilon), square, *means]

        if not self._has_momentum:
            return _rewrite(variables, convert_to_tensor(grad), formula)
        var, square, velocity, *mean = variables
        inputs = [var, *mean, square, velocity, s.rate, s.rho, s.momentum, self.epsilon]
        return apply_rule("CenteredRMSProp" if mean else "RMSProp", inputs, grad)


class Adagrad(_Standard):
    _options = {"learning_rate": 0.001, "initial_accumulator_value": 0.1, "epsilon": 1e-7}
    _slot_names = ("accumulator",)

    def _step(self, variables: list[Variable], grad: Any, s: SimpleNamespace) -> Any:
        return apply_rule("AdagradV2", [*variables, s.rate, self.epsilon], grad)


class Adadelta(_Standard):
    _options = {"learning_rate": 0.001, "rho": 0.95, "epsilon": 1e-7}
    _slot_names = ("accum_grad", "accum_var")

    def _step(self, variables: list[Variable], grad: Any, s: SimpleNamespace) -> Any:
        return apply_rule("Adadelta", [*variables, s.rate, s.rho, self.epsilon], grad)


class Ftrl(_Standard):
    _options = {
        "learning_rate": 0.001,
        "learning_rate_power": -0.5,
        "initial_accumulator_value": 0.1,
        "l1_regularization_strength": 0.0,
        "l2_regularization_strength": 0.0,
        "name": "Ftrl",
        "l2_shrinkage_regularization_strength": 0.0,
    }
    _slot_names = ("accumulator", "linear")

    def _create_slots(self, var_list: list[Variable]) -> None:
        for var in var_list:  # Its weights are ordered by variable.
            super()._create_slots([var])

    def _step(self, variables: list[Variable], grad: Any, s: SimpleNamespace) -> Any:
        strengths = s.l1_regularization_strength, s.l2_regularization_strength
        shrinkage = self.l2_shrinkage_regularization_strength
        inputs = [*variables, s.rate, *strengths, shrinkage, s.learning_rate_power]
        return apply_rule("FtrlV2", inputs, grad)


def _moments(grad: Tensor, m: Any, v: Any, s: SimpleNamespace) -> tuple[Tensor, Tensor]:
    return m + (grad - m) * (1 - s.beta_1), v + (grad * grad - v) * (1 - s.beta_2)


class Adam(_MovesAllRows):
    _options = {**_MOMENTS, "amsgrad": False}
    _slot_names = property(lambda self: ["m", "v", *["vhat"] * self.amsgrad])

    def _step(self, variables: list[Variable], grad: Any, s: SimpleNamespace) -> Any:
        powers = s.beta_1**s.step, s.beta_2**s.step

        def formula(grad: Tensor, var: Tensor, m: Tensor, v: Tensor, most: Tensor) -> list[Tensor]:
            m, v = _moments(grad, m, v, s)
            most = math.maximum(most, v)
            rate = s.rate * math.sqrt(1 - powers[1]) / (1 - powers[0])
            return [var - rate * m / (math.sqrt(most) + self.epsilon), m, v, most]

        if self.amsgrad:
            return _rewrite(variables, grad, formula)
        inputs = [*variables, *powers, s.rate, s.beta_1, s.beta_2, self.epsilon]
        return apply_rule("Adam", inputs, grad)


class Adamax(_Standard):
    _options = _MOMENTS
    _slot_names = ("m", "v")

    def _step(self, variables: list[Variable], grad: Any, s: SimpleNamespace) -> Any:
        def formula(grad: Tensor, var: Tensor, m: Tensor, v: Tensor) -> list[Tensor]:
            m, v = _moments(grad, m, v, s)[0], math.maximum(s.beta_2 * v, math.abs(grad))
            return [var - s.rate / (1 - s.beta_1**s.step) * m / (v + self.epsilon), m, v]

        return _rewrite(variables, grad, formula)


class Nadam(_Standard):
    """Its `decay` is that of the momentum's schedule."""

    _options = _MOMENTS
    _slot_names = ("m", "v")

    def __init__(self, *args: Any, schedule_decay: float = 0.004, **kwargs: Any) -> None:
        super().__init__(*args, **{"decay": schedule_decay, **kwargs})
        if isinstance(self._hyper["learning_rate"], LearningRateSchedule):
            raise ValueError("Nadam does not take a schedule as its learning rate.")

    def _create_slots(self, var_list: list[Variable]) -> None:
        if not self._weights:
            self._weights.append(
                self.add_weight("momentum_cache", [], var_list[0].dtype.base_dtype, "ones")
            )
        super()._create_slots(var_list)

    def _settings_for(self, dtype: Any) -> SimpleNamespace:
        s = super()._settings_for(dtype)
        s.rate = self._get_hyper("learning_rate", dtype)
        s.now, s.next = (s.beta_1 * (1 - 0.96 ** (s.decay * t) / 2) for t in (s.step, s.step + 1))
        s.product = math.cast(self._weights[0], dtype) * s.now
        return s

    def _step(self, variables: list[Variable], grad: Any, s: SimpleNamespace) -> Any:
        var, *slots = variables
        m, v = moments = _moments(convert_to_tensor(grad), slots[0], slots[1], s)
        if isinstance(grad, IndexedSlices):  # All moments decay, but only these rows move.
            m, v = (arrays.gather(x, grad.indices) for x in moments)

        def formula(grad: Tensor, var: Tensor) -> list[Tensor]:
            ahead = (1 - s.now) * grad / (1 - s.product) + s.next * m / (1 - s.product * s.next)
            return [var - s.rate * ahead / (math.sqrt(v / (1 - s.beta_2**s.step)) + self.epsilon)]

        return basic.group(_rewrite([var], grad, formula), *map(state.assign, slots, moments))

    def _finish(self, update_ops: list[Any], name_scope: str) -> Any:
        cache, s = self._weights[0], next(iter(self._settings.values()))
        update = cache.assign(math.cast(s.product, cache.dtype.base_dtype))
        return super()._finish([*update_ops, update], name_scope)
