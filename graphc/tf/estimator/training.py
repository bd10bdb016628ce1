"""`train_and_evaluate`: each task of a cluster does its part, and a lone process does all."""

from __future__ import annotations

import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from graphc.graph import structure
from graphc.tf import train
from graphc.tf.estimator.specs import checked_hooks


@dataclass
class TrainSpec:
    input_fn: Callable[..., Any]
    max_steps: int | None = None
    hooks: Any = None

    def __post_init__(self) -> None:
        self.hooks = checked_hooks(self.hooks)


@dataclass
class EvalSpec:
    input_fn: Callable[..., Any]
    steps: int | None = 100
    name: str | None = None
    hooks: Any = None
    exporters: Any = None
    start_delay_secs: float = 120
    throttle_secs: float = 600

    def __post_init__(self) -> None:
        if not callable(self.input_fn):
            raise TypeError(f"input_fn must be callable, given: {self.input_fn!r}")
        if self.steps is not None and self.steps <= 0:
            raise ValueError(f"Must specify steps > 0, given: {self.steps}")
        self.hooks = checked_hooks(self.hooks)
        self.exporters = tuple(structure.flatten(self.exporters or ()))
        names = [exporter.name for exporter in self.exporters]
        if len(set(names)) < len(names) or not all(names):
            raise ValueError(f"Each exporter needs a name of its own, not {names}")


class _Evaluator(train.CheckpointSaverListener):  # type: ignore[misc]
    """Evaluates and exports new checkpoints, as often as the EvalSpec allows, and the last one."""

    def __init__(self, estimator: Any, spec: EvalSpec, max_steps: int | None) -> None:
        self._estimator, self._spec, self._max_steps = estimator, spec, max_steps
        self._timer = train.SecondOrStepTimer(every_secs=spec.throttle_secs)
        self._has_started = False
        self.results: Any = None
        self.exports: Any = None

    def evaluate(self, checkpoint: str) -> bool:
        """Whether this was the end of training."""
        estimator, spec = self._estimator, self._spec
        self.results = estimator.evaluate(
            spec.input_fn, spec.steps, spec.hooks, checkpoint, spec.name
        )
        step = self.results["global_step"]
        self._timer.update_last_triggered_step(step)
        is_final = bool(self._max_steps and step >= self._max_steps)
        folder = os.path.join(estimator.model_dir, "export")
        self.exports = [
            x.export(estimator, os.path.join(folder, x.name), checkpoint, self.results, is_final)
            for x in spec.exporters
        ]
        return is_final

    def after_save(self, session: Any, global_step_value: int) -> None:
        # The first checkpoint is the one from which training starts.
        if self._has_started and self._timer.should_trigger_for_step(global_step_value):
            self.evaluate(self._estimator.latest_checkpoint())
        self._has_started = True

    def end(self, session: Any, global_step_value: int) -> None:
        if global_step_value != self._timer.last_triggered_step():
            self.evaluate(self._estimator.latest_checkpoint())

    def follow(self) -> None:
        time.sleep(self._spec.start_delay_secs)
        folder = self._estimator.model_dir
        for checkpoint in train.checkpoints_iterator(folder, self._spec.throttle_secs):
            if self.evaluate(checkpoint):
                return


def train_and_evaluate(estimator: Any, train_spec: TrainSpec, eval_spec: EvalSpec) -> Any:
    """Gives the last evaluation's results and exports, or None for each if there was none."""
    if not (isinstance(train_spec, TrainSpec) and isinstance(eval_spec, EvalSpec)):
        raise TypeError("train_and_evaluate takes an Estimator, a TrainSpec and an EvalSpec.")
    config, evaluator = estimator.config, _Evaluator(estimator, eval_spec, train_spec.max_steps)
    if config.task_type == "evaluator":
        evaluator.follow()
        return evaluator.results, evaluator.exports
    if (cluster := config.cluster_spec) and not config._mirroring():
        server = train.Server(
            cluster, config.task_type, config.task_id, config.protocol, config.session_config
        )
        if config.task_type == "ps":
            server.join()
    listeners = [] if cluster and config.task_type != "master" else [evaluator]
    estimator.train(train_spec.input_fn, train_spec.hooks, None, train_spec.max_steps, listeners)
    return evaluator.results, evaluator.exports
