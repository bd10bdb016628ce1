"""`tf.train.Checkpoint`, which saves by the paths between Python objects, and its manager."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, Self, cast

from graphc.graph import dtypes
from graphc.graph.file_errors import local
from graphc.graph.graph import get_default_graph, get_default_session, init_scope
from graphc.graph.variable import Variable
from graphc.tf import basic
from graphc.tf.train import bias_pairs, checkpoint_state, object_graphs, saveables
from graphc.tf.train.checkpoint_readers import OBJECT_GRAPH_KEY, CheckpointReader, object_graph
from graphc.tf.train.object_graphs import Objects
from graphc.tf.train.saveables import SaveableObject, SaveSpec
from graphc.tf.train.saver import Saver

if TYPE_CHECKING:
    from graphc.eager.graph import EagerGraph


def _session(given: Any) -> Any:
    graph = get_default_graph()
    if (session := graph.own_session if graph.is_eager else given or get_default_session()) is None:
        raise ValueError("A Checkpoint needs a session: pass one, or use `with sess.as_default()`.")
    return session


class _Description(SaveableObject):
    """The object graph, which is saved but has nothing to restore."""

    def __init__(self, proto: Any) -> None:
        tensor = basic.constant(proto.SerializeToString())
        super().__init__(tensor, [SaveSpec(tensor, "", OBJECT_GRAPH_KEY)], OBJECT_GRAPH_KEY)

    def restore(self, restored_tensors: Any, restored_shapes: Any) -> Any:
        return basic.no_op()


class Checkpoint(object_graphs.Trackable):
    def __init__(self, **kwargs: Any) -> None:
        for name, item in sorted(kwargs.items()):
            if not object_graphs.is_trackable(item):
                raise ValueError(
                    f"`Checkpoint` was expecting a trackable object, got {name}={item!r}"
                )
            setattr(self, name, item)
        self._savers: dict[Any, Saver] = {}
        self._increment: Any = None
        # In a function, or it would be taken for a child.
        self._root: Callable[[], Any] = lambda: self

    @classmethod
    def rooted_at(cls, item: Any) -> Self:
        """One whose keys start at the attributes of `item`, as those of a Keras model do."""
        checkpoint = cls()
        checkpoint._root = lambda: item
        return checkpoint

    @property
    def save_counter(self) -> Variable:
        if "save_counter" not in vars(self):
            counter = Variable(0, False, name="save_counter", dtype=dtypes.int64)
            vars(self)["save_counter"] = counter
        return vars(self)["save_counter"]

    def _saver(self, values: Mapping[str, Any], proto: Any = None) -> Saver:
        """The graph grows only when the objects have changed."""
        key = proto is None, *values.items()
        if key not in self._savers:
            with init_scope():
                described = {OBJECT_GRAPH_KEY: _Description(proto)} if proto else {}
                self._savers[key] = Saver({**values, **described}, allow_empty=True)
        return self._savers[key]

    def write(self, file_prefix: Any, session: Any = None) -> Any:
        objects = Objects(self._root())
        saver = self._saver(objects.values, objects.proto)
        return saver.save(_session(session), file_prefix, write_meta_graph=False, write_state=False)

    def _count_save(self, session: Any) -> int:
        if get_default_graph().is_eager:
            return int(self.save_counter.assign_add(1))
        if "save_counter" not in vars(self):
            session.run(self.save_counter.initializer)
        if self._increment is None:
            with init_scope():
                self._increment = self.save_counter.assign_add(1)
        return int(session.run(self._increment))

    def save(self, file_prefix: Any, session: Any = None) -> Any:
        path = self.write(f"{local(file_prefix)}-{self._count_save(_session(session))}", session)
        checkpoint_state.update_checkpoint_state(
            os.path.dirname(path), path, save_relative_paths=True
        )
        return path

    def restore(self, save_path: Any) -> LoadStatus:
        self.save_counter  # noqa: B018 (made now, so that it is restored)
        return LoadStatus(self, save_path and local(save_path))


class LoadStatus:
    """Objects are matched when it is asked, so those made after `restore` count too."""

    def __init__(self, owner: Checkpoint, path: str | None) -> None:
        self._owner, self._path, self._graph = owner, path, get_default_graph()
        self._restored: set[str] = set()
        self._saved = object_graph(path) if path else None
        self._keys = set(CheckpointReader(path).get_variable_to_shape_map() if path else ())
        if self._saved:
            saved = (x for node in self._saved.nodes for x in node.attributes)
            self._keys = {x.checkpoint_key for x in saved if x.name in ("VARIABLE_VALUE", "table")}
        if path and self._graph.is_eager:
            cast("EagerGraph", self._graph).recorder.restore_with(owner._root(), self._restore_new)

    def _matched(self) -> dict[str, Any]:
        if self._saved:
            return object_graphs.match(self._owner._root(), self._saved)
        named = saveables.by_saved_name(Objects(self._owner._root()).values.values())
        return {
            name: parts[0]
            for name, parts in named.items()
            if name in self._keys or bias_pairs.single_name(name) in self._keys
        }

    def _restore_new(self) -> bool:
        """Under eager execution, restore the objects made since the last call. Whether all are."""
        new = {key: x for key, x in self._matched().items() if key not in self._restored}
        self._restored.update(new)
        if new:
            Saver(new).restore(None, self._path)
        return self._restored >= self._keys

    def _unmatched(self) -> list[Any]:
        matched = set(self._matched().values())
        return [x for x in Objects(self._owner._root()).values.values() if x not in matched]

    def _assert_none(self, items: Any, problem: str) -> Self:
        if not self._path:
            raise AssertionError("No checkpoint specified (save_path=None); nothing is restored.")
        if items:
            raise AssertionError(f"{problem} {self._path}: {items}")
        return self

    def assert_existing_objects_matched(self) -> Self:
        missing = [x for x in self._unmatched() if x is not self._owner.save_counter]
        return self._assert_none(missing, "Some objects have no value in")

    def assert_consumed(self) -> Self:
        unused = sorted(self._keys - self._matched().keys()) if self._saved else []
        return self._assert_none(
            unused, "No object takes these of"
        ).assert_existing_objects_matched()

    def assert_nontrivial_match(self) -> Self:
        matched = set(self._matched().values()) - {self._owner.save_counter}
        return self._assert_none(not matched and self._unmatched(), "Nothing matches in")

    def expect_partial(self) -> Self:
        return self

    def run_restore_ops(self, session: Any = None) -> None:
        self._assert_none([], "")
        if self._graph.is_eager:  # It has been done, or is done as each variable is made.
            return
        with self._graph.as_default():
            self._owner._saver(self._matched()).restore(_session(session), self._path)

    def initialize_or_restore(self, session: Any = None) -> None:
        if self._path:
            self.run_restore_ops(session)
        if self._graph.is_eager:
            return
        _session(session).run([x.initializer for x in self._unmatched() if isinstance(x, Variable)])


class CheckpointManager:
    """It takes over the checkpoints that the folder's list names."""

    def __init__(
        self,
        checkpoint: Checkpoint,
        directory: Any,
        max_to_keep: int | None,
        keep_checkpoint_every_n_hours: float | None = None,
        checkpoint_name: str = "ckpt",
    ) -> None:
        if max_to_keep is not None and max_to_keep <= 0:
            raise ValueError(
                f"Expected a positive integer or `None` for `max_to_keep`: {max_to_keep}"
            )
        self._checkpoint, self._directory = checkpoint, local(directory)
        self._prefix = os.path.join(self._directory, checkpoint_name)
        self._max_to_keep, self._hours = max_to_keep, keep_checkpoint_every_n_hours
        state, now = checkpoint_state.get_checkpoint_state(directory), time.time()
        self.latest_checkpoint = state and state.model_checkpoint_path
        self._last_preserved = min(state.last_preserved_timestamp, now) if state else now - 1
        paths = state.all_model_checkpoint_paths if state else ()
        times = zip(paths, state.all_model_checkpoint_timestamps if state else (), strict=False)
        self._times = {path: min(at, now) for path, at in times if at > self._last_preserved}

    @property
    def checkpoints(self) -> list[str]:
        return list(self._times)

    def save(self, checkpoint_number: Any = None) -> Any:
        number = self._checkpoint._count_save(_session(None))
        if checkpoint_number is not None:
            is_in_graph = hasattr(checkpoint_number, "graph")
            number = int(
                _session(None).run(checkpoint_number) if is_in_graph else checkpoint_number
            )
        path = self.latest_checkpoint = self._checkpoint.write(f"{self._prefix}-{number}")
        self._times.pop(path, None)
        self._times[path] = time.time()
        outdated = []
        for old in self.checkpoints[: -self._max_to_keep] if self._max_to_keep else ():
            written = self._times.pop(old)
            if self._hours and written - self._hours * 3600 >= self._last_preserved:
                self._last_preserved = written
            else:
                outdated.append(old)
        checkpoint_state.update_checkpoint_state(
            self._directory,
            path,
            self.checkpoints,
            all_model_checkpoint_timestamps=list(self._times.values()),
            last_preserved_timestamp=self._last_preserved,
            save_relative_paths=True,
        )
        for old in outdated:
            checkpoint_state.remove_checkpoint(old)
        return path
