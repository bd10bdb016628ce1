"""`tf.keras.optimizers.schedules`: the decays of `tf.train`, as objects with configs."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any, ClassVar, Self

from graphc.tf.keras.engine.options import REQUIRED, bind, signature_of
from graphc.tf.keras.serialization import Catalog
from graphc.tf.train import schedules


class LearningRateSchedule:
    def __call__(self, step: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} does not define __call__")

    def get_config(self) -> dict[str, Any]:
        raise NotImplementedError(f"{type(self).__name__} does not define get_config")

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(**config)


class _OfFunction(LearningRateSchedule):
    _function: ClassVar[Callable[..., Any]]
    _options: ClassVar[dict[str, Any]]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        given = bind(type(self).__name__, signature_of(self._options), args, kwargs)
        vars(self).update(self._options | given)

    def get_config(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in self._options}

    def __call__(self, step: Any) -> Any:
        values = [getattr(self, key) for key in self._options]
        values.insert(int("initial_learning_rate" in self._options), step)
        return type(self)._function(*values)


def _class(name: str, function: Callable[..., Any]) -> Any:
    parameters = inspect.signature(function).parameters
    options = {"initial_learning_rate": REQUIRED} if "learning_rate" in parameters else {}
    options |= {x.name: x.default for x in list(parameters.values())[len(options) + 1 :]}
    return type(
        name, (_OfFunction,), {"__module__": __name__, "_function": function, "_options": options}
    )


CosineDecay = _class("CosineDecay", schedules.cosine_decay)
CosineDecayRestarts = _class("CosineDecayRestarts", schedules.cosine_decay_restarts)
ExponentialDecay = _class("ExponentialDecay", schedules.exponential_decay)
InverseTimeDecay = _class("InverseTimeDecay", schedules.inverse_time_decay)
LinearCosineDecay = _class("LinearCosineDecay", schedules.linear_cosine_decay)
NoisyLinearCosineDecay = _class("NoisyLinearCosineDecay", schedules.noisy_linear_cosine_decay)
PiecewiseConstantDecay = _class("PiecewiseConstantDecay", schedules.piecewise_constant)
PolynomialDecay = _class("PolynomialDecay", schedules.polynomial_decay)

_, serialize, deserialize = Catalog.of_definitions("decay", globals()).functions()
