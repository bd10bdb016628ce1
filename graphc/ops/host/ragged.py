"""The ops on ragged tensors, such as split text, that the models of TensorFlow 2 hold."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from graphc import ir
from graphc.graph.registry import INDICES, op
from graphc.ir import Value
from graphc.ops.host.calls import as_bytes, call


def _row_lengths(
    kinds: Sequence[str], partitions: Sequence[ir.Array], count: int
) -> list[ir.Array]:
    """For each ragged axis, the length of each of its rows. There are `count` values."""
    rows = int(partitions[0]) if kinds[0] == "FIRST_DIM_SIZE" else None
    lengths = []
    for kind, partition in zip(kinds, partitions, strict=True):
        if kind == "FIRST_DIM_SIZE":
            continue
        steps = np.diff(partition)
        if (steps < 0).any() or (kind == "ROW_SPLITS" and partition[:1].tolist() != [0]):
            raise ValueError(f"Invalid {kind}: they must be in order, and splits must begin at 0")
        lengths.append(
            steps if kind == "ROW_SPLITS" else np.bincount(partition, minlength=rows or 0)
        )
        if rows not in (None, lengths[-1].size):
            raise ValueError(f"Invalid {kind}: {lengths[-1].size} rows, where {rows} are needed")
        rows = int(lengths[-1].sum())
    if rows != count:
        raise ValueError(f"The rows hold {rows} values, but there are {count}")
    return lengths


def _positions(lengths: Sequence[ir.Array]) -> list[ir.Array]:
    """Where each value lies, along the first axis and each ragged one."""
    index = [np.arange(lengths[0].size)]
    for each in lengths:
        within = np.arange(each.sum()) - np.repeat(np.cumsum(each) - each, each)
        index = [*(np.repeat(x, each) for x in index), within]
    return index


def _bounds(lengths: Sequence[ir.Array], values: ir.Array) -> list[int]:
    return [lengths[0].size, *(x.max(initial=0) for x in lengths), *values.shape[1:]]


@op(
    "RaggedTensorToTensor",
    "Tshape, T, T, num_row_partition_tensors*Tindex -> T",
    Tshape=INDICES,
    Tindex=INDICES,
    differentiable=False,
)
def RaggedTensorToTensor(
    shape: Value,
    values: Value,
    default_value: Value,
    row_partition_tensors: list[Value],
    *,
    row_partition_types: Sequence[str],
) -> Value:
    """A size of -1 in `shape`, or that scalar for all of it, stands for the longest row's."""
    kinds = row_partition_types
    if not kinds or not set(kinds) <= {"FIRST_DIM_SIZE", "ROW_SPLITS", "VALUE_ROWIDS"}:
        raise NotImplementedError(f"the row partitions {kinds}")
    depth = len(kinds) + (kinds[0] != "FIRST_DIM_SIZE")
    rank = depth + values.rank - 1
    wanted = (
        ir.expect_shape(shape, [rank], "shape") if shape.rank else ir.broadcast_to(shape, [rank])
    )

    def densify(
        wanted: ir.Array, values: ir.Array, default: ir.Array, *parts: ir.Array
    ) -> list[ir.Array]:
        lengths = _row_lengths(kinds, parts, len(values))
        index, own = _positions(lengths), _bounds(lengths, values)
        dense: Any = np.empty(np.where(wanted < 0, own, wanted), values.dtype)
        dense[...] = default
        fits = np.all([x < n for x, n in zip(index, dense.shape, strict=False)], axis=0)
        inner = [slice(min(pair)) for pair in zip(dense.shape[depth:], own[depth:], strict=True)]
        dense[(*(x[fits] for x in index), *inner)] = values[(fits, *inner)]
        return [dense]

    known = [None] * rank if wanted.known is None else wanted.known.tolist()
    sizes = [n if isinstance(n, int) and n >= 0 else None for n in known]
    operands = [wanted, values, default_value, *row_partition_tensors]
    return call("ragged to dense", densify, operands, [(values.dtype, sizes)])[0]


@op("RaggedTensorToSparse", "RAGGED_RANK*Tsplits, T -> int64, T, int64", Tsplits=INDICES)
def RaggedTensorToSparse(rt_nested_splits: list[Value], rt_dense_values: Value) -> list[Value]:
    rank = len(rt_nested_splits) + rt_dense_values.rank

    def locate(values: ir.Array, *splits: ir.Array) -> list[Any]:
        lengths = _row_lengths(["ROW_SPLITS"] * len(splits), splits, len(values))
        shape = values.shape
        uniform = [np.full(math.prod(shape[:axis]), shape[axis]) for axis in range(1, values.ndim)]
        return [np.stack(_positions([*lengths, *uniform]), 1), _bounds(lengths, values)]

    results: Any = [(ir.I64, [rt_dense_values.size, rank]), (ir.I64, [rank])]
    indices, shape = call("ragged to sparse", locate, [rt_dense_values, *rt_nested_splits], results)
    return [indices, ir.flatten(rt_dense_values), shape]


@op("StringNGrams", "string, Tsplits -> string, Tsplits", Tsplits=INDICES, ranks={"data": 1})
def StringNGrams(
    data: Value,
    data_splits: Value,
    *,
    separator: str,
    ngram_widths: Sequence[int],
    left_pad: str,
    right_pad: str,
    pad_width: int,
    preserve_short_sequences: bool,
) -> list[Value]:
    """A `pad_width` of -1 stands for all the padding that leaves a word in each n-gram."""
    join, left, right = as_bytes(separator).join, as_bytes(left_pad), as_bytes(right_pad)

    def grams(words: list[bytes]) -> list[bytes]:
        found = []
        for width in ngram_widths:
            margin = width - 1 if pad_width < 0 else min(pad_width, width - 1)
            padded = [left] * margin + words + [right] * margin
            found += [join(padded[at : at + width]) for at in range(len(padded) - width + 1)]
        if preserve_short_sequences and words and not found:
            return [join([left] * pad_width + words + [right] * pad_width)]
        return found

    def of_rows(words: ir.Array, splits: ir.Array) -> list[Any]:
        _row_lengths(["ROW_SPLITS"], [splits], words.size)
        spans = itertools.pairwise(splits)
        rows = [grams(words[a:b].tolist()) if words.size else [] for a, b in spans]
        flat = np.array([x for row in rows for x in row], object)
        return [flat, np.cumsum([0, *map(len, rows)], dtype=splits.dtype)]

    results: Any = [(ir.STRING, [None]), (data_splits.dtype, data_splits.shape)]
    return call("n-grams", of_rows, [data, data_splits], results)
