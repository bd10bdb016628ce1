"""The gradient of a tensor that is used only by gathering its rows, as `IndexedSlices`."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from graphc.graph.conversion import constant_value
from graphc.graph.indexed_slices import IndexedSlices
from graphc.graph.subgraph import GATHERS, gradient_sources
from graphc.graph.tensor import Operation, Tensor
from graphc.ops.control.regions import reached_inside
from graphc.ops.state.custom_gradients import WithGradientFunction
from graphc.tf import math
from graphc.tf.arrays import creation, indexing, joining, shapes

_REGIONS = ("If", "While")


def _gathers_rows(op: Operation) -> bool:
    if op.type not in GATHERS or op.attributes.get("batch_dims"):
        return False
    return op.type != "GatherV2" or constant_value(op.inputs[2]) == 0


def only_gathers(x: Tensor, ys: Collection[Tensor], flowing: Collection[Tensor]) -> list[Tensor]:
    """The gathers of rows that bring `x` all of its gradient, or none if other ops bring some."""
    gathered, pending = [], [x]
    # What the branches and loops that capture `x` have inside, and what they hand on.
    inside: set[Tensor] = set()
    ends = set(ys)

    def live_outputs(op: Operation) -> list[Tensor]:
        return [y for y in op.outputs if y in flowing or y in inside]

    while pending:
        tensor = pending.pop()
        for op in reversed(tensor.consumers()):  # A region comes after those inside it.
            if op.type in _REGIONS and (outputs := live_outputs(op)):
                inside.update(*map(reached_inside, outputs))
                ends.update(_handed_on(op))
        if tensor in ends:
            return []
        for op in tensor.consumers():
            if not any(tensor in gradient_sources(y) for y in live_outputs(op)):
                continue
            if isinstance(op.op_def, WithGradientFunction):
                return []
            if op.type in ("Identity", "ReadVariableOp"):
                pending += op.outputs
            elif _gathers_rows(op):
                gathered += op.outputs
            elif op.type not in _REGIONS:
                return []
    return gathered


def _handed_on(region: Operation) -> list[Tensor]:
    """A branch's results, or a loop variable's first and next values."""
    if region.type == "While":
        return [*region.inputs[: len(region.outputs)], *region.attributes["body"].results]
    return [x for key in ("then_branch", "else_branch") for x in region.attributes[key].results]


def as_slices(x: Tensor, gathered: Sequence[Tensor], grads: Sequence[Tensor]) -> IndexedSlices:
    shape = shapes.shape(x)
    values, indices = [], []
    for output, grad in zip(gathered, grads, strict=True):
        index = output.op.inputs[1]
        if index.shape.rank != 1:
            grad = shapes.reshape(grad, joining.concat([[shapes.size(index)], shape[1:]], 0))
            index = shapes.reshape(index, [-1])
        values.append(grad)
        indices.append(index)
    if len(gathered) == 1:
        return IndexedSlices(values[0], indices[0], shape)
    widest = max((index.dtype.base_dtype for index in indices), key=lambda dtype: dtype.size)
    indices = [math.cast(index, widest) for index in indices]
    return IndexedSlices(joining.concat(values, 0), joining.concat(indices, 0), shape)


def counted_slices(grad: Tensor, counts: Tensor) -> IndexedSlices:
    """The rows of a dense gradient that were gathered at all, even those that are zeros."""
    within_rows = creation.range(1, shapes.rank(counts))
    is_used = math.reduce_any(math.not_equal(counts, 0), within_rows)
    rows = math.to_int32(shapes.reshape(indexing.where(is_used), [-1]))
    return IndexedSlices(indexing.gather(grad, rows), rows, shapes.shape(grad))
