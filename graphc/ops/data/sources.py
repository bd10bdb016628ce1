"""Datasets of tensors, of numbers, and of what Python generates."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from graphc import ir
from graphc.graph import errors
from graphc.ops.data.blocks import MAX_BLOCK, Dataset, Stream, alone
from graphc.ops.data.definition import SHAPES, TYPES, dataset_op, guarded
from graphc.ops.input.hosting import Site
from graphc.ops.input.randomness import Words


def _counting(numbers: range) -> Stream:
    for start in range(0, len(numbers), MAX_BLOCK):
        some = numbers[start : start + MAX_BLOCK]
        yield [np.arange(len(some)) * some.step + some.start]


def _slices(components: list[ir.Array]) -> Dataset:
    if not all(x.ndim for x in components) or len({len(x) for x in components}) != 1:
        shapes = [x.shape for x in components]
        raise ValueError(
            f"All components must have one size along axis 0, but have shapes {shapes}"
        )
    rows = range(len(components[0]))
    return Dataset(lambda: _counting(rows), list(map(np.ascontiguousarray, components)), len(rows))


@dataset_op("*Toutput_types", SHAPES)
def TensorSliceDataset(site: Site, components: Any) -> Dataset:
    return _slices(components)


@dataset_op("*Toutput_types", SHAPES)
def TensorDataset(site: Site, components: Any) -> Dataset:
    return Dataset(lambda: iter([alone(components)]), length=1)


@dataset_op("int64, int64, int64", TYPES, SHAPES)
def RangeDataset(site: Site, start: int, stop: int, step: int) -> Dataset:
    if not step:
        raise ValueError("step must be a non-zero integer.")
    numbers = range(start, stop, step)
    return Dataset(lambda: _counting(numbers), length=len(numbers))


@dataset_op("int64, int64", TYPES, SHAPES, also="ExperimentalRandomDataset")
def RandomDataset(site: Site, seed: int, seed2: int) -> Dataset:
    def start() -> Stream:
        words = Words(seed, seed2)
        return ([words.take(1024)] for _ in itertools.count())

    return Dataset(start, length=-1)


@dataset_op("*Targuments", TYPES, SHAPES)
def PyGeneratorDataset(site: Site, arguments: Any, *, generate: Callable[..., Any]) -> Dataset:
    """`generate` gives elements as lists of arrays. What it raises ends the dataset."""

    def blocks() -> Stream:
        try:
            yield from map(alone, generate(*(x if x.ndim else x[()] for x in arguments)))
        except errors.OpError:
            raise
        except Exception as error:
            is_invalid = isinstance(error, ValueError | TypeError)
            kind = errors.InvalidArgumentError if is_invalid else errors.UnknownError
            raise errors.at_op(kind, site.op, f"{type(error).__name__}: {error}") from error

    return Dataset(lambda: guarded(site, blocks()))
