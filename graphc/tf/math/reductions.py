"""Reductions, running totals and the positions of extremes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from graphc.graph import dtypes
from graphc.graph.conversion import convert_to_tensor
from graphc.graph.graph import name_scope
from graphc.graph.registry import OpDef, Overloading
from graphc.graph.tensor import Tensor
from graphc.ops import basic
from graphc.ops.math import reductions
from graphc.tf import arrays
from graphc.tf.arrays.arguments import renamed
from graphc.tf.math import elementwise
from graphc.tf.math.casts import cast, conj, real

__all__ = [
    "arg_max",
    "arg_min",
    "argmax",
    "argmin",
    "count_nonzero",
    "cumprod",
    "cumsum",
    "cumulative_logsumexp",
    "reduce_all",
    "reduce_any",
    "reduce_euclidean_norm",
    "reduce_logsumexp",
    "reduce_max",
    "reduce_mean",
    "reduce_min",
    "reduce_prod",
    "reduce_std",
    "reduce_sum",
    "reduce_variance",
]


def _reduce(op: OpDef, x: Any, axis: Any, keepdims: Any = False, name: str | None = None) -> Tensor:
    if axis is not None or isinstance(x, Overloading):
        axes = list(axis) if isinstance(axis, range) else axis
        return op(x, axes, keep_dims=bool(keepdims), name=name)
    with name_scope(name, op.name, [x]) as scope:
        x = convert_to_tensor(x, name="input")
        rank = x.shape.rank
        axes = arrays.range(arrays.rank(x)) if rank is None else np.arange(rank, dtype=np.int32)
        result = op(x, axes, keep_dims=bool(keepdims), name=scope)
    if not keepdims:
        result.set_shape(())
    return result


def _reduction(reduce: Callable[[Any, Any, bool, str | None], Tensor]) -> Callable[..., Tensor]:
    """`reduce(x, axis, keepdims, name)`, under the signature that all reductions share."""

    def function(
        input_tensor: Any,
        axis: Any = None,
        keepdims: bool | None = None,
        name: str | None = None,
        reduction_indices: Any = None,
        keep_dims: bool | None = None,
    ) -> Tensor:
        axis = renamed("axis", axis, "reduction_indices", reduction_indices)
        return reduce(
            input_tensor, axis, bool(renamed("keepdims", keepdims, "keep_dims", keep_dims)), name
        )

    return function


def _reduction_by(op: OpDef) -> Callable[..., Tensor]:
    return _reduction(lambda *arguments: _reduce(op, *arguments))


reduce_sum = _reduction_by(reductions.Sum)
reduce_mean = _reduction_by(reductions.Mean)
reduce_prod = _reduction_by(reductions.Prod)
reduce_max = _reduction_by(reductions.Max)
reduce_min = _reduction_by(reductions.Min)
reduce_any = _reduction_by(reductions.Any)
reduce_all = _reduction_by(reductions.All)
reduce_euclidean_norm = _reduction_by(reductions.EuclideanNorm)


@_reduction
def reduce_logsumexp(x: Any, axis: Any, keepdims: bool, name: str | None) -> Tensor:
    with name_scope(name, "ReduceLogSumExp", [x]) as scope:
        x = convert_to_tensor(x, name="input")
        largest = basic.StopGradient(reduce_max(x, axis, keepdims=True))
        shift = arrays.where(elementwise.is_finite(largest), largest, arrays.zeros_like(largest))
        total = reduce_sum(elementwise.exp(x - shift), axis, keepdims)
        # Its reduced axes have size one, so summing only drops them.
        shift = shift if keepdims else reduce_sum(shift, axis)
        return elementwise.add(elementwise.log(total), shift, name=scope)


def reduce_variance(
    input_tensor: Any, axis: Any = None, keepdims: bool = False, name: str | None = None
) -> Tensor:
    with name_scope(name, "reduce_variance", [input_tensor]):
        x = convert_to_tensor(input_tensor)
        deviation = x - reduce_mean(x, axis, keepdims=True)
        return reduce_mean(real(deviation * conj(deviation)), axis, keepdims)


def reduce_std(
    input_tensor: Any, axis: Any = None, keepdims: bool = False, name: str | None = None
) -> Tensor:
    with name_scope(name, "reduce_std", [input_tensor]):
        return elementwise.sqrt(reduce_variance(input_tensor, axis, keepdims))


def count_nonzero(
    input_tensor: Any = None,
    axis: Any = None,
    keepdims: bool | None = None,
    dtype: Any = dtypes.int64,
    name: str | None = None,
    reduction_indices: Any = None,
    keep_dims: bool | None = None,
    input: Any = None,
) -> Tensor:
    x = renamed("input", input, "input_tensor", input_tensor)
    with name_scope(name, "count_nonzero", [x]):
        x = convert_to_tensor(x, name="input")
        zero = b"" if x.dtype.base_dtype is dtypes.string else np.zeros((), x.dtype.numpy)
        marks = cast(elementwise.not_equal(x, zero), dtypes.int64)
        return cast(reduce_sum(marks, axis, keepdims, None, reduction_indices, keep_dims), dtype)


def _argument_of(op: OpDef) -> Callable[..., Tensor]:
    def function(
        input: Any,
        axis: Any = None,
        name: str | None = None,
        dimension: Any = None,
        output_type: Any = dtypes.int64,
    ) -> Tensor:
        axis = renamed("axis", axis, "dimension", dimension)
        return op(input, 0 if axis is None else axis, output_type=output_type, name=name)

    return function


argmax = _argument_of(reductions.ArgMax)
argmin = _argument_of(reductions.ArgMin)


def arg_max(
    input: Any, dimension: Any, output_type: Any = dtypes.int64, name: str | None = None
) -> Tensor:
    return argmax(input, dimension, name, output_type=output_type)


def arg_min(
    input: Any, dimension: Any, output_type: Any = dtypes.int64, name: str | None = None
) -> Tensor:
    return argmin(input, dimension, name, output_type=output_type)


def _running(op: OpDef) -> Callable[..., Tensor]:
    def function(
        x: Any,
        axis: Any = 0,
        exclusive: bool = False,
        reverse: bool = False,
        name: str | None = None,
    ) -> Tensor:
        return op(x, axis, exclusive=exclusive, reverse=reverse, name=name)

    return function


cumsum = _running(reductions.Cumsum)
cumprod = _running(reductions.Cumprod)
cumulative_logsumexp = _running(reductions.CumulativeLogsumexp)
