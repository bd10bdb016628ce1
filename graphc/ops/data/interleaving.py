"""Datasets that take turns among the datasets that a function makes of their input's elements."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from graphc.graph.errors import OpError
from graphc.ops.data.blocks import Block, Cursor, Dataset, Stream, evenly
from graphc.ops.data.definition import SHAPES, TYPES, dataset_op, positive, thread_count, tuning
from graphc.ops.data.functions import Function
from graphc.ops.data.prefetching import prefetched
from graphc.ops.input.hosting import Site

# What AUTOTUNE asks for. It is fixed, so that the order does not depend on the machine.
_USUAL_CYCLE = 4


def _whole_rounds(cycle: Mapping[int, Cursor], cycle_length: int, block_length: int) -> int:
    """How often an interleave can go round with the elements at hand, if those are of one shape."""
    if len(cycle) < cycle_length or len({x.shapes for x in cycle.values()}) > 1:
        return 0
    return min(x.at_hand for x in cycle.values()) // block_length


def _woven(blocks: Sequence[Block], rounds: int) -> Block:
    """One block that takes from each of `blocks` in turn, `rounds` times."""

    def weave(*columns: Any) -> Any:
        count, *shape = columns[0].shape
        turns = [x.reshape(rounds, count // rounds, *shape) for x in columns]
        return np.concatenate(turns, 1).reshape(count * len(columns), *shape)

    return list(map(weave, *blocks))


def _interleave(
    source: Dataset, make: Callable[..., Dataset], cycle_length: int, block_length: int
) -> Dataset:
    cycle_length = _USUAL_CYCLE if cycle_length == -1 else positive("cycle_length", cycle_length)
    positive("block_length", block_length)

    def start() -> Stream:
        inputs, cycle = Cursor(source.open()), dict[int, Cursor]()
        at, left, has_input = 0, block_length, True
        while has_input or cycle:
            try:
                if at not in cycle and has_input:
                    element = inputs.next()
                    if has_input := element is not None:
                        cycle[at] = Cursor(evenly(make(*element).open()))
                if at not in cycle or not cycle[at].available():
                    cycle.pop(at, None)
                    left = 0
                elif len(cycle) == 1 and (cycle_length == 1 or not has_input):
                    yield cycle[at].take(cycle[at].available())
                elif left == block_length and (
                    rounds := _whole_rounds(cycle, cycle_length, block_length)
                ):
                    turns = [cycle[x] for x in sorted(cycle, key=lambda x: (x - at) % cycle_length)]
                    yield _woven([x.take(rounds * block_length) for x in turns], rounds)
                else:
                    block = cycle[at].take(left)
                    left -= len(block[0])
                    yield block
            except OpError as error:
                yield error
            if not left:
                at, left = (at + 1) % cycle_length, block_length

    return Dataset(start)


@dataset_op("variant, *Targuments, int64, int64", TYPES, SHAPES)
def InterleaveDataset(
    site: Site,
    input_dataset: Dataset,
    other_arguments: Any,
    cycle_length: int,
    block_length: int,
    *,
    f: Function,
) -> Dataset:
    return _interleave(input_dataset, lambda *x: f(*x)[0].item(), cycle_length, block_length)


@dataset_op("variant, *Targuments, int64, int64, int64", TYPES, SHAPES, *tuning(sloppy=False))
def ParallelInterleaveDatasetV2(
    site: Site,
    input_dataset: Dataset,
    other_arguments: Any,
    cycle_length: int,
    block_length: int,
    num_parallel_calls: int,
    *,
    f: Function,
) -> Dataset:
    ahead = 2 * block_length if thread_count(num_parallel_calls) > 1 else 0

    def make(*element: Any) -> Dataset:
        return prefetched(site, f(*element)[0].item(), ahead)

    return _interleave(input_dataset, make, cycle_length, block_length)
