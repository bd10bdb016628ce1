"""Variables and their updates."""

from __future__ import annotations

from collections.abc import Callable

from graphc import ir
from graphc.graph.registry import INDICES, OpDef, op
from graphc.graph.shapes import TensorShape
from graphc.graph.slots import Slot
from graphc.graph.tensor import Operation
from graphc.ir import Value


def _declare_variable(op: Operation) -> list[TensorShape]:
    (tensor,) = op.outputs
    tensor.variable, tensor.is_live = op, True
    return [op.attributes["shape"]]


@op("VariableV2", "-> &dtype", shapes=_declare_variable, is_global=True)
def VariableV2(*, shape: TensorShape) -> None:
    """Never lowered: each consumer reads the variable for itself."""


Variable = op("Variable", "-> &dtype", shapes=_declare_variable, is_global=True)(VariableV2.lower)


def _assigned_shape(op: Operation) -> list[TensorShape]:
    ref, value = (x.shape for x in op.inputs)
    return [ref.merge_with(value) if op.attributes["validate_shape"] else value]


@op("Assign", "&T, T -> &T", shapes=_assigned_shape, differentiable=False)
def Assign(
    ref: Slot, value: Value, *, validate_shape: bool = True, use_locking: bool = True
) -> Value:
    if validate_shape and ref.is_initialized:
        value = ir.expect_shape(value, ref.read().shape, "the assigned value")
    elif validate_shape and (declared := ref.variable.outputs[0].shape).is_fully_defined():
        value = ir.expect_shape(value, declared.as_list(), "the assigned value")
    ref.write(value)
    return value


def _accumulating(name: str, combine: Callable[[Value, Value], Value]) -> OpDef:
    @op(name, "&T, T -> &T", T=ir.NUMBERS, differentiable=False)
    def update(ref: Slot, value: Value, *, use_locking: bool = False) -> Value:
        old = ref.read()
        new = combine(old, ir.expect_shape(value, old.shape, "the update"))
        ref.write(new)
        return new

    return update


AssignAdd = _accumulating("AssignAdd", ir.add)
AssignSub = _accumulating("AssignSub", ir.sub)


@op("IsVariableInitialized", "^dtype -> bool", shapes=lambda op: [()])
def IsVariableInitialized(ref: Slot) -> Value:
    return ref.has_value()


@op("CountUpTo", "&T -> T", T=INDICES)
def CountUpTo(ref: Slot, *, limit: int) -> Value:
    count = ir.expect_rank(ref.read(), 0, "the counter")
    ir.check(count < limit, "Reached limit of {}", limit, code="OUT_OF_RANGE")
    # With a copy to give, the counter moves on at once, and not after a wait for a queue.
    own = ir.STORE.emit(count)
    ref.write(count + 1)
    return own
