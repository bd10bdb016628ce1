"""Gradients that the user writes: `custom_gradient`, and `RegisterGradient` with override maps."""

from __future__ import annotations

import contextlib
import functools
import inspect
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any

from graphc.graph import structure
from graphc.graph.conversion import convert_to_tensor
from graphc.graph.graph import Graph, graph_of
from graphc.graph.registry import OPS
from graphc.graph.subgraph import ancestors, walk
from graphc.graph.tensor import Operation, Tensor
from graphc.graph.variable import Variable
from graphc.ops.state.custom_gradients import WithGradientFunction, has_gradient
from graphc.tf.basic import identity
from graphc.tf.control.branches import runs_now
from graphc.tf.variables import derivatives
from graphc.tf.variables.per_graph import kept_by_graph

__all__ = ["NoGradient", "NotDifferentiable", "RegisterGradient", "custom_gradient"]

GradientFunction = Callable[..., Any]
_OVERRIDE = "_gradient_op_type"
_REGISTERED: dict[str, GradientFunction] = {}


class RegisterGradient:
    """Decorates `function(op, *gradients)`, for an op type or a name in `gradient_override_map`."""

    def __init__(self, op_type: str) -> None:
        if not isinstance(op_type, str):
            raise TypeError("op_type must be a string")
        self._name = op_type

    def __call__(self, function: GradientFunction) -> GradientFunction:
        if self._name in _REGISTERED:
            raise KeyError(f"Registering two gradient functions with the name '{self._name}'.")
        _REGISTERED[self._name] = function
        return function


def NotDifferentiable(op_type: str) -> None:
    RegisterGradient(op_type)(lambda op, *grads: [None] * len(op.inputs))


NoGradient = NotDifferentiable


class _CustomGradients(dict[str, GradientFunction]):
    """They refer to a graph's tensors, so the graph keeps them."""


def _as_if(op_type: str, op: Operation, *grads: Tensor | None) -> list[Tensor | None]:
    """The gradients that `op` would have if it were of another type."""
    inputs = [identity(x) for x in op.inputs]
    attributes = {key: value for key, value in op.attributes.items() if key != _OVERRIDE}
    twin = OPS[op_type].create_checked(op.graph, op.graph.unique_name(op_type), inputs, attributes)
    pairs = [(y, g) for y, g in zip(twin.outputs, grads, strict=True) if g is not None]
    return derivatives.gradients([y for y, _ in pairs], inputs, [g for _, g in pairs])


def _function_for(op: Operation) -> GradientFunction | None:
    name = op.attributes.get(_OVERRIDE)
    if name is None:
        return _REGISTERED.get(op.type)
    if found := kept_by_graph(_CustomGradients, op.graph).get(name) or _REGISTERED.get(name):
        return found
    if name not in OPS:
        raise LookupError(f"No gradient defined for operation '{op.name}' (op type: {name})")
    return None if name == op.type else functools.partial(_as_if, name)


def trace_gradient_functions(ys: Sequence[Tensor], xs: Collection[Tensor]) -> list[Tensor]:
    """Give the ops between `xs` and `ys` their gradient functions. Gives what those use."""
    active, used = set(xs), list[Tensor]()
    first = min((x.op.position for x in xs), default=0)
    for outer in ancestors([y.op for y in ys], lambda op: op.position > first):
        if active.isdisjoint(outer.inputs):
            continue
        active.update(outer.outputs)
        for op in walk([outer]):
            is_open = not isinstance(op.op_def, WithGradientFunction)
            if is_open and any(map(has_gradient, op.outputs)) and (found := _function_for(op)):
                op.op_def = WithGradientFunction(op, found)
            if isinstance(op.op_def, WithGradientFunction):
                used += [x for x in op.op_def.subgraph.captures if x.op.subgraph is None]
    return list(dict.fromkeys(used))


def _variables_between(inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> list[Variable]:
    used = set(ancestors([x.op for x in outputs if x not in inputs], lambda op: True, set(inputs)))
    owners = (x.owner for op in used for x in op.outputs if x.owner is not None)
    return sorted((x for x in owners if x.trainable), key=lambda x: x.name)


def _takes_variables(function: Callable[..., Any]) -> bool:
    parameters = inspect.signature(function).parameters.values()
    return any(x.name == "variables" or x.kind is x.VAR_KEYWORD for x in parameters)


@contextlib.contextmanager
def _watching_alone(graph: Graph) -> Iterator[Any]:
    """No tape sees what runs inside, except one that finds the variables."""
    from graphc.tf.tapes import GradientTape

    with graph.scopes.using(tapes=()), GradientTape() as tape:
        yield tape


def _tell_tapes(
    graph: Graph, inputs: list[Tensor], outputs: list[Tensor], gradient: GradientFunction
) -> list[Tensor]:
    with graph.scopes.using(tapes=()):
        outputs = list(map(identity, outputs))
    for tape in graph.scopes.tapes:
        tape.follow_custom(inputs, outputs, gradient)
    return outputs


def attach_to_graph(
    graph: Graph, inputs: list[Tensor], outputs: list[Tensor], gradient: GradientFunction
) -> list[Tensor]:
    name = f"CustomGradient-{id(gradient):x}"
    kept_by_graph(_CustomGradients)[name] = lambda _, *grads: (
        [None] * len(outputs) + gradient(*grads)
    )
    with graph.gradient_override_map({"IdentityN": name}):
        passed: list[Tensor] = OPS["IdentityN"]([*outputs, *inputs])
    return passed[: len(outputs)]


def custom_gradient(f: Callable[..., Any]) -> Callable[..., Any]:
    """Decorates a function that returns its result, and a function for that result's gradient.

    If it uses trainable variables, the gradient function takes them as `variables`, and returns
    their gradients in a second list.
    """

    @functools.wraps(f)
    def decorated(*args: Any, **kwargs: Any) -> Any:
        with graph_of(args).as_default() as graph:
            args = structure.map_structure(convert_to_tensor, args)
            inputs = structure.flatten(args)
            is_eager = runs_now(inputs)
            with _watching_alone(graph) if is_eager else graph.symbolically() as tape:
                result, grad_fn = f(*args, **kwargs)
                outputs = [convert_to_tensor(x) for x in structure.flatten(result)]
            variables = (
                list(tape.watched_variables()) if tape else _variables_between(inputs, outputs)
            )
            if variables and not _takes_variables(grad_fn):
                raise TypeError(
                    f"A function with a custom gradient uses {variables}, "
                    "so its gradient function must accept the keyword argument 'variables'."
                )

            def gradient(*grads: Tensor | None) -> list[Any]:
                keywords = {"variables": variables} if variables else {}
                found = structure.flatten(grad_fn(*grads[: len(outputs)], **keywords))
                if len(found) != len(inputs) + len(variables):
                    raise ValueError(
                        f"A custom gradient gave {len(found)} gradients for {len(inputs)} "
                        f"arguments and {len(variables)} variables."
                    )
                return found

            attach = _tell_tapes if is_eager else attach_to_graph
            sources = [*inputs, *(x.live_value() for x in variables)]
            return structure.pack_sequence_as(result, attach(graph, sources, outputs, gradient))

    return decorated
