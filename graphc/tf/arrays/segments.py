"""Reductions over the rows that share a label."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from graphc.graph.conversion import convert_to_tensor
from graphc.graph.graph import name_scope
from graphc.graph.registry import OPS
from graphc.graph.tensor import Tensor
from graphc.ops.arrays import segments
from graphc.tf.arrays.creation import ones
from graphc.tf.arrays.joining import concat
from graphc.tf.arrays.shapes import rank, reshape, shape

__all__ = [
    "segment_max",
    "segment_mean",
    "segment_min",
    "segment_prod",
    "segment_sum",
    "sparse_segment_mean",
    "sparse_segment_sqrt_n",
    "sparse_segment_sum",
    "unsorted_segment_max",
    "unsorted_segment_mean",
    "unsorted_segment_min",
    "unsorted_segment_prod",
    "unsorted_segment_sqrt_n",
    "unsorted_segment_sum",
]


def _sorted(kind: str) -> Callable[..., Tensor]:
    def reduce(data: Any, segment_ids: Any, name: str | None = None) -> Tensor:
        return segments.SORTED[kind](data, segment_ids, name=name)

    return reduce


def _unsorted(kind: str) -> Callable[..., Tensor]:
    def reduce(data: Any, segment_ids: Any, num_segments: Any, name: str | None = None) -> Tensor:
        return segments.UNSORTED[kind](data, segment_ids, num_segments, name=name)

    return reduce


def _unsorted_average(
    default_name: str, scale: Callable[[Tensor], Tensor]
) -> Callable[..., Tensor]:
    def reduce(data: Any, segment_ids: Any, num_segments: Any, name: str | None = None) -> Tensor:
        with name_scope(name, default_name, [data, segment_ids]):
            data, labels = convert_to_tensor(data), convert_to_tensor(segment_ids)
            row = ones([rank(data) - rank(labels)], "int32")
            weights = reshape(ones(shape(labels), data.dtype), concat([shape(labels), row], 0))
            members = OPS["Maximum"](unsorted_segment_sum(weights, labels, num_segments), 1)
            return unsorted_segment_sum(data, labels, num_segments) / scale(members)

    return reduce


def _sparse(kind: str) -> Callable[..., Tensor]:
    plain, counted = segments.SPARSE[kind]

    def reduce(
        data: Any, indices: Any, segment_ids: Any, name: str | None = None, num_segments: Any = None
    ) -> Tensor:
        if num_segments is None:
            return plain(data, indices, segment_ids, name=name)
        return counted(data, indices, segment_ids, num_segments, name=name)

    return reduce


segment_sum = _sorted("Sum")
segment_prod = _sorted("Prod")
segment_max = _sorted("Max")
segment_min = _sorted("Min")
segment_mean = _sorted("Mean")
unsorted_segment_sum = _unsorted("Sum")
unsorted_segment_prod = _unsorted("Prod")
unsorted_segment_max = _unsorted("Max")
unsorted_segment_min = _unsorted("Min")
unsorted_segment_mean = _unsorted_average("UnsortedSegmentMean", lambda members: members)
unsorted_segment_sqrt_n = _unsorted_average("UnsortedSegmentSqrtN", lambda n: OPS["Sqrt"](n))
sparse_segment_sum = _sparse("Sum")
sparse_segment_mean = _sparse("Mean")
sparse_segment_sqrt_n = _sparse("SqrtN")
