"""`tf.contrib.learn.Estimator`: other names and arguments for `tf.estimator.Estimator`."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np

from graphc.formats import protos
from graphc.graph import dtypes, structure
from graphc.graph.conversion import convert_to_tensor
from graphc.graph.graph import get_default_graph
from graphc.tf import train
from graphc.tf.contrib.learn import ModeKeys
from graphc.tf.contrib.learn.io import input_from
from graphc.tf.contrib.learn.monitors import as_hooks
from graphc.tf.estimator import config as configs
from graphc.tf.estimator import export
from graphc.tf.estimator.estimator import Estimator as CoreEstimator
from graphc.tf.estimator.export import DEFAULT_SIGNATURE
from graphc.tf.estimator.specs import EstimatorSpec, call_with, parameters_of


class RunConfig(configs.RunConfig):
    def __init__(
        self,
        master: str | None = None,
        num_cores: int = 0,
        log_device_placement: bool = False,
        gpu_memory_fraction: float = 1,
        tf_random_seed: int | None = None,
        save_summary_steps: int | None = 100,
        save_checkpoints_secs: float | None = 0,
        save_checkpoints_steps: int | None = None,
        *,
        evaluation_master: str = "",
        session_config: Any = None,
        **options: Any,
    ) -> None:
        if save_checkpoints_secs != 0 or save_checkpoints_steps is not None:
            options["save_checkpoints_secs"] = save_checkpoints_secs or None
            options["save_checkpoints_steps"] = save_checkpoints_steps
        super().__init__(
            tf_random_seed=tf_random_seed,
            save_summary_steps=save_summary_steps,
            session_config=session_config
            or protos.ConfigProto(
                intra_op_parallelism_threads=num_cores, log_device_placement=log_device_placement
            ),
            **options,
        )
        self.master, self.evaluation_master = master or self.master, evaluation_master
        self.tf_config = self.session_config


class ProblemType:
    UNSPECIFIED, CLASSIFICATION, LINEAR_REGRESSION, LOGISTIC_REGRESSION = range(4)


def _export_output(problem: int, tensors: Mapping[str, Any]) -> export.ExportOutput:
    if problem == ProblemType.UNSPECIFIED:
        return export.PredictOutput(tensors)
    scores, classes = tensors.get("scores", tensors.get("probabilities")), tensors.get("classes")
    if problem == ProblemType.LINEAR_REGRESSION:
        return export.RegressionOutput(scores)
    is_text = classes is not None and classes.dtype == dtypes.string
    return export.ClassificationOutput(scores, classes if is_text else None)


class ModelFnOps(NamedTuple):
    mode: str
    predictions: Any = None
    loss: Any = None
    train_op: Any = None
    eval_metric_ops: Any = None
    output_alternatives: Any = None
    training_chief_hooks: Any = None
    training_hooks: Any = None
    scaffold: Any = None

    def estimator_spec(self, default_serving_output_alternative_key: Any = None) -> EstimatorSpec:
        parts = self._asdict()
        alternatives = parts.pop("output_alternatives") or {}
        outputs = {key: _export_output(*x) for key, x in alternatives.items()}
        if default_serving_output_alternative_key is not None:
            outputs.setdefault(DEFAULT_SIGNATURE, outputs[default_serving_output_alternative_key])
        parts["loss"] = None if self.loss is None else convert_to_tensor(self.loss)
        return EstimatorSpec(**parts, export_outputs=outputs or None)

    def _as_predictions(self) -> EstimatorSpec:
        """Each alternative takes any inputs. Among several, the predictions are the default."""
        outputs = {key: x for key, (_, x) in (self.output_alternatives or {}).items()}
        if len(outputs) > 1:
            outputs.setdefault(DEFAULT_SIGNATURE, self.predictions)
        plain = {key: (ProblemType.UNSPECIFIED, x) for key, x in outputs.items()}
        return self._replace(output_alternatives=plain).estimator_spec()


def _pick(what: str, tensors: Any, key: str | None) -> Any:
    if key is None and not isinstance(tensors, Mapping):
        return tensors
    if key is None and len(tensors) == 1:
        return next(iter(tensors.values()))
    if not isinstance(tensors, Mapping) or key not in tensors:
        raise ValueError(f"A metric's {what} is {key!r}, which chooses none of {tensors}")
    return tensors[key]


@dataclasses.dataclass
class MetricSpec:
    metric_fn: Any
    prediction_key: str | None = None
    label_key: str | None = None
    weight_key: str | None = None

    def create_metric_ops(self, inputs: Any, labels: Any, predictions: Any) -> Any:
        """An argument is recognised by its name. Otherwise predictions come first, then labels."""
        values = {
            "prediction predictions logit logits": _pick(
                "prediction_key", predictions, self.prediction_key
            ),
            "label labels target targets": _pick("label_key", labels, self.label_key),
        }
        if self.weight_key:
            values["weight weights"] = inputs[self.weight_key]
        names = parameters_of(self.metric_fn)
        known = {x: value for words, value in values.items() for x in words.split() if x in names}
        unknown = [
            value for words, value in values.items() if known.keys().isdisjoint(words.split())
        ]
        free = [name for name in names if name not in known]
        if not names:
            return self.metric_fn(*unknown)
        return self.metric_fn(**known, **dict(zip(free, unknown, strict=False)))


def _metric_spec(key: Any, metric: Any) -> tuple[str, MetricSpec]:
    """A bare function's key may be a pair of its name and that of a prediction."""
    name, prediction_key = key if isinstance(key, tuple) else (key, None)
    return name, metric if isinstance(metric, MetricSpec) else MetricSpec(metric, prediction_key)


def _concatenated(batches: list[Any]) -> Any:
    return structure.map_structure(lambda *parts: np.concatenate(parts), *batches)


class Estimator(CoreEstimator):
    def __init__(
        self,
        model_fn: Any = None,
        model_dir: Any = None,
        config: Any = None,
        params: Any = None,
        feature_engineering_fn: Any = None,
    ) -> None:
        self._own_model_fn, self._feature_engineering_fn = model_fn, feature_engineering_fn
        self._more_metrics: Mapping[Any, Any] = {}
        super().__init__(self._spec, model_dir, config or RunConfig(), params)

    def _spec(self, features: Any, labels: Any, mode: str, params: Any, config: Any) -> Any:
        if self._feature_engineering_fn:
            features, labels = self._feature_engineering_fn(features, labels)
        model_fn = functools.partial(self._own_model_fn, features, labels)
        made = call_with(
            model_fn, mode=mode, params=params, config=config, model_dir=self.model_dir
        )
        if not isinstance(made, ModelFnOps | EstimatorSpec):
            if not isinstance(made, tuple | list) or len(made) != 3:
                raise ValueError(
                    "model_fn must return ModelFnOps, or (predictions, loss, train_op)"
                )
            made = ModelFnOps(mode, *made)
        spec = made._as_predictions() if isinstance(made, ModelFnOps) else made
        for key, metric in self._more_metrics.items() if mode == ModeKeys.EVAL else ():
            name, metric = _metric_spec(key, metric)
            spec.eval_metric_ops[name] = metric.create_metric_ops(
                features, labels, spec.predictions
            )
        return spec

    def _check_metric_names(self, spec: EstimatorSpec) -> None:
        """A model may report a loss of its own."""

    def _call_input_fn(self, input_fn: Any, mode: str) -> tuple[Any, Any, list[Any]]:
        features, labels, hooks = super()._call_input_fn(input_fn, mode)
        # Constant features would be predicted for ever.
        if mode == ModeKeys.INFER and not any(
            op.type.startswith(("Iterator", "QueueDequeue", "ReaderRead", "CountUpTo", "PyFunc"))
            for op in get_default_graph().get_operations()
        ):
            hooks.append(_StopAfterOneRun())
        return features, labels, hooks

    def fit(
        self,
        x: Any = None,
        y: Any = None,
        input_fn: Any = None,
        steps: int | None = None,
        batch_size: int | None = None,
        monitors: Any = None,
        max_steps: int | None = None,
    ) -> Self:
        input_fn = input_from(x, y, input_fn, batch_size, epochs=None)
        self.train(input_fn, as_hooks(monitors, self), steps, max_steps)
        return self

    def partial_fit(
        self,
        x: Any = None,
        y: Any = None,
        input_fn: Any = None,
        steps: int = 1,
        batch_size: int | None = None,
        monitors: Any = None,
    ) -> Self:
        return self.fit(x, y, input_fn, steps, batch_size, monitors)

    def evaluate(  # type: ignore[override]
        self,
        x: Any = None,
        y: Any = None,
        input_fn: Any = None,
        feed_fn: Any = None,
        batch_size: int | None = None,
        steps: int | None = None,
        metrics: Any = None,
        name: str | None = None,
        checkpoint_path: Any = None,
        hooks: Any = None,
        log_progress: bool = True,
    ) -> dict[str, Any]:
        hooks = [*(hooks or ()), *([train.FeedFnHook(feed_fn)] if feed_fn else [])]
        checkpoint = checkpoint_path or self._trained_checkpoint()
        self._more_metrics = metrics or {}
        return super().evaluate(
            input_from(x, y, input_fn, batch_size), steps, hooks, checkpoint, name
        )

    def predict(  # type: ignore[override]
        self,
        x: Any = None,
        input_fn: Any = None,
        batch_size: int | None = None,
        outputs: Any = None,
        as_iterable: bool = True,
        iterate_batches: bool = False,
    ) -> Any:
        """With `as_iterable=False`: all the predictions for `x`, or the first batch of `input_fn`."""
        source, checkpoint = input_from(x, None, input_fn, batch_size), self._trained_checkpoint()
        hooks = [] if as_iterable or input_fn is None else [_StopAfterOneRun()]
        found = super().predict(
            source, outputs, hooks, checkpoint, as_iterable and not iterate_batches
        )
        return found if as_iterable else _concatenated(list(found))

    def export_savedmodel(  # type: ignore[override]
        self, export_dir_base: Any, serving_input_fn: Any, **options: Any
    ) -> bytes:
        return super().export_savedmodel(export_dir_base, serving_input_fn, **options)


class _StopAfterOneRun(train.SessionRunHook):  # type: ignore[misc]
    def after_run(self, run_context: Any, run_values: Any) -> None:
        run_context.request_stop()


class SKCompat:
    def __init__(self, estimator: Estimator) -> None:
        self._estimator = estimator

    def fit(
        self,
        x: Any,
        y: Any,
        batch_size: int = 128,
        steps: int | None = None,
        max_steps: int | None = None,
        monitors: Any = None,
    ) -> Self:
        self._estimator.fit(x, y, None, steps, batch_size, monitors, max_steps)
        return self

    def score(
        self,
        x: Any,
        y: Any,
        batch_size: int = 128,
        steps: int | None = None,
        metrics: Any = None,
        name: str | None = None,
    ) -> dict[str, Any]:
        return self._estimator.evaluate(x, y, None, None, batch_size, steps, metrics, name)

    def predict(self, x: Any, batch_size: int = 128, outputs: Any = None) -> Any:
        return Estimator.predict(self._estimator, x, None, batch_size, outputs, as_iterable=False)
