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

_LARGE_BYTES = 1 << 16
# Protobuf's wire types.
_VARINT, _DELIMITED, _FIXED_WIDTHS = 0, 2, {1: 8, 5: 4}


def _varint(file: BinaryIO) -> int:
    number = 0
    for shift in range(0, 70, 7):
        if not (byte := file.read(1)):
            break
        number |= (byte[0] & 0x7F) << shift
        if byte[0] < 0x80:
            return number
    raise DecodeError


def _next_field(file: BinaryIO) -> tuple[int, int]:
    """Its number, and how many of its bytes are still to be read."""
    number, wire_type = divmod(_varint(file), 8)
    if wire_type in _FIXED_WIDTHS:
        return number, _FIXED_WIDTHS[wire_type]
    if wire_type not in (_VARINT, _DELIMITED):
        raise DecodeError
    value = _varint(file)
    return number, value if wire_type == _DELIMITED else 0


def _holds_elements(tensor: TensorProto, field: int) -> bool:
    """Packed floats have the very bytes of raw ones."""
    is_floats = field == tensor.FLOAT_DATA_FIELD_NUMBER and tensor.data_type == tensor.FLOAT
    return is_floats or field == tensor.RAW_DATA_FIELD_NUMBER


def _merge(message: Any, file: BinaryIO, end: int, name: str) -> None:
    left_at: dict[str, object] = {}
    while (start := file.tell()) < end:
        field, length = _next_field(file)
        if (stop := file.tell() + length) > end:
            raise DecodeError
        large = field if length >= _LARGE_BYTES else 0
        if isinstance(message, ModelProto) and large == message.GRAPH_FIELD_NUMBER:
            _merge(message.graph, file, stop, name)
        elif isinstance(message, GraphProto) and large == message.INITIALIZER_FIELD_NUMBER:
            _merge(message.initializer.add(), file, stop, name)
        elif isinstance(message, TensorProto) and _holds_elements(message, large):
            left_at = {"location": name, "offset": file.tell(), "length": length}
            file.seek(stop)
        else:
            file.seek(start)
            message.MergeFromString(file.read(stop - start))
    for key, value in left_at.items():
        message.data_location = TensorProto.EXTERNAL
        message.external_data.add(key=key, value=str(value))


def read_proto(path: Path) -> onnx.ModelProto:
    model = ModelProto()
    try:
        with path.open("rb") as file:
            _merge(model, file, path.stat().st_size, path.name)
    except DecodeError:
        raise ValueError(f"{path} is truncated, or is not an ONNX model") from None
    if not model.graph.output or not model.opset_import:
        raise ValueError(f"{path} is truncated or empty, or is not an ONNX model")
    return model
