"""`tf.gradients`: what the user sees at once is decided here, and the values on the IR."""

from __future__ import annotations

import enum
from typing import Any

from graphc.graph.conversion import convert_to_tensor
from graphc.graph.graph import name_scope
from graphc.graph.structure import as_list
from graphc.graph.subgraph import is_visible, reached_by_gradient
from graphc.graph.tensor import Tensor
from graphc.graph.variable import Variable
from graphc.ops.state.gradients import Gradients
from graphc.tf.arrays import creation, joining, shapes
from graphc.tf.basic import constant
from graphc.tf.control import map_fn
from graphc.tf.variables import gradient_functions
from graphc.tf.variables.row_gradients import as_slices, counted_slices, only_gathers

__all__ = ["AggregationMethod", "UnconnectedGradients", "gradients", "hessians"]


class AggregationMethod:
    """The compiler chooses how to sum gradients, so these all mean the same."""

    ADD_N = DEFAULT = 0
    EXPERIMENTAL_TREE = 1
    EXPERIMENTAL_ACCUMULATE_N = 2


class UnconnectedGradients(enum.Enum):
    NONE = "none"
    ZERO = "zero"


def _as_source(value: Any) -> Tensor:
    """All the live tensors of a variable stand for the variable as a whole."""
    is_read = isinstance(value, Variable) and value.graph.building_function
    tensor = value.handle if is_read else convert_to_tensor(value, name="x")
    return tensor.variable.outputs[0] if tensor.is_live and tensor.variable else tensor


def _seed(y: Tensor, grad_y: Any) -> Tensor:
    if grad_y is None:
        if y.dtype.is_complex:
            raise TypeError(f"Gradients of complex tensors must set grad_ys, but {y!r} has none")
        return constant(1, y.dtype, name="grad_ys")
    seed = convert_to_tensor(grad_y, name="grad_ys", preferred_dtype=y.dtype.base_dtype)
    if seed.dtype.base_dtype is not y.dtype.base_dtype:
        raise TypeError(f"The gradient {seed!r} must have the dtype of {y!r}")
    # TensorFlow checks no shape, and most of its gradients let leading axes of 1 pass.
    extra = len(seed.shape) - len(y.shape) if seed.shape and y.shape else 0
    if extra > 0 and seed.shape[:extra].as_list() == [1] * extra:
        seed = shapes.squeeze(seed, list(range(extra)))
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
    """For each of `xs`, the gradient of the sum of `ys`.

    It is `IndexedSlices` for a tensor that is used only by gathering its rows.
    """
    as_zeros = UnconnectedGradients(unconnected_gradients) is UnconnectedGradients.ZERO
    ys, xs = as_list(ys), as_list(xs)
    grad_ys = [None] * len(ys) if grad_ys is None else as_list(grad_ys)
    if len(grad_ys) != len(ys):
        raise ValueError(f"Passed {len(grad_ys)} grad_ys for {len(ys)} ys")
    with name_scope(name, "gradients", ys + xs):
        ys = [convert_to_tensor(y, name="y") for y in ys]
        if any(y.is_value and y.graph.is_eager for y in ys):
            raise RuntimeError(
                "tf.gradients needs a graph. Under eager execution, use tf.GradientTape."
            )
        xs = [_as_source(x) for x in xs]
        stop = [] if stop_gradients is None else list(map(_as_source, as_list(stop_gradients)))
        used = gradient_functions.trace_gradient_functions(ys, xs)
        reached = reached_by_gradient(ys, set(stop))
        seeds = [_seed(y, g) for y, g in zip(ys, grad_ys, strict=True) if y in reached]
        flowing = reached.difference(stop)
        ys, stop = ([x for x in tensors if x in reached] for tensors in (ys, stop))

        def differentiate(sources: list[Tensor], **options: Any) -> dict[Tensor, Tensor]:
            if not sources:
                return {}
            sources[0].graph.watched.update(sources, stop)
            outputs = Gradients(ys, seeds, sources, stop, used, **options)
            return dict(zip(sources, outputs, strict=True))

        gathered = {x: only_gathers(x, ys, flowing) for x in xs if x in reached}
        # These have gathers inside a branch or a loop, whose indices cannot be used out here.
        hidden = [x for x, rows in gathered.items() if not all(is_visible(y.op) for y in rows)]
        gathered.update({x: [] for x in hidden})
        dense = differentiate(list(dict.fromkeys(y for x in gathered for y in gathered[x] or [x])))
        found = {
            x: as_slices(x, rows, [dense[y] for y in rows]) if rows else dense[x]
            for x, rows in gathered.items()
        }
        for x, counts in differentiate(hidden, count_gathers=True).items():
            found[x] = counted_slices(dense[x], counts)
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
    with name_scope(name, "hessians", as_list(xs)):
        return [_hessian(ys, convert_to_tensor(x)) for x in as_list(xs)]
