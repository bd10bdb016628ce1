"""Running metrics on a checkpoint, or on each new one, until a hook or the input says to stop."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Iterable
from typing import Any

from graphc.graph import dtypes
from graphc.graph.collections import GraphKeys
from graphc.tf import arrays, summary, train
from graphc.tf.collections import get_collection
from graphc.tf.train.hooks.protocol import SessionRunHook
from graphc.tf.variables import get_variable


def get_or_create_eval_step() -> Any:
    if found := get_collection(GraphKeys.EVAL_STEP):
        return found[0]
    return get_variable(
        "eval_step",
        initializer=arrays.zeros([], dtypes.int64),
        trainable=False,
        collections=[GraphKeys.LOCAL_VARIABLES, GraphKeys.EVAL_STEP],
    )


class StopAfterNEvalsHook(SessionRunHook):
    def __init__(self, num_evals: int | None, log_progress: bool = True) -> None:
        self._num_evals = num_evals

    def _set_evals_completed_tensor(self, updated_eval_step: Any) -> None:
        self._request = train.SessionRunArgs(updated_eval_step)

    def before_run(self, run_context: Any) -> Any:
        return self._request

    def after_run(self, run_context: Any, run_values: Any) -> None:
        if self._num_evals is not None and run_values.results >= self._num_evals:
            run_context.request_stop()


class SummaryAtEndHook(SessionRunHook):
    def __init__(
        self,
        log_dir: Any = None,
        summary_writer: Any = None,
        summary_op: Any = None,
        feed_dict: Any = None,
    ) -> None:
        if log_dir is None and summary_writer is None:
            raise ValueError("SummaryAtEndHook needs a log_dir or a summary_writer")
        self._folder, self._writer = log_dir, summary_writer
        self._summaries, self._feed_dict = summary_op, feed_dict

    def begin(self) -> None:
        self._summaries = summary.merge_all() if self._summaries is None else self._summaries
        self._steps = [x for x in [train.get_global_step()] if x is not None]

    def end(self, session: Any) -> None:
        if self._summaries is None:
            return
        values = session.run([self._summaries, *self._steps], self._feed_dict)
        with contextlib.ExitStack() as stack:
            writer = self._writer or stack.enter_context(summary.FileWriter(self._folder))
            writer.add_summary(*values)
            writer.flush()


def evaluate_each(
    checkpoints: Iterable[Any],
    master: str = "",
    scaffold: Any = None,
    eval_ops: Any = None,
    feed_dict: Any = None,
    final_ops: Any = None,
    final_ops_feed_dict: Any = None,
    hooks: Any = None,
    config: Any = None,
) -> Any:
    """Gives the last value of `final_ops`."""
    counter, scaffold = get_or_create_eval_step(), scaffold or train.Scaffold()
    completed = counter if eval_ops is None else counter.assign_add(1)
    step = None if eval_ops is None else [eval_ops, completed]
    for hook in hooks or ():
        if isinstance(hook, StopAfterNEvalsHook):
            hook._set_evals_completed_tensor(completed)
    # A hook fetches these, because it still runs once the input has ended.
    final = train.FinalOpsHook(final_ops, final_ops_feed_dict)
    for path in checkpoints:
        creator = train.ChiefSessionCreator(scaffold, master, config, None, path)
        with train.MonitoredSession(creator, [*(hooks or ()), final]) as session:
            while step and not session.should_stop():
                session.run(step, feed_dict)
    return final.final_ops_values


def evaluate_once(checkpoint_path: Any, *args: Any, **kwargs: Any) -> Any:
    return evaluate_each([checkpoint_path], *args, **kwargs)


def evaluate_repeatedly(
    checkpoint_dir: Any,
    master: str = "",
    scaffold: Any = None,
    eval_ops: Any = None,
    feed_dict: Any = None,
    final_ops: Any = None,
    final_ops_feed_dict: Any = None,
    eval_interval_secs: float = 60,
    hooks: Any = None,
    config: Any = None,
    max_number_of_evaluations: int | None = None,
    timeout: float | None = None,
    timeout_fn: Any = None,
) -> Any:
    paths = train.checkpoints_iterator(checkpoint_dir, eval_interval_secs, timeout, timeout_fn)
    fetches = eval_ops, feed_dict, final_ops, final_ops_feed_dict
    chosen = itertools.islice(paths, max_number_of_evaluations)
    return evaluate_each(chosen, master, scaffold, *fetches, hooks, config)
