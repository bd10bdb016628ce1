"""Whole tensors as the bytes of a `TensorProto`."""

from __future__ import annotations

from typing import Any

from graphc.graph.tensor import Tensor
from graphc.ops.host import tensor_protos


def serialize_tensor(tensor: Any, name: str | None = None) -> Tensor:
    return tensor_protos.SerializeTensor(tensor, name=name)


def parse_tensor(serialized: Any, out_type: Any, name: str | None = None) -> Tensor:
    return tensor_protos.ParseTensor(serialized, out_type=out_type, name=name)
