"""Changing a tensor's dtype, and the parts of complex numbers."""

from __future__ import annotations

from typing import Any

import numpy as np

from graphc.graph import dtypes
from graphc.graph.conversion import convert_to_tensor
from graphc.graph.graph import name_scope
from graphc.graph.indexed_slices import IndexedSlices
from graphc.graph.sparse import SparseTensor
from graphc.graph.tensor import Tensor
from graphc.ops.math import bits, elementwise
from graphc.ops.math import complex as complex_ops
from graphc.tf import arrays
from graphc.tf.math.arguments import Unary, alike, as_operand

__all__ = [
    "angle",
    "bitcast",
    "cast",
    "complex",
    "conj",
    "imag",
    "real",
    "saturate_cast",
    "to_bfloat16",
    "to_complex64",
    "to_complex128",
    "to_double",
    "to_float",
    "to_int32",
    "to_int64",
]


def cast(x: Any, dtype: Any, name: str | None = None) -> Any:
    dtype = dtypes.as_dtype(dtype).base_dtype
    if isinstance(x, Tensor) and x.is_value and x.dtype is dtype:
        return x  # Optimisers do this for each setting of each variable, at every eager step.
    if isinstance(x, IndexedSlices):
        return IndexedSlices(cast(x.values, dtype, name), x.indices, x.dense_shape)
    if isinstance(x, SparseTensor):
        return SparseTensor(x.indices, cast(x.values, dtype, name), x.dense_shape)
    with name_scope(name, "Cast", [x]) as scope:
        x = as_operand(x, name="x")
        return x if x.dtype.base_dtype is dtype else elementwise.Cast(x, DstT=dtype, name=scope)


def _cast_to(dtype: dtypes.DType, default_name: str) -> Unary:
    return lambda x, name=None: cast(x, dtype, name or default_name)


to_float = _cast_to(dtypes.float32, "ToFloat")
to_double = _cast_to(dtypes.float64, "ToDouble")
to_int32 = _cast_to(dtypes.int32, "ToInt32")
to_int64 = _cast_to(dtypes.int64, "ToInt64")
to_bfloat16 = _cast_to(dtypes.bfloat16, "ToBFloat16")
to_complex64 = _cast_to(dtypes.complex64, "ToComplex64")
to_complex128 = _cast_to(dtypes.complex128, "ToComplex128")


def bitcast(input: Any, type: Any, name: str | None = None) -> Tensor:
    return bits.Bitcast(input, type=dtypes.as_dtype(type), name=name)


def _limit_within(limit: Any, source: dtypes.DType) -> Any:
    """The number of type `source` that is nearest to `limit` and no further from zero."""
    rounded = np.asarray(limit).astype(source.numpy)
    overshoots = abs(int(rounded)) > abs(int(limit))
    return np.nextafter(rounded, np.zeros_like(rounded)) if overshoots else rounded


def saturate_cast(value: Any, dtype: Any, name: str | None = None) -> Tensor:
    """Cast, after clamping to what `dtype` can hold."""
    dtype = dtypes.as_dtype(dtype).base_dtype
    with name_scope(name, "saturate_cast", [value]) as scope:
        value = convert_to_tensor(value, name="value")
        source = value.dtype
        if int(source.min) < int(dtype.min):
            value = elementwise.Maximum(value, _limit_within(dtype.min, source))
        if int(source.max) > int(dtype.max):
            value = elementwise.Minimum(value, _limit_within(dtype.max, source))
        return cast(value, dtype, scope)


def complex(real: Any, imag: Any, name: str | None = None) -> Tensor:
    with name_scope(name, "Complex", [real, imag]) as scope:
        real, imag = alike(real=real, imag=imag)
        dtype = dtypes.complex128 if real.dtype.size == 8 else dtypes.complex64
        return complex_ops.Complex(real, imag, Tout=dtype, name=scope)


def real(input: Any, name: str | None = None) -> Tensor:
    with name_scope(name, "Real", [input]) as scope:
        z = convert_to_tensor(input, name="input")
        return complex_ops.Real(z, Tout=z.dtype.real_dtype, name=scope) if z.dtype.is_complex else z


def imag(input: Any, name: str | None = None) -> Tensor:
    with name_scope(name, "Imag", [input]) as scope:
        z = convert_to_tensor(input, name="input")
        if not z.dtype.is_complex:
            return arrays.zeros_like(z)
        return complex_ops.Imag(z, Tout=z.dtype.real_dtype, name=scope)


def angle(input: Any, name: str | None = None) -> Tensor:
    with name_scope(name, "Angle", [input]) as scope:
        z = convert_to_tensor(input, name="input")
        if not z.dtype.is_complex:
            return cast(z < 0, z.dtype) * np.pi
        return complex_ops.Angle(z, Tout=z.dtype.real_dtype, name=scope)


def conj(x: Any, name: str | None = None) -> Tensor:
    with name_scope(name, "Conj", [x]) as scope:
        x = convert_to_tensor(x, name="x")
        return complex_ops.Conj(x, name=scope) if x.dtype.is_complex else x
