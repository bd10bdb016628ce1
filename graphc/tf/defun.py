"""`function.Defun`, which programs use to give a function a gradient or to save memory."""

from __future__ import annotations

import functools
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from graphc.graph import structure
from graphc.graph.conversion import convert_to_tensor
from graphc.graph.graph import Graph
from graphc.graph.tensor import Operation, Tensor
from graphc.tf.variables.gradient_functions import attach_to_graph


class Defun:
    """A call is built in line, since the compiler would put it there. So the arguments that name
    the function, declare its shapes, or say how to compile it have no effect.
    """

    def __init__(
        self,
        *input_types: Any,
        grad_func: Callable[..., Any] | None = None,
        python_grad_func: Callable[..., Any] | None = None,
        func_name: str | None = None,
        out_names: Any = None,
        shape_func: Any = None,
        noinline: bool | None = None,
        compiled: bool | None = None,
        separate_compiled_gradients: bool | None = None,
    ) -> None:
        self._types, self._grad_func, self._python_grad_func = (
            input_types,
            grad_func,
            python_grad_func,
        )

    def _with_gradient(
        self, graph: Graph, inputs: list[Tensor], outputs: list[Tensor]
    ) -> list[Tensor]:
        def gradient(*grads: Tensor | None) -> list[Any]:
            grads = grads[: len(outputs)]
            if self._python_grad_func:
                return structure.flatten(
                    self._python_grad_func(SimpleNamespace(inputs=inputs, outputs=outputs), *grads)
                )
            assert self._grad_func is not None
            return structure.flatten(self._grad_func(*inputs, *grads))

        return attach_to_graph(graph, inputs, outputs, gradient)

    def __call__(self, func: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(func)
        def call(*args: Any, name: str | None = None) -> Any:
            types = self._types or [None] * len(args)
            if len(args) != len(types):
                raise ValueError(f"{func.__name__} takes {len(types)} arguments, not {len(args)}")
            inputs = list(map(convert_to_tensor, args, types))
            result = func(*inputs)
            if result is None or isinstance(result, Operation):
                return result
            outputs = [convert_to_tensor(x) for x in structure.as_list(result)]
            if self._grad_func or self._python_grad_func:
                outputs = self._with_gradient(outputs[0].graph, inputs, outputs)
            return outputs[0] if len(outputs) == 1 else tuple(outputs)

        return call
