"""Datasets that join elements into batches and windows, or split them again."""

from __future__ import annotations

import collections
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from graphc.graph.errors import OpError
from graphc.ops.data.blocks import (
    Block,
    Dataset,
    Element,
    Stream,
    alone,
    block_of,
    each_block,
    elements,
    evenly,
    held,
    part,
)
from graphc.ops.data.definition import SHAPES, TYPES, dataset_op, positive, tuning
from graphc.ops.input.hosting import Site
from graphc.ops.input.stacking import Ragged, padded, rows_of

_PARALLEL_COPY = tuning(parallel_copy=False)


def _joined(pieces: Sequence[Block]) -> Block:
    for at, column in enumerate(zip(*pieces, strict=True)):
        if len(shapes := {x.shape[1:]: None for x in column}) > 1:
            first, other, *_ = map(list, shapes)
            raise ValueError(
                f"Cannot batch tensors with different shapes in component {at}. "
                f"First element had shape {first} and another had shape {other}."
            )
    return [np.concatenate(column) for column in zip(*pieces, strict=True)]


def _batches(
    site: Site,
    stream: Stream,
    size: int,
    drops_rest: bool,
    join: Callable[[Sequence[Block]], Block] = _joined,
) -> Stream:
    """As in TensorFlow, a failure takes the place of the batch that it falls in."""
    pieces: list[Block] = []
    gathered = 0

    def finish() -> Block | OpError:
        try:
            return alone(join(pieces))
        except Exception as error:
            return site.failure(error)

    for block in stream:
        if isinstance(block, OpError):
            pieces, gathered = [], 0
            yield block
            continue
        start, count = 0, len(block[0])
        while start < count:
            if not pieces and join is _joined and (whole := (count - start) // size):
                some = part(block, start, start + whole * size)
                yield [x.reshape(whole, size, *x.shape[1:]) for x in some]
                start += whole * size
                continue
            taken = min(size - gathered, count - start)
            pieces.append(block if taken == count else part(block, start, start + taken))
            start, gathered = start + taken, gathered + taken
            if gathered == size:
                yield finish()
                pieces, gathered = [], 0
    if pieces and not drops_rest:
        yield finish()


def _batch_count(length: int | None, size: int, drops_rest: bool) -> int | None:
    return length if length in (None, -1) else (length + (not drops_rest) * (size - 1)) // size


@dataset_op("variant, int64, bool", TYPES, SHAPES, *_PARALLEL_COPY)
def BatchDatasetV2(
    site: Site, input_dataset: Dataset, batch_size: int, drop_remainder: bool
) -> Dataset:
    return batched(site, input_dataset, batch_size, drop_remainder)


@dataset_op("variant, int64", TYPES, SHAPES)
def BatchDataset(site: Site, input_dataset: Dataset, batch_size: int) -> Dataset:
    return batched(site, input_dataset, batch_size, False)


def batched(site: Site, input_dataset: Dataset, batch_size: int, drop_remainder: bool) -> Dataset:
    length = _batch_count(input_dataset.length, positive("batch_size", batch_size), drop_remainder)
    return Dataset(
        lambda: _batches(site, evenly(input_dataset.start()), batch_size, drop_remainder),
        input_dataset.table,
        length,
        is_flat=False,
    )


def _padded(pieces: Sequence[Any], sizes: Sequence[int | None], fill: Any) -> Any:
    if all(not isinstance(x, Ragged) and x.shape[1:] == tuple(sizes) for x in pieces):
        return np.concatenate(pieces)
    return padded([row for x in pieces for row in rows_of(x)], sizes, fill)


@dataset_op("variant, int64, N*int64, *Toutput_types, bool", SHAPES, *_PARALLEL_COPY)
def PaddedBatchDatasetV2(
    site: Site,
    input_dataset: Dataset,
    batch_size: int,
    padded_shapes: Any,
    padding_values: Any,
    drop_remainder: bool,
) -> Dataset:
    shapes = [[None if n < 0 else n for n in shape.tolist()] for shape in padded_shapes]
    if any(x.ndim for x in padding_values):
        raise ValueError("All padding values must be scalars")

    def join(pieces: Sequence[Block]) -> Block:
        columns = zip(*pieces, strict=True)
        return list(map(_padded, columns, shapes, [x.item() for x in padding_values]))

    length = _batch_count(input_dataset.length, positive("batch_size", batch_size), drop_remainder)
    return Dataset(
        lambda: _batches(site, input_dataset.open(), batch_size, drop_remainder, join), None, length
    )


@dataset_op("variant", TYPES, SHAPES, also="ExperimentalUnbatchDataset")
def UnbatchDataset(site: Site, input_dataset: Dataset) -> Dataset:
    def split(block: Block) -> Stream:
        if any(x.ndim < 2 for x in block) or len({x.shape[1] for x in block}) > 1:
            shapes = [x.shape[1:] for x in block]
            yield site.failure(ValueError(f"Cannot unbatch components of the shapes {shapes}"))
        elif count := block[0].shape[0] * block[0].shape[1]:
            yield [x.reshape(count, *x.shape[2:]) for x in block]

    return Dataset(lambda: each_block(evenly(input_dataset.open()), split))


def of_elements(window: Sequence[Element]) -> Dataset:
    return Dataset(lambda: iter([block_of(window)]), length=len(window))


@dataset_op("variant, int64, int64, int64, bool", TYPES, SHAPES)
def WindowDataset(
    site: Site, input_dataset: Dataset, size: int, shift: int, stride: int, drop_remainder: bool
) -> Dataset:
    """A window is a dataset for each component."""
    span = (positive("size", size) - 1) * positive("stride", stride) + 1
    positive("shift", shift)

    def window(buffer: collections.deque[Element]) -> Block:
        columns = zip(*list(buffer)[::stride], strict=True)
        for _ in range(min(shift, len(buffer))):
            buffer.popleft()
        return alone([held(of_elements([[x] for x in column])) for column in columns])

    def start() -> Stream:
        buffer: collections.deque[Element] = collections.deque()
        to_skip = 0
        for element in elements(input_dataset.open()):
            if isinstance(element, OpError):
                yield element
            elif to_skip:
                to_skip -= 1
            else:
                buffer.append(element)
                if len(buffer) == span:
                    to_skip = max(shift - span, 0)
                    yield window(buffer)
        while buffer and not drop_remainder:
            yield window(buffer)

    return Dataset(start)
