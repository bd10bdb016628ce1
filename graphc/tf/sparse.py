"""`tf.sparse`."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from graphc.graph import dtypes
from graphc.graph.conversion import convert_to_tensor
from graphc.graph.graph import name_scope
from graphc.graph.registry import OpDef
from graphc.graph.shapes import TensorShape
from graphc.graph.sparse import SparseTensor, SparseTensorValue
from graphc.graph.sparse import (
    convert_to_tensor_or_sparse_tensor as convert_to_tensor_or_sparse_tensor,
)
from graphc.graph.tensor import Tensor
from graphc.ops.arrays.sparse import arithmetic, distance, layout
from graphc.tf import arrays, basic, debugging, math
from graphc.tf.arrays.arguments import cast, renamed
from graphc.tf.crosses import cross as cross
from graphc.tf.crosses import cross_hashed as cross_hashed

segment_sum = arrays.sparse_segment_sum
segment_mean = arrays.sparse_segment_mean
segment_sqrt_n = arrays.sparse_segment_sqrt_n


def _is_sparse(x: Any) -> bool:
    return isinstance(x, SparseTensor | SparseTensorValue)


def _sparse(x: Any) -> SparseTensor:
    if not _is_sparse(x):
        raise TypeError("Input must be a SparseTensor.")
    return x if isinstance(x, SparseTensor) else SparseTensor(*x)


def _dense_shape_input(shape: Any, name: str | None) -> Tensor:
    """A constant if the shape is fully known. Otherwise it is fed, and feeds are checked against it."""
    if isinstance(shape, Tensor):
        return shape
    if not isinstance(shape, TensorShape):
        shape = TensorShape(None if shape is None else [None if n == -1 else n for n in shape])
    if shape.is_fully_defined():
        return basic.constant(shape.as_list(), dtypes.int64, name=name)
    dims = basic.placeholder(dtypes.int64, [shape.rank], name)
    dims.known = None if shape.rank is None else np.array(shape.sizes, object)
    return dims


def placeholder(dtype: Any, shape: Any = None, name: str | None = None) -> SparseTensor:
    dims = _dense_shape_input(shape, name and f"{name}/shape")
    values = basic.placeholder(dtype, [None], name and f"{name}/values")
    indices = basic.placeholder(dtypes.int64, [None, dims.shape[0]], name and f"{name}/indices")
    return SparseTensor(indices, values, dims)


def sparse_to_dense(
    sparse_indices: Any,
    output_shape: Any,
    sparse_values: Any,
    default_value: Any = 0,
    validate_indices: bool = True,
    name: str | None = None,
) -> Tensor:
    return layout.SparseToDense(
        sparse_indices,
        output_shape,
        sparse_values,
        default_value,
        validate_indices=validate_indices,
        name=name,
    )


def to_dense(
    sp_input: Any, default_value: Any = None, validate_indices: bool = True, name: str | None = None
) -> Tensor:
    x = _sparse(sp_input)
    with x.graph.as_default():
        default = arrays.zeros([], x.dtype) if default_value is None else default_value
    return sparse_to_dense(x.indices, x.dense_shape, x.values, default, validate_indices, name)


def from_dense(tensor: Any, name: str | None = None) -> SparseTensor:
    with name_scope(name, "dense_to_sparse", [tensor]):
        tensor = convert_to_tensor(tensor)
        indices = arrays.where(math.not_equal(tensor, arrays.zeros([], tensor.dtype)))
        dims = arrays.shape(tensor, out_type=dtypes.int64)
        return SparseTensor(indices, arrays.gather_nd(tensor, indices), dims)


def eye(
    num_rows: Any, num_columns: Any = None, dtype: Any = dtypes.float32, name: str | None = None
) -> SparseTensor:
    with name_scope(name, "eye", [num_rows, num_columns]):
        dims = [
            cast(n, dtypes.int64)
            for n in (num_rows, num_rows if num_columns is None else num_columns)
        ]
        diagonal = arrays.range(math.minimum(dims[0], dims[1]))
        return SparseTensor(
            arrays.stack([diagonal] * 2, 1), arrays.ones_like(diagonal, dtype), dims
        )


def reorder(sp_input: Any, name: str | None = None) -> SparseTensor:
    x = _sparse(sp_input)
    indices, values = layout.SparseReorder(*x.components(), name=name)
    return SparseTensor(indices, values, x.dense_shape)


def reshape(sp_input: Any, shape: Any, name: str | None = None) -> SparseTensor:
    x = _sparse(sp_input)
    with name_scope(name, "SparseReshape", [x]) as scope:
        indices, dims = layout.SparseReshape(
            x.indices, x.dense_shape, cast(shape, dtypes.int64), name=scope
        )
        return SparseTensor(indices, x.values, dims)


def reset_shape(sp_input: Any, new_shape: Any = None) -> SparseTensor:
    """Without a new shape, the smallest that holds all entries."""
    x = _sparse(sp_input)
    with x.graph.as_default():
        if new_shape is None:
            return SparseTensor(
                x.indices, x.values, math.maximum(math.reduce_max(x.indices + 1, 0), 0)
            )
        dims = cast(new_shape, dtypes.int64)
        fits = math.reduce_all(x.dense_shape <= dims)
        with x.graph.control_dependencies(
            [debugging.Assert(fits, ["new_shape is smaller:", dims])]
        ):
            return SparseTensor(x.indices, x.values, basic.identity(dims))


def expand_dims(sp_input: Any, axis: Any = None, name: str | None = None) -> SparseTensor:
    x = _sparse(sp_input)
    with name_scope(name, "expand_dims", [x]):
        at = int(-1 if axis is None else axis)
        rank = len(x.shape)
        if not -rank - 1 <= at <= rank:
            raise ValueError(f"axis {at} is out of range for rank {rank + 1}")
        at %= rank + 1
        column = arrays.zeros([arrays.size(x.values), 1], dtypes.int64)
        indices = arrays.concat([x.indices[:, :at], column, x.indices[:, at:]], 1)
        return SparseTensor(
            indices, x.values, arrays.concat([x.dense_shape[:at], [1], x.dense_shape[at:]], 0)
        )


def transpose(sp_input: Any, perm: Any = None, name: str | None = None) -> SparseTensor:
    x = _sparse(sp_input)
    with name_scope(name, "SparseTranspose", [x]):
        if perm is None:
            perm = arrays.range(arrays.rank(x))[::-1]
        else:  # Inverting it twice checks that it is a permutation.
            perm = arrays.invert_permutation(arrays.invert_permutation(perm))
        indices, dims = arrays.gather(x.indices, perm, axis=1), arrays.gather(x.dense_shape, perm)
        return reorder(SparseTensor(indices, x.values, dims))


def concat(
    axis: int | None = None,
    sp_inputs: Any = None,
    name: str | None = None,
    expand_nonconcat_dim: bool = False,
    concat_dim: int | None = None,
    expand_nonconcat_dims: bool | None = None,
) -> SparseTensor:
    axis = renamed("axis", axis, "concat_dim", concat_dim)
    indices, values, shapes = map(
        list, zip(*(_sparse(x).components() for x in sp_inputs), strict=True)
    )
    with name_scope(name, "SparseConcat", values) as scope:
        if expand_nonconcat_dim or expand_nonconcat_dims:
            largest, rank = functools.reduce(math.maximum, shapes), arrays.size(shapes[0])
            is_joined = math.equal(arrays.range(rank), axis % rank)
            shapes = [arrays.where(is_joined, dims, largest) for dims in shapes]
        return SparseTensor(
            *layout.SparseConcat(indices, values, shapes, concat_dim=axis, name=scope)
        )


def slice(sp_input: Any, start: Any, size: Any, name: str | None = None) -> SparseTensor:
    return SparseTensor(
        *layout.SparseSlice(*_sparse(sp_input).components(), start, size, name=name)
    )


def split(
    *,
    sp_input: Any,
    num_split: int,
    axis: Any = None,
    name: str | None = None,
    split_dim: Any = None,
) -> list[SparseTensor]:
    axis = renamed("axis", axis, "split_dim", split_dim)
    parts = layout.SparseSplit(
        axis, *_sparse(sp_input).components(), num_split=num_split, name=name
    )
    return [SparseTensor(*parts[n::num_split]) for n in range(num_split)]


def retain(sp_input: Any, to_retain: Any) -> SparseTensor:
    x = _sparse(sp_input)
    with x.graph.as_default():
        mask = arrays.ensure_shape(to_retain, [None])
        kept = arrays.boolean_mask(arrays.range(arrays.size(x.values)), mask)
        return SparseTensor(
            arrays.gather(x.indices, kept), arrays.gather(x.values, kept), x.dense_shape
        )


def fill_empty_rows(
    sp_input: Any, default_value: Any, name: str | None = None
) -> tuple[SparseTensor, Tensor]:
    x = _sparse(sp_input)
    indices, values, was_empty, _ = layout.SparseFillEmptyRows(
        *x.components(), default_value, name=name
    )
    return SparseTensor(indices, values, x.dense_shape), was_empty


def merge(
    sp_ids: Any,
    sp_values: Any,
    vocab_size: Any,
    name: str | None = None,
    already_sorted: bool = False,
) -> SparseTensor:
    """`sp_values`, with the values of `sp_ids` in place of its last coordinates."""
    ids = [_sparse(sp_ids)] if _is_sparse(sp_ids) else [_sparse(x) for x in sp_ids]
    limits = [vocab_size] if _is_sparse(sp_ids) else vocab_size
    if len(ids) != len(limits):
        raise ValueError("sp_ids and vocab_size have to have equal lengths.")
    with name_scope(name, "SparseMerge", ids):
        columns = arrays.stack([cast(x.values, dtypes.int64) for x in ids], 1)
        dims = arrays.concat([ids[0].dense_shape[:-1], [cast(n, dtypes.int64) for n in limits]], 0)
        indices = arrays.concat([ids[0].indices[:, :-1], columns], 1)
        merged = SparseTensor(indices, _sparse(sp_values).values, dims)
        return merged if already_sorted else reorder(merged)


def to_indicator(sp_input: Any, vocab_size: Any, name: str | None = None) -> Tensor:
    x = _sparse(sp_input)
    with name_scope(name, "SparseToIndicator", [x]) as scope:
        present = x.with_values(arrays.ones_like(x.values, dtypes.bool))
        return to_dense(merge(x, present, vocab_size, already_sorted=True), False, False, scope)


def add(a: Any, b: Any, threshold: Any = None, thresh: Any = None) -> Tensor | SparseTensor:
    if not (_is_sparse(a) and _is_sparse(b)):
        sparse, dense = (a, b) if _is_sparse(a) else (b, a)
        return arithmetic.SparseTensorDenseAdd(*_sparse(sparse).components(), dense)
    a, b, least = _sparse(a), _sparse(b), renamed("threshold", threshold, "thresh", thresh)
    with a.graph.as_default():
        least = convert_to_tensor(0 if least is None else least, a.dtype.real_dtype, "thresh")
        return SparseTensor(*arithmetic.SparseAdd(*a.components(), *b.components(), least))


def _elementwise(kind: OpDef) -> Callable[..., SparseTensor]:
    def combine(sp_a: Any, sp_b: Any, name: str | None = None) -> SparseTensor:
        a, b = _sparse(sp_a), _sparse(sp_b)
        indices, values = kind(*a.components(), *b.components(), name=name)
        return SparseTensor(indices, values, a.dense_shape)

    return combine


maximum = _elementwise(arithmetic.SparseSparseMaximum)
minimum = _elementwise(arithmetic.SparseSparseMinimum)


def _reduction(kind: OpDef) -> Callable[..., Any]:
    def reduce(
        sp_input: Any,
        axis: Any = None,
        keepdims: bool | None = None,
        reduction_axes: Any = None,
        keep_dims: bool | None = None,
    ) -> Any:
        x, axis = _sparse(sp_input), renamed("axis", axis, "reduction_axes", reduction_axes)
        keeps = bool(renamed("keepdims", keepdims, "keep_dims", keep_dims))
        axes = arrays.range(arrays.rank(x)) if axis is None else axis
        result = kind(*x.components(), axes, keep_dims=keeps)
        return SparseTensor(*result) if isinstance(result, list) else result

    return reduce


reduce_sum = _reduction(arithmetic.SparseReduceSum)
reduce_max = _reduction(arithmetic.SparseReduceMax)
reduce_sum_sparse = _reduction(arithmetic.SparseReduceSumSparse)
reduce_max_sparse = _reduction(arithmetic.SparseReduceMaxSparse)


def softmax(sp_input: Any, name: str | None = None) -> SparseTensor:
    x = _sparse(sp_input)
    return x.with_values(arithmetic.SparseSoftmax(*x.components(), name=name))


def sparse_dense_matmul(
    sp_a: Any, b: Any, adjoint_a: bool = False, adjoint_b: bool = False, name: str | None = None
) -> Tensor:
    return arithmetic.SparseTensorDenseMatMul(
        *_sparse(sp_a).components(), b, adjoint_a=adjoint_a, adjoint_b=adjoint_b, name=name
    )


matmul = sparse_dense_matmul


def edit_distance(
    hypothesis: Any, truth: Any, normalize: bool = True, name: str | None = "edit_distance"
) -> Tensor:
    parts = (*_sparse(hypothesis).components(), *_sparse(truth).components())
    return distance.EditDistance(*parts, normalize=normalize, name=name)
