"""What TensorFlow's own gradient of a while loop keeps, for imported training graphs.

Its forward loop pushes values on stacks for the backward loop to pop, and the gradient of a
TensorArray is summed in a second array. Both live on the host for the length of a run.
`tf.gradients` uses neither: it records loops in compiled code.
"""

from __future__ import annotations

import collections
import threading
from typing import Any

import numpy as np

from graphc import ir
from graphc.graph.bundles import Item
from graphc.graph.lowering import Context
from graphc.graph.registry import op, scalar_shapes, unknown_shapes
from graphc.graph.subgraph import behind_identities
from graphc.graph.tensor import Operation
from graphc.ir import Size, Value
from graphc.ops.host.calls import call


class _Tapes:
    """The stacks and gradient arrays of one compiled step."""

    def __init__(self, context: Context) -> None:
        function = context.lowered.function
        self._run = threading.local()
        self.popped = {behind_identities(x.inputs[0]).op for x in context.plan.pops}
        # For each stack or array, what goes in: its elements' type is that of what comes out.
        self.samples: dict[Any, tuple[Value, int]] = {}
        with ir.building(function):
            cursor = ir.core.cursor
            trips, cursor.trips = cursor.trips, ()
            call("new tapes", self._reset, [], [], effect=True)
            cursor.trips = trips

    def _reset(self) -> list[Any]:
        self._run.entries = collections.defaultdict(dict)
        return []

    def entries(self, key: Any) -> dict[int, ir.Array]:
        found: dict[int, ir.Array] = self._run.entries[key]
        return found

    def element_shape(self, key: Any) -> list[Size | None]:
        if key not in self.samples:
            raise NotImplementedError("a gradient that reads what this run has not recorded")
        sample, outer_axes = self.samples[key]
        return [size if isinstance(size, int) else None for size in sample.shape[outer_axes:]]


def _tapes(context: Context) -> _Tapes:
    notes = context.lowered.notes
    if _Tapes not in notes:
        notes[_Tapes] = _Tapes(context)
    found: _Tapes = notes[_Tapes]
    return found


@op("ControlTrigger", "->")
def ControlTrigger() -> None:
    """Only its control inputs matter."""


@op("StackV2", "int32 -> resource", shapes=scalar_shapes)
def StackV2(max_size: Value, *, elem_type: ir.DType, stack_name: str = "") -> Value:
    return ir.constant(0, ir.I64)


@op("StackPushV2", "resource, T -> T", shapes=lambda op: [op.inputs[1].shape])
def StackPushV2(
    handle: Value, elem: Value, *, context: Context, swap_memory: bool = False
) -> Value:
    key = behind_identities(context.op.inputs[0]).op
    if not context.plan.pops:
        return elem
    tapes = _tapes(context)

    def push(array: ir.Array) -> list[Any]:
        stack = tapes.entries(key)
        stack[len(stack)] = array.copy()
        return []

    tapes.samples[key] = elem, 0
    if key in tapes.popped and not ir.known.is_exact(elem):
        call("push", push, [elem], [], effect=True)
    return elem


@op("StackPopV2", "resource -> elem_type", shapes=unknown_shapes, differentiable=False)
def StackPopV2(handle: Value, *, context: Context, elem_type: ir.DType) -> Value:
    key, tapes = behind_identities(context.op.inputs[0]).op, _tapes(context)
    shape, pushed = tapes.element_shape(key), tapes.samples[key][0]
    if ir.known.is_exact(pushed):  # Such as a shape, which the compiler needs to know.
        return ir.constant(ir.to_constant(pushed))

    def pop() -> list[ir.Array]:
        if not tapes.entries(key):
            raise ValueError(f"the stack {key.name} is empty")
        return [tapes.entries(key).popitem()[1]]

    return call("pop", pop, [], [(elem_type, shape)], effect=True)[0]


@op("TensorArrayGradV3", "resource, float32 -> resource, float32", shapes=lambda op: [(2,), ()])
def TensorArrayGradV3(handle: Value, flow_in: Item, *, source: str) -> list[Value]:
    """The import turns the ops that take its handle into those below."""
    return [ir.zeros([2], ir.I64), ir.constant(0, ir.F32)]


def _array(context: Context) -> tuple[Operation, str]:
    gradient = behind_identities(context.op.inputs[0]).op
    forward = behind_identities(gradient.inputs[0]).op
    if forward.type != "TensorArrayV3" or forward.subgraph is not None:
        raise NotImplementedError("TensorFlow's gradient of a TensorArray in a branch or a loop")
    return forward, gradient.attributes["source"]


def _add(handle: Value, indices: Value, values: Value, flow_in: Item, *, context: Context) -> Value:
    key, tapes = _array(context), _tapes(context)
    values = ir.expect_shape(values, indices.shape + values.shape[indices.rank :], "the gradient")

    def add(indices: ir.Array, values: ir.Array) -> list[Any]:
        sums = tapes.entries(key)
        for at, index in np.ndenumerate(indices):
            sums[int(index)] = sums.get(int(index), 0) + values[at]
        return []

    tapes.samples[key] = values, indices.rank
    call("add to gradient", add, [indices, values], [], effect=True)
    return ir.constant(0, ir.F32)


def _take(
    handle: Value, indices: Value, flow_in: Item, *, context: Context, dtype: ir.DType
) -> Value:
    """An element that nothing was added to is zeros."""
    key, tapes = _array(context), _tapes(context)
    shape = tapes.element_shape(key)

    def take(indices: ir.Array, known: ir.Array) -> list[ir.Array]:
        sums = tapes.entries(key)
        zeros = np.zeros(next((x.shape for x in sums.values()), known), dtype)
        found = [sums.get(index, zeros) for index in indices.ravel().tolist()]
        return [np.array(found, dtype).reshape(indices.shape + zeros.shape)]

    known = ir.from_sizes([0 if size is None else size for size in shape])
    result = dtype, [*indices.shape, *shape]
    return call("read gradient", take, [indices, known], [result], effect=True)[0]


for _name in ("Write", "Scatter"):
    _signature = "resource, int32, T, float32 -> float32"
    op(f"GradientTensorArray{_name}V3", _signature, shapes=scalar_shapes, differentiable=False)(
        _add
    )
for _name in ("Read", "Gather"):
    _signature = "resource, int32, float32 -> dtype"
    op(f"GradientTensorArray{_name}V3", _signature, shapes=unknown_shapes, differentiable=False)(
        _take
    )
