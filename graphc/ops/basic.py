"""Constants, placeholders, identities and calls into Python."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from graphc import ir
from graphc.graph import errors
from graphc.graph.bundles import Unranked
from graphc.graph.conversion import as_strings
from graphc.graph.lowering import Context
from graphc.graph.registry import op, unknown_shapes
from graphc.graph.shapes import TensorShape
from graphc.graph.tensor import Operation, Tensor
from graphc.ir import Value

_UNKNOWN = TensorShape(None)


def declared_shape(op: Operation) -> list[Any]:
    return [op.attributes.get("shape")]


def first_input_shape(op: Operation) -> list[TensorShape]:
    return [op.inputs[0].shape]


@op("Const", "-> dtype", is_global=True)
def Const(*, value: ir.Array, dtype: ir.DType) -> Value:
    if value.dtype != dtype:
        raise ir.ShapeError(f"its dtype is {dtype}, but it holds {value.dtype}")
    return ir.constant(value)


@op("Placeholder", "-> dtype", shapes=declared_shape, is_global=True)
def Placeholder(*, context: Context, shape: TensorShape = _UNKNOWN) -> Value:
    """Lowered only when it has not been fed."""
    op, tensor = context.op, context.op.outputs[0]
    message = (
        f"You must feed a value for placeholder tensor '{op.name}' "
        f"with dtype {tensor.dtype.name} and shape {tensor.shape}"
    )
    if tensor.shape.sizes is None or op in context.plan.needed_for_values:
        raise errors.at_op(errors.InvalidArgumentError, op, message)

    def fail() -> list[Any]:
        raise errors.at_op(errors.InvalidArgumentError, op, message)

    # Only a gradient depends on it, and may not need its value. Then this call is dead code.
    return ir.host_call("unfed placeholder", fail, [], [(tensor.dtype.numpy, tensor.shape.sizes)])[
        0
    ]


@op("PlaceholderWithDefault", "dtype -> dtype", shapes=declared_shape)
def PlaceholderWithDefault(input: Value, *, shape: TensorShape) -> Value:
    return input


@op("Identity", "T -> T")
def Identity(input: Value) -> Value:
    return input


@op("StopGradient", "T -> T", differentiable=False)
def StopGradient(input: Value) -> Value:
    return input


@op("NoOp", "->")
def NoOp() -> None:
    pass


def _call_python(
    op: Operation, function: Callable[..., Any], arrays: Sequence[ir.Array]
) -> list[ir.Array]:
    """Call a user's function, and turn what it raises into what TensorFlow would."""
    try:
        returned = function(*(x if x.ndim else x[()] for x in arrays))
    except errors.OpError:
        raise
    except Exception as error:
        kinds: dict[Any, type[errors.OpError]] = {
            ValueError | TypeError: errors.InvalidArgumentError,
            StopIteration: errors.OutOfRangeError,
            MemoryError: errors.ResourceExhaustedError,
            NotImplementedError: errors.UnimplementedError,
        }
        kind = next((kinds[k] for k in kinds if isinstance(error, k)), errors.UnknownError)
        raise errors.at_op(kind, op, f"{type(error).__name__}: {error}") from error
    items = (
        [] if returned is None else returned if isinstance(returned, list | tuple) else [returned]
    )
    if len(items) != len(op.outputs):
        raise errors.at_op(
            errors.InvalidArgumentError,
            op,
            f"py_func returned {len(items)} values, but {len(op.outputs)} are declared",
        )
    results = []
    for item, tensor in zip(items, op.outputs, strict=True):
        array = np.asarray(item)
        if array.dtype.kind in "OSU":
            array = as_strings(np.array(item, object))
        if array.dtype != tensor.dtype.numpy:
            raise errors.at_op(
                errors.InvalidArgumentError,
                op,
                f"py_func returned {array.dtype} for {tensor.name}, which is {tensor.dtype.name}",
            )
        results.append(array)
    return results


def call_with_any_rank(
    name: str,
    function: Callable[..., Sequence[ir.Array]],
    operands: Sequence[Value],
    outputs: Sequence[Tensor],
    effect: bool,
) -> list[Value | Unranked]:
    """A host call whose results have the static shapes of `outputs`, even if those are unknown."""
    shapes = [x.shape.sizes for x in outputs]
    declared: list[tuple[ir.DType, Sequence[int | None]]] = []
    for tensor, shape in zip(outputs, shapes, strict=True):
        dtype = tensor.dtype.held_as
        declared += [(dtype, [None]), (ir.I64, [None])] if shape is None else [(dtype, shape)]

    def call(*arrays: ir.Array) -> list[Any]:
        pairs = zip(function(*arrays), shapes, strict=True)
        return [
            part for x, shape in pairs for part in ([x.ravel(), x.shape] if shape is None else [x])
        ]

    values = iter(ir.host_call(name, call, operands, declared, effect))
    return [
        Unranked(next(values), next(values)) if shape is None else next(values) for shape in shapes
    ]


@op("PyFunc", "*Tin -> *Tout", shapes=unknown_shapes, differentiable=False)
def PyFunc(
    input: list[Value], *, context: Context, function: Callable[..., Any]
) -> list[Value | Unranked]:
    op = context.op
    return call_with_any_rank(
        "py_func",
        lambda *arrays: _call_python(op, function, arrays),
        input,
        op.outputs,
        effect=True,
    )


@op("Unsupported", "*Tin -> *Tout", shapes=unknown_shapes)
def Unsupported(*, what: str) -> None:
    """In place of an op of a meta graph that graphc cannot run."""
    raise NotImplementedError(f"graphc does not support {what}. Feed its results instead")
