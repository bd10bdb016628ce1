"""The arrays and types that an ONNX file states, none of which is taken on trust."""

from __future__ import annotations

import math
import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from graphc import ir
from graphc.graph import dtypes
from graphc.graph.dtypes import DType

MAX_RANK = 32
# A sparse tensor is stored dense, so its size says nothing of the file's.
MAX_SPARSE_ELEMENTS = 2**28


def dtype_of(number: int) -> DType:
    if number not in helper.get_all_tensor_dtypes():
        raise ValueError(f"{number} is not an element type")
    numpy = helper.tensor_dtype_to_np_dtype(number)
    if numpy not in ir.ANY:
        raise NotImplementedError(f"the type {TensorProto.DataType.Name(number)} is not supported")
    return dtypes.as_dtype(numpy)


def number_of(dtype: DType) -> int:
    return helper.np_dtype_to_tensor_dtype(dtype.numpy)


def declared_shape(type: onnx.TypeProto.Tensor) -> list[int | str | None] | None:
    """Each size as a number, as a name that other sizes may share, or None."""
    if not type.HasField("shape"):
        return None
    _check_rank(type.shape.dim)
    return [
        size.dim_value
        if size.HasField("dim_value") and size.dim_value >= 0
        else None
        if size.dim_param in ("", "?", "None", "-1")
        else size.dim_param
        for size in type.shape.dim
    ]


def _check_rank(shape: Sequence[object]) -> None:
    if len(shape) > MAX_RANK:
        raise ValueError(f"a tensor has rank {len(shape)}, and the limit is {MAX_RANK}")


def _count(name: str, shape: Sequence[int]) -> int:
    _check_rank(shape)
    if min(shape, default=0) < 0:
        raise ValueError(f"the tensor {name!r} has the impossible shape {list(shape)}")
    return math.prod(shape)


def read_tensor(tensor: TensorProto, folder: Path | None) -> ir.Array:
    """`folder` is the model's, and the only place where external data is looked for."""
    dtype, count = dtype_of(tensor.data_type).numpy, _count(tensor.name, tensor.dims)
    if tensor.data_location == TensorProto.EXTERNAL:
        array = _read_external(tensor, folder, dtype, count)
    elif dtype == ir.STRING:
        array = np.array(list(tensor.string_data), object)
    else:
        try:
            array = numpy_helper.to_array(tensor)
        except ValueError as error:
            raise ValueError(f"the tensor {tensor.name!r} is damaged: {error}") from None
    if array.size != count:
        raise ValueError(f"the tensor {tensor.name!r} has {array.size} of its {count} elements")
    # Generated code counts on a true being 1.
    return np.asarray(array.view(np.uint8) != 0 if dtype == ir.BOOL else array).reshape(tuple(tensor.dims))


def _read_external(
    tensor: TensorProto, folder: Path | None, dtype: ir.DType, count: int
) -> ir.Array:
    entries = {entry.key: entry.value for entry in tensor.external_data}
    location = entries.get("location", "")
    what = f"the data of the tensor {tensor.name!r}, in {location!r},"
    if folder is None:
        raise ValueError(f"{what} is not loaded: give the model by its path")
    path = Path(os.path.realpath(folder / location))
    if not path.is_relative_to(folder.resolve()):
        raise ValueError(f"{what} is outside the model's folder")
    if not path.is_file():
        raise ValueError(f"{what} is missing")
    size = count * dtype.itemsize
    offset, length = int(entries.get("offset", 0)), int(entries.get("length", size))
    if dtype == ir.STRING or length != size or not 0 <= offset <= path.stat().st_size - size:
        raise ValueError(f"{what} does not hold its {count} elements")
    return np.fromfile(path, dtype, count, offset=offset)


def read_sparse_tensor(tensor: onnx.SparseTensorProto, folder: Path | None) -> ir.Array:
    name, shape = tensor.values.name, tuple(tensor.dims)
    if (count := _count(name, shape)) > MAX_SPARSE_ELEMENTS:
        raise ValueError(f"the sparse tensor {name!r} has over {MAX_SPARSE_ELEMENTS} elements")
    values, places = read_tensor(tensor.values, folder), read_tensor(tensor.indices, folder)
    dense = np.full(count, b"" if values.dtype == ir.STRING else 0, values.dtype)
    coordinates, limits = (places.T, shape) if places.ndim == 2 else ([places], (count,))
    dense[np.ravel_multi_index(tuple(coordinates), limits)] = values
    return dense.reshape(shape)
