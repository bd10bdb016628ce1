"""What ordinary ops do when they are given a ragged tensor."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from graphc.graph import dtypes
from graphc.graph.conversion import constant_value, convert_to_tensor
from graphc.graph.graph import name_scope
from graphc.graph.registry import OpDef
from graphc.graph.tensor import Tensor
from graphc.tf import arrays, math
from graphc.tf.ragged import functions, rows
from graphc.tf.ragged.slicing import gathered
from graphc.tf.ragged.tensor import RaggedTensor, as_rows

# Their first input alone has the shape of the result.
_UNARY = """Abs Acos Acosh AsString Asin Asinh Atan Atanh Cast Ceil CheckNumerics Cos Cosh
    DecodeBase64 Digamma Elu EncodeBase64 Erf Erfc Exp Expm1 Floor Identity IsFinite IsInf IsNan
    Lgamma Log Log1p LogicalNot Neg Reciprocal RegexFullMatch RegexReplace Relu Relu6 Rint Round Rsqrt
    Selu Sigmoid Sign Sin Sinh Softplus Sqrt Square StopGradient StringLength StringLower StringStrip
    StringToHashBucket StringToHashBucketFast StringToHashBucketStrong StringToNumber StringUpper
    Substr Tan Tanh UnicodeTranscode"""
_BROADCASTING = """Add AddV2 Atan2 DivNoNan Equal FloorDiv FloorMod Greater GreaterEqual Less
    LessEqual LogicalAnd LogicalOr Maximum Minimum Mul NotEqual Pow RealDiv
    SquaredDifference Sub TruncateDiv TruncateMod"""


def _unary(op: Callable[..., Tensor], x: RaggedTensor, *rest: Any) -> RaggedTensor:
    return x.with_flat_values(op(x.flat_values, *rest))


def _spread(x: Any, like: RaggedTensor) -> Any:
    """A dense operand, in a form that broadcasts against the flat values of `like`."""
    if np.isscalar(x):
        return x
    x = convert_to_tensor(x, preferred_dtype=like.dtype)
    if x.shape.rank == 0 or len(x.shape) < len(like.flat_values.shape):
        return x
    x = x[(None,) * (len(like.shape) - len(x.shape))]
    if len(x.shape) > len(like.shape):
        raise NotImplementedError(f"{x} has more axes than the ragged tensor that it meets")
    sizes = arrays.shape(x, out_type=like.row_splits.dtype)
    index = [rows.numbers(like.nrows())]
    for splits in like.nested_row_splits:
        row, place = rows.places_of(splits)
        index = [*(arrays.gather(each, row) for each in index), place]
    fits = [
        math.equal(sizes[axis], 1) | math.equal(sizes[axis], lengths)
        for axis, lengths in enumerate([like.nrows(), *like.nested_row_lengths()])
    ]
    x = rows.require(x, "A dense tensor does not broadcast to the rows of a ragged one", *fits)
    return arrays.gather_nd(x, math.minimum(arrays.stack(index, 1), sizes[: len(index)] - 1))


def _broadcasting(op: Callable[..., Tensor], *inputs: Any) -> RaggedTensor:
    ragged = [x for x in inputs if isinstance(x, RaggedTensor)]
    if len({len(x.shape) for x in ragged}) > 1:
        raise NotImplementedError("Ragged tensors of different ranks do not broadcast")
    operands = [x if isinstance(x, RaggedTensor) else _spread(x, ragged[0]) for x in inputs]
    return functions.map_flat_values(op, *operands)


def _select(op: Any, condition: Any, x: Any, y: Any) -> RaggedTensor:
    """In the older op, a vector of conditions chooses whole rows."""
    condition = as_rows(condition)
    if op.func.name == "Select" and condition.shape.rank == 1:
        condition = condition[(..., *[None] * (len(as_rows(x).shape) - 1))]
    return _broadcasting(arrays.where_v2, condition, x, y)


def _constant_axes(axes: Any, x: Any) -> list[int]:
    every = range(len(x.shape))
    if (known := constant_value(axes)) is None:
        raise ValueError("An axis of a ragged tensor must be a constant.")
    return sorted({every[axis] for axis in np.ravel(known)}, reverse=True)


def _merged(kind: str, x: Any, groups: Tensor, count: Tensor) -> Any:
    """Combines the rows of each group, place by place."""
    if not isinstance(x, RaggedTensor):
        return getattr(arrays, f"unsorted_segment_{kind}")(x, groups, count)
    longest = math.maximum(arrays.unsorted_segment_max(x.row_lengths(), groups, count), 0)
    splits, (row, place) = rows.splits_of(longest), rows.places_of(x.row_splits)
    targets = arrays.gather(splits, arrays.gather(groups, row)) + place
    return RaggedTensor(_merged(kind, x.values, targets, splits[-1]), splits)


def _along(kind: str, x: Any, axis: int) -> Any:
    if not isinstance(x, RaggedTensor):
        return getattr(math, f"reduce_{kind}")(x, axis)
    if axis > 1:
        return x.with_values(_along(kind, x.values, axis - 1))
    if axis == 1:
        return _merged(kind, x.values, x.value_rowids(), x.nrows())
    return _merged(kind, x, arrays.zeros_like(x.row_starts()), convert_to_tensor(1)).values


def _reduced(kind: str, x: Any, axes: Any) -> Any:
    if kind == "mean":
        ones = x.with_flat_values(arrays.ones_like(x.flat_values))
        return _reduced("sum", x, axes) / _reduced("sum", ones, axes)
    if kind in ("all", "any"):
        counts = _reduced({"all": "prod", "any": "sum"}[kind], math.to_int32(x), axes)
        return math.cast(counts, dtypes.bool)
    if axes is None:
        return getattr(math, f"reduce_{kind}")(x.flat_values)
    return functools.reduce(functools.partial(_along, kind), _constant_axes(axes, x), x)


def _reduction(op: Any, x: RaggedTensor, axes: Any) -> Any:
    if op.keywords.get("keep_dims"):
        raise ValueError("keepdims=True is not supported for RaggedTensors.")
    return _reduced(op.func.name.lower(), x, axes)


def _concat(op: Any, values: Sequence[Any], axis: Any) -> Any:
    parts = list(map(as_rows, values))
    return functions.concatenated(parts, *_constant_axes(axis, parts[0]))


def _gather(op: Any, x: Any, indices: Any, axis: Any) -> Any:
    if op.keywords.get("batch_dims") or constant_value(axis) != 0:
        raise NotImplementedError("A ragged gather takes only axis 0, without batch_dims.")
    return gathered(as_rows(x), as_rows(indices))


_RULES: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(_UNARY.split(), _unary),
    **dict.fromkeys(_BROADCASTING.split(), _broadcasting),
    **dict.fromkeys(["All", "Any", "Max", "Mean", "Min", "Prod", "Sum"], _reduction),
    **dict.fromkeys(["Select", "SelectV2"], _select),
    "ConcatV2": _concat,
    "GatherV2": _gather,
    "Pack": lambda op, values: functions.stack(values, op.keywords.get("axis", 0)),
    "Size": lambda op, x: op(x.flat_values),
}


def apply(op: OpDef, inputs: Sequence[Any], name: str | None, attributes: Any) -> Any:
    if op.name not in _RULES:
        raise TypeError(
            f"{op.describe(name or op.name)} takes no RaggedTensor. "
            "Use to_tensor() or tf.ragged.map_flat_values."
        )
    with name_scope(name, op.name):
        return _RULES[op.name](functools.partial(op, **attributes), *inputs)
