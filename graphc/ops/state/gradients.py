"""The op behind `tf.gradients`. Differentiation happens on the IR, where ranks are known."""

from __future__ import annotations

from typing import Any

from graphc import ir
from graphc.graph.lowering import Context
from graphc.graph.registry import op
from graphc.graph.tensor import Operation, Tensor
from graphc.ir import Value
from graphc.ir.complex import conj


def _parts(op: Operation) -> list[list[Tensor]]:
    return [list(group) for _, group in op.op_def.grouped(op, op.inputs)]


def _shapes(op: Operation) -> list[Any]:
    return [x.shape for x in _parts(op)[2]]


def _watched_value(context: Context, tensor: Tensor) -> Value:
    """For a variable, its value at the start of the step, which every read of it goes back to."""
    if tensor.is_live and tensor.variable and context.fed_in_place_of(tensor) is None:
        return context.start_value(tensor.variable) or context.value(tensor)
    return context.value(tensor)


@op("Gradients", "*Ty, *Ty, *Tx, *Tstop, *Tused -> *Tx", shapes=_shapes)
def Gradients(*, context: Context, count_gathers: bool = False) -> list[Value]:
    """Inputs: ys, a gradient for each (a scalar stands for any shape), xs, tensors to stop at.

    Then come the tensors that gradient functions on the way use. TensorFlow's complex gradients are
    the conjugates of the IR's. With `count_gathers`, a result says instead how often each element
    was gathered on the way to `ys`.
    """
    ys, grad_ys, xs, stop, _ = _parts(context.op)
    outputs = [context.value(y) for y in ys]
    seeds = [
        ir.expect_shape(g, y.shape, "grad_ys") if g.rank else ir.broadcast_to(g, y.shape)
        for g, y in zip((conj(context.value(x)) for x in grad_ys), outputs, strict=True)
    ]
    inputs = [_watched_value(context, x) for x in xs]
    stopped = [_watched_value(context, x) for x in stop]
    context.lowered.is_counting = count_gathers
    try:
        found = ir.gradients(outputs, seeds, inputs, stopped)
    finally:
        context.lowered.is_counting = False
    return [ir.zeros_like(x) if g is None else conj(g) for g, x in zip(found, inputs, strict=True)]
