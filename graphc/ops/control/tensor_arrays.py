"""The TensorArray ops. All that an array holds travels in its flow, so no op reads its handle."""

from __future__ import annotations

from graphc import ir
from graphc.graph.bundles import Item, Unranked
from graphc.graph.conversion import constant_value
from graphc.graph.lowering import Context
from graphc.graph.registry import op, scalar_shapes
from graphc.graph.shapes import TensorShape
from graphc.graph.tensor import Operation, Tensor
from graphc.ir import Value
from graphc.ops.control.contents import Contents, Settings, contents_of

_UNKNOWN = TensorShape(None)


def as_index(index: Value) -> Value:
    return ir.convert(ir.expect_shape(index, (), "a TensorArray's index"), ir.I64)


def as_indices(indices: Value) -> Value:
    return ir.convert(ir.expect_rank(indices, 1, "a TensorArray's indices"), ir.I64)


def _counts_from_zero(indices: Tensor, context: Context) -> bool:
    """Whether these are the indices of a `stack` or an `unstack`, which move no data."""
    if indices.op.type != "Range" or not context.plan.fed.isdisjoint([indices, *indices.op.inputs]):
        return False
    start, _, step = map(constant_value, indices.op.inputs)
    return bool(start == 0 and step == 1)


@op("TensorArrayV3", "int32 -> resource, float32", shapes=lambda op: [(2,), ()])
def TensorArrayV3(
    size: Value,
    *,
    dtype: ir.DType,
    element_shape: TensorShape = _UNKNOWN,
    dynamic_size: bool = False,
    clear_after_read: bool = True,
    identical_element_shapes: bool = False,
    tensor_array_name: str = "",
) -> tuple[Value, Contents]:
    """Memory is planned by liveness, so an element stays readable whatever `clear_after_read` says."""
    settings = Settings(dtype, element_shape, dynamic_size, identical_element_shapes)
    return ir.zeros([2], ir.I64), Contents.empty(settings, ir.to_size(size, "a TensorArray's size"))


@op("TensorArraySizeV3", "resource, float32 -> int32", shapes=scalar_shapes)
def TensorArraySizeV3(handle: Value, flow_in: Item) -> Value:
    return ir.from_size(contents_of(flow_in).size, ir.I32)


@op("TensorArrayCloseV3", "resource ->")
def TensorArrayCloseV3(handle: Value) -> None:
    pass


@op("TensorArrayWriteV3", "resource, int32, T, float32 -> float32", shapes=scalar_shapes)
def TensorArrayWriteV3(
    handle: Value, index: Value, value: Item, flow_in: Item, *, T: ir.DType
) -> Contents:
    contents, index = contents_of(flow_in, T), as_index(index)
    if contents.settings.dynamic_size:
        contents = contents.grown(ir.to_integer(index) + 1)
    return contents.claimed(index).put(index, value)


@op("TensorArrayScatterV3", "resource, int32, T, float32 -> float32", shapes=scalar_shapes)
def TensorArrayScatterV3(
    handle: Value, indices: Value, value: Value, flow_in: Item, *, context: Context
) -> Contents:
    contents, indices = contents_of(flow_in, value.dtype), as_indices(indices)
    if not value.rank:
        raise ir.ShapeError("a scalar cannot be scattered into a TensorArray")
    count = value.shape[0]
    indices = ir.expect_shape(indices, [count], "the indices, one for each row of the value,")
    is_unstack = _counts_from_zero(context.op.inputs[1], context)
    if contents.settings.dynamic_size:
        last = count - 1 if is_unstack else ir.to_integer(ir.maximum(ir.reduce_max(indices), -1))
        contents = contents.grown(last + 1)
    if is_unstack and count == contents.size and ir.splat_of(contents.written) == 0:
        return contents.filled(value)
    return contents.claimed(indices).put(indices, value)


@op("TensorArraySplitV3", "resource, T, int64, float32 -> float32", shapes=scalar_shapes)
def TensorArraySplitV3(handle: Value, value: Value, lengths: Value, flow_in: Item) -> Contents:
    if not value.rank:
        raise ir.ShapeError("a scalar cannot be split into a TensorArray")
    count, rest = ir.expect_rank(lengths, 1, "lengths").size, value.shape[1:]
    contents = contents_of(flow_in, value.dtype)
    message = "a TensorArray of size {} cannot be split into {} elements"
    if contents.settings.dynamic_size:
        contents = contents.grown(count)
    else:
        ir.require_equal(contents.size, count, message, contents.size, count)
    total = ir.reduce_sum(lengths)
    message = "the lengths must not be negative and must sum to {}, but they sum to {}"
    ir.check(
        ir.equal(total, value.shape[0]) & (ir.reduce_min(lengths) >= 0),
        message,
        value.shape[0],
        total,
    )
    indices = ir.iota([count])
    contents = contents.claimed(indices)
    if ir.known.is_exact(lengths) and len(distinct := set(ir.to_integers(lengths))) == 1:
        (length,) = distinct
        ir.require_equal(count * length, value.shape[0], message, value.shape[0], count * length)
        return contents.put(indices, ir.reshape(value, (count, length, *rest)))
    others = ir.broadcast_to(ir.from_sizes(rest), (count, len(rest)))
    shapes = ir.concat([ir.expand_dims(lengths, 1), others], 1)
    known = TensorShape([None, *(n if isinstance(n, int) else None for n in rest)])
    return contents.ragged(known).append(indices, Unranked(ir.flatten(value), shapes))


@op("TensorArrayReadV3", "resource, int32, float32 -> dtype", shapes=lambda op: [None])
def TensorArrayReadV3(handle: Value, index: Value, flow_in: Item, *, dtype: ir.DType) -> Item:
    return contents_of(flow_in, dtype).read(as_index(index))


def _stacked_shape(op: Operation) -> list[TensorShape]:
    return [op.inputs[1].shape.with_rank(1).concatenate(op.attributes["element_shape"])]


@op("TensorArrayGatherV3", "resource, int32, float32 -> dtype", shapes=_stacked_shape)
def TensorArrayGatherV3(
    handle: Value,
    indices: Value,
    flow_in: Item,
    *,
    context: Context,
    dtype: ir.DType,
    element_shape: TensorShape = _UNKNOWN,
) -> Item:
    contents, indices = contents_of(flow_in, dtype), as_indices(indices)
    if indices.size == contents.size and _counts_from_zero(context.op.inputs[1], context):
        return contents.stacked(element_shape)
    return contents.read(indices, element_shape)


@op(
    "TensorArrayConcatV3",
    "resource, float32 -> dtype, int64",
    shapes=lambda op: [
        TensorShape([None]).concatenate(op.attributes["element_shape_except0"]),
        [None],
    ],
)
def TensorArrayConcatV3(
    handle: Value, flow_in: Item, *, dtype: ir.DType, element_shape_except0: TensorShape = _UNKNOWN
) -> tuple[Item, Value]:
    contents = contents_of(flow_in, dtype)
    shape = TensorShape([None]).concatenate(element_shape_except0)
    return contents.with_shape(shape, contents.size).joined()
