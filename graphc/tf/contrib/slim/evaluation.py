"""`slim.evaluation`: running metrics on a checkpoint, or on each new one."""

from __future__ import annotations

import itertools
import types
from collections.abc import Iterable
from typing import Any

from graphc.tf import summary, train
from graphc.tf.contrib.training import evaluation
from graphc.tf.keras.engine.options import REQUIRED, bind, signature_of

_ALL_SUMMARIES: Any = 0
_START = {"logdir": REQUIRED, "num_evals": 1, "initial_op": None, "initial_op_feed_dict": None}
_OPS = {
    **dict.fromkeys(["eval_op", "eval_op_feed_dict", "final_op", "final_op_feed_dict"]),
    "summary_op": _ALL_SUMMARIES,
    **dict.fromkeys(["summary_op_feed_dict", "variables_to_restore"]),
}
_ONCE = {**_START, **_OPS, "session_config": None, "hooks": None}
_LOOP = {
    **_START,
    "init_fn": None,
    **_OPS,
    "eval_interval_secs": 60,
    **dict.fromkeys(
        ["max_number_of_evaluations", "session_config", "timeout", "timeout_fn", "hooks"]
    ),
}


def _given(name: str, options: dict[str, Any], args: Any, kwargs: Any) -> Any:
    return types.SimpleNamespace(**options | bind(name, signature_of(options), args, kwargs))


def _evaluate(master: str, checkpoints: Iterable[Any], given: Any) -> Any:
    """Gives the last value of `final_op`."""
    summaries = summary.merge_all() if given.summary_op is _ALL_SUMMARIES else given.summary_op
    saver = None if given.variables_to_restore is None else train.Saver(given.variables_to_restore)
    init_fn = getattr(given, "init_fn", None)
    scaffold = train.Scaffold(
        given.initial_op,
        given.initial_op_feed_dict,
        init_fn and (lambda _, sess: init_fn(sess)),
        saver=saver,
    )
    hooks = [*(given.hooks or ()), evaluation.StopAfterNEvalsHook(given.num_evals)]
    if summaries is not None:
        feeds = given.summary_op_feed_dict
        hooks.append(evaluation.SummaryAtEndHook(given.logdir, None, summaries, feeds))
    fetches = given.eval_op, given.eval_op_feed_dict, given.final_op, given.final_op_feed_dict
    return evaluation.evaluate_each(
        checkpoints, master, scaffold, *fetches, hooks, given.session_config
    )


def evaluate_once(master: str, checkpoint_path: Any, *args: Any, **kwargs: Any) -> Any:
    return _evaluate(master, [checkpoint_path], _given("evaluate_once", _ONCE, args, kwargs))


def evaluation_loop(master: str, checkpoint_dir: Any, *args: Any, **kwargs: Any) -> Any:
    given = _given("evaluation_loop", _LOOP, args, kwargs)
    paths = train.checkpoints_iterator(
        checkpoint_dir, given.eval_interval_secs, given.timeout, given.timeout_fn
    )
    return _evaluate(master, itertools.islice(paths, given.max_number_of_evaluations), given)
