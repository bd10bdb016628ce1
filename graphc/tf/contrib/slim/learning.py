"""`slim.learning`: a training loop that saves checkpoints and summaries as it goes."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Callable
from typing import Any

from graphc.graph import errors
from graphc.graph.graph import get_default_graph, name_scope
from graphc.graph.tensor import Tensor
from graphc.tf import basic, logging, math
from graphc.tf import train as training
from graphc.tf.contrib.slim import steps
from graphc.tf.contrib.slim.steps import (
    add_gradients_summaries,
    clip_gradient_norms,
    multiply_gradients,
)

__all__ = [
    "add_gradients_summaries",
    "clip_gradient_norms",
    "create_train_op",
    "multiply_gradients",
    "train",
    "train_step",
]

# The same value as `Supervisor.USE_DEFAULT`.
_USE_DEFAULT: Any = 0


def create_train_op(
    total_loss: Any,
    optimizer: Any,
    global_step: Any = steps.USE_GLOBAL_STEP,
    update_ops: Any = None,
    variables_to_train: Any = None,
    clip_gradient_norm: float = 0,
    summarize_gradients: bool = False,
    gate_gradients: int = 1,
    aggregation_method: Any = None,
    colocate_gradients_with_ops: bool = False,
    gradient_multipliers: Any = None,
    check_numerics: bool = True,
) -> Tensor:
    def transform(pairs: steps.Gradients) -> steps.Gradients:
        pairs = multiply_gradients(pairs, gradient_multipliers or {})
        return clip_gradient_norms(pairs, clip_gradient_norm) if clip_gradient_norm > 0 else pairs

    shared = total_loss, optimizer, global_step, update_ops, variables_to_train
    return steps.create_train_op(
        *shared, transform, summarize_gradients, check_numerics=check_numerics
    )


def train_step(
    sess: Any, train_op: Any, global_step: Any, train_step_kwargs: Any
) -> tuple[Any, Any]:
    """Gives the loss, and whether to stop."""
    start = time.perf_counter()
    loss = sess.run(train_op)
    seconds = time.perf_counter() - start
    signals = {
        key: train_step_kwargs[key]
        for key in ("should_log", "should_stop")
        if key in train_step_kwargs
    }
    step, found = sess.run([global_step, signals])
    if found.get("should_log"):
        logging.info("global step %d: loss = %.4f (%.3f sec/step)", step, loss, seconds)
    return loss, found.get("should_stop", False)


def _signals(
    global_step: Any, number_of_steps: int | None, log_every_n_steps: int
) -> dict[str, Any]:
    with name_scope("train_step"):
        signals = {
            "should_stop": global_step >= number_of_steps
            if number_of_steps
            else basic.constant(False)
        }
        if log_every_n_steps > 0:
            signals["should_log"] = math.equal(global_step % log_every_n_steps, 0)
    return signals


def train(
    train_op: Any,
    logdir: Any,
    train_step_fn: Callable[..., tuple[Any, Any]] = train_step,
    train_step_kwargs: Any = _USE_DEFAULT,
    log_every_n_steps: int = 1,
    graph: Any = None,
    master: str = "",
    is_chief: bool = True,
    global_step: Any = None,
    number_of_steps: int | None = None,
    init_op: Any = _USE_DEFAULT,
    init_feed_dict: Any = None,
    local_init_op: Any = _USE_DEFAULT,
    init_fn: Any = None,
    ready_op: Any = _USE_DEFAULT,
    summary_op: Any = _USE_DEFAULT,
    save_summaries_secs: float = 600,
    summary_writer: Any = _USE_DEFAULT,
    startup_delay_steps: int = 0,
    saver: Any = None,
    save_interval_secs: float = 600,
    sync_optimizer: Any = None,
    session_config: Any = None,
    session_wrapper: Any = None,
    trace_every_n_steps: int | None = None,
    ignore_live_threads: bool = False,
) -> Any:
    """Runs until `number_of_steps` or the end of the input, from the checkpoint in `logdir` if it has one."""
    if trace_every_n_steps is not None:
        raise NotImplementedError("graphc lacks trace_every_n_steps")
    if sync_optimizer is not None and startup_delay_steps:
        raise ValueError("startup_delay_steps must be zero when sync_optimizer is supplied.")
    if train_op is None or (number_of_steps is not None and number_of_steps <= 0):
        raise ValueError("train needs a train_op, and a number_of_steps that is positive or None.")
    with (graph or get_default_graph()).as_default() as graph:
        global_step = training.get_or_create_global_step() if global_step is None else global_step
        if train_step_kwargs is _USE_DEFAULT:
            train_step_kwargs = _signals(global_step, number_of_steps, log_every_n_steps)
        if leads := sync_optimizer is not None and is_chief:
            start = [sync_optimizer.chief_init_op, sync_optimizer.get_init_tokens_op()]
        supervisor = training.Supervisor(
            graph,
            ready_op,
            is_chief=is_chief,
            init_op=init_op,
            init_feed_dict=init_feed_dict,
            local_init_op=local_init_op,
            logdir=logdir,
            summary_op=summary_op,
            saver=saver or _USE_DEFAULT,
            global_step=global_step,
            save_summaries_secs=save_summaries_secs,
            save_model_secs=save_interval_secs,
            summary_writer=summary_writer,
            init_fn=init_fn,
        )
    loss, is_done = None, False
    with supervisor.managed_session(
        master, session_config, start_standard_services=bool(logdir)
    ) as sess:
        stepping = session_wrapper(sess) if session_wrapper else sess
        if not logdir:
            supervisor.start_queue_runners(sess)
        if leads:
            sess.run(start)
            supervisor.start_queue_runners(sess, [sync_optimizer.get_chief_queue_runner()])
        first_step = (
            0 if is_chief else min(startup_delay_steps, number_of_steps or startup_delay_steps)
        )
        while first_step and sess.run(global_step) < first_step:
            time.sleep(1)
        with contextlib.suppress(errors.OutOfRangeError):
            while not (is_done or supervisor.should_stop()):
                loss, is_done = train_step_fn(stepping, train_op, global_step, train_step_kwargs)
        if logdir and is_chief:
            supervisor.stop(close_summary_writer=False, ignore_live_threads=ignore_live_threads)
            supervisor.saver.save(sess, supervisor.save_path, global_step)
    return loss
