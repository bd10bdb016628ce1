"""Hooks that feed, watch, hold back or stop training."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from graphc.graph.graph import get_default_graph
from graphc.tf import logging
from graphc.tf.train.hooks.protocol import (
    GlobalStepHook,
    SecondOrStepTimer,
    SessionRunArgs,
    SessionRunContext,
    SessionRunHook,
    SessionRunValues,
)


class StopAtStepHook(GlobalStepHook):
    def __init__(self, num_steps: int | None = None, last_step: int | None = None) -> None:
        if (num_steps is None) == (last_step is None):
            raise ValueError("Exactly one of num_steps and last_step must be specified.")
        self._num_steps: Any = num_steps
        self._last_step: Any = last_step

    def after_create_session(self, session: Any, coord: Any) -> None:
        if self._last_step is None:
            self._last_step = self._step(session) + self._num_steps

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        if self._step(run_context.session) >= self._last_step:
            run_context.request_stop()


class GlobalStepWaiterHook(GlobalStepHook):
    """Holds a worker back until the others have reached a step."""

    def __init__(self, wait_until_step: int) -> None:
        self._wait_until_step = wait_until_step

    def before_run(self, run_context: SessionRunContext) -> None:
        while self._wait_until_step > 0 and self._step(run_context.session) < self._wait_until_step:
            time.sleep(0.5)
        self._wait_until_step = 0


class NanLossDuringTrainingError(RuntimeError):
    def __str__(self) -> str:
        return "NaN loss during training."


class NanTensorHook(SessionRunHook):
    def __init__(self, loss_tensor: Any, fail_on_nan_loss: bool = True) -> None:
        self._request = SessionRunArgs(loss_tensor)
        self._fail_on_nan_loss = fail_on_nan_loss

    def before_run(self, run_context: SessionRunContext) -> SessionRunArgs:
        return self._request

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        if np.count_nonzero(np.isnan(run_values.results)):
            logging.error("Model diverged with loss = NaN.")
            if self._fail_on_nan_loss:
                raise NanLossDuringTrainingError
            run_context.request_stop()


class FeedFnHook(SessionRunHook):
    def __init__(self, feed_fn: Callable[[], Any]) -> None:
        self.feed_fn = feed_fn

    def before_run(self, run_context: SessionRunContext) -> SessionRunArgs:
        return SessionRunArgs(None, self.feed_fn())


class FinalOpsHook(SessionRunHook):
    def __init__(self, final_ops: Any, final_ops_feed_dict: Any = None) -> None:
        self._final_ops, self._feeds = final_ops, final_ops_feed_dict
        self.final_ops_values: Any = None

    def end(self, session: Any) -> None:
        if self._final_ops is not None:
            self.final_ops_values = session.run(self._final_ops, self._feeds)


class LoggingTensorHook(SessionRunHook):
    def __init__(
        self,
        tensors: Any,
        every_n_iter: int | None = None,
        every_n_secs: float | None = None,
        at_end: bool = False,
        formatter: Callable[[dict[Any, Any]], str] | None = None,
    ) -> None:
        if every_n_iter is not None and every_n_iter <= 0:
            raise ValueError(f"invalid every_n_iter={every_n_iter}.")
        only_at_end = at_end and every_n_iter is None and every_n_secs is None
        self._timer = None if only_at_end else SecondOrStepTimer(every_n_secs, every_n_iter)
        is_named = isinstance(tensors, Mapping)
        self._tensors = dict(sorted(tensors.items())) if is_named else {x: x for x in tensors}
        self._log_at_end, self._formatter = at_end, formatter

    def begin(self) -> None:
        if self._timer:
            self._timer.reset()
        self._iter_count = 0
        self._fetches = {tag: _tensor(x) for tag, x in self._tensors.items()}

    def before_run(self, run_context: SessionRunContext) -> SessionRunArgs | None:
        is_due = self._timer and self._timer.should_trigger_for_step(self._iter_count)
        return SessionRunArgs(self._fetches) if is_due else None

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        if run_values.results is not None:
            self._log_tensors(run_values.results)
        self._iter_count += 1

    def end(self, session: Any) -> None:
        if self._log_at_end:
            self._log_tensors(session.run(self._fetches))

    def _log_tensors(self, values: dict[Any, Any]) -> None:
        seconds = self._timer and self._timer.update_last_triggered_step(self._iter_count)[0]
        with np.printoptions(suppress=True):
            if self._formatter:
                logging.info(self._formatter(values))
            else:
                text = ", ".join(f"{tag} = {value!s}" for tag, value in values.items())
                logging.info("%s%s", text, "" if seconds is None else f" ({seconds:.3f} sec)")


def _tensor(item: Any) -> Any:
    """An op's name stands for its result."""
    name_lacks_index = isinstance(item, str) and ":" not in item
    return get_default_graph().as_graph_element(f"{item}:0" if name_lacks_index else item)
