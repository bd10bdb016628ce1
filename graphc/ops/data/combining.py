"""Datasets made of several others."""

from __future__ import annotations

import itertools
from typing import Any

from graphc.graph.errors import OpError
from graphc.ops.data.blocks import Cursor, Dataset, Stream, alone, elements
from graphc.ops.data.definition import SHAPES, TYPES, dataset_op
from graphc.ops.input.hosting import Site


@dataset_op("N*variant", TYPES, SHAPES)
def ZipDataset(site: Site, input_datasets: Any) -> Dataset:
    def start() -> Stream:
        cursors = [Cursor(x.open()) for x in input_datasets]
        while True:
            counts, failure = [], None
            for cursor in cursors:
                try:
                    counts.append(cursor.available())
                except OpError as error:
                    counts.append(-1)
                    failure = failure or error
                if not counts[-1]:
                    return
            if failure is None:
                yield [x for cursor in cursors for x in cursor.take(min(counts))]
                continue
            # The others lose an element too, so that they stay in step.
            for cursor in itertools.compress(cursors, [count > 0 for count in counts]):
                cursor.take(1)
            yield failure

    lengths = [x.length for x in input_datasets]
    length = None if None in lengths else min((x for x in lengths if x >= 0), default=-1)
    return Dataset(start, length=length)


@dataset_op("variant, variant", TYPES, SHAPES)
def ConcatenateDataset(site: Site, input_dataset: Dataset, another_dataset: Dataset) -> Dataset:
    def start() -> Stream:
        yield from input_dataset.open()
        yield from another_dataset.open()

    lengths: Any = input_dataset.length, another_dataset.length
    return Dataset(start, length=-1 if -1 in lengths else None if None in lengths else sum(lengths))


@dataset_op("variant, N*variant", TYPES, SHAPES, also="ExperimentalDirectedInterleaveDataset")
def DirectedInterleaveDataset(
    site: Site, selector_input_dataset: Dataset, data_input_datasets: Any
) -> Dataset:
    def start() -> Stream:
        cursors = {at: Cursor(x.open()) for at, x in enumerate(data_input_datasets)}
        for choice in elements(selector_input_dataset.open()):
            try:
                if isinstance(choice, OpError):
                    raise choice
                if not 0 <= (at := int(choice[0])) < len(data_input_datasets):
                    raise site.failure(ValueError(f"Selector index out of range: {at}"))
                if at in cursors and (element := cursors[at].next()) is not None:
                    yield alone(element)
                    continue
                cursors.pop(at, None)
            except OpError as error:
                yield error
            if not cursors:
                return

    return Dataset(start)
