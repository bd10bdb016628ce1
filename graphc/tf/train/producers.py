"""Queues that a queue runner fills with the rows of a tensor, epoch after epoch."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from graphc.graph import dtypes
from graphc.graph.collections import GraphKeys
from graphc.graph.conversion import convert_to_tensor
from graphc.graph.graph import control_dependencies, name_scope
from graphc.graph.tensor import Tensor
from graphc.tf import arrays, basic, debugging, math, random, summary, variables
from graphc.tf.input.files import as_names, matching_files
from graphc.tf.queue import FIFOQueue, QueueBase
from graphc.tf.train.queue_runner import QueueRunner, add_queue_runner


def _local(value: Any, name: str, **options: Any) -> Any:
    collections = [GraphKeys.LOCAL_VARIABLES]
    return variables.Variable(value, trainable=False, collections=collections, name=name, **options)


def match_filenames_once(pattern: Any, name: str | None = None) -> Any:
    with name_scope(name, "matching_filenames", [pattern]) as scope:
        return _local(matching_files(pattern), scope, validate_shape=False)


def limit_epochs(tensor: Any, num_epochs: int | None = None, name: str | None = None) -> Any:
    if num_epochs is None:
        return tensor
    if num_epochs <= 0:
        raise ValueError(f"num_epochs must be > 0 not {num_epochs}.")
    with name_scope(name, "limit_epochs", [tensor]) as scope:
        epochs = _local(convert_to_tensor(0, dtypes.int64), "epochs")
        with control_dependencies([epochs.count_up_to(num_epochs)]):
            return basic.identity(tensor, name=scope)


def summarize_fullness(queue: QueueBase, name: str, capacity: int, reserve: int = 0) -> None:
    above = math.maximum(0, queue.size() - reserve)
    summary.scalar(name, math.cast(above, dtypes.float32) * (1 / (capacity - reserve)))


def input_producer(
    input_tensor: Any,
    element_shape: Any = None,
    num_epochs: int | None = None,
    shuffle: bool = True,
    seed: int | None = None,
    capacity: int = 32,
    shared_name: str | None = None,
    summary_name: str | None = None,
    name: str | None = None,
    cancel_op: Any = None,
) -> FIFOQueue:
    with name_scope(name, "input_producer", [input_tensor]) as scope:
        rows = convert_to_tensor(input_tensor, name="input_tensor")
        shape = rows.shape[1:].merge_with(element_shape)
        if not shape.is_fully_defined():
            raise ValueError("Either `input_tensor` needs a full shape, or pass `element_shape`")
        rows = limit_epochs(random.shuffle(rows, seed) if shuffle else rows, num_epochs)
        queue = FIFOQueue(capacity, [rows.dtype], [shape], shared_name=shared_name, name=scope)
        add_queue_runner(QueueRunner(queue, [queue.enqueue_many([rows])], cancel_op=cancel_op))
        if summary_name is not None:
            summarize_fullness(queue, summary_name, capacity)
        return queue


def string_input_producer(
    string_tensor: Any,
    num_epochs: int | None = None,
    shuffle: bool = True,
    seed: int | None = None,
    capacity: int = 32,
    shared_name: str | None = None,
    name: str | None = None,
    cancel_op: Any = None,
) -> FIFOQueue:
    message = "string_input_producer requires a non-null input tensor"
    if isinstance(string_tensor, list | tuple) and not string_tensor:
        raise ValueError(message)
    with name_scope(name, "input_producer", [string_tensor]) as scope:
        strings = as_names(string_tensor)
        with control_dependencies([debugging.Assert(arrays.size(strings) > 0, [message])]):
            strings = basic.identity(strings)
        order = num_epochs, shuffle, seed, capacity, shared_name
        return input_producer(strings, [], *order, f"fraction_of_{capacity}_full", scope, cancel_op)


def range_input_producer(
    limit: Any,
    num_epochs: int | None = None,
    shuffle: bool = True,
    seed: int | None = None,
    capacity: int = 32,
    shared_name: str | None = None,
    name: str | None = None,
) -> FIFOQueue:
    with name_scope(name, "input_producer", [limit]) as scope:
        order = num_epochs, shuffle, seed, capacity, shared_name
        return input_producer(
            arrays.range(limit), [], *order, f"fraction_of_{capacity}_full", scope
        )


def slice_input_producer(
    tensor_list: Sequence[Any],
    num_epochs: int | None = None,
    shuffle: bool = True,
    seed: int | None = None,
    capacity: int = 32,
    shared_name: str | None = None,
    name: str | None = None,
) -> list[Tensor]:
    with name_scope(name, "input_producer", tensor_list):
        tensors = [convert_to_tensor(x) for x in tensor_list]
        if not tensors:
            raise ValueError("Expected at least one tensor in slice_input_producer().")
        count = arrays.shape(tensors[0])[0]
        row = range_input_producer(
            count, num_epochs, shuffle, seed, capacity, shared_name
        ).dequeue()
        return [arrays.gather(x, row) for x in tensors]
