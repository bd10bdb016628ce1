"""The protocol buffers in checkpoints, and their dtypes and shapes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from graphc import ir
from graphc.formats import protos
from graphc.formats.schemas import define
from graphc.formats.streams import DamagedFileError

_MESSAGES = define(
    "checkpoints",
    {
        "Version": "int32 producer = 1; int32 min_consumer = 2",
        "Slice": "repeated Slice.Extent extent = 1",
        "Slice.Extent": "int64 start = 1; int64 length = 2 in has_length",
        "BundleHeader": "int32 num_shards = 1; bool is_big_endian = 2; Version version = 3",
        "BundleEntry": """DataType dtype = 1; TensorShapeProto shape = 2; int32 shard_id = 3;
            int64 offset = 4; int64 size = 5; fixed32 crc32c = 6; repeated Slice slices = 7""",
        "LegacyTensor": """string name = 1; TensorShapeProto shape = 2; DataType dtype = 3;
            repeated Slice slices = 4""",
        "LegacyHeader": "repeated LegacyTensor tensors = 1; Version version = 2",
        "LegacySlice": "string name = 1; Slice slice = 2; TensorProto values = 3",
        "LegacyEntry": "LegacyHeader header = 1; LegacySlice data = 2",
        "CheckpointState": """string model_checkpoint_path = 1;
            repeated string all_model_checkpoint_paths = 2;
            repeated double all_model_checkpoint_timestamps = 3;
            double last_preserved_timestamp = 4""",
    },
    [protos.DataType, protos.TensorShapeProto, protos.TensorProto],
)
BundleHeader = _MESSAGES["BundleHeader"]
BundleEntry = _MESSAGES["BundleEntry"]
LegacyEntry = _MESSAGES["LegacyEntry"]
CheckpointState = _MESSAGES["CheckpointState"]

VERSION = {"producer": 1}

# Apart from the first few, NumPy knows a dtype by TensorFlow's name for it.
_NAMES = "double half complex64 complex128 bool int8 int16 int32 int64 uint8 uint16 uint32 uint64"
_DTYPES = {"float": ir.F32, "bfloat16": ir.BF16, "string": ir.STRING}
_DTYPES |= {name: np.dtype(name) for name in _NAMES.split()}
DTYPES = {protos.DataType.Value(f"DT_{name.upper()}"): dtype for name, dtype in _DTYPES.items()}
_ENUMS = {dtype: enum for enum, dtype in DTYPES.items()}
_MAX_RANK = 64


def describe(dtype: ir.DType, shape: Sequence[int]) -> dict[str, Any]:
    """The fields `dtype` and `shape` of an entry."""
    return {"dtype": _ENUMS[dtype], "shape": {"dim": [{"size": size} for size in shape]}}


def shape_of(entry: Any) -> tuple[int, ...]:
    shape = tuple(dim.size for dim in entry.shape.dim)
    if min(shape, default=0) < 0 or len(shape) > _MAX_RANK:
        raise DamagedFileError(f"a tensor cannot have the shape {list(shape[:_MAX_RANK])}")
    return shape
