"""Sessions that start themselves, run their queues' threads, and call hooks round each step."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, NoReturn, Self

from graphc.graph import errors
from graphc.graph.graph import get_default_graph
from graphc.tf import logging
from graphc.tf.train.coordinator import Coordinator
from graphc.tf.train.hooked_session import HookedSession
from graphc.tf.train.hooks.protocol import (
    SessionRunHook,
)
from graphc.tf.train.hooks.recording import CheckpointSaverHook, StepCounterHook, SummarySaverHook
from graphc.tf.train.queue_runner import start_queue_runners
from graphc.tf.train.scaffold import Scaffold
from graphc.tf.train.session_creators import (
    ChiefSessionCreator,
    SessionCreator,
    WorkerSessionCreator,
)

Hooks = Iterable[SessionRunHook] | None
# Another task of the cluster went away.
_PREEMPTIONS = errors.AbortedError, errors.UnavailableError
_USE_DEFAULT: Any = object()


class MonitoredSession:
    """If a task of its cluster goes away, it makes a new session and tries the step again."""

    _recovers_from: tuple[type[Exception], ...] = _PREEMPTIONS

    class StepContext(NamedTuple):
        session: Any
        run_with_hooks: Callable[..., Any]

        def request_stop(self) -> NoReturn:
            raise StopIteration("step_fn has requested the iterations to stop.")

    def __init__(
        self,
        session_creator: SessionCreator | None = None,
        hooks: Hooks = None,
        stop_grace_period_secs: float = 120,
    ) -> None:
        self._creator, self._hooks = session_creator or ChiefSessionCreator(), list(hooks or ())
        self._grace_period = stop_grace_period_secs
        self._outer_graph = get_default_graph()
        self._was_finalized = self._outer_graph.finalized
        self._session: Any = None
        for hook in self._hooks:
            hook.begin()
        try:
            self._start()
        except BaseException:
            self._outer_graph.finalized = self._was_finalized
            raise

    def _start(self) -> None:
        while self._session is None:
            self._coord = Coordinator(clean_stop_exception_types=[])
            try:
                self._session = self._creator.create_session()
                self._hooked = HookedSession(self._session, self._hooks)
                start_queue_runners(self._session, self._coord)
                for hook in self._hooks:
                    hook.after_create_session(self._session, self._coord)
            except BaseException as error:
                self._shut_down(report=False)
                if not isinstance(error, self._recovers_from):
                    raise

    def _shut_down(self, report: bool) -> None:
        session, self._session = self._session, None
        self._coord.request_stop()
        try:
            self._coord.join(stop_grace_period_secs=self._grace_period, ignore_live_threads=True)
        except Exception:
            if report:
                raise
        finally:
            if session is not None:
                session.close()

    def _restart(self, error: Exception) -> None:
        logging.info("Creating a new session after this error: %s", error)
        self._shut_down(report=False)
        self._start()

    def _retrying(self, function: Callable[..., Any], *arguments: Any) -> Any:
        while True:
            if self._session is None:
                raise RuntimeError("Session is already closed.")
            try:
                return function(*arguments)
            except self._recovers_from as error:
                self._restart(error)

    @property
    def graph(self) -> Any:
        return self._session and self._session.graph

    def run(
        self, fetches: Any, feed_dict: Any = None, options: Any = None, run_metadata: Any = None
    ) -> Any:
        return self._retrying(self._run_with_hooks, fetches, feed_dict, options, run_metadata)

    def run_step_fn(self, step_fn: Callable[[StepContext], Any]) -> Any:
        return self._retrying(
            lambda: step_fn(self.StepContext(self._session, self._run_with_hooks))
        )

    def _run_with_hooks(
        self, fetches: Any, feed_dict: Any = None, options: Any = None, run_metadata: Any = None
    ) -> Any:
        try:
            return self._hooked.run(fetches, feed_dict, options, run_metadata)
        except Exception:
            self._coord.raise_requested_exception()  # A failed input thread is the cause.
            raise

    def should_stop(self) -> bool:
        if self._session is None or self._hooked.should_stop():
            return True
        try:
            self._coord.raise_requested_exception()
        except self._recovers_from as error:
            self._restart(error)
        return self._coord.should_stop()

    def close(self) -> None:
        self._close(has_failed=False)

    def _close(self, has_failed: bool) -> None:
        if self._session is None:
            raise RuntimeError("Session is already closed.")
        try:
            for hook in () if has_failed else self._hooks:
                hook.end(self._session)
        finally:
            self._outer_graph.finalized = self._was_finalized
            self._shut_down(report=not has_failed)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> bool:
        """The end of the input is no error."""
        has_failed = kind not in (None, errors.OutOfRangeError, StopIteration)
        if self._session is not None:
            self._close(has_failed)
        return not has_failed


class SingularMonitoredSession(MonitoredSession):
    """For one process: it passes every error on."""

    _recovers_from = ()

    def __init__(
        self,
        hooks: Hooks = None,
        scaffold: Scaffold | None = None,
        master: str = "",
        config: Any = None,
        checkpoint_dir: Any = None,
        stop_grace_period_secs: float = 120,
        checkpoint_filename_with_path: Any = None,
    ) -> None:
        creator = ChiefSessionCreator(
            scaffold, master, config, checkpoint_dir, checkpoint_filename_with_path
        )
        super().__init__(creator, hooks, stop_grace_period_secs)

    def raw_session(self) -> Any:
        return self._session


def _interval(secs: Any, steps: Any, default: tuple[Any, Any]) -> tuple[Any, Any]:
    """Seconds and steps. Giving either turns the default off."""
    if secs is _USE_DEFAULT and steps is _USE_DEFAULT:
        return default
    secs, steps = (None if x is _USE_DEFAULT or not x or x < 0 else x for x in (secs, steps))
    return secs, steps


def MonitoredTrainingSession(
    master: str = "",
    is_chief: bool = True,
    checkpoint_dir: Any = None,
    scaffold: Scaffold | None = None,
    hooks: Hooks = None,
    chief_only_hooks: Hooks = None,
    save_checkpoint_secs: float | None = _USE_DEFAULT,
    save_summaries_steps: int | None = _USE_DEFAULT,
    save_summaries_secs: float | None = _USE_DEFAULT,
    config: Any = None,
    stop_grace_period_secs: float = 120,
    log_step_count_steps: int | None = 100,
    max_wait_secs: float = 7200,
    save_checkpoint_steps: int | None = _USE_DEFAULT,
    summary_dir: Any = None,
) -> MonitoredSession:
    scaffold = scaffold or Scaffold()
    if not is_chief:
        worker = WorkerSessionCreator(scaffold, master, config, max_wait_secs)
        return MonitoredSession(worker, hooks, stop_grace_period_secs)
    own = list(chief_only_hooks or ())
    if summary_dir := summary_dir or checkpoint_dir:
        if log_step_count_steps and log_step_count_steps > 0:
            own.append(StepCounterHook(log_step_count_steps, output_dir=summary_dir))
        secs, steps = _interval(save_summaries_secs, save_summaries_steps, (None, 100))
        if secs or steps:
            own.append(SummarySaverHook(steps, secs, summary_dir, scaffold=scaffold))
    secs, steps = _interval(save_checkpoint_secs, save_checkpoint_steps, (600, None))
    if checkpoint_dir and (secs or steps):
        own.append(CheckpointSaverHook(checkpoint_dir, secs, steps, scaffold=scaffold))
    chief = ChiefSessionCreator(scaffold, master, config, checkpoint_dir)
    return MonitoredSession(chief, [*own, *(hooks or ())], stop_grace_period_secs)
