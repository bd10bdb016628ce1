"""Whole tensors as the bytes of a `TensorProto`, which is how many programs put them in records."""

from __future__ import annotations

from typing import Any

import numpy as np

from graphc.formats import protos
from graphc.graph import dtypes
from graphc.graph.tensor import Tensor
from graphc.models import tensors
from graphc.tf.basic import py_func


def serialize_tensor(tensor: Any, name: str | None = None) -> Tensor:
    def serialize(x: Any) -> bytes:
        array = np.asarray(x, object if isinstance(x, bytes) else None)
        return tensors.from_array(array).SerializeToString()

    result = py_func(serialize, [tensor], dtypes.string, False, name or "SerializeTensor")
    result.set_shape([])
    return result


def parse_tensor(serialized: Any, out_type: Any, name: str | None = None) -> Tensor:
    from google.protobuf.message import DecodeError

    wanted = dtypes.as_dtype(out_type)

    def parse(data: bytes) -> Any:
        try:
            proto = protos.TensorProto.FromString(data)
        except DecodeError as error:
            raise ValueError(f"Could not parse `serialized` as a TensorProto: {error}") from None
        if (found := tensors.dtype_from_enum(proto.dtype)) != wanted:
            raise ValueError(f"The serialized tensor is {found.name}, not {wanted.name}")
        return tensors.to_array(proto)

    return py_func(parse, [serialized], wanted, False, name or "ParseTensor")
