"""Rules that are no operators of ONNX's. The importer uses them where it needs ranks or sizes."""

from __future__ import annotations

from collections.abc import Sequence

from graphc import ir
from graphc.ir import Value
from graphc.ops.arrays.shapes import expect_min_rank
from graphc.ops.onnx import rule


@rule("NamedSizes")
def named_sizes(x: Value, *others: Value, links: Sequence[tuple[int, int, int]]) -> Value:
    """An input of the model. A link is an axis, and the input and axis that first had its name."""
    shape = list(x.shape)
    for axis, other, other_axis in links:
        shape[axis] = (x, *others)[other].shape[other_axis]
    return ir.expect_shape(x, shape, "given the other sizes of the same names, the input")


@rule("SharedLength")
def shared_length(*tables: Value) -> Value:
    first, *others = (expect_min_rank(x, 1, "a scanned input").shape[0] for x in tables)
    for other in others:
        ir.require_equal(first, other, "the scanned inputs have lengths {} and {}", first, other)
    return ir.from_size(first)


@rule("MoveAxis")
def move_axis(x: Value, *, source: int, destination: int) -> Value:
    return ir.move_axis(x, source, destination)


@rule("SplitRows")
def split_rows(x: Value, *, axis: int, keepdims: int) -> Value:
    """The slices along an axis, stacked."""
    axis = ir.normalize_axis(axis, x.rank)
    rows = ir.move_axis(x, axis, 0)
    return ir.expand_dims(rows, axis + 1) if keepdims else rows


@rule("JoinRows")
def join_rows(rows: Value, *, axis: int) -> Value:
    """Stacked tensors, concatenated along one of their own axes."""
    count, *shape = rows.shape
    axis = ir.normalize_axis(axis, len(shape))
    return ir.reshape(ir.move_axis(rows, 0, axis), ir.replaced(shape, axis, count * shape[axis]))
