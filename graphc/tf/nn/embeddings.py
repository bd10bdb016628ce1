"""Looking up rows of a table, which may be split into several."""

from __future__ import annotations

from typing import Any

from graphc.graph import dtypes
from graphc.graph.conversion import convert_to_tensor
from graphc.graph.graph import name_scope
from graphc.graph.structure import as_list
from graphc.graph.tensor import Tensor
from graphc.tf import arrays, basic, math
from graphc.tf.variables.partitioned import parts_of

__all__ = ["embedding_lookup", "embedding_lookup_sparse", "safe_embedding_lookup_sparse"]


def _tables(params: Any) -> list[Any]:
    tables = [part for table in as_list(params) for part in parts_of(table)]
    if params is None or not tables:
        raise ValueError("Need at least one param")
    return tables


def _clip_rows(rows: Tensor, ids: Tensor, max_norm: Any) -> Tensor:
    if max_norm is None:
        return rows
    squares = math.reduce_sum(
        rows * rows, arrays.range(arrays.rank(ids), arrays.rank(rows)), keepdims=True
    )
    limit = convert_to_tensor(max_norm, rows.dtype, "max_norm")
    return rows * (limit * math.rsqrt(math.maximum(squares, limit * limit)))


def _locate(ids: Tensor, tables: list[Any], strategy: str) -> tuple[Tensor, Tensor]:
    """The table that holds each id, and its row there."""
    count = len(tables)
    if strategy == "mod":
        return ids % count, ids // count
    if strategy != "div":
        raise ValueError(f"Unrecognized partition strategy: {strategy}")
    total = math.cast(math.add_n([arrays.shape(table)[0] for table in tables]), ids.dtype)
    least, longer = total // count, total % count  # The first tables have one more row each.
    table = math.maximum(ids // (least + 1), (ids - longer) // math.maximum(least, 1))
    return table, ids - table * least - math.minimum(table, longer)


def embedding_lookup(
    params: Any,
    ids: Any,
    partition_strategy: str = "mod",
    name: str | None = None,
    validate_indices: bool = True,
    max_norm: Any = None,
) -> Tensor:
    """Indices are always checked."""
    tables = _tables(params)
    with name_scope(name, "embedding_lookup", [*tables, ids]) as scope:
        ids = convert_to_tensor(ids, name="ids")
        if len(tables) == 1:
            rows = arrays.gather(tables[0], ids, name=scope)
            return basic.identity(_clip_rows(rows, ids, max_norm))
        flat = arrays.reshape(ids, [-1])
        table, row = _locate(flat, tables, partition_strategy)
        table = math.cast(table, dtypes.int32)
        places = arrays.dynamic_partition(arrays.range(arrays.size(flat)), table, len(tables))
        wanted = arrays.dynamic_partition(row, table, len(tables))
        rows = arrays.dynamic_stitch(places, list(map(arrays.gather, tables, wanted)), name=scope)
        rows = arrays.reshape(rows, arrays.concat([arrays.shape(ids), arrays.shape(rows)[1:]], 0))
        return _clip_rows(rows, ids, max_norm)


def _combine(
    rows: Tensor, weights: Tensor, segments: Tensor, count: Tensor, combiner: str, name: str
) -> Tensor:
    """The weighted sum of the rows of each segment, normalised. An empty segment gives zeros."""
    if combiner not in ("mean", "sqrtn", "sum"):
        raise ValueError("combiner must be one of 'mean', 'sqrtn' or 'sum'")
    ones = arrays.ones([arrays.rank(rows) - 1], dtypes.int32)
    weights = arrays.reshape(math.cast(weights, rows.dtype), arrays.concat([[-1], ones], 0))
    if combiner == "sum":
        return arrays.unsorted_segment_sum(rows * weights, segments, count, name=name)
    scale = arrays.unsorted_segment_sum(
        weights if combiner == "mean" else weights * weights, segments, count
    )
    total = arrays.unsorted_segment_sum(rows * weights, segments, count)
    return math.div_no_nan(total, scale if combiner == "mean" else math.sqrt(scale), name=name)


def _weights_of(ids: Any, weights: Any) -> Tensor:
    if not all(hasattr(x, "dense_shape") for x in (ids, ids if weights is None else weights)):
        raise TypeError("the ids and their weights must be SparseTensors")
    if weights is None:
        return arrays.ones_like(ids.values, dtypes.float32)
    ids.values.shape.assert_is_compatible_with(weights.values.shape)
    return weights.values


def embedding_lookup_sparse(
    params: Any,
    sp_ids: Any,
    sp_weights: Any,
    partition_strategy: str = "mod",
    name: str | None = None,
    combiner: str | None = None,
    max_norm: Any = None,
) -> Tensor:
    with name_scope(name, "embedding_lookup_sparse", [*_tables(params), sp_ids]) as scope:
        weights = _weights_of(sp_ids, sp_weights)
        rows = embedding_lookup(params, sp_ids.values, partition_strategy, max_norm=max_norm)
        segments = math.cast(sp_ids.indices[:, 0], dtypes.int32)
        count = math.maximum(math.reduce_max(segments), -1) + 1
        return _combine(rows, weights, segments, count, combiner or "mean", scope)


def safe_embedding_lookup_sparse(
    embedding_weights: Any,
    sparse_ids: Any,
    sparse_weights: Any = None,
    combiner: str = "mean",
    default_id: int | None = None,
    name: str | None = None,
    partition_strategy: str = "div",
    max_norm: Any = None,
) -> Tensor:
    """Negative ids are dropped, and a row left with none gets `default_id`'s embedding, or zeros."""
    with name_scope(name, "embedding_lookup", [*_tables(embedding_weights), sparse_ids]):
        weights, ids = _weights_of(sparse_ids, sparse_weights), sparse_ids.values
        is_kept = ids >= 0 if combiner == "sum" else (ids >= 0) & (weights > 0)
        outer = sparse_ids.dense_shape[:-1]
        strides = math.cumprod(outer, exclusive=True, reverse=True)
        segments = math.reduce_sum(sparse_ids.indices[:, :-1] * strides, 1)
        ids, weights, segments = (arrays.boolean_mask(x, is_kept) for x in (ids, weights, segments))
        count = math.reduce_prod(outer)
        if default_id is not None:
            filled = arrays.unsorted_segment_sum(arrays.ones_like(segments), segments, count)
            empty = arrays.where(math.equal(filled, 0))[:, 0]
            segments = arrays.concat([segments, empty], 0)
            ids = arrays.concat([ids, arrays.ones_like(empty, ids.dtype) * default_id], 0)
            weights = arrays.concat([weights, arrays.ones_like(empty, weights.dtype)], 0)
        rows = embedding_lookup(embedding_weights, ids, partition_strategy, max_norm=max_norm)
        result = _combine(rows, weights, segments, count, combiner or "mean", "combined")
        shape = arrays.concat([math.cast(outer, dtypes.int32), arrays.shape(result)[1:]], 0)
        return arrays.reshape(result, shape)
