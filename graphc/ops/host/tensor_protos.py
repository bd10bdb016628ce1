"""Whole tensors as the bytes of a `TensorProto`, which is how many programs put them in records."""

from __future__ import annotations

from graphc import ir
from graphc.graph.bundles import Unranked
from graphc.graph.lowering import Context
from graphc.graph.messages import CONVERTERS
from graphc.graph.registry import op
from graphc.ir import Value
from graphc.ops.basic import call_with_any_rank
from graphc.ops.host.calls import call, reporting


@op("SerializeTensor", "T -> string", differentiable=False)
def SerializeTensor(tensor: Value) -> Value:
    def serialize(array: ir.Array) -> list[bytes]:
        return [CONVERTERS["tensor_proto"](array).SerializeToString()]

    return call("serialize_tensor", serialize, [tensor], [(ir.STRING, [])])[0]


@op("ParseTensor", "string -> out_type", shapes=lambda op: [None], differentiable=False)
def ParseTensor(serialized: Value, *, context: Context, out_type: ir.DType) -> Value | Unranked:
    (result,) = context.op.outputs

    def parse(data: ir.Array) -> list[ir.Array]:
        array = CONVERTERS["parse_tensor"](data.item())
        if array.dtype != out_type:
            raise ValueError(f"The serialized tensor is {array.dtype}, not {out_type}")
        if not result.shape.is_compatible_with(array.shape):
            raise ValueError(f"The serialized tensor has shape {array.shape}, not {result.shape}")
        return [array]

    operands = [ir.expect_rank(serialized, 0, "serialized")]
    return call_with_any_rank("parse_tensor", reporting(parse), operands, [result], False)[0]
