"""Metrics that accumulate over batches, and those of them that are sums and means."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from graphc.graph.conversion import convert_to_tensor
from graphc.graph.graph import control_dependencies, graph_of, name_scope
from graphc.graph.tensor import Tensor, any_symbolic
from graphc.graph.variable import Variable
from graphc.tf import arrays, basic, math
from graphc.tf.keras import backend as K
from graphc.tf.keras import losses
from graphc.tf.keras.engine.layer import Layer
from graphc.tf.keras.engine.options import bind, signature_of
from graphc.tf.keras.metrics import functions
from graphc.tf.weighting import match_ranks


class Metric(Layer):
    """A subclass makes its state with `add_weight`, and defines `update_state` and `result`."""

    def __init__(self, name: str | None = None, dtype: Any = None, **kwargs: Any) -> None:
        super().__init__(name=name, dtype=dtype or K.floatx(), **kwargs)
        self.built = True

    def add_weight(self, name: Any = None, shape: Any = (), **options: Any) -> Variable:  # type: ignore[override]
        options = {"initializer": "zeros", "trainable": False, "collections": [], **options}
        return super().add_weight(name, shape, **options)

    def update_state(self, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} does not define update_state")

    def result(self) -> Any:
        raise NotImplementedError(f"{type(self).__name__} does not define result")

    def reset_states(self) -> None:
        K.batch_set_value((x, np.zeros(x.shape.as_list())) for x in self.weights)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """The result after this update, whether or not `update_state` returns its ops."""
        graph = graph_of(self.weights)
        is_eager = graph.is_eager and not any_symbolic(args)
        with name_scope(self.name), contextlib.nullcontext() if is_eager else graph.symbolically():
            before = graph.version
            self.update_state(*args, **kwargs)
            made = [] if is_eager else [op for op in graph.get_operations() if op.position > before]
            writes = [op for op in made if op.writes and op.subgraph is graph.scopes.subgraph]
            with control_dependencies(writes):
                result = basic.identity(self.result())
        vars(result)["_metric_obj"] = self
        return result

    def get_config(self) -> dict[str, Any]:
        return {"name": self.name, "dtype": self.dtype}


def weights_for(sample_weight: Any, values: Tensor) -> Tensor:
    """One for each value."""
    weights = losses.aligned(1 if sample_weight is None else sample_weight, values)
    return arrays.broadcast_to(weights, arrays.shape(values))


class Sum(Metric):
    def __init__(self, name: str | None = "sum", dtype: Any = None) -> None:
        super().__init__(name, dtype)
        self.total = self.add_weight("total")

    def update_state(self, values: Any, sample_weight: Any = None) -> Any:
        values = math.cast(values, self.dtype)
        return self.total.assign_add(K.sum(values * weights_for(sample_weight, values))).op

    def result(self) -> Tensor:
        return basic.identity(self.total)


class Mean(Metric):
    def __init__(self, name: str | None = "mean", dtype: Any = None) -> None:
        super().__init__(name, dtype)
        self.total, self.count = self.add_weight("total"), self.add_weight("count")

    def update_state(self, values: Any, sample_weight: Any = None) -> Any:
        values = math.cast(values, self.dtype)
        if values.shape.rank == 0 and sample_weight is not None:  # It stands for every example.
            values = arrays.fill(arrays.shape(sample_weight), values)
        weights = weights_for(sample_weight, values)
        return basic.group(
            self.total.assign_add(K.sum(values * weights)), self.count.assign_add(K.sum(weights))
        )

    def result(self) -> Tensor:
        return math.div_no_nan(self.total, self.count)


def same_rank(y_true: Any, y_pred: Any, dtype: Any) -> tuple[Tensor, Tensor]:
    y_true, y_pred = (math.cast(x, dtype) for x in (y_true, y_pred))
    return match_ranks(y_true, y_pred), match_ranks(y_pred, y_true)


class MeanMetricWrapper(Mean):
    def __init__(self, fn: Callable[..., Any], name: Any = None, dtype: Any = None, **kwargs: Any):
        super().__init__(name, dtype)
        self._fn, self._fn_kwargs = fn, kwargs

    def update_state(self, y_true: Any, y_pred: Any, sample_weight: Any = None) -> Any:  # type: ignore[override]
        values = self._fn(*same_rank(y_true, y_pred, self.dtype), **self._fn_kwargs)
        return super().update_state(values, sample_weight)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), **self._fn_kwargs}


class RootMeanSquaredError(Mean):
    def __init__(self, name: str | None = "root_mean_squared_error", dtype: Any = None) -> None:
        super().__init__(name, dtype)

    def update_state(self, y_true: Any, y_pred: Any, sample_weight: Any = None) -> Any:  # type: ignore[override]
        squares = math.squared_difference(*same_rank(y_true, y_pred, self.dtype))
        return super().update_state(squares, sample_weight)

    def result(self) -> Tensor:
        return math.sqrt(super().result())


class MeanRelativeError(Mean):
    def __init__(self, normalizer: Any, name: str | None = None, dtype: Any = None) -> None:
        super().__init__(name, dtype)
        self.normalizer = normalizer

    def update_state(self, y_true: Any, y_pred: Any, sample_weight: Any = None) -> Any:  # type: ignore[override]
        y_true, y_pred = same_rank(y_true, y_pred, self.dtype)
        scale = match_ranks(math.cast(self.normalizer, self.dtype), y_pred, expand=True)
        return super().update_state(
            math.div_no_nan(math.abs(y_true - y_pred), scale), sample_weight
        )

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "normalizer": K.get_value(self.normalizer)}


class MeanTensor(Metric):
    """The mean of each element. The first values give its shape."""

    def __init__(self, name: str | None = "mean_tensor", dtype: Any = None) -> None:
        super().__init__(name, dtype)

    def update_state(self, values: Any, sample_weight: Any = None) -> Any:
        values = math.cast(convert_to_tensor(values), self.dtype)
        if not self.weights:
            self.total, self.count = (self.add_weight(x, values.shape) for x in ("total", "count"))
        weights = weights_for(sample_weight, values)
        return basic.group(self.total.assign_add(values * weights), self.count.assign_add(weights))

    def result(self) -> Tensor:
        if not self.weights:
            raise ValueError(f"{self.name} has no result before its first update.")
        return math.div_no_nan(self.total, self.count)


class _OfFunction(MeanMetricWrapper):
    _function: ClassVar[Callable[..., Any]]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        function = type(self)._function
        own, common = losses.options_of(function), {"name": function.__name__, "dtype": None}
        options = {**own, **common} if "k" in own else {**common, **own}
        given = bind(type(self).__name__, signature_of(options), args, kwargs)
        super().__init__(function, **options | given)


def _class(name: str, function: Callable[..., Any]) -> Any:
    return type(name, (_OfFunction,), {"__module__": __name__, "_function": function})


Accuracy = _class("Accuracy", functions.accuracy)
BinaryAccuracy = _class("BinaryAccuracy", functions.binary_accuracy)
BinaryCrossentropy = _class("BinaryCrossentropy", losses.binary_crossentropy)
CategoricalAccuracy = _class("CategoricalAccuracy", functions.categorical_accuracy)
CategoricalCrossentropy = _class("CategoricalCrossentropy", losses.categorical_crossentropy)
CategoricalHinge = _class("CategoricalHinge", losses.categorical_hinge)
CosineSimilarity = _class("CosineSimilarity", losses.cosine_similarity)
Hinge = _class("Hinge", losses.hinge)
KLDivergence = _class("KLDivergence", losses.kld)
LogCoshError = _class("LogCoshError", losses.logcosh)
MeanAbsoluteError = _class("MeanAbsoluteError", losses.mae)
MeanAbsolutePercentageError = _class("MeanAbsolutePercentageError", losses.mape)
MeanSquaredError = _class("MeanSquaredError", losses.mse)
MeanSquaredLogarithmicError = _class("MeanSquaredLogarithmicError", losses.msle)
Poisson = _class("Poisson", losses.poisson)
SparseCategoricalAccuracy = _class(
    "SparseCategoricalAccuracy", functions.sparse_categorical_accuracy
)
SparseCategoricalCrossentropy = _class(
    "SparseCategoricalCrossentropy", losses.sparse_categorical_crossentropy
)
SparseTopKCategoricalAccuracy = _class(
    "SparseTopKCategoricalAccuracy", functions.sparse_top_k_categorical_accuracy
)
SquaredHinge = _class("SquaredHinge", losses.squared_hinge)
TopKCategoricalAccuracy = _class("TopKCategoricalAccuracy", functions.top_k_categorical_accuracy)
