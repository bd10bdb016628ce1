"""Reading the arguments of the array functions."""

from __future__ import annotations

from typing import Any

from graphc.graph import dtypes
from graphc.graph.conversion import convert_to_tensor
from graphc.graph.registry import OPS
from graphc.graph.shapes import has_index
from graphc.graph.tensor import Tensor


def renamed(name: str, value: Any, old_name: str, old_value: Any) -> Any:
    """The value of an argument that has an older name too."""
    if value is not None and old_value is not None:
        raise ValueError(f"Cannot specify both '{old_name}' and '{name}'")
    return old_value if value is None else value


def cast(x: Any, dtype: Any, name: str | None = None) -> Tensor:
    """`tf.cast`, for the functions that `tf.math` itself is built on."""
    tensor, wanted = convert_to_tensor(x), dtypes.as_dtype(dtype).base_dtype
    return (
        tensor if tensor.dtype.base_dtype is wanted else OPS["Cast"](tensor, DstT=wanted, name=name)
    )


def is_integer(value: Any) -> bool:
    """Whether it is a Python or NumPy integer, or a Dimension."""
    return has_index(value) and getattr(value, "ndim", 0) == 0
