"""Event files: records that each hold a summary, a graph or a note, with a time and a step."""

from __future__ import annotations

import itertools
import os
import socket
import threading
import time
import warnings
from collections.abc import Iterator
from typing import Any, ClassVar, Self

from tensorboard.compat.proto.event_pb2 import Event, SessionLog, TaggedRunMetadata
from tensorboard.compat.proto.histogram_pb2 import HistogramProto
from tensorboard.compat.proto.summary_pb2 import Summary, SummaryDescription, SummaryMetadata

from graphc.formats import records
from graphc.graph.file_errors import local, reporting
from graphc.graph.graph import Graph, get_default_graph
from graphc.models.importer import as_own_graph_def

__all__ = [
    "Event",
    "FileWriter",
    "FileWriterCache",
    "HistogramProto",
    "SessionLog",
    "Summary",
    "SummaryDescription",
    "SummaryMetadata",
    "TaggedRunMetadata",
    "summary_iterator",
]


class FileWriter:
    """Each event reaches the file at once, so there is no queue to size or to flush."""

    def __init__(
        self,
        logdir: Any,
        graph: Any = None,
        max_queue: int = 10,
        flush_secs: float = 120,
        graph_def: Any = None,
        filename_suffix: str | None = None,
        session: Any = None,
    ) -> None:
        self._logdir, self._suffix = local(logdir), filename_suffix or ""
        self._run_tags: set[str] = set()
        self._start_file()
        if graph is not None or graph_def is not None:
            self.add_graph(graph, graph_def=graph_def)

    def _start_file(self) -> None:
        name = f"events.out.tfevents.{int(time.time())}.{socket.gethostname()}"
        stem = os.path.join(self._logdir, name)
        with reporting():
            os.makedirs(self._logdir or ".", exist_ok=True)
            for count in itertools.count():
                path = stem + f".{count:04}" * bool(count) + self._suffix
                try:
                    open(path, "x").close()
                    break
                except FileExistsError:  # Another writer started in the same second.
                    continue
            self._records = records.RecordWriter(path)
        self._add(None, file_version="brain.Event:2")

    def _add(self, step: Any, **fields: Any) -> None:
        self.add_event(
            Event(wall_time=time.time(), step=0 if step is None else int(step), **fields)
        )

    def get_logdir(self) -> str:
        return self._logdir

    def add_event(self, event: Any) -> None:
        if self._records.closed:
            warnings.warn("A closed FileWriter drops events. Call `reopen` first.", stacklevel=2)
            return
        with reporting():
            self._records.write(event.SerializeToString())
            self._records.flush()

    def add_summary(self, summary: Any, global_step: Any = None) -> None:
        if not isinstance(summary, bytes) and not hasattr(summary, "SerializeToString"):
            raise TypeError(f"Expected a Summary, or what running a summary op gives: {summary!r}")
        data = summary if isinstance(summary, bytes) else summary.SerializeToString()
        self._add(global_step, summary=Summary.FromString(data))

    def add_session_log(self, session_log: Any, global_step: Any = None) -> None:
        self._add(global_step, session_log=session_log)

    def add_graph(self, graph: Any, global_step: Any = None, graph_def: Any = None) -> None:
        if graph is not None and graph_def is not None:
            raise ValueError("Please pass only graph, or graph_def (deprecated), but not both.")
        graph = graph_def if graph is None else graph
        is_graph = isinstance(graph, Graph)
        proto = graph.as_graph_def(add_shapes=True) if is_graph else as_own_graph_def(graph)
        self._add(global_step, graph_def=proto.SerializeToString())

    def add_meta_graph(self, meta_graph_def: Any, global_step: Any = None) -> None:
        self._add(global_step, meta_graph_def=meta_graph_def.SerializeToString())

    def add_run_metadata(self, run_metadata: Any, tag: str, global_step: Any = None) -> None:
        if tag in self._run_tags:
            raise ValueError(f"The tag {tag!r} was already used for run metadata")
        self._run_tags.add(tag)
        tagged = TaggedRunMetadata(tag=tag, run_metadata=run_metadata.SerializeToString())
        self._add(global_step, tagged_run_metadata=tagged)

    def flush(self) -> None:
        """Nothing is ever waiting."""

    def close(self) -> None:
        self._records.close()

    def reopen(self) -> None:
        if self._records.closed:
            self._start_file()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class FileWriterCache:
    """One writer for each folder."""

    _writers: ClassVar[dict[str, FileWriter]] = {}
    _lock = threading.RLock()

    @classmethod
    def get(cls, logdir: Any) -> FileWriter:
        with cls._lock:
            if (path := local(logdir)) not in cls._writers:
                cls._writers[path] = FileWriter(path, get_default_graph())
            return cls._writers[path]

    @classmethod
    def clear(cls) -> None:
        with cls._lock:
            while cls._writers:
                cls._writers.popitem()[1].close()


def summary_iterator(path: Any) -> Iterator[Any]:
    with reporting():
        yield from map(Event.FromString, records.read_records(local(path)))
