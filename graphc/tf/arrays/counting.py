"""Counting values, and making tensors from counts."""

from __future__ import annotations

from typing import Any

from graphc.graph import dtypes
from graphc.graph.conversion import convert_to_tensor
from graphc.graph.graph import name_scope
from graphc.graph.registry import OPS
from graphc.graph.tensor import Tensor
from graphc.ops.arrays import segments
from graphc.tf.arrays import creation
from graphc.tf.arrays.arguments import cast
from graphc.tf.arrays.indexing import gather, scatter_nd
from graphc.tf.arrays.joining import stack
from graphc.tf.arrays.shapes import broadcast_to, expand_dims, reshape, shape, size, squeeze
from graphc.tf.arrays.sorting import searchsorted

__all__ = [
    "bincount",
    "confusion_matrix",
    "histogram_fixed_width",
    "histogram_fixed_width_bins",
    "repeat",
    "sequence_mask",
]


def _greatest(x: Tensor, at_least: Any) -> Tensor:
    return OPS["Maximum"](OPS["Max"](reshape(x, [-1]), 0), at_least)


def bincount(
    arr: Any,
    weights: Any = None,
    minlength: Any = None,
    maxlength: Any = None,
    dtype: Any = dtypes.int32,
    name: str | None = None,
) -> Tensor:
    with name_scope(name, "bincount", [arr, weights]):
        arr = convert_to_tensor(arr, dtypes.int32, "arr")
        length = _greatest(arr + 1, 0)
        length = length if minlength is None else OPS["Maximum"](length, minlength)
        length = length if maxlength is None else OPS["Minimum"](length, maxlength)
        return segments.Bincount(
            arr, length, creation.zeros([0], dtype) if weights is None else weights
        )


def histogram_fixed_width(
    values: Any,
    value_range: Any,
    nbins: Any = 100,
    dtype: Any = dtypes.int32,
    name: str | None = None,
) -> Tensor:
    name = name or "histogram_fixed_width"
    return segments.HistogramFixedWidth(values, value_range, nbins, dtype=dtype, name=name)


def histogram_fixed_width_bins(
    values: Any,
    value_range: Any,
    nbins: Any = 100,
    dtype: Any = dtypes.int32,
    name: str | None = None,
) -> Tensor:
    """As in TensorFlow, the bins are int32 whatever `dtype` is."""
    with name_scope(name, "histogram_fixed_width_bins", [values, value_range, nbins]):
        values = convert_to_tensor(values, name="values")
        limits = convert_to_tensor(value_range, values.dtype, "value_range")
        fraction = (values - limits[0]) / (limits[1] - limits[0])
        count = cast(nbins, fraction.dtype)
        return cast(OPS["Minimum"](OPS["Maximum"](count * fraction, 0), count - 1), dtypes.int32)


def confusion_matrix(
    labels: Any,
    predictions: Any,
    num_classes: Any = None,
    dtype: Any = dtypes.int32,
    name: str | None = None,
    weights: Any = None,
) -> Tensor:
    with name_scope(name, "confusion_matrix", [labels, predictions, num_classes, weights]):
        rows, columns = cast(labels, dtypes.int64), cast(predictions, dtypes.int64)
        if {rows.shape.rank, columns.shape.rank} == {1, 2}:
            rows, columns = (squeeze(x, -1) if x.shape.rank == 2 else x for x in (rows, columns))
        cells = stack([rows, columns], -1)
        count = _greatest(cells + 1, 0) if num_classes is None else cast(num_classes, dtypes.int64)
        amounts = creation.ones_like(rows, dtype) if weights is None else cast(weights, dtype)
        return scatter_nd(cells, amounts, [count, count])


def sequence_mask(
    lengths: Any, maxlen: Any = None, dtype: Any = dtypes.bool, name: str | None = None
) -> Tensor:
    with name_scope(name, "SequenceMask", [lengths, maxlen]):
        lengths = convert_to_tensor(lengths)
        width = _greatest(lengths, 0) if maxlen is None else convert_to_tensor(maxlen)
        if width.shape.rank:
            raise ValueError("maxlen must be scalar for sequence_mask")
        mask = creation.range(width) < cast(expand_dims(lengths, -1), width.dtype)
        return cast(mask, dtypes.bool if dtype is None else dtype)


def repeat(input: Any, repeats: Any, axis: int | None = None, name: str | None = None) -> Tensor:
    """A negative count stands for zero."""
    with name_scope(name, "Repeat", [input, repeats]):
        data = convert_to_tensor(input, name="data")
        if axis is None or data.shape.rank == 0:
            data, axis = reshape(data, [-1]), 0
        length = shape(data)[axis]
        counts = OPS["Maximum"](cast(repeats, dtypes.int32), 0)
        if counts.shape.rank == 0:
            sources = broadcast_to(expand_dims(creation.range(length), 1), [length, counts])
        else:
            counts = broadcast_to(counts, [length])
            places = creation.range(0 if counts.shape.sizes == (0,) else OPS["Sum"](counts, 0))
            sources = searchsorted(OPS["Cumsum"](counts, 0), places, "right")
        return gather(data, reshape(sources, [size(sources)]), axis=axis)
