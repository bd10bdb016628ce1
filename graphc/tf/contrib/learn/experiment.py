"""`tf.contrib.learn.Experiment`: an Estimator with its inputs, for one process."""

from __future__ import annotations

import dataclasses
from typing import Any

from graphc.tf.contrib.learn.monitors import ValidationMonitor, as_hooks


@dataclasses.dataclass
class Experiment:
    estimator: Any
    train_input_fn: Any
    eval_input_fn: Any
    eval_metrics: Any = None
    train_steps: int | None = None
    eval_steps: int | None = 100
    train_monitors: Any = None
    eval_hooks: Any = None
    local_eval_frequency: int | None = None
    eval_delay_secs: float = 120
    continuous_eval_throttle_secs: float = 60
    min_eval_frequency: int | None = None

    def _train(self, monitors: list[Any]) -> Any:
        hooks = as_hooks([*(self.train_monitors or ()), *monitors], self.estimator)
        return self.estimator.train(self.train_input_fn, hooks, max_steps=self.train_steps)

    def train(self, delay_secs: float | None = None) -> Any:
        return self._train([])

    def evaluate(self, delay_secs: float | None = None, name: str | None = None) -> Any:
        metrics = {"metrics": self.eval_metrics} if self.eval_metrics else {}
        return self.estimator.evaluate(
            input_fn=self.eval_input_fn,
            steps=self.eval_steps,
            hooks=self.eval_hooks,
            name=name,
            **metrics,
        )

    def train_and_evaluate(self) -> tuple[Any, list[Any]]:
        every = self.local_eval_frequency or self.min_eval_frequency
        options = self.eval_input_fn, None, self.eval_steps, every or 100, self.eval_metrics
        monitor = ValidationMonitor(None, None, *options, self.eval_hooks)
        self._train([] if every == 0 else [monitor])
        return self.evaluate(), []
