"""`tf.contrib.learn.monitors`: the hooks that came before `SessionRunHook`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from graphc.graph.graph import get_default_graph
from graphc.tf import logging
from graphc.tf.train.hooks.protocol import GlobalStepHook, SessionRunArgs, SessionRunHook


class BaseMonitor:
    _estimator: Any = None

    def set_estimator(self, estimator: Any) -> None:
        self._estimator = estimator

    def begin(self, max_steps: int | None = None) -> None:
        pass

    def step_begin(self, step: int) -> Any:
        """Gives the tensors, or their names, whose values `step_end` gets."""
        return []

    def step_end(self, step: int, output: Any) -> Any:
        """True stops the training."""

    def post_step(self, step: int, session: Any) -> None:
        pass

    def end(self, session: Any = None) -> None:
        pass


class EveryN(BaseMonitor):
    def __init__(self, every_n_steps: int = 100, first_n_steps: int = 1) -> None:
        self._every_n_steps, self._first_n_steps = every_n_steps, first_n_steps
        self._last_active_step, self._last_step = 0, 0

    def every_n_step_begin(self, step: int) -> Any:
        return []

    def every_n_step_end(self, step: int, outputs: Any) -> Any:
        return False

    def every_n_post_step(self, step: int, session: Any) -> None:
        pass

    def step_begin(self, step: int) -> Any:
        if self._first_n_steps < step < self._last_active_step + self._every_n_steps:
            return []
        self._last_active_step = step
        return self.every_n_step_begin(step)

    def step_end(self, step: int, output: Any) -> Any:
        return step == self._last_active_step and self.every_n_step_end(step, output)

    def post_step(self, step: int, session: Any) -> None:
        self._last_step = step
        if step == self._last_active_step:
            self.every_n_post_step(step, session)

    def end(self, session: Any = None) -> None:
        if self._last_step != self._last_active_step:
            self.every_n_post_step(self._last_step, session)


class PrintTensor(EveryN):
    def __init__(self, tensor_names: Any, every_n: int = 100, first_n: int = 1) -> None:
        super().__init__(every_n, first_n)
        is_tagged = isinstance(tensor_names, Mapping)
        self._names = tensor_names if is_tagged else {x: x for x in tensor_names}

    def every_n_step_begin(self, step: int) -> Any:
        return list(self._names.values())

    def every_n_step_end(self, step: int, outputs: Any) -> None:
        values = ", ".join(f"{tag} = {outputs[name]!s}" for tag, name in self._names.items())
        logging.info("Step %d: %s", step, values)


class ValidationMonitor(EveryN):
    """It evaluates the latest checkpoint, so it has news only as often as one is saved."""

    def __init__(
        self,
        x: Any = None,
        y: Any = None,
        input_fn: Any = None,
        batch_size: int | None = None,
        eval_steps: int | None = None,
        every_n_steps: int = 100,
        metrics: Any = None,
        hooks: Any = None,
        early_stopping_rounds: int | None = None,
        early_stopping_metric: str = "loss",
        early_stopping_metric_minimize: bool = True,
        name: str | None = None,
        check_interval_secs: float = 5,
    ) -> None:
        super().__init__(every_n_steps, first_n_steps=-1)
        self._arguments = {"input_fn": input_fn, "steps": eval_steps, "hooks": hooks, "name": name}
        optional = {"x": x, "y": y, "batch_size": batch_size, "metrics": metrics}
        self._arguments |= {key: value for key, value in optional.items() if value is not None}
        self._patience, self._metric = early_stopping_rounds, early_stopping_metric
        self._sign = 1 if early_stopping_metric_minimize else -1
        self._checkpoint = self.best_value = self.best_metrics = None
        self.best_step: Any = None
        self.early_stopped = False

    def every_n_step_end(self, step: int, outputs: Any) -> bool:
        if (checkpoint := self._estimator.latest_checkpoint()) == self._checkpoint:
            return False
        self._checkpoint, results = checkpoint, self._estimator.evaluate(**self._arguments)
        if self._patience is None:
            return False
        if self._metric not in results:
            raise ValueError(f"Metric {self._metric} missing from outputs {list(results)}.")
        value = results[self._metric]
        if self.best_value is None or self._sign * value < self._sign * self.best_value:
            self.best_value, self.best_metrics, self.best_step = value, results, step
        self.early_stopped = step - self.best_step >= self._patience
        return self.early_stopped


class _MonitorHook(GlobalStepHook):
    def __init__(self, monitor: BaseMonitor) -> None:
        self._monitor = monitor

    def begin(self) -> None:
        super().begin()
        self._graph = get_default_graph()
        self._monitor.begin(max_steps=None)

    def _tensor(self, item: Any) -> Any:
        found = self._graph.as_graph_element(item)
        return found.outputs[0] if isinstance(item, str) and ":" not in item else found

    def before_run(self, run_context: Any) -> SessionRunArgs | None:
        self._current = self._step(run_context.session) + 1
        wanted = self._monitor.step_begin(self._current)
        return SessionRunArgs({x: self._tensor(x) for x in wanted}) if wanted else None

    def after_run(self, run_context: Any, run_values: Any) -> None:
        if self._monitor.step_end(self._current, run_values.results or {}):
            run_context.request_stop()
        self._monitor.post_step(self._current, run_context.session)

    def end(self, session: Any) -> None:
        self._monitor.end(session)


def as_hooks(monitors: Any, estimator: Any) -> list[SessionRunHook]:
    for monitor in (monitors := list(monitors or ())):
        if isinstance(monitor, BaseMonitor):
            monitor.set_estimator(estimator)
    return [_MonitorHook(x) if isinstance(x, BaseMonitor) else x for x in monitors]
