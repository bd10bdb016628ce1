"""Datasets that apply a function to each element."""

from __future__ import annotations

import collections
import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np

from graphc.graph.errors import OpError
from graphc.ops.data.batching import batched, of_elements
from graphc.ops.data.blocks import (
    Block,
    Dataset,
    Element,
    Stream,
    alone,
    each_block,
    elements,
    elements_of,
    held,
    part,
)
from graphc.ops.data.definition import (
    SHAPES,
    TYPES,
    dataset_op,
    guarded,
    positive,
    thread_count,
    tuning,
)
from graphc.ops.data.functions import Function
from graphc.ops.data.prefetching import Prefetcher
from graphc.ops.host.calls import HostError
from graphc.ops.input.hosting import Site
from graphc.ops.input.stacking import Ragged

_WITH_FUNCTION = "variant, *Targuments"
_MAP_TUNING = tuning(use_inter_op_parallelism=True, preserve_cardinality=False)
_SLOPPY = tuning(sloppy=False)


def _map(source: Dataset, f: Function) -> Dataset:
    return Dataset(lambda: each_block(source.open(), f.over), length=source.length)


def _parallel_map(site: Site, source: Dataset, f: Function, calls: int) -> Dataset:
    """One thread reads ahead and hands elements to the others. The order stays as it is."""
    threads = thread_count(calls)

    def start() -> Stream:
        pool, process = ThreadPoolExecutor(threads, "map"), os.getpid()
        started = each_block(source.open(), lambda block: f.over(block, pool))
        try:
            for item in Prefetcher(site, started, 2 * threads).blocks():
                yield from item.result() if isinstance(item, Future) else [item]
                while os.getpid() != process:  # The threads, and their elements, stayed behind.
                    message = "A parallel map cannot go on after a fork. Start its iterator again."
                    yield site.failure(HostError("FAILED_PRECONDITION", message))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    return _map(source, f) if threads == 1 else Dataset(start, length=source.length)


@dataset_op(_WITH_FUNCTION, TYPES, SHAPES, *_MAP_TUNING)
def MapDataset(site: Site, input_dataset: Dataset, other_arguments: Any, *, f: Function) -> Dataset:
    return _map(input_dataset, f)


@dataset_op(f"{_WITH_FUNCTION}, int32", TYPES, SHAPES, *_MAP_TUNING, *_SLOPPY)
def ParallelMapDataset(
    site: Site,
    input_dataset: Dataset,
    other_arguments: Any,
    num_parallel_calls: int,
    *,
    f: Function,
) -> Dataset:
    return _parallel_map(site, input_dataset, f, num_parallel_calls)


@dataset_op(
    f"{_WITH_FUNCTION}, int64, int64, bool",
    TYPES,
    SHAPES,
    *_MAP_TUNING[1:],
    also="ExperimentalMapAndBatchDataset",
)
def MapAndBatchDataset(
    site: Site,
    input_dataset: Dataset,
    other_arguments: Any,
    batch_size: int,
    num_parallel_calls: int,
    drop_remainder: bool,
    *,
    f: Function,
) -> Dataset:
    mapped = _parallel_map(site, input_dataset, f, num_parallel_calls)
    return batched(site, mapped, batch_size, drop_remainder)


def _judged(source: Dataset, predicate: Function, site: Site) -> Any:
    """Pieces of `source`, each with the predicate's answers for it; or failures."""
    for block in source.open():
        start = 0
        for answers in [block] if isinstance(block, OpError) else predicate.over(block):
            if isinstance(answers, OpError):
                start += 1
                yield answers
            elif isinstance(answers[0], Ragged) or answers[0].ndim != 1:
                start += len(answers[0])
                yield site.failure(ValueError("The function must return a scalar."))
            else:
                assert not isinstance(block, OpError)
                start += len(answers[0])
                yield part(block, start - len(answers[0]), start), answers[0]


@dataset_op(_WITH_FUNCTION, TYPES, SHAPES)
def FilterDataset(
    site: Site, input_dataset: Dataset, other_arguments: Any, *, predicate: Function
) -> Dataset:
    def start() -> Stream:
        for item in _judged(input_dataset, predicate, site):
            if isinstance(item, OpError):
                yield item
            elif item[1].any():
                yield [x[item[1]] for x in item[0]]

    return Dataset(start)


@dataset_op(_WITH_FUNCTION, TYPES, SHAPES, also="ExperimentalTakeWhileDataset")
def TakeWhileDataset(
    site: Site, input_dataset: Dataset, other_arguments: Any, *, predicate: Function
) -> Dataset:
    def start() -> Stream:
        for item in _judged(input_dataset, predicate, site):
            if isinstance(item, OpError) or item[1].all():
                yield item if isinstance(item, OpError) else item[0]
                continue
            if count := int(item[1].argmin()):
                yield part(item[0], 0, count)
            return

    return Dataset(start)


def _each_element(items: Iterable[Any], handle: Callable[[Any], Any]) -> Stream:
    """`handle` gives a stream for an element, or raises."""
    for element in items:
        try:
            stream = [element] if isinstance(element, OpError) else handle(element)
        except OpError as error:
            stream = [error]
        yield from stream


@dataset_op(_WITH_FUNCTION, TYPES, SHAPES)
def FlatMapDataset(
    site: Site, input_dataset: Dataset, other_arguments: Any, *, f: Function
) -> Dataset:
    return Dataset(
        lambda: _each_element(elements(input_dataset.open()), lambda x: f(*x)[0].item().open())
    )


@dataset_op(
    "variant, *Tstate, *Targuments", TYPES, SHAPES, *_MAP_TUNING[1:], also="ExperimentalScanDataset"
)
def ScanDataset(
    site: Site, input_dataset: Dataset, initial_state: Any, other_arguments: Any, *, f: Function
) -> Dataset:
    def start() -> Stream:
        state = list(initial_state)

        def advance(element: Element) -> list[Block]:
            results = f(*state, *element)
            state[:] = results[: len(state)]
            return [alone(results[len(state) :])]

        return _each_element(elements(input_dataset.open()), advance)

    return Dataset(start, length=input_dataset.length)


@dataset_op(
    "variant, *Tkey_func_other_arguments, *Treduce_func_other_arguments,"
    " *Twindow_size_func_other_arguments",
    TYPES,
    SHAPES,
    also="ExperimentalGroupByWindowDataset",
)
def GroupByWindowDataset(
    site: Site,
    input_dataset: Dataset,
    key_func_other_arguments: Any,
    reduce_func_other_arguments: Any,
    window_size_func_other_arguments: Any,
    *,
    key_func: Function,
    reduce_func: Function,
    window_size_func: Function,
) -> Dataset:
    def with_keys() -> Iterator[Any]:
        for item in _judged(input_dataset, key_func, site):
            if isinstance(item, OpError):
                yield item
            else:
                yield from zip(elements_of(item[0]), item[1].tolist(), strict=True)

    def start() -> Stream:
        groups: dict[int, list[Element]] = collections.defaultdict(list)
        sizes: dict[int, int] = {}

        def flush(key: int) -> Any:
            window = held(of_elements(groups.pop(key)))
            return reduce_func(np.array(key, np.int64), window)[0].item().open()

        def add(keyed: tuple[Element, int]) -> Any:
            element, key = keyed
            if key not in sizes:
                size = window_size_func(np.array(key, np.int64))[0]
                sizes[key] = positive("window_size", int(size))
            groups[key].append(element)
            return flush(key) if len(groups[key]) == sizes[key] else ()

        yield from _each_element(with_keys(), add)
        for key in sorted(groups):
            yield from flush(key)

    return Dataset(lambda: guarded(site, start()))
