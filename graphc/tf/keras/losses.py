"""`tf.keras.losses`: functions that give a loss for each example, and classes that reduce them."""

from __future__ import annotations

import inspect
import math as numbers
from collections.abc import Callable
from typing import Any, ClassVar, Self

from graphc.graph.conversion import convert_to_tensor
from graphc.graph.graph import name_scope
from graphc.graph.tensor import Tensor
from graphc.tf import arrays, math, nn
from graphc.tf.keras import backend as K
from graphc.tf.keras.backend.settings import one_of
from graphc.tf.keras.engine.options import bind, signature_of
from graphc.tf.keras.serialization import Catalog
from graphc.tf.weighting import match_ranks


def paired(y_true: Any, y_pred: Any) -> tuple[Tensor, Tensor]:
    """As tensors of the prediction's type."""
    y_pred = convert_to_tensor(y_pred)
    return math.cast(y_true, y_pred.dtype.base_dtype), y_pred


def _error(y_true: Any, y_pred: Any) -> Tensor:
    y_true, y_pred = paired(y_true, y_pred)
    return y_pred - y_true


def mean_squared_error(y_true: Any, y_pred: Any) -> Tensor:
    return K.mean(math.square(_error(y_true, y_pred)), -1)


def mean_absolute_error(y_true: Any, y_pred: Any) -> Tensor:
    return K.mean(math.abs(_error(y_true, y_pred)), -1)


def mean_absolute_percentage_error(y_true: Any, y_pred: Any) -> Tensor:
    y_true, y_pred = paired(y_true, y_pred)
    return 100 * K.mean(math.abs(y_true - y_pred) / math.maximum(math.abs(y_true), K.epsilon()), -1)


def mean_squared_logarithmic_error(y_true: Any, y_pred: Any) -> Tensor:
    logs = (math.log(math.maximum(x, K.epsilon()) + 1) for x in paired(y_true, y_pred))
    return mean_squared_error(*logs)


def _margin(y_true: Any, y_pred: Any) -> Tensor:
    """Labels that are all 0 or 1 stand for -1 and 1."""
    y_true, y_pred = paired(y_true, y_pred)
    is_binary = math.reduce_all(math.equal(y_true, 0) | math.equal(y_true, 1))
    return math.maximum(1 - arrays.where_v2(is_binary, 2 * y_true - 1, y_true) * y_pred, 0)


def hinge(y_true: Any, y_pred: Any) -> Tensor:
    return K.mean(_margin(y_true, y_pred), -1)


def squared_hinge(y_true: Any, y_pred: Any) -> Tensor:
    return K.mean(math.square(_margin(y_true, y_pred)), -1)


def categorical_hinge(y_true: Any, y_pred: Any) -> Tensor:
    y_true, y_pred = paired(y_true, y_pred)
    return nn.relu(K.max((1 - y_true) * y_pred, -1) - K.sum(y_true * y_pred, -1) + 1)


def huber_loss(y_true: Any, y_pred: Any, delta: float = 1.0) -> Tensor:
    """For each element, unlike the others."""
    error = math.abs(_error(y_true, y_pred))
    near = math.minimum(error, delta)
    return 0.5 * near * near + delta * (error - near)


def logcosh(y_true: Any, y_pred: Any) -> Tensor:
    error = _error(y_true, y_pred)
    return K.mean(error + nn.softplus(-2 * error) - numbers.log(2), -1)


def categorical_crossentropy(
    y_true: Any, y_pred: Any, from_logits: bool = False, label_smoothing: Any = 0
) -> Tensor:
    y_true, y_pred = paired(y_true, y_pred)
    if label_smoothing != 0:
        classes = math.cast(arrays.shape(y_true)[-1], y_true.dtype)
        y_true = y_true * (1 - label_smoothing) + label_smoothing / classes
    return K.categorical_crossentropy(y_true, y_pred, from_logits)


def sparse_categorical_crossentropy(
    y_true: Any, y_pred: Any, from_logits: bool = False, axis: int = -1
) -> Tensor:
    return K.sparse_categorical_crossentropy(y_true, y_pred, from_logits, axis)


def binary_crossentropy(
    y_true: Any, y_pred: Any, from_logits: bool = False, label_smoothing: Any = 0
) -> Tensor:
    y_true, y_pred = paired(y_true, y_pred)
    if label_smoothing != 0:
        y_true = y_true * (1 - label_smoothing) + label_smoothing / 2
    return K.mean(K.binary_crossentropy(y_true, y_pred, from_logits), -1)


def kullback_leibler_divergence(y_true: Any, y_pred: Any) -> Tensor:
    p, q = (math.clip_by_value(x, K.epsilon(), 1) for x in paired(y_true, y_pred))
    return K.sum(p * math.log(p / q), -1)


def poisson(y_true: Any, y_pred: Any) -> Tensor:
    y_true, y_pred = paired(y_true, y_pred)
    return K.mean(y_pred - y_true * math.log(y_pred + K.epsilon()), -1)


def cosine_similarity(y_true: Any, y_pred: Any, axis: int = -1) -> Tensor:
    a, b = (nn.l2_normalize(x, axis) for x in paired(y_true, y_pred))
    return K.sum(a * b, axis)


mse = MSE = mean_squared_error
mae = MAE = mean_absolute_error
mape = MAPE = mean_absolute_percentage_error
msle = MSLE = mean_squared_logarithmic_error
kld = KLD = kl_divergence = kullback_leibler_divergence
cosine = cosine_proximity = cosine_similarity
log_cosh = logcosh


class Reduction:
    AUTO, NONE, SUM, SUM_OVER_BATCH_SIZE = "auto", "none", "sum", "sum_over_batch_size"


def aligned(weights: Any, values: Tensor) -> Tensor:
    """Weights for the leading axes of `values`, in their type and rank."""
    weights = match_ranks(math.cast(weights, values.dtype.base_dtype), values)
    missing = (values.shape.rank or 0) - (weights.shape.rank or 0)
    return weights[(..., *[None] * missing)] if weights.shape.rank and missing > 0 else weights


class Loss:
    def __init__(self, reduction: str = Reduction.AUTO, name: str | None = None) -> None:
        self.reduction = one_of(
            "reduction", reduction, "auto", "none", "sum", "sum_over_batch_size"
        )
        self.name = name

    def call(self, y_true: Any, y_pred: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} does not define `call`")

    def __call__(self, y_true: Any, y_pred: Any, sample_weight: Any = None) -> Tensor:
        with name_scope(None, type(self).__name__.lstrip("_"), [y_true, y_pred]):
            losses = convert_to_tensor(self.call(y_true, y_pred))
            if sample_weight is not None:
                losses *= aligned(sample_weight, losses)
            if self.reduction == Reduction.NONE:
                return losses
            total = math.reduce_sum(losses)
            if self.reduction == Reduction.SUM:
                return total
            return total / math.cast(math.maximum(arrays.size(losses), 1), total.dtype)

    def get_config(self) -> dict[str, Any]:
        return {"reduction": self.reduction, "name": self.name}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(**config)


class LossFunctionWrapper(Loss):
    def __init__(
        self,
        fn: Callable[..., Any],
        reduction: str = Reduction.AUTO,
        name: Any = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(reduction, name)
        self.fn, self._fn_kwargs = fn, kwargs

    def call(self, y_true: Any, y_pred: Any) -> Any:
        return self.fn(y_true, y_pred, **self._fn_kwargs)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), **self._fn_kwargs}


def options_of(function: Callable[..., Any]) -> dict[str, Any]:
    """The defaults of its arguments after the labels and the predictions."""
    return {x.name: x.default for x in list(inspect.signature(function).parameters.values())[2:]}


class _OfFunction(LossFunctionWrapper):
    _function: ClassVar[Callable[..., Any]]
    _options: ClassVar[dict[str, Any]]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        given = bind(type(self).__name__, signature_of(self._options), args, kwargs)
        super().__init__(type(self)._function, **self._options | given)


def _class(name: str, function: Callable[..., Any], *without: str) -> Any:
    options = {key: x for key, x in options_of(function).items() if key not in without}
    options |= {"reduction": Reduction.AUTO, "name": function.__name__}
    return type(
        name, (_OfFunction,), {"__module__": __name__, "_function": function, "_options": options}
    )


BinaryCrossentropy = _class("BinaryCrossentropy", binary_crossentropy)
CategoricalCrossentropy = _class("CategoricalCrossentropy", categorical_crossentropy)
CategoricalHinge = _class("CategoricalHinge", categorical_hinge)
CosineSimilarity = _class("CosineSimilarity", cosine_similarity)
Hinge = _class("Hinge", hinge)
Huber = _class("Huber", huber_loss)
KLDivergence = _class("KLDivergence", kullback_leibler_divergence)
LogCosh = _class("LogCosh", logcosh)
MeanAbsoluteError = _class("MeanAbsoluteError", mean_absolute_error)
MeanAbsolutePercentageError = _class("MeanAbsolutePercentageError", mape)
MeanSquaredError = _class("MeanSquaredError", mean_squared_error)
MeanSquaredLogarithmicError = _class("MeanSquaredLogarithmicError", msle)
Poisson = _class("Poisson", poisson)
SparseCategoricalCrossentropy = _class(
    "SparseCategoricalCrossentropy", sparse_categorical_crossentropy, "axis"
)
SquaredHinge = _class("SquaredHinge", squared_hinge)

get, serialize, deserialize = Catalog.of_definitions("loss function", globals()).functions()
