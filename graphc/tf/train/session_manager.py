"""Getting a session whose variables have values: restored, initialised, or set by a chief."""

from __future__ import annotations

import contextlib
import math
import time
from collections.abc import Callable
from typing import Any

from graphc.graph import errors
from graphc.graph.graph import Graph, get_default_graph
from graphc.graph.session import Session
from graphc.tf import logging
from graphc.tf.train.checkpoint_state import get_checkpoint_state

# A chief is usually ready soon, so a worker's pauses start short and grow.
_FIRST_PAUSE_SECONDS = 0.25


def _complaint(sess: Session, ready_op: Any) -> str | None:
    """A ready op gives the names of the variables that lack values, or fails on one."""
    try:
        missing = None if ready_op is None else sess.run(ready_op)
    except errors.FailedPreconditionError as error:
        if "uninitialized" not in str(error):
            raise
        return str(error)
    if missing is None or missing.dtype != object or not missing.size:
        return None
    return "Variables not initialized: " + ", ".join(x.decode() for x in missing)


class SessionManager:
    def __init__(
        self,
        local_init_op: Any = None,
        ready_op: Any = None,
        ready_for_local_init_op: Any = None,
        graph: Graph | None = None,
        recovery_wait_secs: float = 30,
        local_init_run_options: Any = None,
    ) -> None:
        if ready_for_local_init_op is not None and local_init_op is None:
            raise ValueError("A ready_for_local_init_op needs a local_init_op.")
        self._local_init_op, self._local_init_run_options = local_init_op, local_init_run_options
        self._ready_op, self._ready_for_local_init_op = ready_op, ready_for_local_init_op
        self._graph = graph or get_default_graph()
        self._recovery_wait_secs = recovery_wait_secs

    def _finish(self, sess: Session) -> str | None:
        """Initialise what is local, if the rest allows. Gives what is then still amiss."""
        if self._local_init_op is not None:
            if complaint := _complaint(sess, self._ready_for_local_init_op):
                return complaint
            sess.run(self._local_init_op, options=self._local_init_run_options)
        return _complaint(sess, self._ready_op)

    def _restore(self, sess: Session, saver: Any, folder: Any, path: Any, patience: float) -> bool:
        if folder and path:
            raise ValueError(
                "Can not provide both checkpoint_dir and checkpoint_filename_with_path."
            )
        if not saver or not (folder or path):
            return False
        if path:
            saver.restore(sess, path)
            return True
        while not (state := get_checkpoint_state(folder)):
            if patience <= 0:
                return False
            logging.info("Waiting for checkpoint to be available.")
            time.sleep(self._recovery_wait_secs)
            patience -= self._recovery_wait_secs
        saver.restore(sess, state.model_checkpoint_path)
        saver.recover_last_checkpoints(state.all_model_checkpoint_paths)
        return True

    def prepare_session(
        self,
        master: str,
        init_op: Any = None,
        saver: Any = None,
        checkpoint_dir: Any = None,
        checkpoint_filename_with_path: Any = None,
        wait_for_checkpoint: bool = False,
        max_wait_secs: float = 7200,
        config: Any = None,
        init_feed_dict: Any = None,
        init_fn: Callable[[Session], Any] | None = None,
    ) -> Session:
        sess, patience = Session(master, self._graph, config), wait_for_checkpoint and max_wait_secs
        if not self._restore(sess, saver, checkpoint_dir, checkpoint_filename_with_path, patience):
            if init_op is None and not init_fn and self._local_init_op is None:
                raise RuntimeError(
                    "Model is not initialized and no init_op or init_fn or local_init_op was given"
                )
            if init_op is not None:
                sess.run(init_op, init_feed_dict)
            if init_fn:
                init_fn(sess)
        if complaint := self._finish(sess):
            raise RuntimeError(f"Init operations did not make model ready. {complaint}")
        return sess

    def recover_session(
        self,
        master: str,
        saver: Any = None,
        checkpoint_dir: Any = None,
        checkpoint_filename_with_path: Any = None,
        wait_for_checkpoint: bool = False,
        max_wait_secs: float = 7200,
        config: Any = None,
    ) -> tuple[Session, bool]:
        """Also gives whether a checkpoint made the model ready."""
        sess, patience = Session(master, self._graph, config), wait_for_checkpoint and max_wait_secs
        found = self._restore(sess, saver, checkpoint_dir, checkpoint_filename_with_path, patience)
        return sess, self._finish(sess) is None and found

    def wait_for_session(
        self, master: str, config: Any = None, max_wait_secs: float | None = math.inf
    ) -> Session:
        deadline = time.monotonic() + (math.inf if max_wait_secs is None else max_wait_secs)
        pause = min(self._recovery_wait_secs, _FIRST_PAUSE_SECONDS)
        while True:
            sess = Session(master, self._graph, config)
            if not (complaint := self._finish(sess)):
                return sess
            with contextlib.suppress(errors.OpError):
                sess.close()
            if time.monotonic() + pause > deadline:
                message = f"Session was not ready after waiting {max_wait_secs} secs. {complaint}"
                raise errors.DeadlineExceededError(None, None, message)
            logging.info("Waiting for model to be ready. %s", complaint)
            time.sleep(pause)
            pause = min(self._recovery_wait_secs, pause * 1.5)
