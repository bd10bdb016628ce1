"""Hooks that write checkpoints and summaries."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any

from graphc.formats.files import replacing
from graphc.formats.protos import RunOptions
from graphc.graph.collections import GraphKeys
from graphc.graph.graph import get_default_graph
from graphc.tf import logging
from graphc.tf.graph_io import write_graph
from graphc.tf.summary.writer import FileWriterCache, SessionLog, Summary
from graphc.tf.timeline import Timeline
from graphc.tf.train.hooks.protocol import (
    GlobalStepHook,
    SecondOrStepTimer,
    SessionRunArgs,
    SessionRunContext,
    SessionRunValues,
)


class CheckpointSaverListener:
    def begin(self) -> None:
        pass

    def before_save(self, session: Any, global_step_value: int) -> None:
        pass

    def after_save(self, session: Any, global_step_value: int) -> Any:
        """True stops the training."""

    def end(self, session: Any, global_step_value: int) -> None:
        pass


class CheckpointSaverHook(GlobalStepHook):
    """Saves at the start, at intervals and at the end."""

    def __init__(
        self,
        checkpoint_dir: Any,
        save_secs: float | None = None,
        save_steps: int | None = None,
        saver: Any = None,
        checkpoint_basename: str = "model.ckpt",
        scaffold: Any = None,
        listeners: Sequence[CheckpointSaverListener] | None = None,
    ) -> None:
        if saver is not None and scaffold is not None:
            raise ValueError("You cannot provide both saver and scaffold.")
        self._checkpoint_dir = checkpoint_dir
        self._save_path = os.path.join(checkpoint_dir, checkpoint_basename)
        self._saver, self._scaffold = saver, scaffold
        self._timer = SecondOrStepTimer(save_secs, save_steps)
        self._listeners = list(listeners or ())

    def begin(self) -> None:
        super().begin()
        self._summary_writer = FileWriterCache.get(self._checkpoint_dir)
        for listener in self._listeners:
            listener.begin()

    def _get_saver(self) -> Any:
        given = self._saver or (self._scaffold and self._scaffold.saver)
        savers = [given] if given else get_default_graph().get_collection(GraphKeys.SAVERS)
        if len(savers) != 1:
            raise RuntimeError(f"The collection of savers has {len(savers)}. Pass the one to use.")
        return savers[0]

    def after_create_session(self, session: Any, coord: Any) -> None:
        self._saver = self._get_saver()
        graph_def = session.graph.as_graph_def(add_shapes=True)
        write_graph(graph_def, self._checkpoint_dir, "graph.pbtxt")
        self._summary_writer.add_graph(graph_def)
        self._save(session, self._step(session))

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        step = self._step(run_context.session)
        if self._timer.should_trigger_for_step(step) and self._save(run_context.session, step):
            run_context.request_stop()

    def end(self, session: Any) -> None:
        step = self._step(session)
        if step != self._timer.last_triggered_step():
            self._save(session, step)
        for listener in self._listeners:
            listener.end(session, step)

    def _save(self, session: Any, step: int) -> bool:
        """Whether a listener wants to stop."""
        logging.info("Saving checkpoints for %d into %s.", step, self._save_path)
        self._timer.update_last_triggered_step(step)
        for listener in self._listeners:
            listener.before_save(session, step)
        self._saver.save(session, self._save_path, step)
        note = SessionLog(status=SessionLog.CHECKPOINT, checkpoint_path=self._save_path)
        self._summary_writer.add_session_log(note, step)
        answers = [listener.after_save(session, step) for listener in self._listeners]
        return any(answers)


class _WritingHook(GlobalStepHook):
    def __init__(self, timer: SecondOrStepTimer, output_dir: Any, summary_writer: Any) -> None:
        self._timer, self._output_dir, self._summary_writer = timer, output_dir, summary_writer

    def begin(self) -> None:
        super().begin()
        if self._summary_writer is None and self._output_dir:
            self._summary_writer = FileWriterCache.get(self._output_dir)


class StepCounterHook(_WritingHook):
    def __init__(
        self,
        every_n_steps: int | None = 100,
        every_n_secs: float | None = None,
        output_dir: Any = None,
        summary_writer: Any = None,
    ) -> None:
        super().__init__(SecondOrStepTimer(every_n_secs, every_n_steps), output_dir, summary_writer)

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        step = self._step(run_context.session)
        if self._timer.should_trigger_for_step(step):
            seconds, steps = self._timer.update_last_triggered_step(step)
            if seconds:
                self._log_and_record(steps, seconds, step)

    def _log_and_record(self, elapsed_steps: int, elapsed_time: float, global_step: int) -> None:
        tag, rate = f"{self._global_step_tensor.op.name}/sec", elapsed_steps / elapsed_time
        if self._summary_writer is not None:
            summary = Summary(value=[{"tag": tag, "simple_value": rate}])
            self._summary_writer.add_summary(summary, global_step)
        logging.info("%s: %g", tag, rate)


class SummarySaverHook(_WritingHook):
    def __init__(
        self,
        save_steps: int | None = None,
        save_secs: float | None = None,
        output_dir: Any = None,
        summary_writer: Any = None,
        scaffold: Any = None,
        summary_op: Any = None,
    ) -> None:
        if (scaffold is None) == (summary_op is None):
            raise ValueError("Exactly one of scaffold or summary_op must be provided.")
        super().__init__(SecondOrStepTimer(save_secs, save_steps), output_dir, summary_writer)
        self._scaffold, self._summary_op = scaffold, summary_op

    def begin(self) -> None:
        super().begin()
        self._next_step: int | None = None

    def before_run(self, run_context: SessionRunContext) -> SessionRunArgs | None:
        if self._next_step is not None and not self._timer.should_trigger_for_step(self._next_step):
            return None
        ops = self._scaffold.summary_op if self._summary_op is None else self._summary_op
        return None if ops is None else SessionRunArgs(ops if isinstance(ops, list) else [ops])

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        step, writer = self._step(run_context.session), self._summary_writer
        if writer and self._next_step is None:
            writer.add_session_log(SessionLog(status=SessionLog.START), step)
        if run_values.results is not None:
            self._timer.update_last_triggered_step(step)
            for summary in run_values.results if writer else ():
                writer.add_summary(summary, step)
        self._next_step = step + 1


class ProfilerHook(_WritingHook):
    """Writes timelines for Chrome's trace viewer. The first step, which compiles, gets none."""

    def __init__(
        self,
        save_steps: int | None = None,
        save_secs: float | None = None,
        output_dir: Any = "",
        show_dataflow: bool = True,
        show_memory: bool = False,
    ) -> None:
        super().__init__(SecondOrStepTimer(save_secs, save_steps), output_dir or ".", None)
        self._shown = {"show_dataflow": show_dataflow, "show_memory": show_memory}
        self._is_due = False

    def before_run(self, run_context: SessionRunContext) -> SessionRunArgs | None:
        if not self._is_due:
            return None
        return SessionRunArgs(None, options=RunOptions(trace_level=RunOptions.FULL_TRACE))

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        step = self._step(run_context.session)
        if self._is_due:
            timeline = Timeline(run_values.run_metadata.step_stats)
            with replacing(os.path.join(self._output_dir, f"timeline-{step}.json")) as file:
                file.write(timeline.generate_chrome_trace_format(**self._shown).encode())
            self._summary_writer.add_run_metadata(run_values.run_metadata, f"step_{step}")
        if self._is_due or self._timer.last_triggered_step() is None:
            self._timer.update_last_triggered_step(step)
        self._is_due = self._timer.should_trigger_for_step(step + 1)
