"""An ONNX file's message, without its large weights.

Parsing copies, and so does taking a field out of a message. So a large weight is left in the file
and described as external data, which the importer reads once, straight into its array.
"""

from __future__ import annotations

from pathlib import Path
from typing import Any, BinaryIO

import onnx
from google.protobuf.message import DecodeError
from onnx import GraphProto, ModelProto, TensorProto

from graphc.formats import wire


def _holds_elements(tensor: TensorProto, field: int) -> bool:
    """Packed floats have the very bytes of raw ones."""
    is_floats = field == tensor.FLOAT_DATA_FIELD_NUMBER and tensor.data_type == tensor.FLOAT
    return is_floats or field == tensor.RAW_DATA_FIELD_NUMBER


def _merge(message: Any, file: BinaryIO, start: int, end: int, name: str) -> None:
    left_at: dict[str, object] = {}
    for number, tag, offset, stop in wire.large_fields(message, file, start, end):
        if isinstance(message, ModelProto) and number == message.GRAPH_FIELD_NUMBER:
            _merge(message.graph, file, offset, stop, name)
        elif isinstance(message, GraphProto) and number == message.INITIALIZER_FIELD_NUMBER:
            _merge(message.initializer.add(), file, offset, stop, name)
        elif isinstance(message, TensorProto) and _holds_elements(message, number):
            left_at = {"location": name, "offset": offset, "length": stop - offset}
        else:
            wire.merge_bytes(message, file, tag, stop)
    for key, value in left_at.items():
        message.data_location = TensorProto.EXTERNAL
        message.external_data.add(key=key, value=str(value))


def read_proto(path: Path) -> onnx.ModelProto:
    model = ModelProto()
    try:
        with path.open("rb") as file:
            _merge(model, file, 0, path.stat().st_size, path.name)
    except DecodeError:
        raise ValueError(f"{path} is truncated, or is not an ONNX model") from None
    if not model.graph.output or not model.opset_import:
        raise ValueError(f"{path} is truncated or empty, or is not an ONNX model")
    return model
