"""The ready-made Estimators: each kind of network, under each kind of head."""

from __future__ import annotations

import inspect
from types import SimpleNamespace
from typing import Any, ClassVar

from graphc.graph.graph import control_dependencies
from graphc.tf import feature_column, losses, math, nn, train
from graphc.tf.estimator import networks
from graphc.tf.estimator.estimator import Estimator
from graphc.tf.estimator.heads import RegressionHead, class_head
from graphc.tf.keras.engine.options import REQUIRED, bind, signature_of
from graphc.tf.variables import trainable_variables, variable_scope

# Every constructor's defaults. An argument that is not listed has None.
_DEFAULTS: dict[str, Any] = {
    **dict.fromkeys(["head", "hidden_units", "feature_columns"], REQUIRED),
    **dict.fromkeys(["activation_fn", "dnn_activation_fn"], nn.relu),
    **dict.fromkeys(["sparse_combiner", "linear_sparse_combiner"], "sum"),
    **dict.fromkeys(["optimizer", "linear_optimizer"], "Ftrl"),
    "dnn_optimizer": "Adagrad",
    "n_classes": 2,
    "label_dimension": 1,
    "loss_reduction": losses.Reduction.SUM,
    "batch_norm": False,
}


class TakesArguments:
    """A subclass lists its constructor's parameters in its class statement."""

    _defaults: ClassVar[dict[str, Any]] = {}
    _signature: ClassVar[inspect.Signature]

    def __init_subclass__(cls, takes: str = "") -> None:
        if not takes:
            return
        cls._signature = signature_of({x: cls._defaults.get(x) for x in takes.split()})
        cls.__signature__ = cls._signature  # type: ignore[attr-defined]

    def _given(self, args: Any, kwargs: Any) -> Any:
        """The arguments as attributes, with None for those that the class does not take."""
        defaults = {name: x.default for name, x in self._signature.parameters.items()}
        given = _Arguments(**defaults | bind(type(self).__name__, self._signature, args, kwargs))
        for name, value in list(vars(given).items()):
            if name.endswith("feature_columns"):  # It may be an iterator.
                setattr(given, name, [] if value is None else list(value))
        return given


class _Arguments(SimpleNamespace):
    def __getattr__(self, name: str) -> None:
        if name.startswith("__"):
            raise AttributeError(name)


class _Canned(Estimator, TakesArguments):
    _defaults = _DEFAULTS
    _scope = ""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self._options = given = self._given(args, kwargs)
        weights, reduction = given.weight_column, given.loss_reduction
        if given.n_classes is not None:
            given.head = class_head(given.n_classes, weights, given.label_vocabulary, reduction)
        self._head = given.head or RegressionHead(given.label_dimension, weights, reduction)
        super().__init__(self._spec, given.model_dir, given.config, None, given.warm_start_from)

    def _parts(self, features: Any, mode: str, config: Any) -> dict[str, tuple[Any, Any, float]]:
        """By variable scope: the logits, their optimiser, and its rate if it is only a name."""
        raise NotImplementedError

    def _spec(self, features: Any, labels: Any, mode: str, config: Any) -> Any:
        parts = self._parts(features, mode, config)

        def train_op(loss: Any) -> Any:
            updates = [
                networks.optimizer_from(choice, rate).minimize(
                    loss, None, trainable_variables(scope)
                )
                for scope, (_, choice, rate) in parts.items()
            ]
            with control_dependencies(updates):
                return train.get_global_step().assign_add(1).op

        logits = math.add_n([logits for logits, _, _ in parts.values()])
        with networks.scope_of_head(self._scope):
            return self._head.create_estimator_spec(
                features, mode, logits, labels, train_op_fn=train_op
            )

    def _deep(self, features: Any, mode: str, config: Any, prefix: str = "") -> Any:
        given = self._options
        names = "hidden_units", "feature_columns", "activation_fn", "dropout"
        layout = {name: getattr(given, prefix + name) for name in names}
        build = networks.dnn_logit_fn_builder(
            self._head.logits_dimension,
            **layout,
            input_layer_partitioner=given.input_layer_partitioner
            or networks.table_partitioner(config),
            batch_norm=given.batch_norm,
        )
        with variable_scope("dnn", partitioner=networks.layer_partitioner(config)):
            return build(features, mode)

    def _wide(self, features: Any, config: Any, prefix: str = "") -> Any:
        given = self._options
        columns, combiner = (
            getattr(given, prefix + x) for x in ("feature_columns", "sparse_combiner")
        )
        partitioner = given.partitioner or given.input_layer_partitioner
        with variable_scope(
            "linear", partitioner=partitioner or networks.table_partitioner(config)
        ):
            return feature_column.linear_model(
                features, columns, self._head.logits_dimension, combiner
            )


class _Baseline(_Canned):
    def _parts(self, features: Any, mode: str, config: Any) -> Any:
        logits = networks.baseline_logits(features, self._head.logits_dimension)
        return {"baseline": (logits, self._options.optimizer, 0.3)}


class _Linear(_Canned):
    _scope = "linear"

    def _parts(self, features: Any, mode: str, config: Any) -> Any:
        logits, given = self._wide(features, config), self._options
        rate = 0.2 if given.optimizer else min(0.2, len(given.feature_columns) ** -0.5)
        return {"linear": (logits, given.optimizer or "Ftrl", rate)}


class _DNN(_Canned):
    _scope = "dnn"
    _defaults = _DEFAULTS | {"optimizer": "Adagrad"}

    def _parts(self, features: Any, mode: str, config: Any) -> Any:
        return {"dnn": (self._deep(features, mode, config), self._options.optimizer, 0.05)}


def check_combined(given: Any) -> None:
    if not (given.linear_feature_columns or given.dnn_feature_columns):
        raise ValueError("Either linear_feature_columns or dnn_feature_columns must be defined.")
    if given.dnn_feature_columns and not given.dnn_hidden_units:
        raise ValueError("dnn_hidden_units must be defined when dnn_feature_columns is specified.")


class _Combined(_Canned):
    def _parts(self, features: Any, mode: str, config: Any) -> Any:
        check_combined(given := self._options)
        parts = {}
        if given.dnn_feature_columns:
            parts["dnn"] = self._deep(features, mode, config, "dnn_"), given.dnn_optimizer, 0.001
        if count := len(given.linear_feature_columns):
            rate = min(0.005, count**-0.5)
            parts["linear"] = self._wide(features, config, "linear_"), given.linear_optimizer, rate
        return parts


_CLASSES = "n_classes weight_column label_vocabulary"
_VALUES = "label_dimension weight_column"
_LINEAR = "feature_columns model_dir {} optimizer config partitioner {} sparse_combiner"
_DEEP = """hidden_units feature_columns model_dir {} optimizer activation_fn dropout
    input_layer_partitioner config warm_start_from {} batch_norm"""
_BOTH = """model_dir linear_feature_columns linear_optimizer dnn_feature_columns dnn_optimizer
    dnn_hidden_units dnn_activation_fn dnn_dropout {} input_layer_partitioner config {}
    linear_sparse_combiner"""
_LAST = "warm_start_from loss_reduction"


class BaselineClassifier(
    _Baseline, takes=f"model_dir {_CLASSES} optimizer config loss_reduction"
): ...


class BaselineRegressor(
    _Baseline, takes=f"model_dir {_VALUES} optimizer config loss_reduction"
): ...


class BaselineEstimator(_Baseline, takes="head model_dir optimizer config"): ...


class LinearClassifier(_Linear, takes=_LINEAR.format(_CLASSES, _LAST)): ...


class LinearRegressor(_Linear, takes=_LINEAR.format(_VALUES, _LAST)): ...


class LinearEstimator(_Linear, takes="head " + _LINEAR.format("", "")): ...


class DNNClassifier(_DNN, takes=_DEEP.format(_CLASSES, "loss_reduction")): ...


class DNNRegressor(_DNN, takes=_DEEP.format(_VALUES, "loss_reduction")): ...


class DNNEstimator(_DNN, takes="head " + _DEEP.format("", "")): ...


class DNNLinearCombinedClassifier(
    _Combined, takes=_BOTH.format(_CLASSES, f"{_LAST} batch_norm")
): ...


class DNNLinearCombinedRegressor(_Combined, takes=_BOTH.format(_VALUES, f"{_LAST} batch_norm")): ...


class DNNLinearCombinedEstimator(_Combined, takes="head " + _BOTH.format("", "")): ...
