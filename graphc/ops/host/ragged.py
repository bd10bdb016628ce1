"""The op by which a TensorFlow 2 model turns a ragged tensor, such as split text, into a dense one."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from graphc import ir
from graphc.graph.registry import INDICES, op
from graphc.ir import Value
from graphc.ops.host.calls import call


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
        index = [np.arange(lengths[0].size)]
        for each in lengths:
            within = np.arange(each.sum()) - np.repeat(np.cumsum(each) - each, each)
            index = [*(np.repeat(x, each) for x in index), within]
        own = [lengths[0].size, *(x.max(initial=0) for x in lengths), *values.shape[1:]]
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
