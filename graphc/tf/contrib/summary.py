"""`tf.contrib.summary`: ops that write to the default writer themselves, in graphs and eagerly."""

from __future__ import annotations

import contextlib
import dataclasses
import os
import threading
from collections.abc import Callable, Iterator
from typing import Any

from graphc.graph.conversion import convert_to_tensor
from graphc.graph.graph import get_default_graph, get_default_session
from graphc.graph.tensor import Tensor
from graphc.tf import basic, control, math
from graphc.tf.summary import values
from graphc.tf.summary.writer import FileWriter
from graphc.tf.train.steps import get_or_create_global_step

_COLLECTION = "_SUMMARY_V2"


class _Settings(threading.local):
    writer: SummaryWriter | None = None
    should_record: Callable[[], Any] = staticmethod(lambda: False)


_settings = _Settings()


@contextlib.contextmanager
def _setting(name: str, value: Any) -> Iterator[Any]:
    outer = getattr(_settings, name)
    setattr(_settings, name, value)
    try:
        yield value
    finally:
        setattr(_settings, name, outer)


def _nothing() -> Any:
    return None if get_default_graph().is_eager else basic.no_op()


@dataclasses.dataclass(eq=False)
class SummaryWriter:
    """Without a file, it records nothing. Each event is written at once, so none awaits a flush."""

    _file: FileWriter | None

    def as_default(self) -> contextlib.AbstractContextManager[SummaryWriter]:
        return _setting("writer", self)

    def set_as_default(self) -> None:
        _settings.writer = self

    def init(self) -> Any:
        return _nothing()

    flush = init

    def close(self) -> Any:
        if self._file is None:
            return _nothing()
        return (
            self._file.close()
            if get_default_graph().is_eager
            else basic.py_func(self._file.close, [], [])
        )


def create_file_writer(
    logdir: Any,
    max_queue: Any = None,
    flush_millis: Any = None,
    filename_suffix: str | None = None,
    name: str | None = None,
) -> SummaryWriter:
    suffix = ".v2" if filename_suffix is None else filename_suffix
    return SummaryWriter(None if logdir is None else FileWriter(logdir, filename_suffix=suffix))


create_summary_file_writer = create_file_writer


def _default_file() -> FileWriter | None:
    return _settings.writer._file if _settings.writer else None


def always_record_summaries() -> Any:
    return _setting("should_record", lambda: True)


def never_record_summaries() -> Any:
    return _setting("should_record", lambda: False)


def record_summaries_every_n_global_steps(n: int, global_step: Any = None) -> Any:
    step = get_or_create_global_step() if global_step is None else global_step
    return _setting("should_record", lambda: math.equal(step % n, 0))


def should_record_summaries() -> Any:
    return _settings.should_record()


def _record(summarize: Callable[[], Tensor], step: Any) -> Any:
    """The summary is computed only in the steps that record it."""
    file, is_due = _default_file(), should_record_summaries()
    if file is None or is_due is False:
        return _nothing()
    step = convert_to_tensor(get_or_create_global_step() if step is None else step)
    if get_default_graph().is_eager:
        return file.add_summary(summarize().numpy(), step.numpy()) if is_due else None

    def write() -> Tensor:
        with get_default_graph().name_scope(scope):
            written = basic.py_func(file.add_summary, [summarize(), step], [])
        with get_default_graph().control_dependencies([written]):
            return convert_to_tensor(True)

    scope = f"{get_default_graph().get_name_scope()}/".lstrip("/")
    done = (
        write() if is_due is True else control.cond(is_due, write, lambda: convert_to_tensor(False))
    )
    get_default_graph().add_to_collection(_COLLECTION, done)
    return done


def scalar(name: str, tensor: Any, family: str | None = None, step: Any = None) -> Any:
    return _record(lambda: values.scalar(name, tensor, (), family), step)


def histogram(name: str, tensor: Any, family: str | None = None, step: Any = None) -> Any:
    return _record(lambda: values.histogram(name, tensor, (), family), step)


def image(
    name: str,
    tensor: Any,
    bad_color: Any = None,
    max_images: int = 3,
    family: str | None = None,
    step: Any = None,
) -> Any:
    if bad_color is not None:
        raise NotImplementedError("bad_color is not supported: values that are not finite are red")
    return _record(lambda: values.image(name, tensor, max_images, (), family), step)


def audio(
    name: str,
    tensor: Any,
    sample_rate: Any,
    max_outputs: int,
    family: str | None = None,
    step: Any = None,
) -> Any:
    return _record(lambda: values.audio(name, tensor, sample_rate, max_outputs, (), family), step)


def generic(
    name: str, tensor: Any, metadata: Any = None, family: str | None = None, step: Any = None
) -> Any:
    return _record(lambda: values.tensor_summary(name, tensor, None, (), metadata, family), step)


def all_summary_ops() -> list[Tensor] | None:
    graph = get_default_graph()
    return None if graph.is_eager else graph.get_collection(_COLLECTION)


def summary_writer_initializer_op() -> list[Any]:
    """A writer is ready once it is made."""
    return []


def initialize(graph: Any = None, session: Any = None) -> None:
    if get_default_graph().is_eager:
        return
    if _settings.writer is None:
        raise RuntimeError("No default tf.contrib.summary.SummaryWriter found")
    if (session or get_default_session()) is None:
        raise ValueError("session must be passed if no default session exists")
    if graph is not None and (file := _default_file()):
        file.add_graph(graph)


def flush(writer: SummaryWriter | None = None, name: str | None = None) -> Any:
    return _nothing()


def eval_dir(model_dir: str, name: str | None = None) -> str:
    return os.path.join(model_dir, f"eval_{name}" if name else "eval")
