"""Element types, which are NumPy's, and the type of a tensor."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from graphc.ir import sizes
from graphc.ir.sizes import Shape, Size, Symbol

DType: TypeAlias = np.dtype[Any]
Array: TypeAlias = NDArray[Any]

BOOL: DType = np.dtype(np.bool_)
I8: DType = np.dtype(np.int8)
I16: DType = np.dtype(np.int16)
I32: DType = np.dtype(np.int32)
I64: DType = np.dtype(np.int64)
U8: DType = np.dtype(np.uint8)
U16: DType = np.dtype(np.uint16)
U32: DType = np.dtype(np.uint32)
U64: DType = np.dtype(np.uint64)
F16: DType = np.dtype(np.float16)
BF16: DType = np.dtype(ml_dtypes.bfloat16)
F32: DType = np.dtype(np.float32)
F64: DType = np.dtype(np.float64)
C64: DType = np.dtype(np.complex64)
C128: DType = np.dtype(np.complex128)
# Elements are `bytes`. Generated code moves and compares them as handles; only the host reads them.
STRING: DType = np.dtype(object)

SIGNED = frozenset({I8, I16, I32, I64})
UNSIGNED = frozenset({U8, U16, U32, U64})
INTEGERS = SIGNED | UNSIGNED
FLOATS = frozenset({F16, BF16, F32, F64})
COMPLEX = frozenset({C64, C128})
INEXACT = FLOATS | COMPLEX
REALS = INTEGERS | FLOATS
NUMBERS = REALS | COMPLEX
BITS = INTEGERS | {BOOL}
ANY = NUMBERS | {BOOL, STRING}

# The type of each half of a complex number.
PART_OF: dict[DType, DType] = {C64: F32, C128: F64}
DTYPE_NAMES: dict[DType, str] = {
    BOOL: "bool",
    BF16: "bf16",
    STRING: "string",
    **{dtype: f"{dtype.kind}{8 * dtype.itemsize}" for dtype in NUMBERS - {BF16}},
}


class TensorType(NamedTuple):
    dtype: DType
    shape: Shape

    @property
    def size(self) -> Size:
        return sizes.product(self.shape)

    @property
    def is_static(self) -> bool:
        return all(isinstance(size, int) for size in self.shape)

    def show(self, name: Callable[[Symbol], str]) -> str:
        dims = ", ".join(
            [str(n) if isinstance(n, int) else sizes.show(n, name) for n in self.shape]
        )
        return DTYPE_NAMES[self.dtype] + (f"[{dims}]" if self.shape else "")

    def __str__(self) -> str:
        return self.show(lambda symbol: symbol.name)


def limits(dtype: DType) -> tuple[Any, Any]:
    """The least and greatest elements of an ordered type."""
    if dtype in FLOATS:
        return -np.inf, np.inf
    return (False, True) if dtype == BOOL else (np.iinfo(dtype).min, np.iinfo(dtype).max)
