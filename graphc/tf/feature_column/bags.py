"""The ids of each example, and sums over them.

A dense feature stays dense, with a mask for what is missing. No size then depends on the data,
so its lookups fuse with the rest of the model.
"""

from __future__ import annotations

from typing import Any, NamedTuple

from graphc.graph import dtypes
from graphc.graph.sparse import SparseTensor
from graphc.graph.tensor import Tensor
from graphc.tf import arrays, math, nn, sparse
from graphc.tf.feature_column.base import as_rows

COMBINERS = "mean", "sqrtn", "sum"


class Bags(NamedTuple):
    """`ids`, `weights` and `present` are matrices, or else have the entries of `layout`."""

    ids: Any
    present: Any = None
    layout: SparseTensor | None = None
    weights: Any = None

    @classmethod
    def of(cls, x: Any) -> Bags:
        """In a dense feature, "" and -1 stand for nothing."""
        if isinstance(x, SparseTensor):
            return cls(x.values, layout=x)
        x = as_rows(x)
        return cls(x, math.not_equal(x, "" if x.dtype == dtypes.string else -1))

    def to_sparse(self) -> SparseTensor:
        if self.layout is not None:
            return self.layout.with_values(self.ids)
        places = arrays.where(self.present)
        shape = arrays.shape(self.ids, out_type=dtypes.int64)
        return SparseTensor(places, arrays.gather_nd(self.ids, places), shape)

    def weighted(self, x: Any) -> Bags:
        is_sparse = isinstance(x, SparseTensor)
        if self.layout is None:
            weights = arrays.reshape(sparse.to_dense(x) if is_sparse else x, arrays.shape(self.ids))
        else:
            weights = x.values if is_sparse else arrays.gather_nd(x, self.layout.indices)
        return self._replace(weights=math.cast(weights, dtypes.float32))

    def _kept(self, only_positive: bool) -> tuple[Tensor, Tensor]:
        """Which entries count, and their weights, with zeros for the others."""
        is_kept = self.ids >= 0 if self.present is None else (self.ids >= 0) & self.present
        if self.weights is None:
            return is_kept, math.cast(is_kept, dtypes.float32)
        is_kept = is_kept & (self.weights > 0) if only_positive else is_kept
        return is_kept, arrays.where(is_kept, self.weights, arrays.zeros_like(self.weights))

    def _rows(self) -> tuple[Any, Any]:
        """Each entry's example, and the number of examples."""
        if self.layout is not None:
            return self.layout.indices[:, 0], self.layout.dense_shape[0]
        count = arrays.shape(self.ids, out_type=dtypes.int64)[0]
        return arrays.range(count)[:, None], count

    def _total(self, x: Tensor) -> Tensor:
        if self.layout is None:
            return math.reduce_sum(x, 1)
        return arrays.unsorted_segment_sum(x, *self._rows())

    def combine(self, table: Any, combiner: str, max_norm: Any = None) -> Tensor:
        """The weighted sum of the table's rows for each example, normalised by `combiner`."""
        if combiner not in COMBINERS:
            raise ValueError(f"combiner must be one of {COMBINERS}, not {combiner!r}")
        is_kept, weights = self._kept(only_positive=combiner != "sum")
        # A dropped entry reads a row that is read anyway, so that optimisers touch no other.
        ids = self.ids * math.cast(is_kept, dtypes.int64)
        ids = arrays.where_v2(is_kept, ids, math.reduce_max(ids))
        weights = arrays.expand_dims(weights, -1)
        total = self._total(nn.embedding_lookup(table, ids, "div", max_norm=max_norm) * weights)
        if combiner == "sum":
            return total
        if combiner == "mean":
            return math.div_no_nan(total, self._total(weights))
        return math.div_no_nan(total, math.sqrt(self._total(weights * weights)))

    def counts(self, size: int) -> Tensor:
        """How much of each id each example has."""
        is_kept, weights = self._kept(only_positive=False)
        if self.layout is None and self.ids.shape[1] == 1:
            return arrays.one_hot(self.ids[:, 0], size) * weights
        rows, count = self._rows()
        places = arrays.where(
            is_kept & (self.ids < size), rows * size + self.ids, -arrays.ones_like(self.ids)
        )
        flat = arrays.unsorted_segment_sum(weights, places, count * size)
        return arrays.reshape(flat, [-1, size])


def lengths_of(x: SparseTensor, width: int = 1) -> Tensor:
    """The steps of each sequence, given that `width` entries of a row make one."""
    ends = x.indices[:, 1] // width + 1
    return math.maximum(arrays.unsorted_segment_max(ends, x.indices[:, 0], x.dense_shape[0]), 0)


def by_step(x: SparseTensor) -> Bags:
    """A bag for each step of each sequence."""
    rows = x.indices[:, :1] * x.dense_shape[1] + x.indices[:, 1:2]
    return Bags.of(SparseTensor(rows, x.values, [x.dense_shape[0] * x.dense_shape[1]]))
