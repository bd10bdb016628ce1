"""Which tensor to compute first, when a lowering needs a value that is not known while compiling."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from graphc import ir
from graphc.graph.bundles import Bundle, Unranked
from graphc.graph.tensor import Operation, Tensor

if TYPE_CHECKING:
    from graphc.graph.lowering import Context


def input_to_blame(op: Operation, inputs: Sequence[Any], needed: ir.Value) -> Tensor:
    """The input of `op` that `needed` most likely comes from. `inputs` are what they lowered to."""
    given = [(x, v) for x, v in zip(op.inputs, inputs, strict=False) if isinstance(v, ir.Value)]
    itself = [x for x, v in given if v is needed]
    unknown = [x for x, v in given if not ir.known.is_exact(v)]
    integers = [x for x in unknown if not x.dtype.is_floating]
    return (itself or integers or unknown or op.inputs)[0]


def unknown_source(context: Context, tensor: Tensor) -> Tensor | None:
    """A top-level tensor whose value would help to make `tensor` known while compiling."""

    def is_unknown(x: Tensor) -> bool:
        found = context.lookup(x)
        if isinstance(found, Bundle) and not isinstance(found, Unranked):
            return False  # A TensorArray has no value to specialise on.
        return not (isinstance(found, ir.Value) and ir.known.is_exact(found))

    pending, visited = [tensor], {tensor}
    while pending:
        tensor = pending.pop()
        op = tensor.op
        is_copy = op.type == "Identity" and not (tensor.is_live or op.inputs[0].is_live)
        if context.plan.is_outermost(op) and (tensor in context.plan.fed or not is_copy):
            if is_unknown(tensor):
                return tensor
        elif is_unknown(tensor):
            pending += [x for x in op.inputs if x not in visited]
            visited.update(op.inputs)
    return None
