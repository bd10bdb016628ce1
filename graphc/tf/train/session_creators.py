"""How a monitored session gets its session: as the chief, or as a worker that waits for one."""

from __future__ import annotations

import abc
from typing import Any

from graphc.tf.train.scaffold import Scaffold
from graphc.tf.train.session_manager import SessionManager


class SessionCreator(abc.ABC):
    @abc.abstractmethod
    def create_session(self) -> Any: ...


def _manager(scaffold: Scaffold) -> SessionManager:
    scaffold.finalize()
    return SessionManager(
        scaffold.local_init_op, scaffold.ready_op, scaffold.ready_for_local_init_op
    )


class ChiefSessionCreator(SessionCreator):
    def __init__(
        self,
        scaffold: Scaffold | None = None,
        master: str = "",
        config: Any = None,
        checkpoint_dir: Any = None,
        checkpoint_filename_with_path: Any = None,
    ) -> None:
        self._scaffold, self._master, self._config = scaffold or Scaffold(), master, config
        self._checkpoint = checkpoint_dir, checkpoint_filename_with_path

    def create_session(self) -> Any:
        scaffold = self._scaffold
        return _manager(scaffold).prepare_session(
            self._master,
            scaffold.init_op,
            scaffold.saver,
            *self._checkpoint,
            config=self._config,
            init_feed_dict=scaffold.init_feed_dict,
            init_fn=scaffold.init_fn,
        )


class WorkerSessionCreator(SessionCreator):
    def __init__(
        self,
        scaffold: Scaffold | None = None,
        master: str = "",
        config: Any = None,
        max_wait_secs: float = 1800,
    ) -> None:
        self._scaffold = scaffold or Scaffold()
        self._arguments = master, config, max_wait_secs

    def create_session(self) -> Any:
        return _manager(self._scaffold).wait_for_session(*self._arguments)
