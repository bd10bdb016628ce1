"""`tf.sparse.cross` and its hashed forms."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from graphc.graph import dtypes
from graphc.graph.registry import OpDef
from graphc.graph.sparse import SparseTensor, convert_to_tensor_or_sparse_tensor
from graphc.ops.host import crosses
from graphc.tf.arrays.arguments import cast


def _widened(x: Any) -> Any:
    if not (x.dtype.is_integer or x.dtype == dtypes.string):
        raise TypeError(f"Only strings and integers can be crossed, not {x}")
    return cast(x, dtypes.int64) if x.dtype.is_integer else x


def _cross(kind: OpDef, inputs: Sequence[Any], is_hashed: bool, **attributes: Any) -> SparseTensor:
    if not inputs:
        raise ValueError("A cross needs at least one input.")
    inputs = list(map(convert_to_tensor_or_sparse_tensor, inputs))
    sparse = [x for x in inputs if isinstance(x, SparseTensor)]
    are_strings = all(x.dtype == dtypes.string for x in inputs)
    parts = kind(
        [x.indices for x in sparse],
        [_widened(x.values) for x in sparse],
        [x.dense_shape for x in sparse],
        [_widened(x) for x in inputs if not isinstance(x, SparseTensor)],
        hashed_output=is_hashed,
        out_type=dtypes.int64 if is_hashed else dtypes.string,
        internal_type=dtypes.string if are_strings else dtypes.int64,
        **attributes,
    )
    return SparseTensor(*parts)


def cross(inputs: Sequence[Any], name: str | None = None) -> SparseTensor:
    key = crosses.DEFAULT_HASH_KEY
    return _cross(crosses.SparseCross, inputs, False, num_buckets=0, hash_key=key, name=name)


def cross_hashed(
    inputs: Sequence[Any], num_buckets: int = 0, hash_key: int | None = None, name: Any = None
) -> SparseTensor:
    key = hash_key or crosses.DEFAULT_HASH_KEY
    return _cross(
        crosses.SparseCross, inputs, True, num_buckets=num_buckets, hash_key=key, name=name
    )


def cross_hashed_as_contrib(inputs: Sequence[Any], num_buckets: int) -> SparseTensor:
    """With the older hash, which `tf.contrib.layers` uses when it has no key."""
    return _cross(crosses.SparseFeatureCross, inputs, True, num_buckets=num_buckets)
