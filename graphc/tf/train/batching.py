"""`tf.train.batch` and its kin: a queue, threads that fill it, and an op that takes a batch."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from graphc.graph import dtypes, structure
from graphc.graph.conversion import constant_value, convert_to_tensor
from graphc.graph.graph import name_scope
from graphc.graph.shapes import TensorShape
from graphc.graph.tensor import Operation, Tensor
from graphc.tf import arrays, basic, control
from graphc.tf.data import specs
from graphc.tf.queue import FIFOQueue, PaddingFIFOQueue, QueueBase, RandomShuffleQueue
from graphc.tf.train.producers import summarize_fullness
from graphc.tf.train.queue_runner import QueueRunner, add_queue_runner


def _enqueue(queue: QueueBase, tensors: list[Tensor], keep: Tensor, many: bool) -> Operation:
    if keep.shape.rank == 1 and many:
        return queue.enqueue_many([arrays.boolean_mask(x, keep) for x in tensors])
    keep.shape.assert_has_rank(0)
    enqueue = functools.partial(queue.enqueue_many if many else queue.enqueue, tensors)
    return enqueue() if constant_value(keep) else control.cond(keep, enqueue, basic.no_op)


def _batch(
    name: str,
    make_queue: Callable[..., QueueBase],
    sources: Sequence[Any],
    threads: int,
    keep_input: Any,
    batch_size: Any,
    many: bool,
    shapes: Any,
    allow_smaller: bool,
) -> Any:
    """Each of `sources` is a list or a dict of tensors, and gets `threads` threads."""
    if not len(sources) or not len(first := sources[0]):
        raise ValueError("Expected at least one tensor to batch.")
    if any(isinstance(x, Mapping) and set(x) != set(first) for x in sources):
        raise ValueError("All dictionaries in tensors_list must have the same keys")
    with name_scope(name, values=structure.children(first)) as scope:
        packed = [
            (specs.pack_rows if many else specs.pack)(tuple(structure.children(x))) for x in sources
        ]
        spec, tensors = packed[0]
        if shapes is None:
            each = [[x.packed.shape for x in other] for other, _ in packed]
            shapes = [functools.reduce(TensorShape.merge_with, x) for x in zip(*each, strict=True)]
        queue = make_queue(dtypes=[x.dtype for x in tensors], shapes=shapes)
        keep = convert_to_tensor(keep_input, dtypes.bool)
        enqueues = [_enqueue(queue, tensors, keep, many) for _, tensors in packed]
        add_queue_runner(QueueRunner(queue, enqueues * threads))
        dequeue = queue.dequeue_up_to if allow_smaller else queue.dequeue_many
        batches = structure.as_list(dequeue(batch_size, name=scope))
        spec = tuple(x.with_shape(TensorShape([None]).concatenate(x.shape)) for x in spec)
        results = list(specs.unpack(spec, batches))
    if isinstance(first, Mapping):
        return structure.rebuild(first, results)
    return results[0] if len(results) == 1 else results


def _in_order(capacity: int, pads: bool, shared_name: str | None) -> Callable[..., QueueBase]:
    def make(**components: Any) -> QueueBase:
        kind = PaddingFIFOQueue if pads else FIFOQueue
        queue = kind(capacity, shared_name=shared_name, **components)
        summarize_fullness(queue, f"fraction_of_{capacity}_full", capacity)
        return queue

    return make


def _shuffling(
    capacity: int, reserve: int, seed: int | None, shared_name: str | None
) -> Callable[..., QueueBase]:
    if capacity <= reserve:
        raise ValueError(f"capacity {capacity} must be bigger than min_after_dequeue {reserve}.")

    def make(**components: Any) -> QueueBase:
        queue = RandomShuffleQueue(
            capacity, reserve, seed=seed, shared_name=shared_name, **components
        )
        name = f"fraction_over_{reserve}_of_{capacity - reserve}_full"
        summarize_fullness(queue, name, capacity, reserve)
        return queue

    return make


def batch(
    tensors: Any,
    batch_size: Any,
    num_threads: int = 1,
    capacity: int = 32,
    enqueue_many: bool = False,
    shapes: Any = None,
    dynamic_pad: bool = False,
    allow_smaller_final_batch: bool = False,
    shared_name: str | None = None,
    name: str | None = None,
) -> Any:
    layout = batch_size, enqueue_many, shapes, allow_smaller_final_batch
    queue = _in_order(capacity, dynamic_pad, shared_name)
    return _batch(name or "batch", queue, [tensors], num_threads, True, *layout)


def maybe_batch(
    tensors: Any,
    keep_input: Any,
    batch_size: Any,
    num_threads: int = 1,
    capacity: int = 32,
    enqueue_many: bool = False,
    shapes: Any = None,
    dynamic_pad: bool = False,
    allow_smaller_final_batch: bool = False,
    shared_name: str | None = None,
    name: str | None = None,
) -> Any:
    layout = batch_size, enqueue_many, shapes, allow_smaller_final_batch
    queue = _in_order(capacity, dynamic_pad, shared_name)
    return _batch(name or "batch", queue, [tensors], num_threads, keep_input, *layout)


def batch_join(
    tensors_list: Sequence[Any],
    batch_size: Any,
    capacity: int = 32,
    enqueue_many: bool = False,
    shapes: Any = None,
    dynamic_pad: bool = False,
    allow_smaller_final_batch: bool = False,
    shared_name: str | None = None,
    name: str | None = None,
) -> Any:
    layout = batch_size, enqueue_many, shapes, allow_smaller_final_batch
    queue = _in_order(capacity, dynamic_pad, shared_name)
    return _batch(name or "batch_join", queue, tensors_list, 1, True, *layout)


def maybe_batch_join(
    tensors_list: Sequence[Any],
    keep_input: Any,
    batch_size: Any,
    capacity: int = 32,
    enqueue_many: bool = False,
    shapes: Any = None,
    dynamic_pad: bool = False,
    allow_smaller_final_batch: bool = False,
    shared_name: str | None = None,
    name: str | None = None,
) -> Any:
    layout = batch_size, enqueue_many, shapes, allow_smaller_final_batch
    queue = _in_order(capacity, dynamic_pad, shared_name)
    return _batch(name or "batch_join", queue, tensors_list, 1, keep_input, *layout)


def shuffle_batch(
    tensors: Any,
    batch_size: Any,
    capacity: int,
    min_after_dequeue: int,
    num_threads: int = 1,
    seed: int | None = None,
    enqueue_many: bool = False,
    shapes: Any = None,
    allow_smaller_final_batch: bool = False,
    shared_name: str | None = None,
    name: str | None = None,
) -> Any:
    layout = batch_size, enqueue_many, shapes, allow_smaller_final_batch
    queue = _shuffling(capacity, min_after_dequeue, seed, shared_name)
    return _batch(name or "shuffle_batch", queue, [tensors], num_threads, True, *layout)


def maybe_shuffle_batch(
    tensors: Any,
    batch_size: Any,
    capacity: int,
    min_after_dequeue: int,
    keep_input: Any,
    num_threads: int = 1,
    seed: int | None = None,
    enqueue_many: bool = False,
    shapes: Any = None,
    allow_smaller_final_batch: bool = False,
    shared_name: str | None = None,
    name: str | None = None,
) -> Any:
    layout = batch_size, enqueue_many, shapes, allow_smaller_final_batch
    queue = _shuffling(capacity, min_after_dequeue, seed, shared_name)
    return _batch(name or "shuffle_batch", queue, [tensors], num_threads, keep_input, *layout)


def shuffle_batch_join(
    tensors_list: Sequence[Any],
    batch_size: Any,
    capacity: int,
    min_after_dequeue: int,
    seed: int | None = None,
    enqueue_many: bool = False,
    shapes: Any = None,
    allow_smaller_final_batch: bool = False,
    shared_name: str | None = None,
    name: str | None = None,
) -> Any:
    layout = batch_size, enqueue_many, shapes, allow_smaller_final_batch
    queue = _shuffling(capacity, min_after_dequeue, seed, shared_name)
    return _batch(name or "shuffle_batch_join", queue, tensors_list, 1, True, *layout)


def maybe_shuffle_batch_join(
    tensors_list: Sequence[Any],
    batch_size: Any,
    capacity: int,
    min_after_dequeue: int,
    keep_input: Any,
    seed: int | None = None,
    enqueue_many: bool = False,
    shapes: Any = None,
    allow_smaller_final_batch: bool = False,
    shared_name: str | None = None,
    name: str | None = None,
) -> Any:
    layout = batch_size, enqueue_many, shapes, allow_smaller_final_batch
    queue = _shuffling(capacity, min_after_dequeue, seed, shared_name)
    return _batch(name or "shuffle_batch_join", queue, tensors_list, 1, keep_input, *layout)
