"""Ops whose gradient is a function that builds graph, in place of their lowering's derivative.

The function is traced once. Its ops belong to no plan: they are lowered when the IR is
differentiated, so a step without gradients needs nothing that only the function uses.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from graphc import ir
from graphc.graph import structure
from graphc.graph.bundles import Unranked
from graphc.graph.conversion import convert_to_tensor
from graphc.graph.lowering import Context, NeedsValueError
from graphc.graph.registry import OpDef
from graphc.graph.subgraph import Subgraph, ancestors, walk
from graphc.graph.tensor import Operation, Tensor
from graphc.ir import Value
from graphc.ir.complex import conj
from graphc.ops.control.regions import Argument


def has_gradient(tensor: Tensor) -> bool:
    return tensor.dtype.is_floating or tensor.dtype.is_complex


class WithGradientFunction(OpDef):
    """The definition of one op, whose gradients are `function(op, *gradients_of_outputs)`."""

    def __init__(self, op: Operation, function: Callable[..., Any]) -> None:
        vars(self).update(vars(op.op_def))
        self.differentiable = lambda output: [op.inputs[at] for at in self.gradients]
        scopes = op.graph.scopes
        with scopes.using(subgraph=op.subgraph, gradient_overrides={}):
            self.subgraph = Subgraph(op.graph)
            with self.subgraph.entered(), op.graph.name_scope(f"{op.name}_grad"):
                self.incoming: list[Tensor | None] = [
                    Argument(dtype=x.dtype, shape=x.shape, name="grad") if has_gradient(x) else None
                    for x in op.outputs
                ]
                # By the position of the input.
                self.gradients: dict[int, Tensor] = self._checked(op, function(op, *self.incoming))
        self.subgraph.close(list(self.gradients.values()))

    def _checked(self, op: Operation, returned: Any) -> dict[int, Tensor]:
        found = structure.flatten(returned)
        if len(found) != len(op.inputs):
            raise ValueError(
                f"The gradient function of '{op.name}' gave {len(found)} gradients "
                f"for {len(op.inputs)} inputs."
            )
        gradients = {}
        for at, (x, grad) in enumerate(zip(op.inputs, found, strict=True)):
            if grad is not None and has_gradient(x):
                gradients[at] = grad = convert_to_tensor(grad, x.dtype)
                if not grad.shape.is_compatible_with(x.shape):
                    raise ValueError(f"'{op.name}' gave the gradient {grad!r} for its input {x!r}")
        return gradients

    def _operations(self, op: Operation, context: Context) -> list[Operation]:
        """What is left to lower for the gradients, given what `context` has."""
        given = {op, *(x.op for x in self.incoming if x is not None)}

        def is_missing(source: Operation) -> bool:
            lowered = all(x.is_live or context.lookup(x) is not None for x in source.outputs)
            return source not in given and (source.subgraph is self.subgraph or not lowered)

        return ancestors([x.op for x in self.gradients.values()], is_missing)

    def _forward(self, op: Operation, values: Sequence[Any], **injected: Any) -> list[Any]:
        context = injected["context"]
        fed = [context.values.get(x) for x in op.outputs]
        results = fed if all(fed) else super().apply(op, values, **injected)
        for at, tensor in enumerate(op.outputs):
            value = results[at]
            if isinstance(value, Unranked) and tensor.shape.sizes is not None:
                value = results[at] = value.shaped(tensor.shape.sizes, tensor.name)
            wanted = (x.type == "Gradients" for x in walk(context.plan.operations))
            if isinstance(value, Unranked) and any(wanted):
                if op.subgraph is not None:
                    raise NotImplementedError(f"{tensor.name} needs set_shape to have a gradient")
                raise NeedsValueError(tensor, elements=False)
        return results

    def apply(self, op: Operation, values: Sequence[Any], **injected: Any) -> list[Any]:
        results = self._forward(op, values, **injected)
        if not all(isinstance(x, Value) for x in results):
            return results
        context = injected["context"]
        used = [x for source in self._operations(op, context) for x in source.inputs]
        captures = [
            x
            for x in dict.fromkeys([*used, *self.gradients.values()])
            if x.op is not op and (x.is_live or context.lookup(x) is not None)
        ]
        handed = [*op.inputs, *captures]

        def rule(grads: list[Value], outputs: list[Value], inputs: list[Value]) -> list[Any]:
            known = dict(zip([*op.outputs, *handed], [*outputs, *inputs], strict=True))
            found = self._lower(op, context, grads, known)
            return [found.get(at) for at in range(len(handed))]

        return ir.with_derivative(results, [context.value(x) for x in handed], rule)

    def _lower(
        self, op: Operation, context: Context, grads: list[Value], known: dict[Tensor, Value]
    ) -> dict[int, Value]:
        # A loop's gradient runs on copies, so of the outer values only the top level's still hold.
        top = context
        while top.parent is not None:
            top = top.parent
        inner = Context(top.plan, top.store, top.lowered, top)
        inner.values.update(known)
        for tensor, grad in zip(self.incoming, grads, strict=True):
            if tensor is not None:
                inner.define(tensor, conj(grad))
        inner.lower(self._operations(op, inner))
        for variable, writes in inner.history.items():
            if context is not top or top.op.type != "Gradients":
                raise NotImplementedError(
                    f"the gradient function of '{op.name}' changes the state of '{variable.name}', "
                    "which it cannot do inside a branch or loop"
                )
            top.record(variable, writes[-1][1])
        inner.look_from_the_end(op)
        shapes = [known[x].shape for x in op.inputs]
        return {
            at: conj(ir.expect_shape(inner.value(x, len(shapes[at])), shapes[at], "a gradient"))
            for at, x in self.gradients.items()
        }
