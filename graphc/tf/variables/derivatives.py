"""`tf.gradients`: what the user sees at once is decided here, and the values on the IR."""

from __future__ import annotations

import enum
from typing import Any

import graphc as tf
from graphc.graph.conversion import convert_to_tensor
from graphc.graph.graph import name_scope
from graphc.graph.subgraph import reached_by_gradient
from graphc.graph.tensor import Tensor
from graphc.ops.state.gradients import Gradients
from graphc.tf.basic import constant

__all__ = ["AggregationMethod", "UnconnectedGradients", "gradients"]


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
    """For each of `xs`, the gradient of the sum of `ys`."""
    as_zeros = UnconnectedGradients(unconnected_gradients) is UnconnectedGradients.ZERO
    ys, xs = _as_list(ys), _as_list(xs)
    grad_ys = [None] * len(ys) if grad_ys is None else _as_list(grad_ys)
    if len(grad_ys) != len(ys):
        raise ValueError(f"Passed {len(grad_ys)} grad_ys for {len(ys)} ys")
    with name_scope(name, "gradients", ys + xs):
        ys = [convert_to_tensor(y, name="y") for y in ys]
        xs = [_as_source(x) for x in xs]
        stop = [] if stop_gradients is None else list(map(_as_source, _as_list(stop_gradients)))
        reached = reached_by_gradient(ys, set(stop))
        seeded = [(y, _seed(y, g)) for y, g in zip(ys, grad_ys, strict=True) if y in reached]
        sources = list(dict.fromkeys(x for x in xs if x in reached))
        found: dict[Tensor, Any] = {}
        if sources:
            stop = [x for x in stop if x in reached]
            sources[0].graph.watched.update(sources, stop)
            outputs = Gradients(*zip(*seeded, strict=True), sources, stop)
            found.update(zip(sources, outputs, strict=True))
        return [found[x] if x in found else tf.zeros_like(x) if as_zeros else None for x in xs]
