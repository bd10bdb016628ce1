"""The ready-made Estimators of `tf.contrib.learn`, with their own names, losses and rates."""

from __future__ import annotations

from typing import Any

from graphc.graph.graph import control_dependencies
from graphc.tf import feature_column, losses, math, metrics, nn, train
from graphc.tf.contrib import layers
from graphc.tf.contrib.learn import ModeKeys
from graphc.tf.contrib.learn.estimator import Estimator, ModelFnOps
from graphc.tf.estimator import networks
from graphc.tf.estimator.canned import TakesArguments, check_combined
from graphc.tf.estimator.heads import BinaryClassHead, MultiClassHead, RegressionHead, class_head
from graphc.tf.keras.engine.options import REQUIRED
from graphc.tf.variables import trainable_variables, variable_scope


class PredictionKey:
    CLASSES, LOGISTIC, LOGITS = "classes", "logistic", "logits"
    PROBABILITIES, SCORES = "probabilities", "scores"


_SCOPES: dict[type, str] = {
    BinaryClassHead: "binary_logistic_head",
    MultiClassHead: "multi_class_head",
    RegressionHead: "regression_head",
}
# This library's names for the metrics of a binary head.
_BINARY_METRICS = {
    "accuracy": "accuracy",
    "accuracy/baseline_label_mean": "label/mean",
    "accuracy/threshold_0.500000_mean": "accuracy",
    "auc": "auc",
    "auc_precision_recall": "auc_precision_recall",
    "labels/actual_label_mean": "label/mean",
    "labels/prediction_mean": "prediction/mean",
    "precision/positive_threshold_0.500000_mean": "precision",
    "recall/positive_threshold_0.500000_mean": "recall",
}


class _Canned(Estimator, TakesArguments):
    _defaults = {  # noqa: RUF012
        **dict.fromkeys(["hidden_units", "feature_columns"], REQUIRED),
        **dict.fromkeys(["activation_fn", "dnn_activation_fn"], nn.relu),
        "n_classes": 2,
        "label_dimension": 1,
    }

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self._options = given = self._given(args, kwargs)
        for name in (
            "enable_centered_bias",
            "_joint_weight",
            "_joint_weights",
            "_joint_linear_weights",
        ):
            if getattr(given, name):
                raise NotImplementedError(f"graphc does not provide {type(self).__name__}'s {name}")
        # A linear or a deep model is a combined one with a part left out.
        prefix = "linear_" if given.hidden_units is None else "dnn_"
        for name in ("hidden_units", "feature_columns", "optimizer", "activation_fn", "dropout"):
            if name in vars(given):
                setattr(given, prefix + name, getattr(given, name))
        self._scope = "" if given.feature_columns is None else prefix[:-1]
        if not self._scope:
            check_combined(given)
        weights, reduction = given.weight_column_name, losses.Reduction.SUM_OVER_BATCH_SIZE
        self._head = (
            class_head(given.n_classes, weights, given.label_keys, reduction)
            if given.label_dimension is None
            else RegressionHead(given.label_dimension, weights, reduction)
        )
        super().__init__(
            self._model, given.model_dir, given.config, None, given.feature_engineering_fn
        )

    def _deep(self, features: Any, mode: str, config: Any) -> Any:
        given, columns = self._options, self._options.dnn_feature_columns
        partitioner = networks.table_partitioner(config, given.input_layer_min_slice_size)
        with variable_scope("input_from_feature_columns", partitioner=partitioner) as scope:
            if all(column.is_contrib for column in columns):
                x = layers.input_from_feature_columns(features, columns, scope=scope)
            else:
                x = feature_column.input_layer(features, columns)
        activation = given.dnn_activation_fn
        activation = getattr(nn, activation) if isinstance(activation, str) else activation
        for at, size in enumerate(given.dnn_hidden_units):
            x = layers.fully_connected(x, size, activation, scope=f"hiddenlayer_{at}")
            if given.dnn_dropout and mode == ModeKeys.TRAIN:
                x = nn.dropout(x, rate=given.dnn_dropout)
            networks.summarize_layer(x, f"dnn/hiddenlayer_{at}")
        return layers.fully_connected(x, self._head.logits_dimension, None, scope="logits")

    def _wide(self, features: Any, scope: Any) -> Any:
        columns, units = self._options.linear_feature_columns, self._head.logits_dimension
        if all(column.is_contrib for column in columns):
            return layers.weighted_sum_from_feature_columns(features, columns, units, scope=scope)[
                0
            ]
        return feature_column.linear_model(features, columns, units)

    def _train_op(self, loss: Any) -> Any:
        given, updates = self._options, []
        if given.dnn_feature_columns:
            factors = {
                variable: factor
                for column, factor in (given.embedding_lr_multipliers or {}).items()
                for variable in trainable_variables(
                    f"dnn/input_from_feature_columns/{column.name}/"
                )
            }
            updates.append(
                self._update(loss, "dnn", given.dnn_optimizer or "Adagrad", 0.05, factors)
            )
        if count := len(given.linear_feature_columns or ()):
            rate = min(0.2, count**-0.5)
            updates.append(self._update(loss, "linear", given.linear_optimizer or "Ftrl", rate, {}))
        # Unless asked not to, a combined model counts a step for each of its parts.
        with control_dependencies(updates):
            count = 1 if given.fix_global_step_increment_bug else len(updates)
            return train.get_global_step().assign_add(count).op

    def _update(self, loss: Any, scope: str, choice: Any, rate: float, factors: Any) -> Any:
        optimizer, limit = networks.optimizer_from(choice, rate), self._options.gradient_clip_norm
        variables = trainable_variables(scope)
        if self._scope == "linear":  # Its slots have other names.
            gradients = [x for x, _ in optimizer.compute_gradients(loss, variables)]
            gradients = math.clip_by_global_norm(gradients, limit)[0] if limit else gradients
            return optimizer.apply_gradients(zip(gradients, variables, strict=True))
        return layers.optimize_loss(
            loss,
            train.get_global_step(),
            rate,
            optimizer,
            gradient_multipliers=factors or None,
            clip_gradients=limit and float(limit),
            variables=variables,
            name=scope,
            summaries=[],
            increment_global_step=False,
        )

    def _model(self, features: Any, labels: Any, mode: str, config: Any) -> ModelFnOps:
        features, terms = features if isinstance(features, dict) else {"": features}, []
        if self._options.dnn_feature_columns:
            with variable_scope("dnn", partitioner=networks.layer_partitioner(config)):
                terms.append(self._deep(features, mode, config))
        if self._options.linear_feature_columns:
            with variable_scope("linear", partitioner=networks.table_partitioner(config)) as scope:
                terms.append(self._wide(features, scope))
        logits = math.add_n(terms)
        with networks.scope_of_head(self._scope), variable_scope(_SCOPES[type(self._head)]):
            spec = self._head.create_estimator_spec(
                features, mode, logits, labels, train_op_fn=self._train_op
            )
        found = spec.eval_metric_ops
        if mode == ModeKeys.EVAL:
            names = _BINARY_METRICS if "auc" in found else {x: x for x in found if x == "accuracy"}
            _, each, weights = self._head.terms(features, labels, logits)
            mean = losses.compute_weighted_loss(each, weights, None, None, losses.Reduction.MEAN)
            found = {old: found[new] for old, new in names.items()} | {"loss": metrics.mean(mean)}
        return ModelFnOps(
            mode, self._predictions(spec.predictions), spec.loss, spec.train_op, found
        )

    def _predictions(self, made: dict[str, Any]) -> dict[str, Any]:
        raise NotImplementedError

    def _predict_one(
        self, key: str, x: Any, input_fn: Any, batch_size: Any, as_iterable: bool
    ) -> Any:
        found = super().predict(x, input_fn, batch_size, [key], as_iterable)
        return (each[key] for each in found) if as_iterable else found[key]

    _main_key: str

    def predict(  # type: ignore[override]
        self,
        x: Any = None,
        input_fn: Any = None,
        batch_size: int | None = None,
        outputs: Any = None,
        as_iterable: bool = True,
    ) -> Any:
        if outputs:
            return super().predict(x, input_fn, batch_size, outputs, as_iterable)
        return self._predict_one(self._main_key, x, input_fn, batch_size, as_iterable)


def _predictor(key: str) -> Any:
    def predict(
        self: _Canned,
        x: Any = None,
        input_fn: Any = None,
        batch_size: int | None = None,
        as_iterable: bool = True,
    ) -> Any:
        return self._predict_one(key, x, input_fn, batch_size, as_iterable)

    return predict


class _Classifier(_Canned):
    _main_key = PredictionKey.CLASSES
    predict_classes = _predictor(PredictionKey.CLASSES)
    predict_proba = _predictor(PredictionKey.PROBABILITIES)

    def _predictions(self, made: dict[str, Any]) -> dict[str, Any]:
        classes = made["classes" if self._options.label_keys else "class_ids"][:, 0]
        kept = made.keys() & {"logistic", "logits", "probabilities"}
        return {key: made[key] for key in sorted(kept)} | {"classes": classes}


class _Regressor(_Canned):
    _main_key = PredictionKey.SCORES
    predict_scores = _predictor(PredictionKey.SCORES)

    def _predictions(self, made: dict[str, Any]) -> dict[str, Any]:
        scores = made["predictions"]
        return {"scores": scores[:, 0] if self._head.logits_dimension == 1 else scores}


_TRAINING = "gradient_clip_norm enable_centered_bias"
_EMBEDDINGS = "embedding_lr_multipliers input_layer_min_slice_size"
_LINEAR = f"""feature_columns model_dir {{}} weight_column_name optimizer {_TRAINING} {{}} config
    feature_engineering_fn"""
_DEEP = f"""hidden_units feature_columns model_dir {{}} weight_column_name optimizer activation_fn
    dropout {_TRAINING} config feature_engineering_fn {{}} {_EMBEDDINGS}"""
_BOTH = f"""model_dir {{}} weight_column_name linear_feature_columns linear_optimizer
    _joint_linear_weights dnn_feature_columns dnn_optimizer dnn_hidden_units dnn_activation_fn
    dnn_dropout {_TRAINING} {{}} config feature_engineering_fn {_EMBEDDINGS} {{}}
    fix_global_step_increment_bug"""


class LinearClassifier(
    _Classifier, takes=_LINEAR.format("n_classes", "_joint_weight") + " label_keys"
): ...


class LinearRegressor(_Regressor, takes=_LINEAR.format("", "label_dimension _joint_weights")): ...


class DNNClassifier(_Classifier, takes=_DEEP.format("n_classes", "") + " label_keys"): ...


class DNNRegressor(_Regressor, takes=_DEEP.format("", "label_dimension")): ...


class DNNLinearCombinedClassifier(
    _Classifier, takes=_BOTH.format("n_classes", "", "label_keys")
): ...


class DNNLinearCombinedRegressor(_Regressor, takes=_BOTH.format("", "label_dimension", "")): ...
