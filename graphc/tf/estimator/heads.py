"""Heads: from a model's logits to its predictions, loss, metrics and exports."""

from __future__ import annotations

import abc
from collections.abc import Sequence
from typing import Any

from graphc.graph import dtypes
from graphc.graph.collections import GraphKeys
from graphc.graph.conversion import convert_to_tensor
from graphc.graph.graph import control_dependencies, get_default_graph, name_scope
from graphc.graph.tensor import Tensor
from graphc.tf import (
    arrays,
    basic,
    debugging,
    lookup,
    losses,
    math,
    metrics,
    nn,
    strings,
    summary,
    train,
)
from graphc.tf.estimator.export import (
    DEFAULT_SIGNATURE,
    ClassificationOutput,
    PredictOutput,
    RegressionOutput,
)
from graphc.tf.estimator.specs import EstimatorSpec, ModeKeys, call_with
from graphc.tf.feature_column import numeric_column
from graphc.tf.feature_column.base import Features

Tensors = dict[str, Any]
# TensorFlow 2's names for reductions.
_REDUCTIONS = {
    "sum": losses.Reduction.SUM,
    "sum_over_batch_size": losses.Reduction.SUM_OVER_BATCH_SIZE,
}
_MEAN = "sum_over_batch_size"


def _shaped(labels: Any, width: int) -> Tensor:
    if labels is None:
        raise ValueError("Training and evaluation need labels, but input_fn gives none.")
    labels = convert_to_tensor(labels, name="labels")
    if labels.shape.rank is None or (labels.shape.rank == 1 and width == 1):
        return arrays.reshape(labels, [-1, width])
    if labels.shape.rank < 2 or labels.shape.sizes[-1] not in (None, width):
        raise ValueError(
            f"Mismatched label shape: {labels.shape} does not give each example {width}. "
            "Check n_classes or label_dimension; classes are numbers, not one-hot vectors."
        )
    return arrays.ensure_shape(labels, [*labels.shape.sizes[:-1], width])


class Head(abc.ABC):
    def __init__(
        self, logits_dimension: int, weight_column: Any, reduction: str, loss_fn: Any, name: Any
    ) -> None:
        self.logits_dimension, self.name, self._loss_fn = logits_dimension, name, loss_fn
        self.loss_reduction = _REDUCTIONS.get(reduction, reduction)
        if self.loss_reduction not in set(losses.Reduction.all()) - {losses.Reduction.NONE}:
            raise ValueError(f"Invalid loss_reduction: {reduction}")
        is_key = isinstance(weight_column, str)
        self._weight_column = numeric_column(weight_column) if is_key else weight_column

    @abc.abstractmethod
    def predictions(self, logits: Tensor) -> Tensors: ...

    @abc.abstractmethod
    def _labels(self, labels: Any) -> Tensor: ...

    @abc.abstractmethod
    def _losses(self, labels: Tensor, logits: Tensor) -> Tensor: ...

    @abc.abstractmethod
    def _metrics(self, labels: Tensor, predictions: Tensors, weights: Any) -> Tensors: ...

    @abc.abstractmethod
    def _export_outputs(self, predictions: Tensors) -> dict[str, Any]:
        """The default one comes first."""

    def terms(self, features: Any, labels: Any, logits: Tensor) -> tuple[Tensor, Tensor, Any]:
        """The labels as numbers, each example's loss, and its weight."""
        labels = self._labels(labels)
        weights = Features(features)[self._weight_column] if self._weight_column else 1.0
        if self._loss_fn is None:
            return labels, self._losses(labels, logits), weights
        return (
            labels,
            call_with(self._loss_fn, labels=labels, logits=logits, features=features),
            weights,
        )

    def _tag(self, key: str) -> str:
        return f"{key}/{self.name}" if self.name else key

    def create_estimator_spec(
        self,
        features: Any,
        mode: str,
        logits: Any,
        labels: Any = None,
        optimizer: Any = None,
        trainable_variables: Any = None,
        train_op_fn: Any = None,
        update_ops: Any = None,
        regularization_losses: Any = None,
    ) -> EstimatorSpec:
        logits = convert_to_tensor(logits)
        logits.shape[-1:].assert_is_compatible_with([self.logits_dimension])
        with name_scope(self.name, "head"):
            predictions = self.predictions(logits)
            if mode == ModeKeys.PREDICT:
                outputs = self._export_outputs(predictions) | {
                    "predict": PredictOutput(predictions)
                }
                outputs[DEFAULT_SIGNATURE] = next(iter(outputs.values()))
                return EstimatorSpec(mode, predictions, export_outputs=outputs)
            labels, each, weights = self.terms(features, labels, logits)
            loss = losses.compute_weighted_loss(each, weights, reduction=self.loss_reduction)
            penalty = math.add_n(regularization_losses) if regularization_losses else None
            loss = loss if penalty is None else loss + penalty
            if mode == ModeKeys.EVAL:
                found = self._metrics(labels, predictions, weights)
                found["average_loss"] = metrics.mean(each, weights)
                if penalty is not None:
                    found["regularization_loss"] = metrics.mean(penalty)
                found = {self._tag(key): x for key, x in found.items()}
                return EstimatorSpec(mode, predictions, loss, eval_metric_ops=found)
            if (optimizer is None) == (train_op_fn is None):
                raise ValueError("Training needs exactly one of optimizer and train_op_fn.")
            if optimizer is None:
                step = train_op_fn(loss)
            else:
                step = optimizer.minimize(loss, train.get_global_step(), trainable_variables)
        summary.scalar(self._tag("loss"), loss)
        if self.loss_reduction == losses.Reduction.SUM:
            mean = losses.compute_weighted_loss(each, weights, None, None, losses.Reduction.MEAN)
            summary.scalar(self._tag("average_loss"), mean)
        updates = update_ops or get_default_graph().get_collection(GraphKeys.UPDATE_OPS)
        return EstimatorSpec(mode, predictions, loss, basic.group(step, updates))


class RegressionHead(Head):
    def __init__(
        self,
        label_dimension: int = 1,
        weight_column: Any = None,
        loss_reduction: str = _MEAN,
        loss_fn: Any = None,
        inverse_link_fn: Any = None,
        name: str | None = None,
    ) -> None:
        if label_dimension < 1:
            raise ValueError(f"Invalid label_dimension {label_dimension}.")
        super().__init__(label_dimension, weight_column, loss_reduction, loss_fn, name)
        self._inverse_link_fn = inverse_link_fn

    def predictions(self, logits: Tensor) -> Tensors:
        if self._inverse_link_fn:
            return {"predictions": self._inverse_link_fn(logits), "logits": logits}
        return {"predictions": logits}

    def _labels(self, labels: Any) -> Any:
        return math.cast(_shaped(labels, self.logits_dimension), dtypes.float32)

    def _losses(self, labels: Tensor, logits: Tensor) -> Tensor:
        return math.squared_difference(labels, logits)

    def _metrics(self, labels: Tensor, predictions: Tensors, weights: Any) -> Tensors:
        return {
            "label/mean": metrics.mean(labels, weights),
            "prediction/mean": metrics.mean(predictions["predictions"], weights),
        }

    def _export_outputs(self, predictions: Tensors) -> dict[str, Any]:
        return {"regression": RegressionOutput(predictions["predictions"])}


class _ClassHead(Head):
    n_classes: int
    _vocabulary: list[Any] | None

    def _set_classes(self, n_classes: int, vocabulary: Sequence[Any] | None) -> None:
        if vocabulary is not None and len(vocabulary) != n_classes:
            raise ValueError(f"label_vocabulary has {len(vocabulary)} classes, not {n_classes}.")
        self.n_classes, self._vocabulary = (
            n_classes,
            None if vocabulary is None else list(vocabulary),
        )

    def _class_predictions(self, scores: Tensor) -> Tensors:
        ids = arrays.expand_dims(math.argmax(scores, -1), -1)
        names = basic.constant(self._vocabulary or list(map(str, range(self.n_classes))))
        repeats = [arrays.shape(scores)[0], 1]
        return {
            "probabilities": nn.softmax(scores),
            "class_ids": ids,
            "classes": arrays.gather(names, ids) if self._vocabulary else strings.as_string(ids),
            "all_class_ids": arrays.tile(arrays.range(self.n_classes)[None], repeats),
            "all_classes": arrays.tile(names[None], repeats),
        }

    def _labels(self, labels: Any) -> Tensor:
        ids: Any = _shaped(labels, 1)
        if (ids.dtype == dtypes.string) != bool(self._vocabulary):
            raise ValueError("Labels must be strings if, and only if, there is a label_vocabulary.")
        if self._vocabulary:
            ids = lookup.index_table_from_tensor(self._vocabulary).lookup(ids)
        elif self.n_classes > 2 and not ids.dtype.is_integer:
            raise ValueError(f"Labels dtype should be integer. Instead got {ids.dtype.name}.")
        ids = math.cast(ids, dtypes.int64 if self.n_classes > 2 else dtypes.float32)
        fits = math.reduce_all((ids >= 0) & (ids <= self.n_classes - 1))
        allowed = "label_vocabulary" if self._vocabulary else f"[0, {self.n_classes - 1}]"
        with control_dependencies([debugging.Assert(fits, [f"Labels must be in {allowed}"])]):
            return basic.identity(ids)

    def _export_outputs(self, predictions: Tensors) -> dict[str, Any]:
        scores, classes = predictions["probabilities"], predictions["all_classes"]
        return {"classification": ClassificationOutput(scores, classes)}


class MultiClassHead(_ClassHead):
    def __init__(
        self,
        n_classes: int,
        weight_column: Any = None,
        label_vocabulary: Sequence[Any] | None = None,
        loss_reduction: str = _MEAN,
        loss_fn: Any = None,
        name: str | None = None,
    ) -> None:
        if n_classes is None or n_classes <= 2:
            raise ValueError(f"n_classes must be > 2, or 2 for a binary model, not {n_classes}")
        super().__init__(n_classes, weight_column, loss_reduction, loss_fn, name)
        self._set_classes(n_classes, label_vocabulary)

    def predictions(self, logits: Tensor) -> Tensors:
        return {"logits": logits} | self._class_predictions(logits)

    def _losses(self, labels: Tensor, logits: Tensor) -> Tensor:
        each = nn.sparse_softmax_cross_entropy_with_logits(labels=labels[..., 0], logits=logits)
        return arrays.expand_dims(each, -1)

    def _metrics(self, labels: Tensor, predictions: Tensors, weights: Any) -> Tensors:
        return {"accuracy": metrics.accuracy(labels, predictions["class_ids"], weights)}


class BinaryClassHead(_ClassHead):
    def __init__(
        self,
        weight_column: Any = None,
        thresholds: Sequence[float] | None = None,
        label_vocabulary: Sequence[Any] | None = None,
        loss_reduction: str = _MEAN,
        loss_fn: Any = None,
        name: str | None = None,
    ) -> None:
        super().__init__(1, weight_column, loss_reduction, loss_fn, name)
        self._set_classes(2, label_vocabulary)
        self._thresholds = list(thresholds or ())

    def predictions(self, logits: Tensor) -> Tensors:
        both = arrays.concat([arrays.zeros_like(logits), logits], -1)
        return {"logits": logits, "logistic": math.sigmoid(logits)} | self._class_predictions(both)

    def _losses(self, labels: Tensor, logits: Tensor) -> Tensor:
        return nn.sigmoid_cross_entropy_with_logits(labels=labels, logits=logits)

    def _metrics(self, labels: Tensor, predictions: Tensors, weights: Any) -> Tensors:
        ids, chance = predictions["class_ids"], predictions["logistic"]
        positives = metrics.mean(labels, weights)
        found = {
            "accuracy_baseline": tuple(math.maximum(x, 1 - x) for x in positives),
            "auc": metrics.auc(labels, chance, weights),
            "auc_precision_recall": metrics.auc(labels, chance, weights, curve="PR"),
            "label/mean": positives,
            "prediction/mean": metrics.mean(chance, weights),
        }
        for name in ("accuracy", "precision", "recall"):
            metric = getattr(metrics, name)
            found[name] = metric(labels, ids, weights)
            for x in self._thresholds:
                key = f"{name}/{'' if name == 'accuracy' else 'positive_'}threshold_{x:g}"
                found[key] = metric(labels, math.cast(chance > x, labels.dtype), weights)
        return found

    def _export_outputs(self, predictions: Tensors) -> dict[str, Any]:
        regression = RegressionOutput(predictions["logistic"])
        return super()._export_outputs(predictions) | {"regression": regression}


def class_head(n_classes: int, weight_column: Any, vocabulary: Any, reduction: str) -> Head:
    if n_classes == 2:
        return BinaryClassHead(weight_column, None, vocabulary, reduction)
    return MultiClassHead(n_classes, weight_column, vocabulary, reduction)
