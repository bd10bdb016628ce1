"""The arrays and types that an ONNX file states, none of which is taken on trust."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from graphc import ir
from graphc.graph import dtypes
from graphc.graph.dtypes import DType
from graphc.models.formats import confined
from graphc.ops.onnx.narrow import CARRIERS
from graphc.weights import shelf

MAX_RANK = 32
# A sparse tensor is stored dense, so its size says nothing of the file's.
MAX_SPARSE_ELEMENTS = 2**28


def _numpy_dtype(number: int) -> ir.DType:
    if number not in helper.get_all_tensor_dtypes():
        raise ValueError(f"{number} is not an element type")
    return helper.tensor_dtype_to_np_dtype(number)


def type_name(number: int) -> str:
    if number == TensorProto.UNDEFINED:
        return ""
    return "string" if number == TensorProto.STRING else _numpy_dtype(number).name


def element_type(number: int, narrow: Collection[str] = CARRIERS) -> ir.DType:
    numpy = _numpy_dtype(number)
    if numpy not in ir.ANY and numpy.name not in narrow:
        raise NotImplementedError(f"the type {TensorProto.DataType.Name(number)} is not supported")
    return numpy


def dtype_of(number: int) -> DType:
    return dtypes.as_dtype(element_type(number, narrow=()))


def number_of(dtype: DType | ir.DType) -> int:
    return helper.np_dtype_to_tensor_dtype(dtype.numpy if isinstance(dtype, DType) else dtype)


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


def check_fit_in_memory(weights: Iterable[TensorProto]) -> None:
    """Each must be in a file, but any number of them may name the same part of it."""
    size = sum(_count(x.name, x.dims) * _numpy_dtype(x.data_type).itemsize for x in weights)
    if size > os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"):
        raise ValueError(f"the model's tensors take {size} bytes, more than this machine's memory")


def read_tensor(tensor: TensorProto, source: Path | None) -> ir.Array:
    """`source` is the model's file. External data is looked for only in its folder."""
    dtype, count = element_type(tensor.data_type), _count(tensor.name, tensor.dims)
    if tensor.data_location == TensorProto.EXTERNAL:
        array = _read_external(tensor, source, dtype, count)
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
    array = np.asarray(array.view(np.uint8) != 0 if dtype == ir.BOOL else array)
    return shelf.shelve(array.reshape(tuple(tensor.dims)))


def _read_external(
    tensor: TensorProto, source: Path | None, dtype: ir.DType, count: int
) -> ir.Array:
    entries = {entry.key: entry.value for entry in tensor.external_data}
    location = entries.get("location", "")
    what = f"the data of the tensor {tensor.name!r}, in {location!r},"
    if source is None:
        raise ValueError(f"{what} is not loaded: give the model by its path")
    path = confined(source.parent / location, source)
    if not path.is_file():
        raise ValueError(f"{what} is missing")
    bits = re.search(r"\d+", dtype.name) if dtype.name in CARRIERS else None
    size = -(-count * int(bits[0]) // 8) if bits else count * dtype.itemsize
    offset, length = int(entries.get("offset", 0)), int(entries.get("length", size))
    if dtype == ir.STRING or length != size or not 0 <= offset <= path.stat().st_size - size:
        raise ValueError(f"{what} does not hold its {count} elements")
    with path.open("rb") as file:
        data = shelf.read(file, offset, size)
    if data.size != size:
        raise ValueError(f"{what} was cut short while it was being read")
    if bits:
        packed = TensorProto(data_type=tensor.data_type, dims=[count], raw_data=data.tobytes())
        return numpy_helper.to_array(packed)
    return data.view(dtype)


def read_sparse_tensor(tensor: onnx.SparseTensorProto, source: Path | None) -> ir.Array:
    name, shape = tensor.values.name, tuple(tensor.dims)
    if (count := _count(name, shape)) > MAX_SPARSE_ELEMENTS:
        raise ValueError(f"the sparse tensor {name!r} has over {MAX_SPARSE_ELEMENTS} elements")
    values, places = read_tensor(tensor.values, source), read_tensor(tensor.indices, source)
    dense = (
        np.full(count, b"", object) if values.dtype == ir.STRING else np.zeros(count, values.dtype)
    )
    coordinates, limits = (places.T, shape) if places.ndim == 2 else ([places], (count,))
    dense[np.ravel_multi_index(tuple(coordinates), limits)] = values
    return dense.reshape(shape)
