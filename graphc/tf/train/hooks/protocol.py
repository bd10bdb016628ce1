"""What a hook is, and what it is told."""

from __future__ import annotations

import time
from typing import Any, NamedTuple

from graphc.tf.train.steps import get_global_step


class SessionRunArgs(NamedTuple):
    fetches: Any
    feed_dict: Any = None
    options: Any = None


class SessionRunValues(NamedTuple):
    results: Any
    options: Any
    run_metadata: Any


class SessionRunContext:
    def __init__(self, original_args: SessionRunArgs, session: Any) -> None:
        self.original_args = original_args
        self.session = session
        self.stop_requested = False

    def request_stop(self) -> None:
        self.stop_requested = True


class SessionRunHook:
    def begin(self) -> None:
        """The last chance to add to the graph."""

    def after_create_session(self, session: Any, coord: Any) -> None:
        """The variables have values now. It is called again if the session is replaced."""

    def before_run(self, run_context: SessionRunContext) -> SessionRunArgs | None:
        """Gives what to add to the step."""

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        """`run_values.results` are what `before_run` asked for."""

    def end(self, session: Any) -> None:
        """Not called after an error, other than the end of the input."""


class GlobalStepHook(SessionRunHook):
    """It reads the step in a run of its own. One more fetch would compile the model again."""

    def begin(self) -> None:
        self._global_step_tensor = get_global_step()
        if self._global_step_tensor is None:
            raise RuntimeError(f"Global step should be created to use {type(self).__name__}.")

    def _step(self, session: Any) -> int:
        return int(session.run(self._global_step_tensor))


class SecondOrStepTimer:
    def __init__(self, every_secs: float | None = None, every_steps: int | None = None) -> None:
        if (every_secs is None) == (every_steps is None):
            raise ValueError(
                "Exactly one of an interval in seconds and one in steps must be given."
            )
        self._every_secs, self._every_steps = every_secs, every_steps
        self.reset()

    def reset(self) -> None:
        self._last_step: int | None = None
        self._last_time = 0.0

    def should_trigger_for_step(self, step: int) -> bool:
        if self._last_step is None or self._last_step == step:
            return self._last_step is None
        if self._every_secs is not None:
            return time.time() >= self._last_time + self._every_secs
        return step >= self._last_step + (self._every_steps or 0)

    def update_last_triggered_step(self, step: int) -> tuple[Any, Any]:
        """Gives the seconds and the steps since the last time: None, the first time."""
        last_time, last_step = self._last_time, self._last_step
        self._last_time, self._last_step = time.time(), step
        return (
            (None, None) if last_step is None else (self._last_time - last_time, step - last_step)
        )

    def last_triggered_step(self) -> int | None:
        return self._last_step
