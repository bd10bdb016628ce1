"""Ways to say where rows lie in a vector. Row i runs from `splits[i]` to `splits[i + 1]`."""

from __future__ import annotations

from typing import Any

from graphc.graph import dtypes
from graphc.graph.conversion import convert_to_tensor
from graphc.graph.graph import name_scope
from graphc.graph.tensor import Tensor
from graphc.tf import arrays, control, debugging, math


def as_partition(value: Any, what: str) -> Tensor:
    x = convert_to_tensor(value, None, what, None if hasattr(value, "dtype") else dtypes.int64)
    if x.dtype.base_dtype not in (dtypes.int32, dtypes.int64):
        raise ValueError(f"{what} must be int32 or int64, not {x.dtype.name}")
    x.shape.assert_has_rank(1)
    return x


def require(x: Tensor, message: str, *conditions: Any) -> Tensor:
    checks = [debugging.Assert(math.reduce_all(holds), [message]) for holds in conditions]
    return control.with_dependencies(checks, x)


def count(x: Any, like: Tensor) -> Tensor:
    """The rows of a dense or ragged tensor, in the dtype of `like`."""
    if isinstance(x, Tensor):
        return arrays.shape(x, out_type=like.dtype)[0]
    return count(x.row_splits, like) - 1


def numbers(end: Tensor) -> Tensor:
    return arrays.range(end, dtype=end.dtype)


def lengths_of(splits: Tensor) -> Tensor:
    return splits[1:] - splits[:-1]


def splits_of(lengths: Tensor) -> Tensor:
    return arrays.pad(math.cumsum(lengths), [[1, 0]])


def row_splits_to_segment_ids(splits: Any, name: str | None = None, out_type: Any = None) -> Tensor:
    with name_scope(name, "RaggedSplitsToSegmentIds", [splits]):
        splits = as_partition(splits, "splits")
        places = numbers(splits[-1])
        return arrays.searchsorted(splits[1:], places, "right", out_type or splits.dtype)


def segment_ids_to_row_splits(
    segment_ids: Any, num_segments: Any = None, out_type: Any = None, name: str | None = None
) -> Tensor:
    with name_scope(name, "SegmentIdsToRaggedSplits", [segment_ids]):
        ids = as_partition(segment_ids, "segment_ids")
        if num_segments is None:
            num_segments = arrays.pad(ids + 1, [[1, 0]])[-1]
        rows = numbers(math.cast(num_segments, ids.dtype) + 1)
        return arrays.searchsorted(ids, rows, "left", out_type or ids.dtype)


def places_of(splits: Tensor) -> tuple[Tensor, Tensor]:
    """Each value's row, and its place in that row."""
    rows = row_splits_to_segment_ids(splits)
    return rows, numbers(splits[-1]) - arrays.gather(splits, rows)


def runs(starts: Tensor, lengths: Tensor, steps: Any = 1) -> tuple[Tensor, Tensor]:
    """Arithmetic progressions, end to end, and their splits."""
    splits = splits_of(lengths)
    rows, places = places_of(splits)
    steps = arrays.gather(steps, rows) if isinstance(steps, Tensor) else steps
    return arrays.gather(starts, rows) + math.cast(places, starts.dtype) * steps, splits
