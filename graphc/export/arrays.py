"""The arrays that compiled and loaded functions take, and those they write into."""

from __future__ import annotations

from typing import Any

import numpy as np

from graphc import ir


def as_numpy(value: Any) -> Any:
    """A view of a DLPack array. NumPy itself makes one of anything with the buffer protocol."""
    is_foreign = not isinstance(value, np.ndarray) and hasattr(value, "__dlpack__")
    return np.from_dlpack(value) if is_foreign else value


def as_destination(given: Any, dtype: ir.DType, shape: tuple[int, ...]) -> ir.Array:
    """An item of `out=`, as an array that shares its memory."""
    array: ir.Array = as_numpy(given)
    if not isinstance(array, np.ndarray):
        try:
            array = np.asarray(memoryview(array))
        except TypeError:
            raise TypeError(f"out= takes arrays, not {type(given).__name__}") from None
    if (array.dtype, array.shape) != (dtype, shape) or not array.flags.writeable:
        raise ValueError(
            f"out= needs a writable {dtype} array of shape {shape}, "
            f"but got a {array.dtype} one of shape {array.shape}"
        )
    return array


def destinations(out: Any, count: int) -> list[Any]:
    """`out=` is an array for each distinct output, in order; a lone one needs no list."""
    given = list(out) if isinstance(out, list | tuple) else [out]
    if len(given) != count:
        raise ValueError(f"out= needs {count} arrays, one for each output, but has {len(given)}")
    return given
