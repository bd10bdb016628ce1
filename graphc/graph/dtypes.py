"""`tf.DType`: TensorFlow's names and numbers for the IR's element types."""

from __future__ import annotations

import builtins
from collections.abc import Callable
from typing import Any

import ml_dtypes
import numpy as np

from graphc import ir

_REF_OFFSET = 100
BY_KEY: dict[Any, DType] = {}
# `np.finfo`, but for bfloat16 too.
float_info: Callable[[ir.DType], Any] = ml_dtypes.finfo


class DType:
    """There is one instance for each type, and one for a reference to a variable of that type."""

    is_numpy_compatible = True
    is_quantized = False

    def __init__(self, name: str, enum: int, numpy: ir.DType, base: DType | None = None) -> None:
        self.name = name
        self.as_datatype_enum = enum
        self.numpy = numpy
        self.base_dtype: DType = self if base is None else base
        BY_KEY[name] = BY_KEY[enum] = self
        BY_KEY.setdefault(numpy, self)
        self._as_ref: DType = self
        if base is None:
            self._as_ref = DType(f"{name}_ref", enum + _REF_OFFSET, numpy, self)

    @property
    def as_numpy_dtype(self) -> Any:
        return object if self.numpy == ir.STRING else self.numpy.type

    @property
    def held_as(self) -> ir.DType:
        """Its type outside generated code. A variant is a Python object, which moves as a string does."""
        return ir.STRING if self is variant else self.numpy

    @property
    def real_dtype(self) -> DType:
        return {ir.C64: float32, ir.C128: float64}.get(self.numpy, self)

    @property
    def is_bool(self) -> builtins.bool:
        return self.numpy == ir.BOOL

    @property
    def is_integer(self) -> builtins.bool:
        return self.numpy in ir.INTEGERS and self is not resource

    @property
    def is_unsigned(self) -> builtins.bool:
        return self.numpy in ir.UNSIGNED

    @property
    def is_floating(self) -> builtins.bool:
        return self.numpy in ir.FLOATS

    @property
    def is_complex(self) -> builtins.bool:
        return self.numpy in ir.COMPLEX

    @property
    def size(self) -> int:
        return self.numpy.itemsize

    def _range(self) -> Any:
        if self.numpy not in ir.REALS:
            raise TypeError(f"{self!r} has no least or greatest value.")
        return np.iinfo(self.numpy) if self.is_integer else float_info(self.numpy)

    @property
    def min(self) -> Any:
        return self._range().min

    @property
    def max(self) -> Any:
        return self._range().max

    @property
    def limits(self) -> tuple[Any, Any]:
        """The range of an image's intensities."""
        return 0, self.max if self.is_integer else 1

    def is_compatible_with(self, other: Any) -> builtins.bool:
        return self in (as_dtype(other), as_dtype(other).base_dtype)

    def __eq__(self, other: object) -> builtins.bool:
        try:
            return self is as_dtype(other)
        except TypeError:
            return False

    def __hash__(self) -> int:
        return self.as_datatype_enum

    def __reduce__(self) -> tuple[Any, ...]:
        return as_dtype, (self.name,)

    def __repr__(self) -> str:
        return f"tf.{self.name}"

    def __str__(self) -> str:
        return f"<dtype: '{self.name}'>"


float32 = DType("float32", 1, ir.F32)
float64 = double = DType("float64", 2, ir.F64)
int32 = DType("int32", 3, ir.I32)
uint8 = DType("uint8", 4, ir.U8)
int16 = DType("int16", 5, ir.I16)
int8 = DType("int8", 6, ir.I8)
string = DType("string", 7, ir.STRING)
complex64 = DType("complex64", 8, ir.C64)
int64 = DType("int64", 9, ir.I64)
bool = DType("bool", 10, ir.BOOL)
bfloat16 = DType("bfloat16", 14, ir.BF16)
uint16 = DType("uint16", 17, ir.U16)
complex128 = DType("complex128", 18, ir.C128)
float16 = half = DType("float16", 19, ir.F16)
uint32 = DType("uint32", 22, ir.U32)
uint64 = DType("uint64", 23, ir.U64)
# A TensorArray's handle, which nothing reads, and a list of tensors, which gradients flow through.
resource = DType("resource", 20, ir.I64)
variant = DType("variant", 21, ir.F32)

BY_KEY.update({"float": float32, "double": float64, "half": float16, float: float32})


def as_dtype(type_value: Any) -> DType:
    if isinstance(type_value, DType):
        return type_value
    if isinstance(type_value, str | int) or type_value is float:
        found = BY_KEY.get(type_value)
    elif isinstance(type_value, np.dtype | type):
        numpy = np.dtype(type_value)
        found = string if numpy.kind in "SUT" else BY_KEY.get(numpy.newbyteorder("="))
    else:
        found = None
    if found is None:
        raise TypeError(f"Cannot convert value {type_value!r} to a TensorFlow DType.")
    return found
