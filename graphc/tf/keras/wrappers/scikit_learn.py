"""Keras models as scikit-learn's estimators, for its searches and cross-validation."""

from __future__ import annotations

import copy
import inspect
from typing import Any, Self

import numpy as np

from graphc.tf.keras import losses
from graphc.tf.keras.engine.model import Model
from graphc.tf.keras.utils.arrays import to_categorical


class BaseWrapper:
    """Each parameter goes to those of `build_fn`, `fit`, `predict` and `evaluate` that take it."""

    def __init__(self, build_fn: Any = None, **sk_params: Any) -> None:
        self.build_fn, self.sk_params = build_fn, sk_params
        self.check_params(sk_params)

    @property
    def _builder(self) -> Any:
        return self if self.build_fn is None else self.build_fn

    def check_params(self, params: dict[str, Any]) -> None:
        functions = self._builder, Model.fit, Model.predict, Model.evaluate
        taken = {name for x in functions for name in inspect.signature(x).parameters}
        if unknown := sorted(set(params) - taken):
            raise ValueError(f"{unknown[0]} is not a legal parameter")

    def get_params(self, **params: Any) -> dict[str, Any]:
        return {**self.sk_params, "build_fn": self.build_fn}

    def set_params(self, **params: Any) -> Self:
        self.check_params(params)
        self.sk_params.update(params)
        return self

    def filter_sk_params(self, fn: Any, override: Any = None) -> dict[str, Any]:
        taken = inspect.signature(fn).parameters
        return {key: x for key, x in self.sk_params.items() if key in taken} | (override or {})

    def __sklearn_tags__(self) -> Any:
        """scikit-learn asks this from 1.6 on."""
        from sklearn.base import BaseEstimator

        return BaseEstimator().__sklearn_tags__()

    def _targets(self, y: Any) -> Any:
        loss = self.model.loss
        wants_rows = isinstance(loss, losses.CategoricalCrossentropy) or (
            getattr(loss, "__name__", loss) == "categorical_crossentropy"
        )
        return (
            to_categorical(y, self.model.output_shape[-1]) if wants_rows and np.ndim(y) == 1 else y
        )

    def fit(self, x: Any, y: Any, **kwargs: Any) -> Any:
        self.model = self._builder(**self.filter_sk_params(self._builder))
        options = copy.deepcopy(self.filter_sk_params(Model.fit)) | kwargs
        return self.model.fit(x, self._targets(y), **options)

    def _predicted(self, x: Any, options: Any) -> Any:
        return self.model.predict(x, **self.filter_sk_params(Model.predict, options))

    def _evaluated(self, x: Any, y: Any, options: Any) -> dict[str, Any]:
        options = self.filter_sk_params(Model.evaluate, options)
        values = np.ravel(self.model.evaluate(x, self._targets(y), **options))
        return dict(zip(self.model.metrics_names, values, strict=True))


class KerasClassifier(BaseWrapper):
    def _numbered(self, y: Any) -> Any:
        """Rows of indicators stay as they are."""
        return y if np.shape(y)[1:] > (1,) else np.searchsorted(self.classes_, np.ravel(y))

    def fit(self, x: Any, y: Any, **kwargs: Any) -> Any:
        self.classes_ = np.arange(np.shape(y)[1]) if np.shape(y)[1:] > (1,) else np.unique(y)
        self.n_classes_ = len(self.classes_)
        return super().fit(x, self._numbered(y), **kwargs)

    def predict_proba(self, x: Any, **kwargs: Any) -> Any:
        scores = self._predicted(x, kwargs)
        return np.hstack([1 - scores, scores]) if scores.shape[1] == 1 else scores

    def predict(self, x: Any, **kwargs: Any) -> Any:
        return self.classes_[self.predict_proba(x, **kwargs).argmax(-1)]

    def score(self, x: Any, y: Any, **kwargs: Any) -> Any:
        values = self._evaluated(x, self._numbered(y), kwargs)
        if (accuracy := values.get("acc", values.get("accuracy"))) is None:
            raise ValueError('A classifier\'s score needs a model with metrics=["accuracy"].')
        return accuracy


class KerasRegressor(BaseWrapper):
    def predict(self, x: Any, **kwargs: Any) -> Any:
        return np.squeeze(self._predicted(x, kwargs))

    def score(self, x: Any, y: Any, **kwargs: Any) -> Any:
        return -self._evaluated(x, y, kwargs)["loss"]
