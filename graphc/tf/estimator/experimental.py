"""`tf.estimator.experimental`: hooks that stop training early, judging by past evaluations."""

from __future__ import annotations

import operator
from collections.abc import Callable
from pathlib import Path
from typing import Any

from graphc.tf import logging
from graphc.tf.estimator.loops import read_results
from graphc.tf.namespaces import lazy
from graphc.tf.train.hooks.protocol import (
    GlobalStepHook,
    SecondOrStepTimer,
    SessionRunContext,
    SessionRunValues,
)

__getattr__ = lazy(__name__, {"estimator.networks": "dnn_logit_fn_builder linear_logit_fn_builder"})

# One metric's value at each step.
History = dict[int, float]


class _EarlyStoppingHook(GlobalStepHook):
    def __init__(self, should_stop_fn: Callable[[], bool], timer: SecondOrStepTimer) -> None:
        self._should_stop_fn, self._timer = should_stop_fn, timer

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        if self._timer.should_trigger_for_step(step := self._step(run_context.session)):
            self._timer.update_last_triggered_step(step)
            if self._should_stop_fn():
                logging.info("Stopping early at step %d.", step)
                run_context.request_stop()


def make_early_stopping_hook(
    estimator: Any,
    should_stop_fn: Callable[[], bool],
    run_every_secs: float | None = 60,
    run_every_steps: int | None = None,
) -> GlobalStepHook:
    if run_every_secs is not None and run_every_steps is not None:
        raise ValueError("Only one of run_every_secs and run_every_steps may be set.")
    return _EarlyStoppingHook(should_stop_fn, SecondOrStepTimer(run_every_secs, run_every_steps))


def read_eval_metrics(eval_dir: Any) -> dict[int, dict[str, float]]:
    return read_results(list(Path(eval_dir).glob("events.out.tfevents.*")))


def _stopper(decide: Callable[[History, Any, Any], bool], beats: Any, limit_name: str) -> Any:
    """A maker of hooks, whose third parameter is called `limit_name`."""

    def make(
        estimator: Any,
        metric_name: str,
        limit: Any = None,
        eval_dir: Any = None,
        min_steps: int = 0,
        run_every_secs: float | None = 60,
        run_every_steps: int | None = None,
        **named: Any,
    ) -> GlobalStepHook:
        limit = named.pop(limit_name, limit)
        if named or limit is None:
            raise TypeError(f"This hook needs {limit_name}, and does not take {list(named)}")

        def should_stop() -> bool:
            results = read_eval_metrics(eval_dir or estimator.eval_dir())
            history = {step: x[metric_name] for step, x in results.items() if step >= min_steps}
            return decide(history, beats, limit)

        return make_early_stopping_hook(estimator, should_stop, run_every_secs, run_every_steps)

    return make


def _has_passed(history: History, beats: Any, threshold: float) -> bool:
    return any(beats(value, threshold) for value in history.values())


def _has_stalled(history: History, beats: Any, patience: int) -> bool:
    best = None
    for step, value in history.items():
        if best is None or beats(value, history[best]):
            best = step
        if step - best >= patience:
            return True
    return False


stop_if_higher_hook = _stopper(_has_passed, operator.gt, "threshold")
stop_if_lower_hook = _stopper(_has_passed, operator.lt, "threshold")
stop_if_no_increase_hook = _stopper(_has_stalled, operator.gt, "max_steps_without_increase")
stop_if_no_decrease_hook = _stopper(_has_stalled, operator.lt, "max_steps_without_decrease")
