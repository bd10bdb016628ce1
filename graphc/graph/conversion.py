"""Python values as arrays and as tensors."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from graphc import ir
from graphc.graph import dtypes, registry
from graphc.graph.dtypes import DType
from graphc.graph.graph import name_scope
from graphc.graph.shapes import Dimension, TensorShape
from graphc.graph.tensor import Tensor

Converter = Callable[..., Tensor]
_CONVERTERS: dict[type, Converter] = {Tensor: lambda value, **_: value}


def register_tensor_conversion_function(
    base_type: type, conversion_func: Converter, priority: int = 100
) -> None:
    """The most derived registered type decides, so `priority` has nothing left to settle."""
    _CONVERTERS[base_type] = conversion_func


def _converter(value: Any) -> Converter | None:
    for kind in type(value).__mro__:
        if kind in _CONVERTERS:
            return _CONVERTERS[kind]
    return None


def first_tensor(value: Any) -> Any:
    """The first tensor or variable in `value` or its nested lists, or None."""
    if not isinstance(value, list | tuple):
        return value if _converter(value) else None
    for item in value:
        if type(item) not in (int, float) and (found := first_tensor(item)) is not None:
            return found
    return None


def as_strings(array: ir.Array) -> ir.Array:
    def encode(item: Any) -> bytes:
        if not isinstance(item, str | bytes):
            raise TypeError(f"Expected a string, got {item!r} of type '{type(item).__name__}'.")
        return item.encode() if isinstance(item, str) else bytes(item)

    items = array.ravel().tolist()
    if array.dtype.hasobject and list(map(type, items)).count(bytes) == len(items):
        return array.copy()
    # Equal strings become one object, so that a column of a few words stays in the cache.
    encoded, shared = list(map(encode, items)), dict[bytes, bytes]()
    strings = map(shared.setdefault, encoded, encoded)
    return np.fromiter(strings, object, len(items)).reshape(array.shape)


def _plain(value: Any) -> Any:
    if getattr(value, "is_value", False):
        return value.numpy()
    if _converter(value):
        raise TypeError(f"Expected a Python or NumPy value, got {value!r}.")
    if isinstance(value, TensorShape):
        value.assert_is_fully_defined()
        return value.as_list()
    if isinstance(value, list | tuple):
        return [item if type(item) in (int, float) else _plain(item) for item in value]
    if value is None or (isinstance(value, Dimension) and value.value is None):
        raise ValueError("None values not supported.")
    return value.value if isinstance(value, Dimension) else value


def to_array(value: Any, dtype: DType | None = None) -> ir.Array:
    """A new array, by TensorFlow's rules: NumPy values are cast, Python values must fit."""
    if isinstance(value, TensorShape) and value.sizes == ():
        value = np.zeros(0, np.int32)
    if getattr(value, "is_value", False):
        value = np.asarray(value)
    from_numpy = hasattr(value, "__array__") and not _converter(value)
    plain = value if from_numpy else _plain(value)
    array = np.array(plain, order="C")
    if dtype is None and array.dtype.kind in "OSUT":
        dtype = dtypes.string
    if dtype is None:
        if not from_numpy and array.dtype == np.float64:
            array = array.astype(np.float32)
        elif not from_numpy and array.dtype == np.int64 and (array.astype(np.int32) == array).all():
            array = array.astype(np.int32)
        return array.astype(dtypes.as_dtype(array.dtype).numpy, copy=False)
    if dtype.numpy == ir.STRING:
        return as_strings(np.array(plain, object))
    kinds = (
        "b" if dtype.is_bool else "iub" if dtype.is_integer else "biufV" + "c" * dtype.is_complex
    )
    if array.size and array.dtype.kind not in ("biufcV" if from_numpy else kinds):
        found = array.ravel()[:1].tolist()[0]
        raise TypeError(
            f"Expected {dtype.name}, got {found!r} of type '{type(found).__name__}' instead."
        )
    with np.errstate(all="ignore"):
        result = array.astype(dtype.numpy)
    if dtype.is_integer and not from_numpy and (result != array).any():
        raise ValueError(f"{array[result != array][0]} does not fit in {dtype.name}.")
    return result


def to_filled_array(values: ir.Array, shape: Sequence[int]) -> ir.Array:
    """`values` in this shape, with the last one repeated as often as needed."""
    count = math.prod(shape)
    if values.size > max(count, 1):
        raise ValueError(
            f"Too many elements provided. Needed at most {count}, but received {values.size}"
        )
    if not values.size:
        values = np.full(1, b"" if values.dtype == ir.STRING else 0, values.dtype)
    if values.size == 1:
        return np.broadcast_to(values.reshape(()), shape)
    return np.pad(values.ravel(), (0, count - values.size), "edge").reshape(shape)


def to_constant_array(value: Any, dtype: Any, shape: Any, verify_shape: bool) -> ir.Array:
    """What `tf.constant` makes of its arguments."""
    array = to_array(value, None if dtype is None else dtypes.as_dtype(dtype).base_dtype)
    if shape is None:
        return array
    wanted = TensorShape(shape)
    wanted.assert_is_fully_defined()
    if verify_shape and wanted != array.shape:
        raise TypeError(f"Expected Tensor's shape: {wanted}, got {array.shape}.")
    return to_filled_array(array, wanted.as_list())


def convert_to_tensor(
    value: Any,
    dtype: Any = None,
    name: str | None = None,
    preferred_dtype: Any = None,
    dtype_hint: Any = None,
) -> Tensor:
    wanted = None if dtype is None else dtypes.as_dtype(dtype).base_dtype
    hint = preferred_dtype if dtype_hint is None else dtype_hint
    if converter := _converter(value):
        tensor = converter(value, dtype=wanted, name=name, as_ref=False)
    elif (member := first_tensor(value)) is not None:
        with name_scope(name, "packed", [member]) as scope:
            items = [
                convert_to_tensor(x, wanted or member.dtype, str(i)) for i, x in enumerate(value)
            ]
            tensor = registry.OPS["Pack"](items, name=scope)
    else:
        array = (
            _with_hint(value, dtypes.as_dtype(hint))
            if wanted is None and hint
            else to_array(value, wanted)
        )
        tensor = registry.OPS["Const"](value=array, dtype=array.dtype, name=name)
    if wanted is not None and tensor.dtype.base_dtype is not wanted:
        raise ValueError(f"Tensor conversion requested dtype {wanted.name} for {tensor!r}")
    return tensor


def _with_hint(value: Any, hint: DType) -> ir.Array:
    try:
        return to_array(value, hint)
    except (TypeError, ValueError):
        return to_array(value)


def constant_value(tensor: Any) -> Any:
    """The array that a tensor is known to hold while the graph is built, or None."""
    if not isinstance(tensor, Tensor):
        return None if first_tensor(tensor) is not None else to_array(tensor)
    exact = tensor.known is not None and tensor.known.dtype == tensor.dtype.numpy
    return tensor.known if exact else None
