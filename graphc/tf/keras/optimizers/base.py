"""What Keras adds to an optimiser: settings in variables, a count of steps, and a config."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np

from graphc.graph import dtypes, structure
from graphc.graph.graph import get_default_graph, init_scope, name_scope
from graphc.graph.tensor import Operation, Tensor
from graphc.graph.variable import Variable
from graphc.tf import math, replicas
from graphc.tf.keras import initializers
from graphc.tf.keras.backend import sessions
from graphc.tf.keras.optimizers import schedules
from graphc.tf.train import optimizer as train
from graphc.tf.variables.derivatives import gradients


class Optimizer(train.Optimizer):
    """A subclass defines `_create_slots`, `_resource_apply_dense` and `_resource_apply_sparse`."""

    def __init__(
        self,
        name: str,
        *,
        clipnorm: float | None = None,
        clipvalue: float | None = None,
        lr: Any = None,
        decay: float = 0.0,
    ) -> None:
        vars(self)["_hyper"] = {}
        super().__init__(False, name)
        for key, value in {"clipnorm": clipnorm, "clipvalue": clipvalue, "decay": decay}.items():
            if value is not None and value < 0:
                raise ValueError(f"Expected {key} >= 0, received: {value}")
        self.clipnorm, self.clipvalue, self._initial_decay = clipnorm, clipvalue, decay
        self._iterations: Variable | None = None
        self._weights: list[Variable] = []

    def _new_variable(self, name: str, shape: Any, dtype: Any, initializer: Any) -> Variable:
        with init_scope(), name_scope(f"{self._name}/"):
            first = initializers.get(initializer)(shape, dtype=dtype)
            variable = Variable(first, trainable=False, name=name, use_resource=True)
        sessions.track_variable(variable)
        return variable

    def add_weight(
        self, name: str, shape: Any, dtype: Any = None, initializer: Any = "zeros"
    ) -> Variable:
        """A variable that checkpoints hold under `name`."""
        made = self._new_variable(name, shape, dtypes.as_dtype(dtype or "float32"), initializer)
        self._non_slot_dict[name, get_default_graph()] = made
        return made

    def add_slot(self, var: Variable, slot_name: str, initializer: Any = "zeros") -> Variable:
        def make() -> Variable:
            name = f"{var.op.name}/{slot_name}"
            self._weights.append(
                self._new_variable(name, var.shape, var.dtype.base_dtype, initializer)
            )
            return self._weights[-1]

        return self._slot(var, slot_name, make)

    @property
    def iterations(self) -> Variable:
        if self._iterations is None:
            self._iterations = self.add_weight("iter", [], dtypes.int64)
        return self._iterations

    @iterations.setter
    def iterations(self, variable: Variable) -> None:
        if self._iterations is not None:
            raise RuntimeError("Cannot set `iterations` after the optimizer has made its own.")
        self._iterations = variable

    def _set_hyper(self, name: str, value: Any) -> None:
        if isinstance(self._hyper.get(name), Variable) and np.isscalar(value):
            sessions.set_value(self._hyper[name], value)
        else:
            self._hyper[name] = value

    def _get_hyper(self, name: str, dtype: Any = None) -> Any:
        """A number becomes a variable on first use, so that it can change between steps."""
        for key, x in self._hyper.items():
            if np.isscalar(x):
                self._hyper[key] = self.add_weight(key, [], None, initializers.Constant(x))
        if isinstance(value := self._hyper[name], schedules.LearningRateSchedule):
            return value
        value = self._call_if_callable(value)
        return math.cast(value, dtype) if dtype else value

    def __getattr__(self, name: str) -> Any:
        key = "learning_rate" if name == "lr" else name
        if key not in vars(self).get("_hyper", ()):
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        return self._get_hyper(key)

    def __setattr__(self, name: str, value: Any) -> None:
        if (key := "learning_rate" if name == "lr" else name) in vars(self).get("_hyper", ()):
            self._set_hyper(key, value)
        else:
            super().__setattr__(name, value)

    def _decayed_lr(self, var_dtype: Any) -> Tensor:
        rate = self._get_hyper("learning_rate", var_dtype)
        step = math.cast(self.iterations, var_dtype)
        if isinstance(rate, schedules.LearningRateSchedule):
            rate = math.cast(rate(step), var_dtype)
        if self._initial_decay > 0:
            rate /= 1 + self._get_hyper("decay", var_dtype) * step
        return rate

    def _clipped(self, grad: Any) -> Any:
        if grad is not None and self.clipnorm is not None:
            grad = math.clip_by_norm(grad, self.clipnorm)
        if grad is not None and self.clipvalue is not None:
            grad = math.clip_by_value(grad, -self.clipvalue, self.clipvalue)
        return grad

    def get_gradients(self, loss: Any, params: Any) -> list[Any]:
        params = structure.flatten(params)
        found = gradients(loss, params)
        for grad, param in zip(found, params, strict=True):
            if grad is None:
                raise ValueError(
                    f"Variable {param.name} has `None` for gradient: the loss does not depend on "
                    "it, or only through ops such as argmax and round."
                )
        return list(map(self._clipped, replicas.current().combine(found)))

    def get_updates(self, loss: Any, params: Any) -> list[Operation]:
        pairs = list(zip(self.get_gradients(loss, params), params, strict=True))
        with replicas.Replicas().scope():  # They have been combined, since clipping comes after.
            return [self.apply_gradients(pairs)]

    def minimize(  # type: ignore[override]
        self, loss: Any, var_list: Any, grad_loss: Any = None, name: str | None = None
    ) -> Operation:
        pairs = self.compute_gradients(loss, var_list, grad_loss=grad_loss)
        return self.apply_gradients([(self._clipped(grad), x) for grad, x in pairs], name)

    def apply_gradients(  # type: ignore[override]
        self, grads_and_vars: Iterable[tuple[Any, Variable]], name: str | None = None
    ) -> Operation:
        return super().apply_gradients(grads_and_vars, self.iterations, name)

    @property
    def weights(self) -> list[Variable]:
        return ([] if self._iterations is None else [self._iterations]) + self._weights

    def variables(self) -> list[Variable]:
        return self.weights

    def get_weights(self) -> list[Any]:
        return sessions.batch_get_value(self.weights)

    def set_weights(self, weights: Sequence[Any]) -> None:
        own, given = [x.shape.sizes for x in self.weights], list(map(np.shape, weights))
        if own != given:
            raise ValueError(f"Optimizer {self._name} has weights of shapes {own}, not {given}.")
        sessions.batch_set_value(zip(self.weights, weights, strict=True))

    def _serialize_hyperparameter(self, name: str) -> Any:
        if isinstance(value := self._hyper[name], schedules.LearningRateSchedule):
            return schedules.serialize(value)
        return sessions.get_value(self._call_if_callable(value))

    def get_config(self) -> dict[str, Any]:
        clips = {"clipnorm": self.clipnorm, "clipvalue": self.clipvalue}
        return {"name": self._name, **{key: x for key, x in clips.items() if x is not None}}

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> Self:
        config = {"learning_rate" if key == "lr" else key: x for key, x in config.items()}
        if isinstance(rate := config.get("learning_rate"), dict):
            config["learning_rate"] = schedules.deserialize(rate, custom_objects)
        return cls(**config)
