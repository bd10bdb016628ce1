"""Static shapes, found by running an op's lowering on symbolic sizes and throwing the IR away."""

from __future__ import annotations

from collections.abc import Hashable
from typing import TYPE_CHECKING, Any

import numpy as np

from graphc import ir
from graphc.graph.shapes import TensorShape

if TYPE_CHECKING:
    from graphc.graph.tensor import Operation, Tensor


class _AnySlot:
    """Stands in for a variable."""

    is_initialized = True

    def __init__(self, value: ir.Value) -> None:
        self.value = value

    def read(self) -> ir.Value:
        return self.value

    def write(self, value: ir.Value) -> None:
        self.value = value


def symbolic_type(tensor: Tensor, shape: Any) -> ir.TensorType:
    return ir.TensorType(tensor.dtype.numpy, tuple(ir.Symbol() if n is None else n for n in shape))


def static_shape(value: ir.Value) -> TensorShape:
    return TensorShape([size if isinstance(size, int) else None for size in value.shape])


def _stand_ins(op: Operation) -> list[Any] | None:
    """A value for each input, or None if one's rank is unknown."""
    stand_ins: list[Any] = []
    for argument, group in op.op_def.grouped(op, op.inputs):
        for tensor in group:
            shape = tensor.shape.sizes
            if shape is None:
                if argument.name not in op.op_def.ranks:
                    return None
                shape = (None,) * op.op_def.ranks[argument.name]
            value = ir.Value(symbolic_type(tensor, shape))
            value.known = tensor.known
            stand_ins.append(_AnySlot(value) if argument.access else value)
    return stand_ins


def _without_symbols(value: ir.Value) -> ir.Array | None:
    if value.known is None or ir.known.is_exact(value):
        return value.known
    elements = [x if isinstance(x, int) else None for x in value.known.flat]
    return np.array(elements, object).reshape(value.known.shape)


def try_lowering(op: Operation) -> tuple[ir.Region, list[ir.Value]] | None:
    """The op's IR and results for its static shapes, or None for want of a rank or a constant."""
    definition, stand_ins = op.op_def, _stand_ins(op)
    if stand_ins is None:
        return None
    state = _AnySlot(ir.Value(ir.constant(definition.state(op)).type)) if definition.state else None
    try:
        with ir.building(region := ir.Region()):
            return region, definition.apply(op, stand_ins, state=state)
    except ir.NotConstantError:
        return None


def _run_lowering(op: Operation) -> bool:
    """Whether it could run. If not, the ranks stay unknown until a session has the values."""
    if (lowered := try_lowering(op)) is None:
        return False
    for tensor, value in zip(op.outputs, lowered[1], strict=True):
        assert value.dtype == tensor.dtype.numpy, f"{op.type} gave {value.type} for {tensor!r}"
        tensor.shape, tensor.known = static_shape(value), _without_symbols(value)
    return True


def _question(op: Operation) -> Hashable:
    """All that the lowering's answer depends on."""
    attributes = [tuple(x) if type(x) is list else x for x in op.attributes.values()]
    inputs = [
        (x.shape.sizes, None if x.known is None else _contents(x, x.known)) for x in op.inputs
    ]
    return (op.op_def, *op.attributes, *attributes, *inputs)


def _contents(tensor: Tensor, known: ir.Array) -> Hashable:
    if known.size > ir.known.MAX_ELEMENTS:
        return tensor
    return tuple(known.flat) if known.dtype == object else known.tobytes()


def _recall_or_run_lowering(op: Operation) -> bool:
    """Layers and unrolled steps repeat, so most ops of a large graph have been seen before."""
    if not op.inputs:
        return _run_lowering(op)
    question = _question(op)
    try:
        answer = op.graph.inferred.get(question)
    except TypeError:  # An attribute is not hashable.
        return _run_lowering(op)
    if answer is not None:
        for tensor, (shape, known) in zip(op.outputs, answer, strict=True):
            tensor.shape, tensor.known = shape, known
    elif _run_lowering(op):
        op.graph.inferred[question] = answer = [(x.shape, x.known) for x in op.outputs]
    return answer is not None


def infer_shapes(op: Operation) -> None:
    definition = op.op_def
    try:
        rule = definition.shapes or (
            None if _recall_or_run_lowering(op) else definition.fallback_shapes
        )
        if rule is not None:
            for tensor, shape in zip(op.outputs, rule(op), strict=True):
                tensor.shape = TensorShape(shape)
    except (ValueError, TypeError, NotImplementedError) as error:
        kind = next(k for k in (ValueError, TypeError, NotImplementedError) if isinstance(error, k))
        inputs = ", ".join(f"{x.name} {x.shape}" for x in op.inputs[:8]) or "no inputs"
        raise kind(f"{definition.describe(op.name)}: {error}; with {inputs}") from error
