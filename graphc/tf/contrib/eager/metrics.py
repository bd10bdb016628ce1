"""`tfe.metrics`: objects that are called with each batch, and then asked for a result."""

from __future__ import annotations

from typing import Any

from graphc.graph import dtypes, structure
from graphc.graph.graph import control_dependencies, name_scope
from graphc.graph.shapes import TensorShape
from graphc.graph.tensor import any_symbolic
from graphc.graph.variable import Variable
from graphc.tf import arrays, basic, initializers, math
from graphc.tf.contrib import summary
from graphc.tf.math.arguments import alike
from graphc.tf.train.object_graphs import Trackable
from graphc.tf.variables.named import initial_value


def _after(updates: list[Any], given: Any) -> Any:
    """A metric hands back its arguments. In a graph, running them updates it."""
    if not any_symbolic(updates):
        return given
    with control_dependencies(updates):
        return tuple(map(basic.identity, given)) if type(given) is tuple else basic.identity(given)


class Metric(Trackable):
    """A subclass makes its variables in `build`, updates them in `call`, and defines `result`."""

    def __init__(self, name: str | None = None, use_global_variables: bool = False) -> None:
        self.name = name or type(self).__name__
        self._collections = ["variables" if use_global_variables else "local_variables"]
        self._first_values: dict[Variable, Any] = {}
        self._is_built = False

    @property
    def variables(self) -> list[Variable]:
        return list(self._first_values)

    def add_variable(
        self, name: str, shape: Any = None, dtype: Any = None, initializer: Any = None
    ) -> Variable:
        first = initial_value(name, TensorShape(shape), dtype or dtypes.float32, initializer)
        variable = Variable(first, False, self._collections, name=name, dtype=dtype)
        self._first_values[variable] = variable.initial_value
        return variable

    def init_variables(self) -> Any:
        return basic.group([x.assign(first) for x, first in self._first_values.items()])

    def build(self, *args: Any, **kwargs: Any) -> None:
        raise NotImplementedError(f"{type(self).__name__} must define build()")

    def call(self, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} must define call()")

    def result(self) -> Any:
        raise NotImplementedError(f"{type(self).__name__} must define result()")

    def value(self) -> Any:
        return self.result()

    def _ensure_built(self, *args: Any, **kwargs: Any) -> None:
        if not self._is_built:
            with name_scope(self.name):
                self.build(*args, **kwargs)
            self._is_built = True

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        self._ensure_built(*args, **kwargs)
        return self.call(*args, **kwargs)


class Mean(Metric):
    def __init__(
        self,
        name: str | None = None,
        dtype: Any = dtypes.float64,
        use_global_variables: bool = False,
    ) -> None:
        super().__init__(name, use_global_variables)
        self.dtype = dtype

    def build(self, *args: Any, **kwargs: Any) -> None:
        self.numer, self.denom = (
            self.add_variable(name, (), self.dtype, initializers.Zeros)
            for name in ("numer", "denom")
        )

    def call(self, values: Any, weights: Any = None) -> Any:
        given, wide = (
            values if weights is None else (values, weights),
            math.cast(values, self.dtype),
        )
        factors = arrays.ones_like(wide) if weights is None else math.cast(weights, self.dtype)
        updates = [
            self.numer.assign_add(math.reduce_sum(wide * factors)),
            self.denom.assign_add(math.reduce_sum(factors)),
        ]
        return _after(updates, given)

    def result(self, write_summary: bool = True) -> Any:
        self._ensure_built()
        mean = self.numer / self.denom
        if not write_summary:
            return mean
        return _after([summary.scalar(self.name, mean)], mean)


class Accuracy(Mean):
    def __init__(self, name: str | None = None, dtype: Any = dtypes.float64) -> None:
        super().__init__(name, dtype)

    def _compared(self, labels: Any, predictions: Any) -> tuple[Any, Any]:
        return labels, predictions

    def call(self, labels: Any, predictions: Any, weights: Any = None) -> Any:  # type: ignore[override]
        wanted, found = alike(**dict(zip("xy", self._compared(labels, predictions), strict=True)))
        if not wanted.shape.is_compatible_with(found.shape):
            raise ValueError(f"The labels have the shape {wanted.shape}, not {found.shape}")
        matches = super().call(math.equal(wanted, found), weights)
        given = (labels, predictions) if weights is None else (labels, predictions, weights)
        return _after(structure.as_list(matches), given)


class CategoricalAccuracy(Accuracy):
    """Labels are one-hot, and predictions are scores."""

    def _compared(self, labels: Any, predictions: Any) -> tuple[Any, Any]:
        return math.argmax(labels, -1), math.argmax(predictions, -1)


class SparseAccuracy(Accuracy):
    """Labels are the numbers of classes, and predictions are scores."""

    def _compared(self, labels: Any, predictions: Any) -> tuple[Any, Any]:
        return math.cast(labels, dtypes.int64), math.argmax(predictions, -1)
