"""`tf.gradients`: what the user sees at once is decided here, and the values on the IR."""

from __future__ import annotations

import enum
from collections.abc import Collection, Sequence
from typing import Any

from graphc.graph.conversion import constant_value, convert_to_tensor
from graphc.graph.graph import name_scope
from graphc.graph.indexed_slices import IndexedSlices
from graphc.graph.subgraph import gradient_sources, reached_by_gradient
from graphc.graph.tensor import Operation, Tensor
from graphc.ops.state.custom_gradients import WithGradientFunction
from graphc.ops.state.gradients import Gradients
from graphc.tf.arrays import creation, joining, shapes
from graphc.tf.basic import constant
from graphc.tf.control import map_fn
from graphc.tf.math import casts
from graphc.tf.variables import gradient_functions

__all__ = ["AggregationMethod", "UnconnectedGradients", "gradients", "hessians"]


class AggregationMethod:
    """The compiler chooses how to sum gradients, so these all mean the same."""

    ADD_N = DEFAULT = 0
    EXPERIMENTAL_TREE = 1
    EXPERIMENTAL_ACCUMULATE_N = 2


class UnconnectedGradients(enum.Enum):
    NONE = "none"
    ZERO = "zero"


def _as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def _as_source(value: Any) -> Tensor:
    """All the live tensors of a variable stand for the variable as a whole."""
    tensor = convert_to_tensor(value, name="x")
    return tensor.variable.outputs[0] if tensor.is_live and tensor.variable else tensor


def _seed(y: Tensor, grad_y: Any) -> Tensor:
    if grad_y is None:
        if y.dtype.is_complex:
            raise TypeError(f"Gradients of complex tensors must set grad_ys, but {y!r} has none")
        return constant(1, y.dtype, name="grad_ys")
    seed = convert_to_tensor(grad_y, name="grad_ys", preferred_dtype=y.dtype.base_dtype)
    if seed.dtype.base_dtype is not y.dtype.base_dtype:
        raise TypeError(f"The gradient {seed!r} must have the dtype of {y!r}")
    if seed.shape.rank != 0 and not seed.shape.is_compatible_with(y.shape):
        raise ValueError(f"The gradient {seed!r} must have the shape of {y!r}")
    return seed


def _gathers_rows(op: Operation) -> bool:
    if op.type not in ("Gather", "GatherV2", "ResourceGather") or op.attributes.get("batch_dims"):
        return False
    return op.type != "GatherV2" or constant_value(op.inputs[2]) == 0


def _only_gathers(x: Tensor, ys: Collection[Tensor], flowing: Collection[Tensor]) -> list[Tensor]:
    """The gathers of rows that bring `x` all of its gradient, or none if other ops bring some."""
    gathered, pending = [], [x]
    while pending:
        tensor = pending.pop()
        if tensor in ys:
            return []
        for op in tensor.consumers():
            if not any(y in flowing and tensor in gradient_sources(y) for y in op.outputs):
                continue
            is_plain = not isinstance(op.op_def, WithGradientFunction)
            if is_plain and op.type in ("Identity", "ReadVariableOp"):
                pending += op.outputs
            elif is_plain and _gathers_rows(op):
                gathered += op.outputs
            else:
                return []
    return gathered


def _as_slices(x: Tensor, gathered: Sequence[Tensor], grads: Sequence[Tensor]) -> IndexedSlices:
    shape = shapes.shape(x)
    values, indices = [], []
    for output, grad in zip(gathered, grads, strict=True):
        index = output.op.inputs[1]
        if index.shape.rank != 1:
            grad = shapes.reshape(grad, joining.concat([[shapes.size(index)], shape[1:]], 0))
            index = shapes.reshape(index, [-1])
        values.append(grad)
        indices.append(index)
    if len(gathered) == 1:
        return IndexedSlices(values[0], indices[0], shape)
    widest = max((index.dtype.base_dtype for index in indices), key=lambda dtype: dtype.size)
    indices = [casts.cast(index, widest) for index in indices]
    return IndexedSlices(joining.concat(values, 0), joining.concat(indices, 0), shape)


def gradients(
    ys: Any,
    xs: Any,
    grad_ys: Any = None,
    name: str = "gradients",
    colocate_gradients_with_ops: bool = False,
    gate_gradients: bool = False,
    aggregation_method: Any = None,
    stop_gradients: Any = None,
    unconnected_gradients: Any = UnconnectedGradients.NONE,
) -> list[Any]:
    """For each of `xs`, the gradient of the sum of `ys`.

    It is `IndexedSlices` for a tensor that is used only by gathering its rows.
    """
    as_zeros = UnconnectedGradients(unconnected_gradients) is UnconnectedGradients.ZERO
    ys, xs = _as_list(ys), _as_list(xs)
    grad_ys = [None] * len(ys) if grad_ys is None else _as_list(grad_ys)
    if len(grad_ys) != len(ys):
        raise ValueError(f"Passed {len(grad_ys)} grad_ys for {len(ys)} ys")
    with name_scope(name, "gradients", ys + xs):
        ys = [convert_to_tensor(y, name="y") for y in ys]
        xs = [_as_source(x) for x in xs]
        stop = [] if stop_gradients is None else list(map(_as_source, _as_list(stop_gradients)))
        used = gradient_functions.trace_gradient_functions(ys, xs)
        reached = reached_by_gradient(ys, set(stop))
        seeds = [_seed(y, g) for y, g in zip(ys, grad_ys, strict=True) if y in reached]
        flowing = reached.difference(stop)
        gathered = {x: _only_gathers(x, ys, flowing) for x in xs if x in reached}
        sources = list(dict.fromkeys(y for x in gathered for y in gathered[x] or [x]))
        dense: dict[Tensor, Tensor] = {}
        if sources:
            stop = [x for x in stop if x in reached]
            sources[0].graph.watched.update(sources, stop)
            outputs = Gradients([y for y in ys if y in reached], seeds, sources, stop, used)
            dense.update(zip(sources, outputs, strict=True))
        found = {
            x: _as_slices(x, rows, [dense[y] for y in rows]) if rows else dense[x]
            for x, rows in gathered.items()
        }
        return [
            found[x] if x in found else creation.zeros_like(x) if as_zeros else None for x in xs
        ]


def _dense_gradient(ys: Any, x: Tensor) -> Tensor:
    return convert_to_tensor(gradients(ys, x, unconnected_gradients="zero")[0])


def _hessian(ys: Any, x: Tensor) -> Tensor:
    slopes = shapes.reshape(_dense_gradient(ys, x), [-1])
    rows = map_fn(
        lambda at: _dense_gradient(slopes[at], x), creation.range(shapes.size(x)), x.dtype
    )
    return shapes.reshape(rows, joining.concat([shapes.shape(x)] * 2, 0))


def hessians(
    ys: Any,
    xs: Any,
    name: str = "hessians",
    colocate_gradients_with_ops: bool = False,
    gate_gradients: bool = False,
    aggregation_method: Any = None,
) -> list[Tensor]:
    """For each of `xs`, the second derivatives of the sum of `ys`, with its shape twice over."""
    with name_scope(name, "hessians", _as_list(xs)):
        return [_hessian(ys, convert_to_tensor(x)) for x in _as_list(xs)]
