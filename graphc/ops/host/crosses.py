"""Crosses of features: for each example, every way to take one value from each input."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from graphc import ir
from graphc.formats.fingerprints import fingerprints
from graphc.graph.registry import op
from graphc.ir import Value
from graphc.ops.host.calls import call, places_in

DEFAULT_HASH_KEY = 0xDECAFCAFFE
_MULTIPLIER = np.uint64(0xC6A4A7935BD1E995)
_SIGNATURE = "N*int64, *sparse_types, N*int64, *dense_types -> int64, out_type, int64"
# An input's values in the order of their examples, and how many each example has.
Column = tuple[ir.Array, ir.Array]
Mixer = Callable[[ir.Array, ir.Array], ir.Array]


def _shift_mix(x: ir.Array) -> Any:
    return x ^ x >> 47


def _mix_fingerprints(a: ir.Array, b: ir.Array) -> Any:
    mixed = (a ^ _MULTIPLIER ^ _shift_mix(b * _MULTIPLIER) * _MULTIPLIER) * _MULTIPLIER
    return _shift_mix(_shift_mix(mixed) * _MULTIPLIER)


def _mix_as_contrib(a: ir.Array, b: ir.Array) -> Any:
    signed_shift = (a.view(np.int64) >> 4).view(np.uint64)
    return a ^ b + np.uint64(0x9E3779B97F4A7800) + (a << 10) + signed_shift


def _numbers(values: ir.Array) -> ir.Array:
    return fingerprints(values) if values.dtype.hasobject else values.astype(np.uint64)


def _sparse_column(indices: ir.Array, values: ir.Array, shape: ir.Array, batch: int) -> Column:
    rows = indices[:, 0]
    if shape[0] != batch or len(rows) != len(values) or ((rows < 0) | (rows >= batch)).any():
        raise ValueError(f"Every crossed feature must have {batch} rows, and entries within them")
    return values[np.argsort(rows, kind="stable")], np.bincount(rows, minlength=batch)


def _dense_column(values: ir.Array, batch: int) -> Column:
    if len(values) != batch:
        raise ValueError(f"Every crossed feature must have {batch} rows, not {len(values)}")
    return values.ravel(), np.full(batch, values.shape[1])


def _combinations(columns: Sequence[Column]) -> tuple[ir.Array, list[ir.Array]]:
    """Each combination's place, and its value from each input. The last input varies fastest."""
    totals = functools.reduce(np.multiply, [counts for _, counts in columns])
    rows, places = places_in(totals)
    rest, chosen = places, []
    for values, counts in reversed(columns):
        if len(values) == len(rows) and np.array_equal(counts, totals):  # The others have one each.
            chosen.append(values)
            continue
        rest, at = np.divmod(rest, counts[rows])
        chosen.append(values[(counts.cumsum() - counts)[rows] + at])
    return np.stack([rows, places], 1), chosen[::-1]


def _joined(chosen: Sequence[ir.Array]) -> ir.Array:
    texts = [x if x.dtype.hasobject else x.astype(bytes).tolist() for x in chosen]
    return np.fromiter(map(b"_X_".join, zip(*texts, strict=True)), object, len(chosen[0]))


def _hashed(chosen: Sequence[ir.Array], key: int, mix: Mixer, buckets: int) -> ir.Array:
    hashes = np.full(len(chosen[0]), key % 2**64, np.uint64)
    for numbers in chosen:
        hashes = mix(hashes, numbers)
    return hashes % np.uint64(buckets or 2**63 - 1)


def _cross(
    inputs: Sequence[list[Value]], is_hashed: bool, buckets: int, key: int, mix: Mixer
) -> list[Value]:
    indices, _, _, dense = inputs
    count = len(indices)
    if any(x.shape[1:] != (2,) for x in indices) or any(len(x.shape) != 2 for x in dense):
        raise ValueError("crossed features must have rank 2")

    def cross(*arrays: ir.Array) -> list[Any]:
        parts = [arrays[at : 3 * count : count] for at in range(count)]
        batch = int(parts[0][2][0]) if parts else len(arrays[0])
        columns = [_sparse_column(x, y, shape, batch) for x, y, shape in parts]
        columns += [_dense_column(x, batch) for x in arrays[3 * count :]]
        places, chosen = _combinations([(_numbers(x) if is_hashed else x, n) for x, n in columns])
        values = _hashed(chosen, key, mix, buckets) if is_hashed else _joined(chosen)
        return [places, values, [batch, places[:, 1].max(initial=-1) + 1]]

    results: Any = [
        (ir.I64, [None, 2]),
        (ir.I64 if is_hashed else ir.STRING, [None]),
        (ir.I64, [2]),
    ]
    return call("cross", cross, [x for group in inputs for x in group], results)


def _shapes(op: Any) -> list[Any]:
    return [[None, 2], [None], [2]]


@op("SparseCross", _SIGNATURE, shapes=_shapes, differentiable=False)
def SparseCross(
    indices: list[Value],
    values: list[Value],
    shapes: list[Value],
    dense_inputs: list[Value],
    *,
    hashed_output: bool,
    num_buckets: int,
    hash_key: int,
    internal_type: ir.DType,
) -> list[Value]:
    inputs = indices, values, shapes, dense_inputs
    return _cross(inputs, hashed_output, num_buckets, hash_key, _mix_fingerprints)


@op("SparseFeatureCross", _SIGNATURE, shapes=_shapes, differentiable=False)
def SparseFeatureCross(
    indices: list[Value],
    values: list[Value],
    shapes: list[Value],
    dense: list[Value],
    *,
    hashed_output: bool,
    num_buckets: int,
    internal_type: ir.DType,
) -> list[Value]:
    inputs = indices, values, shapes, dense
    return _cross(inputs, hashed_output, num_buckets, DEFAULT_HASH_KEY, _mix_as_contrib)
