"""Sparse tensors packed as three variants, so that queues and datasets move them as dense ones."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from graphc import ir
from graphc.graph import dtypes
from graphc.graph.tensor import Operation
from graphc.ops.input.hosting import Site, host_op


@dataclass(eq=False)
class Box:
    """Any value as one element of an array."""

    contents: Any


def _check_packing(op: Operation) -> None:
    if op.outputs[0].dtype is not dtypes.variant:
        raise NotImplementedError(
            "sparse tensors are serialised to tf.variant only, not to strings"
        )


def _packed_shape(*shape: int | None) -> Any:
    return lambda op: _check_packing(op) or [shape]  # type: ignore[func-returns-value]


@host_op("SerializeSparse", "int64, T, int64 -> out_type", _packed_shape(3), effect=False)
def SerializeSparse(site: Site, sparse_indices: Any, sparse_values: Any, sparse_shape: Any) -> Any:
    return [[Box(sparse_indices), Box(sparse_values), Box(sparse_shape)]]


@host_op("SerializeManySparse", "int64, T, int64 -> out_type", _packed_shape(None, 3), effect=False)
def SerializeManySparse(
    site: Site, sparse_indices: Any, sparse_values: Any, sparse_shape: Any
) -> Any:
    """One for each position along the first axis."""
    if len(sparse_shape) < 2:
        raise ValueError("a sparse tensor needs a rank above 1 to be split")
    order = np.argsort(sparse_indices[:, 0], kind="stable")
    ends = np.searchsorted(sparse_indices[order, 0], np.arange(sparse_shape[0]), "right")
    rows = [
        [Box(sparse_indices[row, 1:]), Box(sparse_values[row]), Box(sparse_shape[1:])]
        for row in np.split(order, ends)[:-1]
    ]
    return [np.array(rows, object).reshape(-1, 3)]


def unpack(packed: ir.Array) -> list[ir.Array]:
    """The axes before the last become the first axes of one sparse tensor."""
    if packed.shape[-1:] != (3,) or not packed.size or not isinstance(packed.flat[0], Box):
        raise ValueError("expected sparse tensors that were serialised to tf.variant")
    indices, values, shapes = ([x.contents for x in column] for column in packed.reshape(-1, 3).T)
    outer = packed.shape[:-1]
    places = np.indices(outer).reshape(len(outer), len(values)).T
    places = np.repeat(places, list(map(len, values)), 0)
    return [
        np.concatenate([places, np.concatenate(indices)], 1),
        np.concatenate(values),
        np.array([*outer, *np.max(shapes, 0)], ir.I64),
    ]


@host_op(
    "DeserializeSparse",
    "Tserialized -> int64, dtype, int64",
    lambda op: [[None, None], [None], [None]],
    effect=False,
)
def DeserializeSparse(site: Site, serialized_sparse: ir.Array) -> list[ir.Array]:
    return unpack(serialized_sparse)
