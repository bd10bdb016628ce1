"""Fed values as the arrays that compiled code takes."""

from __future__ import annotations

from typing import Any

import numpy as np

from graphc import ir
from graphc.graph.conversion import as_strings
from graphc.graph.operators import Operators
from graphc.graph.tensor import Tensor
from graphc.runtime.cuda.memory import DeviceArray, as_device_array, is_on_device


def _describe(tensor: Tensor) -> str:
    return f"Tensor '{tensor.name}' (defined at {tensor.op.origin.file}:{tensor.op.origin.line})"


def cast(value: Any, dtype: ir.DType) -> ir.Array:
    if dtype == ir.STRING:
        return as_strings(np.array(value, object))
    source = np.asarray(value)
    if source.dtype == dtype:
        return source
    if source.dtype.kind in "OSU":  # Numbers held as objects or text, as pandas and csv give them.
        if any(item is None for item in source.flat):
            raise ValueError("None is not a number")
        source = np.array(source.tolist(), dtype if source.dtype.kind != "O" else None)
    if source.dtype.kind == "c" and dtype.kind != "c":
        raise ValueError("its imaginary part would be lost")
    if np.can_cast(source.dtype, dtype):
        return source.astype(dtype, order="C")
    with np.errstate(all="ignore"):
        array = source.astype(dtype)
    # Rounding to a narrower float is expected. Any other change is a mistake in the program.
    if dtype in ir.BITS and (changed := array != source).any():
        raise ValueError(f"{source[changed].flat[0]} would lose its value")
    return array


def as_feed(tensor: Tensor, value: Any) -> Any:
    """`value` in the tensor's dtype, contiguous and aligned; copied only if it was not.

    An array on a GPU stays there.
    """
    if isinstance(value, Operators):
        raise TypeError(
            f"The value of a feed cannot be a tf.Tensor object, but {_describe(tensor)} was fed {value!r}."
        )
    try:
        array = (as_device_array if is_on_device(value) else cast)(value, tensor.dtype.numpy)
    except (TypeError, ValueError, OverflowError, NotImplementedError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(
            f"Cannot feed {_describe(tensor)} of type {tensor.dtype.name}: {error}"
        ) from None
    if array.shape != tensor.shape.sizes and not tensor.shape.is_compatible_with(array.shape):
        raise ValueError(
            f"Cannot feed value of shape {array.shape} for {_describe(tensor)}, "
            f"which has shape '{tensor.shape}'"
        )
    if isinstance(array, DeviceArray) or (array.flags.c_contiguous and array.flags.aligned):
        return array
    return array.copy()
