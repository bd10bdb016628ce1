"""Which of a call's arguments are data, and which decide what is traced."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping
from typing import Any

import numpy as np

from graphc.export.arrays import as_numpy
from graphc.graph import dtypes, structure
from graphc.graph.fetches import Composite
from graphc.graph.operators import Operators
from graphc.graph.tensor import Tensor
from graphc.tf.data.specs import TensorSpec


class _Identity:
    """Stands in a key for an object that cannot be hashed, and keeps its id from being reused."""

    def __init__(self, item: Any) -> None:
        self.item = item

    def __hash__(self) -> int:
        return id(self.item)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Identity) and other.item is self.item


def _is_data(value: Any) -> bool:
    is_array = hasattr(value, "__array__") and not isinstance(value, Operators | type | str | bytes)
    return is_array or isinstance(value, Tensor | TensorSpec)


def _as_array(value: Any) -> Any:
    """What has no dtype of its own, such as a data frame or an image, is converted."""
    return as_numpy(value) if hasattr(value, "dtype") else np.asarray(value)


def outline(value: Any, data: list[Any]) -> Any:
    """A key for all of `value` but its arrays, tensors and specs, which are appended to `data`."""
    if structure.is_nested(value):
        keys = tuple(value) if isinstance(value, Mapping) else ()
        return type(value), keys, *(outline(x, data) for x in structure.children(value))
    if _is_data(value):
        data.append(value if isinstance(value, Operators | TensorSpec) else _as_array(value))
        return Tensor
    if isinstance(value, Composite):
        return type(value), *(outline(x, data) for x in value.components())
    if isinstance(value, float):
        return float, value.hex()  # NaN is then equal to itself, and the two zeros differ.
    return type(value), value if isinstance(value, Hashable) else _Identity(value)


def with_data(value: Any, data: Iterator[Any]) -> Any:
    """`value` with other data, given in the order in which `outline` finds them."""
    if structure.is_nested(value):
        return structure.rebuild(value, [with_data(x, data) for x in structure.children(value)])
    if isinstance(value, Composite):
        return type(value)(*(with_data(x, data) for x in value.components()))
    return next(data) if _is_data(value) else value


def type_of(item: Any) -> tuple[dtypes.DType, tuple[int | None, ...] | None]:
    if isinstance(item, Tensor | TensorSpec):
        return item.dtype.base_dtype, item.shape.sizes
    return dtypes.string if item.dtype.kind in "OSUT" else dtypes.as_dtype(item.dtype), item.shape


def fit(signature: Any, value: Any, what: str) -> Any:
    """`value` with data for each spec of `signature`, where it may have numbers and lists."""
    if not isinstance(signature, TensorSpec):
        if not structure.is_nested(signature):
            raise TypeError(f"An input_signature holds TensorSpecs, but has {signature!r}")
        is_mapping = isinstance(signature, Mapping)
        if (
            not structure.is_nested(value)
            or len(value) != len(signature)
            or is_mapping != isinstance(value, Mapping)
            or (is_mapping and signature.keys() != value.keys())
        ):
            raise ValueError(f"{what} must have the structure of {signature!r}, but are {value!r}")
        pairs = zip(structure.children(signature), structure.children(value), strict=True)
        return structure.rebuild(signature, [fit(*pair, what) for pair in pairs])
    if isinstance(value, Operators | TensorSpec):
        item = value if isinstance(value, Tensor | TensorSpec) else value.live_value()  # type: ignore[attr-defined]
        fits = item.dtype.base_dtype is signature.dtype
    else:
        item, fits = (
            np.asarray(value),
            True,
        )  # It is cast when it is fed, unless it would lose value.
    if not (fits and signature.shape.is_compatible_with(item.shape)):
        found = TensorSpec(item.shape, type_of(item)[0])
        raise ValueError(f"{what} do not fit its input_signature: {found} is no {signature}")
    return item


def as_array(item: Any) -> Any:
    return np.asarray(item) if isinstance(item, Tensor) else item
