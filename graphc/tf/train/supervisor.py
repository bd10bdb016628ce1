"""`tf.train.Supervisor`: a prepared session, with threads that save and summarise at intervals."""

from __future__ import annotations

import contextlib
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from graphc.graph import errors
from graphc.graph.collections import GraphKeys
from graphc.graph.graph import Graph, get_default_graph
from graphc.tf import logging
from graphc.tf.graph_io import write_graph
from graphc.tf.summary.writer import FileWriter, SessionLog, Summary
from graphc.tf.train.coordinator import Coordinator, LooperThread
from graphc.tf.train.hooks.protocol import SecondOrStepTimer
from graphc.tf.train.scaffold import usual_part
from graphc.tf.train.session_manager import SessionManager
from graphc.tf.train.steps import get_global_step

USE_DEFAULT = 0


def _is_default(argument: Any) -> bool:
    return isinstance(argument, int) and argument == USE_DEFAULT


def _part(name: str, given: Any) -> Any:
    return usual_part(name) if _is_default(given) else given


class Supervisor:
    USE_DEFAULT = USE_DEFAULT

    def __init__(
        self,
        graph: Graph | None = None,
        ready_op: Any = USE_DEFAULT,
        ready_for_local_init_op: Any = USE_DEFAULT,
        is_chief: bool = True,
        init_op: Any = USE_DEFAULT,
        init_feed_dict: Any = None,
        local_init_op: Any = USE_DEFAULT,
        logdir: Any = None,
        summary_op: Any = USE_DEFAULT,
        saver: Any = USE_DEFAULT,
        global_step: Any = USE_DEFAULT,
        save_summaries_secs: float = 120,
        save_model_secs: float = 600,
        recovery_wait_secs: float = 30,
        stop_grace_secs: float = 120,
        checkpoint_basename: str = "model.ckpt",
        session_manager: SessionManager | None = None,
        summary_writer: Any = USE_DEFAULT,
        init_fn: Callable[[Any], Any] | None = None,
        local_init_run_options: Any = None,
    ) -> None:
        self._graph = graph or get_default_graph()
        if _is_default(ready_for_local_init_op):
            found = self._graph.get_collection(GraphKeys.READY_FOR_LOCAL_INIT_OP)
            ready_for_local_init_op = found[0] if found else None
        with self._graph.as_default():
            self.ready_op, self.init_op = _part("ready_op", ready_op), _part("init_op", init_op)
            local_init_op = _part("local_init_op", local_init_op)
            self.saver, self.summary_op = _part("saver", saver), _part("summary_op", summary_op)
            self.global_step = get_global_step() if _is_default(global_step) else global_step
        self.ready_for_local_init_op = ready_for_local_init_op
        self.init_feed_dict, self._init_fn = init_feed_dict, init_fn
        self.is_chief, self._logdir = is_chief, logdir if is_chief else None
        self.save_summaries_secs, self.save_model_secs = save_summaries_secs, save_model_secs
        self.save_path = self._logdir and os.path.join(logdir, checkpoint_basename)
        if _is_default(summary_writer):
            summary_writer = self._logdir and FileWriter(logdir)
        self.summary_writer = summary_writer if is_chief else None
        self.coord, self._stop_grace_secs = Coordinator(), stop_grace_secs
        self.session_manager = session_manager or SessionManager(
            local_init_op,
            self.ready_op,
            ready_for_local_init_op,
            self._graph,
            recovery_wait_secs,
            local_init_run_options,
        )
        self._graph.finalize()

    def _step(self, sess: Any) -> int | None:
        return None if self.global_step is None else int(sess.run(self.global_step))

    def _note(self, step: int | None, **fields: Any) -> None:
        if self.summary_writer:
            self.summary_writer.add_session_log(SessionLog(**fields), step)

    def _save(self, sess: Any) -> None:
        logging.info("Saving checkpoint to path %s", self.save_path)
        step = self._step(sess)
        self.saver.save(sess, self.save_path, step)
        self._note(step, status=SessionLog.CHECKPOINT, checkpoint_path=self.save_path)

    def _count_steps(self, sess: Any, timer: SecondOrStepTimer) -> None:
        step = self._step(sess) or 0
        seconds, steps = timer.update_last_triggered_step(step)
        if seconds:
            value = {"tag": f"{self.global_step.op.name}/sec", "simple_value": steps / seconds}
            self.summary_computed(sess, Summary(value=[value]), step)

    def start_standard_services(self, sess: Any) -> list[threading.Thread]:
        if not self.is_chief:
            raise RuntimeError("Only chief supervisor can start standard services.")
        if not self._logdir:
            return []
        if self.global_step is not None:
            self._note(self._step(sess), status=SessionLog.START)
        services: list[tuple[float, Callable[[], Any]]] = []
        if (interval := self.save_summaries_secs) and self.summary_writer:
            timer = SecondOrStepTimer(interval)
            if self.summary_op is not None:
                services += [
                    (interval, lambda: self.summary_computed(sess, sess.run(self.summary_op)))
                ]
            if self.global_step is not None:
                services += [(interval, lambda: self._count_steps(sess, timer))]
        if self.saver and self.save_model_secs:
            services += [(self.save_model_secs, lambda: self._save(sess))]
        return [self.loop(*service) for service in services]

    def prepare_or_wait_for_session(
        self,
        master: str = "",
        config: Any = None,
        wait_for_checkpoint: bool = False,
        max_wait_secs: float = 7200,
        start_standard_services: bool = True,
    ) -> Any:
        self.coord.clear_stop()
        if self.summary_writer:
            self.summary_writer.reopen()
        if self.is_chief:
            sess = self.session_manager.prepare_session(
                master,
                self.init_op,
                self.saver,
                self._logdir,
                wait_for_checkpoint=wait_for_checkpoint,
                max_wait_secs=max_wait_secs,
                config=config,
                init_feed_dict=self.init_feed_dict,
                init_fn=self._init_fn,
            )
            if self._logdir:
                write_graph(self._graph, self._logdir, "graph.pbtxt")
            if self.summary_writer:
                self.summary_writer.add_graph(self._graph)
            if start_standard_services:
                self.start_standard_services(sess)
        else:
            sess = self.session_manager.wait_for_session(master, config, max_wait_secs)
        if start_standard_services:
            self.start_queue_runners(sess)
        return sess

    def start_queue_runners(self, sess: Any, queue_runners: Any = None) -> list[threading.Thread]:
        if queue_runners is None:
            queue_runners = self._graph.get_collection(GraphKeys.QUEUE_RUNNERS)
        return [
            x for each in queue_runners for x in each.create_threads(sess, self.coord, True, True)
        ]

    def loop(
        self, timer_interval_secs: Any, target: Any, args: Any = None, kwargs: Any = None
    ) -> LooperThread:
        return LooperThread.loop(self.coord, timer_interval_secs, target, args, kwargs)

    def stop(
        self,
        threads: Sequence[threading.Thread] | None = None,
        close_summary_writer: bool = True,
        ignore_live_threads: bool = False,
    ) -> None:
        self.coord.request_stop()
        was_stopped = self.coord.joined
        try:
            self.coord.join(threads, self._stop_grace_secs, ignore_live_threads)
        finally:
            if close_summary_writer and self.summary_writer:
                if not was_stopped:
                    self._note(None, status=SessionLog.STOP)
                self.summary_writer.close()

    def request_stop(self, ex: Any = None) -> None:
        self.coord.request_stop(ex)

    def should_stop(self) -> bool:
        return self.coord.should_stop()

    def stop_on_exception(self) -> contextlib.AbstractContextManager[None]:
        return self.coord.stop_on_exception()

    def wait_for_stop(self) -> None:
        self.coord.wait_for_stop()

    def summary_computed(self, sess: Any, summary: Any, global_step: Any = None) -> None:
        if not self.summary_writer:
            raise RuntimeError("Writing a summary requires a summary writer.")
        step = self._step(sess) if global_step is None else global_step
        self.summary_writer.add_summary(summary, step)

    @contextlib.contextmanager
    def managed_session(
        self,
        master: str = "",
        config: Any = None,
        start_standard_services: bool = True,
        close_summary_writer: bool = True,
    ) -> Iterator[Any]:
        """On leaving, it raises the first error of any thread, unless that is the end of the input."""
        sess = self.prepare_or_wait_for_session(
            master, config, start_standard_services=start_standard_services
        )
        with contextlib.closing(sess):
            try:
                yield sess
            except Exception as error:
                self.request_stop(error)
            finally:
                self.stop(close_summary_writer=close_summary_writer)

    PrepareSession, StartQueueRunners = prepare_or_wait_for_session, start_queue_runners
    StartStandardServices, SummaryComputed, Loop = start_standard_services, summary_computed, loop
    Stop, RequestStop, ShouldStop = stop, request_stop, should_stop
    StopOnException, WaitForStop = stop_on_exception, wait_for_stop


def basic_train_loop(
    supervisor: Supervisor,
    train_step_fn: Any,
    args: Any = None,
    kwargs: Any = None,
    master: str = "",
) -> None:
    while True:
        with contextlib.suppress(errors.AbortedError):
            with supervisor.managed_session(master) as sess:
                while not supervisor.should_stop():
                    train_step_fn(sess, *(args or ()), **(kwargs or {}))
            return
