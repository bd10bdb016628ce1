"""`tf.py_function`: Python code that executes eagerly, as an op of a graph."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from graphc.eager.graph import eager_graph
from graphc.graph import structure
from graphc.graph.conversion import convert_to_tensor
from graphc.graph.graph import get_default_graph, init_scope
from graphc.graph.tensor import Tensor, any_symbolic
from graphc.ops.state.custom_gradients import has_gradient
from graphc.tf import basic
from graphc.tf.tapes import GradientTape
from graphc.tf.variables.gradient_functions import custom_gradient


def _on_arrays(function: Callable[..., Sequence[Tensor]], types: Sequence[Any]) -> Any:
    def run(*arrays: Any) -> list[Any]:
        with eager_graph().as_default(), init_scope():
            results = function(*map(convert_to_tensor, arrays, types))
            return [x.numpy() for x in results]

    return run


def py_function(func: Callable[..., Any], inp: Any, Tout: Any, name: str | None = None) -> Any:
    """In a graph, its gradient calls `func` once more, under a tape."""
    types = [] if Tout is None else structure.as_list(Tout)
    inputs = [convert_to_tensor(x) for x in inp]
    given = [x.dtype.base_dtype for x in inputs]

    def forward(*values: Tensor) -> list[Tensor]:
        returned = func(*values)
        results = [returned] if len(types) == 1 and types[0] is Tout else returned
        results = [] if results is None or not types else structure.as_list(results)
        if len(results) != len(types):
            raise ValueError(f"py_function returned {len(results)} values for {len(types)} types")
        return list(map(convert_to_tensor, results, types))

    def backward(*values: Tensor) -> list[Tensor]:
        xs, seeds = values[: len(inputs)], values[len(inputs) :]
        with GradientTape() as tape:
            tape.watch(xs)
            ys = list(filter(has_gradient, forward(*xs)))
        found = tape.gradient(ys, list(filter(has_gradient, xs)), seeds, "zero")
        return list(map(convert_to_tensor, found))

    @custom_gradient
    def call(*xs: Tensor) -> Any:
        def gradient(*grads: Tensor | None) -> list[Tensor | None]:
            values = [*xs, *(x for x in grads if x is not None)]
            wanted = list(filter(has_gradient, xs))
            run = _on_arrays(backward, [x.dtype.base_dtype for x in values])
            found = basic.py_func(run, values, [x.dtype.base_dtype for x in wanted])
            for x, grad in zip(wanted, found, strict=True):
                grad.set_shape(x.shape)
            return [found.pop(0) if has_gradient(x) else None for x in xs]

        return run_forward(xs), gradient

    def run_forward(xs: Sequence[Tensor]) -> Any:
        return basic.py_func(_on_arrays(forward, given), xs, types, name=name or "EagerPyFunc")

    if get_default_graph().is_eager and not any_symbolic(inputs):
        outputs = forward(*inputs)
    else:
        outputs = call(*inputs) if types and any(map(has_gradient, inputs)) else run_forward(inputs)
    return outputs[0] if types and types[0] is Tout else outputs
