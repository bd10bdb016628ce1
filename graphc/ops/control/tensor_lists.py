"""TensorFlow 2's form of a TensorArray, for imported graphs. An element may be written again."""

from __future__ import annotations

from typing import Any

from graphc import ir
from graphc.graph.bundles import Item
from graphc.graph.registry import INDICES, op, scalar_shapes
from graphc.graph.shapes import TensorShape
from graphc.graph.tensor import Operation, Tensor
from graphc.ir import Value
from graphc.ops.control.contents import Contents, Settings, contents_of
from graphc.ops.control.tensor_arrays import as_index, as_indices


def _stated(shape: Value | Tensor) -> TensorShape:
    """What is known of a shape given as a tensor, where -1 stands for a size or for the rank."""
    if shape.known is None or shape.known.ndim != 1:
        return TensorShape(None)
    return TensorShape([n if isinstance(n, int) and n >= 0 else None for n in shape.known.tolist()])


def _empty(size: ir.Size, element_shape: Value, dtype: ir.DType) -> Contents:
    return Contents.empty(Settings(dtype, _stated(element_shape), overwrites=True), size)


@op("TensorListReserve", "shape_type, int32 -> variant", shape_type=INDICES, shapes=scalar_shapes)
def TensorListReserve(
    element_shape: Value, num_elements: Value, *, element_dtype: ir.DType
) -> Contents:
    return _empty(ir.to_size(num_elements, "a list's size"), element_shape, element_dtype)


@op("EmptyTensorList", "shape_type, int32 -> variant", shape_type=INDICES, shapes=scalar_shapes)
def EmptyTensorList(
    element_shape: Value, max_num_elements: Value, *, element_dtype: ir.DType
) -> Contents:
    """The list grows as needed, so `max_num_elements`, a promise made for XLA, has no use."""
    return _empty(0, element_shape, element_dtype)


@op(
    "TensorListFromTensor",
    "element_dtype, shape_type -> variant",
    shape_type=INDICES,
    shapes=scalar_shapes,
)
def TensorListFromTensor(tensor: Value, element_shape: Value) -> Contents:
    if not tensor.rank:
        raise ir.ShapeError("a scalar cannot be made into a list")
    return _empty(tensor.shape[0], element_shape, tensor.dtype).filled(tensor)


@op("TensorListLength", "variant -> int32", shapes=scalar_shapes)
def TensorListLength(input_handle: Item) -> Value:
    return ir.from_size(contents_of(input_handle).size, ir.I32)


@op("TensorListSetItem", "variant, int32, element_dtype -> variant", shapes=scalar_shapes)
def TensorListSetItem(
    input_handle: Item, index: Value, item: Value, *, resize_if_index_out_of_bounds: bool = False
) -> Contents:
    contents, index = contents_of(input_handle, item.dtype), as_index(index)
    if resize_if_index_out_of_bounds:
        contents = contents.grown(ir.to_integer(index) + 1)
    return contents.claimed(index).put(index, item)


@op("TensorListPushBack", "variant, element_dtype -> variant", shapes=scalar_shapes)
def TensorListPushBack(input_handle: Item, tensor: Value) -> Contents:
    contents = contents_of(input_handle, tensor.dtype)
    index = ir.from_size(contents.size)
    return contents.grown(contents.size + 1).claimed(index).put(index, tensor)


def _element_shape(op: Operation) -> list[TensorShape]:
    return [_stated(op.inputs[-1])]


def _stacked_shape(op: Operation) -> list[Any]:
    count = op.attributes.get("num_elements", -1)
    return [TensorShape([None if count < 0 else count]).concatenate(_stated(op.inputs[-1]))]


@op("TensorListGetItem", "variant, int32, int32 -> element_dtype", shapes=_element_shape)
def TensorListGetItem(
    input_handle: Item, index: Value, element_shape: Value, *, element_dtype: ir.DType
) -> Item:
    return contents_of(input_handle, element_dtype).read(as_index(index), _stated(element_shape))


@op("TensorListGather", "variant, int32, int32 -> element_dtype", shapes=_stacked_shape)
def TensorListGather(
    input_handle: Item, indices: Value, element_shape: Value, *, element_dtype: ir.DType
) -> Item:
    return contents_of(input_handle, element_dtype).read(
        as_indices(indices), _stated(element_shape)
    )


@op("TensorListStack", "variant, int32 -> element_dtype", shapes=_stacked_shape)
def TensorListStack(
    input_handle: Item, element_shape: Value, *, element_dtype: ir.DType, num_elements: int = -1
) -> Item:
    contents = contents_of(input_handle, element_dtype)
    if num_elements >= 0:
        message = "expected a list of {} elements, but it has {}"
        ir.require_equal(contents.size, num_elements, message, num_elements, contents.size)
    return contents.stacked(_stated(element_shape))
