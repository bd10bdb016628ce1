"""`Estimator`: each of its methods builds a new graph, and the checkpoint carries the state."""

from __future__ import annotations

import contextlib
import copy
import os
import tempfile
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from graphc.graph.graph import Graph
from graphc.tf import logging, random, replicas, train
from graphc.tf.estimator import loops
from graphc.tf.estimator.config import RunConfig
from graphc.tf.estimator.saving import write_saved_model
from graphc.tf.estimator.specs import (
    EstimatorSpec,
    ModeKeys,
    WarmStartSettings,
    call_with,
    checked_hooks,
    parameters_of,
)

Function = Callable[..., Any]


def _check_parameters(what: str, function: Function, allowed: str) -> None:
    if unknown := [x for x in parameters_of(function) if x not in allowed.split()]:
        raise ValueError(f"{what} may take {', '.join(allowed.split())}, but takes {unknown}")


def _check_positive(**counts: int | None) -> None:
    for name, count in counts.items():
        if count is not None and count <= 0:
            raise ValueError(f"Must specify {name} > 0, given: {count}")


def _warm_start_settings(source: Any) -> WarmStartSettings | None:
    if source is None or isinstance(source, WarmStartSettings):
        return source
    saved = os.path.join(os.fsdecode(source), "variables", "variables")
    return WarmStartSettings(saved if os.path.exists(f"{saved}.index") else os.fsdecode(source))


def _chosen(predictions: Any, keys: Any) -> Any:
    if not keys:
        return predictions
    if not isinstance(predictions, Mapping):
        raise ValueError("predict_keys needs predictions that are a dict.")
    keys = [keys] if isinstance(keys, str) else keys
    if not (chosen := {name: x for name, x in predictions.items() if name in keys}):
        raise ValueError(f"None of {keys} is among the predictions, {list(predictions)}")
    return chosen


class Estimator:
    def __init__(
        self,
        model_fn: Function,
        model_dir: Any = None,
        config: RunConfig | None = None,
        params: Any = None,
        warm_start_from: Any = None,
    ) -> None:
        _check_parameters("model_fn", model_fn, "features labels mode params config")
        for name in ["features", "params"] if params else ["features"]:
            if name not in parameters_of(model_fn):
                raise ValueError(f"model_fn ({model_fn}) must have an argument {name!r}.")
        config = config or RunConfig()
        if not isinstance(config, RunConfig):
            raise ValueError(f"config must be a RunConfig, not {config!r}")
        model_dir = config.model_dir if model_dir is None else os.fsdecode(model_dir)
        if config.model_dir not in (None, model_dir):
            raise ValueError(f"model_dir is {model_dir}, but config has {config.model_dir}")
        if model_dir is None:
            model_dir = tempfile.mkdtemp()
            logging.warning("Using temporary folder as model directory: %s", model_dir)
        self._model_fn, self._config = model_fn, config.replace(model_dir=model_dir)
        self._params = copy.deepcopy(params or {})
        self._warm_start_settings = _warm_start_settings(warm_start_from)

    @property
    def model_dir(self) -> Any:
        return self._config.model_dir

    @property
    def config(self) -> RunConfig:
        return copy.copy(self._config)

    @property
    def params(self) -> Any:
        return copy.deepcopy(self._params)

    @property
    def model_fn(self) -> Function:
        return lambda features, labels, mode, config: self._call_model_fn(
            features, labels, mode, config
        )

    def eval_dir(self, name: str | None = None) -> str:
        return os.path.join(self.model_dir, f"eval_{name}" if name else "eval")

    def latest_checkpoint(self) -> Any:
        return train.latest_checkpoint(self.model_dir)

    def _trained_checkpoint(self) -> Any:
        if (checkpoint := self.latest_checkpoint()) is None:
            raise ValueError(f"Could not find trained model in model_dir: {self.model_dir}.")
        return checkpoint

    def get_variable_names(self) -> list[str]:
        return [name for name, _ in train.list_variables(self._trained_checkpoint())]

    def get_variable_value(self, name: str) -> Any:
        return train.load_variable(self._trained_checkpoint(), name)

    @contextlib.contextmanager
    def _new_graph(self, device: Any = None) -> Iterator[None]:
        with Graph().as_default() as graph, graph.device(device):
            random.set_random_seed(self._config.tf_random_seed)
            train.create_global_step()
            yield

    def _call_input_fn(self, input_fn: Function, mode: str) -> tuple[Any, Any, list[Any]]:
        """Features, labels, and the hooks that start them."""
        if not callable(input_fn):
            raise TypeError(f"input_fn must be a function that makes the input, not {input_fn!r}")
        result, hooks = call_with(input_fn, mode=mode, params=self.params, config=self.config), []
        if hasattr(result, "make_initializable_iterator"):
            iterator = result.make_initializable_iterator()
            result, hooks = iterator.get_next(), [loops.InitializerHook(iterator.initializer)]
        if not isinstance(result, list | tuple):
            return result, None, hooks
        if len(result) != 2:
            raise ValueError("input_fn should return (features, labels) as a len 2 tuple.")
        return result[0], result[1], hooks

    def _call_model_fn(self, features: Any, labels: Any, mode: str, config: Any) -> EstimatorSpec:
        if labels is not None and "labels" not in parameters_of(self._model_fn):
            raise ValueError("model_fn does not take labels, but input_fn returns labels.")
        offered = {"features": features, "labels": labels, "mode": mode, "config": config}
        spec = call_with(self._model_fn, **offered, params=self.params)
        if not isinstance(spec, EstimatorSpec):
            raise ValueError(f"model_fn should return an EstimatorSpec, not {spec!r}")
        return spec

    def _build(
        self, input_fn: Function, mode: str, hooks: Any, checkpoint: str | None
    ) -> tuple[EstimatorSpec, list[Any]]:
        features, labels, input_hooks = self._call_input_fn(input_fn, mode)
        labels = None if mode == ModeKeys.PREDICT else labels
        spec = self._call_model_fn(features, labels, mode, self.config)
        if checkpoint is None and self._warm_start_settings:
            train.warm_start(*self._warm_start_settings)
        if checkpoint is None and mode != ModeKeys.TRAIN:
            logging.warning("%s has no checkpoint, so the model is untrained.", self.model_dir)
        return spec, [*input_hooks, *checked_hooks(hooks)]

    def _checkpoint_or_latest(self, path: Any) -> Any:
        return os.fsdecode(path) if path else self.latest_checkpoint()

    def train(
        self,
        input_fn: Function,
        hooks: Any = None,
        steps: int | None = None,
        max_steps: int | None = None,
        saving_listeners: Any = None,
    ) -> Estimator:
        if steps is not None and max_steps is not None:
            raise ValueError("Can not provide both steps and max_steps.")
        _check_positive(steps=steps, max_steps=max_steps)
        checkpoint = self.latest_checkpoint()
        if max_steps and checkpoint and self.get_variable_value("global_step") >= max_steps:
            logging.info("Skipping training: the checkpoint has reached max_steps.")
            return self
        with self._new_graph(self._config._placement()):
            with (self._config.train_distribute or replicas.Replicas()).averaging():
                spec, hooks = self._build(input_fn, ModeKeys.TRAIN, hooks, checkpoint)
            if steps or max_steps:
                hooks.append(train.StopAtStepHook(steps, max_steps))
            loops.run_training(spec, self._config, hooks, saving_listeners or ())
        return self

    def evaluate(
        self,
        input_fn: Function,
        steps: int | None = None,
        hooks: Any = None,
        checkpoint_path: Any = None,
        name: str | None = None,
    ) -> dict[str, Any]:
        _check_positive(steps=steps)
        checkpoint = self._checkpoint_or_latest(checkpoint_path)
        with self._new_graph():
            spec, hooks = self._build(input_fn, ModeKeys.EVAL, hooks, checkpoint)
            self._check_metric_names(spec)
            results = loops.run_evaluation(spec, self._config, checkpoint, hooks, steps)
        loops.write_results(results, self.eval_dir(name), checkpoint)
        return results

    def _check_metric_names(self, spec: EstimatorSpec) -> None:
        for name in spec.eval_metric_ops.keys() & {"loss", "global_step"}:
            raise ValueError(f"Metric with name {name!r} is not allowed: Estimator adds its own.")

    def predict(
        self,
        input_fn: Function,
        predict_keys: Any = None,
        hooks: Any = None,
        checkpoint_path: Any = None,
        yield_single_examples: bool = True,
    ) -> Iterator[Any]:
        checkpoint = self._checkpoint_or_latest(checkpoint_path)
        with self._new_graph():
            spec, hooks = self._build(input_fn, ModeKeys.PREDICT, hooks, checkpoint)
            wanted = _chosen(spec.predictions, predict_keys)
            hooks += spec.prediction_hooks
            session = loops.restored_session(spec, self._config, checkpoint, hooks)
        with session:
            while not session.should_stop():
                batch = session.run(wanted)
                yield from loops.single_examples(batch) if yield_single_examples else [batch]

    def export_saved_model(
        self,
        export_dir_base: Any,
        serving_input_receiver_fn: Function,
        assets_extra: Mapping[str, Any] | None = None,
        as_text: bool = False,
        checkpoint_path: Any = None,
        experimental_mode: str = ModeKeys.PREDICT,
    ) -> bytes:
        if experimental_mode != ModeKeys.PREDICT:
            raise NotImplementedError(f"graphc exports no {experimental_mode!r} graphs")
        checkpoint = self._checkpoint_or_latest(checkpoint_path)
        if checkpoint is None and self._warm_start_settings:
            checkpoint = os.fsdecode(self._warm_start_settings.ckpt_to_initialize_from)
            checkpoint = train.latest_checkpoint(checkpoint) or checkpoint
        checkpoint = checkpoint or self._trained_checkpoint()
        with self._new_graph():
            receiver = serving_input_receiver_fn()
            spec = self._call_model_fn(receiver.features, None, ModeKeys.PREDICT, self.config)
            return write_saved_model(
                export_dir_base, checkpoint, receiver, spec, assets_extra, as_text
            )

    def export_savedmodel(
        self,
        export_dir_base: Any,
        serving_input_receiver_fn: Function,
        assets_extra: Mapping[str, Any] | None = None,
        as_text: bool = False,
        checkpoint_path: Any = None,
        strip_default_attrs: bool = False,
    ) -> bytes:
        return self.export_saved_model(
            export_dir_base, serving_input_receiver_fn, assets_extra, as_text, checkpoint_path
        )


def add_metrics(estimator: Estimator, metric_fn: Function) -> Estimator:
    _check_parameters("metric_fn", metric_fn, "features labels predictions config")

    def model_fn(features: Any, labels: Any, mode: str, config: RunConfig) -> EstimatorSpec:
        spec: EstimatorSpec = estimator.model_fn(features, labels, mode, config)
        if mode != ModeKeys.EVAL:
            return spec
        more = call_with(
            metric_fn, features=features, labels=labels, predictions=spec.predictions, config=config
        )
        return spec._replace(eval_metric_ops=spec.eval_metric_ops | more)

    return Estimator(model_fn, None, estimator.config, None, estimator._warm_start_settings)
