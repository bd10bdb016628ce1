"""Metrics that count right and wrong answers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from graphc.graph import dtypes, structure
from graphc.graph.graph import control_dependencies
from graphc.graph.tensor import Tensor
from graphc.tf import arrays, basic, debugging, math, nn
from graphc.tf.keras import backend as K
from graphc.tf.keras.backend.settings import one_of
from graphc.tf.keras.engine.options import REQUIRED, bind, signature_of
from graphc.tf.keras.metrics.means import Metric, same_rank, weights_for

# For each count, the label and the prediction that it counts.
_CASES = {
    "true_positives": (True, True),
    "true_negatives": (False, False),
    "false_positives": (False, True),
    "false_negatives": (True, False),
}
_COMMON = {"name": None, "dtype": None}


def _share(part: Any, rest: Any) -> Tensor:
    return math.div_no_nan(part, part + rest)


class _Counts(Metric):
    """It has each of `_counts` for each threshold. `_options` are the constructor's arguments."""

    _options: ClassVar[dict[str, Any]] = {"thresholds": None, **_COMMON}
    _counts: ClassVar[Sequence[str]] = tuple(_CASES)
    top_k = class_id = None

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        given = self._options | bind(type(self).__name__, signature_of(self._options), args, kwargs)
        super().__init__(given.pop("name"), given.pop("dtype"))
        self._config = given
        vars(self).update(given)
        for x in structure.flatten(
            [given.get(x) or 0 for x in ("thresholds", "specificity", "sensitivity")]
        ):
            if not 0 <= x <= 1:
                raise ValueError(f"{self.name} takes values between 0 and 1, not {x}")
        self.thresholds = self._thresholds(given.get("thresholds"))
        for name in self._counts:
            setattr(self, name, self.add_weight(name, [len(self.thresholds)]))

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...

    def _thresholds(self, given: Any) -> list[float]:
        default = 0.5 if self.top_k is None else -np.inf
        return structure.as_list(default if given is None else given)

    def update_state(self, y_true: Any, y_pred: Any, sample_weight: Any = None) -> Any:
        y_true, y_pred = same_rank(y_true, y_pred, self.dtype)
        is_valid = math.reduce_all((y_pred >= 0) & (y_pred <= 1))
        check = debugging.Assert(is_valid, [f"{self.name}: predictions must be in [0, 1]"])
        weights = weights_for(sample_weight, y_pred)
        if self.top_k is not None:
            best = arrays.one_hot(nn.top_k(y_pred, self.top_k)[1], arrays.shape(y_pred)[-1])
            y_pred = arrays.where_v2(K.any(best, -2), y_pred, -np.inf)
        labels, scores, weights = (
            arrays.reshape(x if self.class_id is None else x[..., self.class_id], [-1, 1])
            for x in (math.not_equal(y_true, 0), y_pred, weights)
        )
        answers = scores > basic.constant(self.thresholds, self.dtype)

        def add(name: str) -> Any:
            hits = math.equal(labels, _CASES[name][0]) & math.equal(answers, _CASES[name][1])
            return getattr(self, name).assign_add(K.sum(math.cast(hits, self.dtype) * weights, 0))

        with control_dependencies([check]):
            return basic.group(list(map(add, self._counts)))

    def _for_each_threshold(self) -> Tensor:
        """One count, or its share of two."""
        counts = [getattr(self, name) for name in self._counts]
        return _share(*counts) if len(counts) == 2 else basic.identity(counts[0])

    def result(self) -> Tensor:
        values = self._for_each_threshold()
        return values[0] if len(self.thresholds) == 1 else values

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), **self._config}


class TruePositives(_Counts):
    _counts = ("true_positives",)


class TrueNegatives(_Counts):
    _counts = ("true_negatives",)


class FalsePositives(_Counts):
    _counts = ("false_positives",)


class FalseNegatives(_Counts):
    _counts = ("false_negatives",)


class Precision(_Counts):
    _options = {"thresholds": None, "top_k": None, "class_id": None, **_COMMON}
    _counts = ("true_positives", "false_positives")


class Recall(_Counts):
    _options = Precision._options
    _counts = ("true_positives", "false_negatives")


class _Curve(_Counts):
    _margin = 0.0

    def _thresholds(self, given: Any) -> list[float]:
        if given is None and self.num_thresholds < 2:
            raise ValueError(f"{self.name} needs two thresholds or more.")
        inner = np.linspace(0, 1, self.num_thresholds)[1:-1] if given is None else sorted(given)
        return [-self._margin, *map(float, inner), 1 + self._margin]

    def _rates(self) -> tuple[Tensor, Tensor]:
        """The sensitivity and the specificity."""
        return (
            _share(self.true_positives, self.false_negatives),
            _share(self.true_negatives, self.false_positives),
        )


class SensitivityAtSpecificity(_Curve):
    _options = {"specificity": REQUIRED, "num_thresholds": 200, **_COMMON}

    def result(self) -> Tensor:
        sensitivity, specificity = self._rates()
        return sensitivity[math.argmin(math.abs(specificity - self.specificity))]


class SpecificityAtSensitivity(_Curve):
    _options = {"sensitivity": REQUIRED, "num_thresholds": 200, **_COMMON}

    def result(self) -> Tensor:
        sensitivity, specificity = self._rates()
        return specificity[math.argmin(math.abs(sensitivity - self.sensitivity))]


_HEIGHTS = {
    "interpolation": lambda a, b: (a + b) / 2,
    "minoring": math.minimum,
    "majoring": math.maximum,
}


class AUC(_Curve):
    _options = {
        "num_thresholds": 200,
        "curve": "ROC",
        "summation_method": "interpolation",
        **_COMMON,
        "thresholds": None,
    }
    _margin = 1e-7

    def result(self) -> Tensor:
        method = one_of("summation_method", self.summation_method.lower(), *_HEIGHTS)
        x, y = self._rates()[0], _share(self.true_positives, self.false_positives)
        if one_of("curve", self.curve.upper(), "ROC", "PR") == "ROC":
            x, y = _share(self.false_positives, self.true_negatives), x
        elif method == "interpolation":
            return self._area_under_precision()
        return K.sum((x[:-1] - x[1:]) * _HEIGHTS[method](y[:-1], y[1:]))

    def _area_under_precision(self) -> Tensor:
        """Between thresholds, true positives are linear in all positives (Davis and Goadrich)."""
        true, chosen = self.true_positives, self.true_positives + self.false_positives
        gained = true[:-1] - true[1:]
        slope = math.div_no_nan(gained, math.maximum(chosen[:-1] - chosen[1:], 0))
        ratio = arrays.where_v2(chosen[1:] > 0, math.div_no_nan(chosen[:-1], chosen[1:]), 1)
        areas = slope * (gained + (true[1:] - slope * chosen[1:]) * math.log(ratio))
        return K.sum(math.div_no_nan(areas, true[1:] + self.false_negatives[1:]))


class MeanIoU(Metric):
    def __init__(self, num_classes: int, name: str | None = None, dtype: Any = None) -> None:
        super().__init__(name, dtype)
        self.num_classes = num_classes
        shape = [num_classes, num_classes]
        self.total_cm = self.add_weight("total_confusion_matrix", shape, dtype=dtypes.float64)

    def update_state(self, y_true: Any, y_pred: Any, sample_weight: Any = None) -> Any:
        pair = same_rank(y_true, y_pred, dtypes.float64)
        flat = (arrays.reshape(x, [-1]) for x in (*pair, weights_for(sample_weight, pair[1])))
        labels, answers, weights = flat
        counts = math.confusion_matrix(
            labels, answers, self.num_classes, dtypes.float64, weights=weights
        )
        return self.total_cm.assign_add(counts).op

    def result(self) -> Tensor:
        counts = math.cast(self.total_cm, self.dtype)
        shared = K.sum(counts * np.eye(self.num_classes), 0)
        either = K.sum(counts, 0) + K.sum(counts, 1) - shared
        present = K.sum(math.cast(either > 0, self.dtype))
        return math.div_no_nan(K.sum(math.div_no_nan(shared, either)), present)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "num_classes": self.num_classes}
