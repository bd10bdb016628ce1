"""Datasets that choose among their input's elements and their order, and never look inside one."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from graphc.graph.errors import CancelledError, DeadlineExceededError, OpError
from graphc.graph.shapes import TensorShape
from graphc.ops.data.blocks import (
    Block,
    Dataset,
    Stream,
    block_length,
    block_of,
    each_block,
    elements_of,
    evenly,
    part,
)
from graphc.ops.data.definition import SHAPES, TYPES, dataset_op, guarded, positive, tuning
from graphc.ops.data.shuffling import shuffled
from graphc.ops.data.spool import Spool
from graphc.ops.input.files import path_of
from graphc.ops.input.hosting import Site
from graphc.ops.input.randomness import Words


def _boxed(block: Block) -> Stream:
    yield [np.fromiter(elements_of(block), object, len(block[0]))]


def _unboxed(block: Block) -> Stream:
    """A few at a time, because elements of one shape are copied."""
    (boxes,) = block
    count = block_length(sum(x.nbytes for x in boxes[0]))
    return (block_of(boxes[at : at + count]) for at in range(0, len(boxes), count))


def _shuffle(site: Site, source: Dataset, size: int, words: Callable[[], Words]) -> Dataset:
    positive("buffer_size", size)
    is_even = all(TensorShape(x).is_fully_defined() for x in site.op.attributes["output_shapes"])

    def start() -> Stream:
        if is_even or (source.table is not None and source.is_flat):
            return shuffled(evenly(source.start()), size, words())
        boxes = shuffled(each_block(source.start(), _boxed), size, words())
        return each_block(boxes, _unboxed)

    return source.rearranged(start, source.length)


@dataset_op("variant, int64, int64, int64", TYPES, SHAPES)
def ShuffleDataset(
    site: Site,
    input_dataset: Dataset,
    buffer_size: int,
    seed: int,
    seed2: int,
    *,
    reshuffle_each_iteration: bool = True,
) -> Dataset:
    words = Words(seed, seed2)
    if not reshuffle_each_iteration:
        return _shuffle(site, input_dataset, buffer_size, lambda: Words(*words.seeds))
    # TensorFlow fuses a shuffle with a repeat, and then draws all epochs from one stream.
    users = [x.type for x in site.op.outputs[0].consumers()]
    if "RepeatDataset" in users:
        return _shuffle(site, input_dataset, buffer_size, lambda: words)
    return _shuffle(site, input_dataset, buffer_size, lambda: Words(*words.take(2).tolist()))


def _repeat(source: Dataset, count: int) -> Dataset:
    def start() -> Stream:
        for _ in itertools.count() if count < 0 else range(count):
            is_empty = True
            for block in source.start():
                is_empty = False
                yield block
            if is_empty:
                return

    length = source.length
    if count == 0 or length == 0:
        length = 0
    elif count < 0 or length == -1:
        length = -1
    elif length is not None:
        length *= count
    return source.rearranged(start, length)


@dataset_op("variant, int64", TYPES, SHAPES)
def RepeatDataset(site: Site, input_dataset: Dataset, count: int) -> Dataset:
    return _repeat(input_dataset, count)


@dataset_op("variant, int64, int64, int64, int64", TYPES, SHAPES)
def ShuffleAndRepeatDataset(
    site: Site, input_dataset: Dataset, buffer_size: int, seed: int, seed2: int, count: int
) -> Dataset:
    words = Words(seed, seed2)
    return _repeat(_shuffle(site, input_dataset, buffer_size, lambda: words), count)


def _sliced(source: Dataset, first: int, stop: int | None, step: int = 1) -> Dataset:
    def start() -> Stream:
        seen = 0
        for block in source.start() if stop != 0 else ():
            if isinstance(block, OpError):
                yield block
                continue
            skipped = first - seen if seen < first else (first - seen) % step
            if skipped < len(block[0]):
                yield part(block, skipped, None if stop is None else stop - seen, step)
            seen += len(block[0])
            if stop is not None and seen >= stop:
                return

    length = source.length
    if length == -1:
        length = -1 if stop is None else stop
    elif length is not None:
        length = len(range(length)[first:stop:step])
    return source.rearranged(start, length)


@dataset_op("variant, int64", TYPES, SHAPES)
def TakeDataset(site: Site, input_dataset: Dataset, count: int) -> Dataset:
    return input_dataset if count < 0 else _sliced(input_dataset, 0, count)


@dataset_op("variant, int64", TYPES, SHAPES)
def SkipDataset(site: Site, input_dataset: Dataset, count: int) -> Dataset:
    return _sliced(input_dataset, 0, 0) if count < 0 else _sliced(input_dataset, count, None)


@dataset_op("variant, int64, int64", TYPES, SHAPES, *tuning(require_non_empty=False))
def ShardDataset(site: Site, input_dataset: Dataset, num_shards: int, index: int) -> Dataset:
    if not 0 <= index < positive("num_shards", num_shards):
        raise ValueError(f"index must be in [0, {num_shards}), but is {index}")
    return _sliced(input_dataset, index, None, num_shards)


@dataset_op("variant, string", TYPES, SHAPES)
def CacheDataset(site: Site, input_dataset: Dataset, filename: bytes) -> Dataset:
    """Only a pass that reaches the end is kept: in memory, or in the folder of `filename`."""
    cached: list[list[Block] | Spool] = []

    def fill() -> Stream:
        is_on_disk = filename and input_dataset.table is None
        blocks: list[Block] | Spool = Spool(path_of(filename)) if is_on_disk else []
        for block in input_dataset.start():
            if not isinstance(block, OpError):
                blocks.append(block)
            yield block
        cached.append(blocks)

    return input_dataset.rearranged(
        lambda: iter(cached[0]) if cached else guarded(site, fill()), input_dataset.length
    )


@dataset_op("variant", TYPES, SHAPES, also="ExperimentalIgnoreErrorsDataset")
def IgnoreErrorsDataset(site: Site, input_dataset: Dataset) -> Dataset:
    def is_kept(item: Any) -> bool:
        return not isinstance(item, OpError) or isinstance(
            item, CancelledError | DeadlineExceededError
        )

    return input_dataset.rearranged(lambda: filter(is_kept, input_dataset.start()))


@dataset_op("variant, string", TYPES, SHAPES, *tuning(optimization_configs=()))
def OptimizeDataset(site: Site, input_dataset: Dataset, optimizations: Any) -> Dataset:
    return input_dataset


@dataset_op("variant", TYPES, SHAPES, *tuning(algorithm=0, cpu_budget=0))
def ModelDataset(site: Site, input_dataset: Dataset) -> Dataset:
    return input_dataset


@dataset_op("variant", TYPES, SHAPES, also="ExperimentalUniqueDataset")
def UniqueDataset(site: Site, input_dataset: Dataset) -> Dataset:
    def start() -> Stream:
        seen: set[Any] = set()

        def unseen(block: Block) -> Stream:
            if len(block) > 1 or block[0].ndim > 1:
                yield site.failure(ValueError("unique takes a dataset of single scalars"))
            elif new := [x for x in dict.fromkeys(block[0].tolist()) if x not in seen]:
                seen.update(new)
                yield [np.array(new, block[0].dtype)]

        return each_block(evenly(input_dataset.open()), unseen)

    return Dataset(start)
