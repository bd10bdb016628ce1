"""Arrays as TensorProtos, and back."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError

from graphc import ir
from graphc.formats import protos
from graphc.formats.tensor_fields import list_values, listed_values
from graphc.graph import dtypes
from graphc.graph.conversion import to_filled_array
from graphc.graph.dtypes import DType
from graphc.graph.shapes import TensorShape

# A message holds at most 2 GiB, so only a tensor that repeats its last value can claim more.
MAX_BYTES = 2**31
# One repeated value takes no memory until it is used, so it gets more room.
MAX_UNIFORM_BYTES = 2**36


def dtype_from_enum(enum: int) -> DType:
    if enum not in dtypes.BY_KEY:
        name = protos.DataType.Name(enum) if enum in protos.DataType.values() else enum
        raise NotImplementedError(f"the dtype {name}")
    return dtypes.as_dtype(enum)


def shape_proto(shape: Any) -> Any:
    sizes = TensorShape(shape).sizes
    if sizes is None:
        return protos.TensorShapeProto(unknown_rank=True)
    return protos.TensorShapeProto(dim=[{"size": -1 if n is None else n} for n in sizes])


def to_array(tensor: Any) -> ir.Array:
    """A TensorProto's value. It may be read-only."""
    dtype = dtype_from_enum(tensor.dtype).numpy
    shape = [dim.size for dim in tensor.tensor_shape.dim]
    if tensor.tensor_shape.unknown_rank or min(shape, default=0) < 0:
        raise ValueError(f"a tensor's shape must be known, but is {shape}")
    count = math.prod(shape)
    if content := tensor.tensor_content:
        if dtype == ir.STRING or len(content) != count * dtype.itemsize:
            raise ValueError(f"{len(content)} bytes cannot be a {dtype} tensor of shape {shape}")
        array = np.frombuffer(content, dtype).reshape(shape)
        return array.view(ir.U8) != 0 if dtype == ir.BOOL else array
    values = listed_values(tensor, dtype)
    limit = MAX_BYTES if values.size > 1 else MAX_UNIFORM_BYTES
    if math.prod(filter(None, shape)) * dtype.itemsize > limit:
        raise ValueError(f"a constant of shape {shape} is too large")
    return to_filled_array(values, shape)


def make_ndarray(tensor: Any) -> ir.Array:
    return np.array(to_array(tensor))


def parse(serialized: bytes) -> ir.Array:
    try:
        return make_ndarray(protos.TensorProto.FromString(serialized))
    except (DecodeError, NotImplementedError) as error:
        raise ValueError(f"Could not parse `serialized` as a TensorProto: {error}") from None


def from_array(array: ir.Array) -> Any:
    tensor = protos.TensorProto(
        dtype=dtypes.as_dtype(array.dtype).as_datatype_enum, tensor_shape=shape_proto(array.shape)
    )
    if array.dtype == ir.STRING:
        list_values(tensor, array)
    elif array.size == 1 or (array.size and not any(array.strides)):
        list_values(tensor, array.flat[:1])
    elif array.nbytes >= MAX_BYTES:
        raise ValueError("Cannot create a tensor proto whose content is larger than 2GB.")
    else:
        tensor.tensor_content = array.tobytes()
    return tensor
