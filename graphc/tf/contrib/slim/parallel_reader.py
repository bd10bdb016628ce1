"""`slim.parallel_reader`: several readers of a set of files, filling one queue."""

from __future__ import annotations

from typing import Any

from graphc.graph import dtypes as types
from graphc.graph import structure
from graphc.graph.graph import name_scope
from graphc.tf import gfile, train
from graphc.tf.queue import FIFOQueue, RandomShuffleQueue
from graphc.tf.train.producers import summarize_fullness


def get_data_files(data_sources: Any) -> list[str]:
    """Each source is a name or a pattern."""
    files: list[str] = []
    for source in structure.flatten(data_sources):
        found = gfile.Glob(source) if set(source) & set("*?[") else [source]
        if not found:
            raise ValueError(f"No data files match {source}")
        files += found
    return files


def parallel_read(
    data_sources: Any,
    reader_class: Any,
    num_epochs: int | None = None,
    num_readers: int = 4,
    reader_kwargs: Any = None,
    shuffle: bool = True,
    dtypes: Any = None,
    capacity: int = 256,
    min_after_dequeue: int = 128,
    seed: int | None = None,
    scope: str | None = None,
) -> Any:
    """A key and a record."""
    with name_scope(scope, "parallel_read"):
        files = get_data_files(data_sources)
        names = train.string_input_producer(files, num_epochs, shuffle, seed, name="filenames")
        dtypes = dtypes or [types.string, types.string]
        queue = (
            RandomShuffleQueue(capacity, min_after_dequeue, dtypes, seed=seed, name="common_queue")
            if shuffle
            else FIFOQueue(capacity, dtypes, name="common_queue")
        )
        summarize_fullness(queue, f"fraction_of_{capacity}_full", capacity)
        readers = [reader_class(**reader_kwargs or {}) for _ in range(num_readers)]
        train.add_queue_runner(
            train.QueueRunner(queue, [queue.enqueue(x.read(names)) for x in readers])
        )
        return queue.dequeue()


def single_pass_read(
    data_sources: Any, reader_class: Any, reader_kwargs: Any = None, scope: str | None = None
) -> Any:
    with name_scope(scope, "single_pass_read"):
        files = get_data_files(data_sources)
        names = train.string_input_producer(files, 1, False, capacity=1, name="filenames")
        return reader_class(**reader_kwargs or {}).read(names)
