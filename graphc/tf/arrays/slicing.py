"""Slices, and `tensor[...]`."""

from __future__ import annotations

import builtins
import sys
from typing import Any

from graphc.graph import dtypes
from graphc.graph.conversion import convert_to_tensor, first_tensor
from graphc.graph.graph import name_scope
from graphc.graph.operators import IMPLEMENTATIONS
from graphc.graph.tensor import Tensor
from graphc.ops.arrays import slicing
from graphc.ops.state import scatter
from graphc.tf.arrays.arguments import cast, is_integer
from graphc.tf.arrays.creation import ones_like
from graphc.tf.arrays.indexing import boolean_mask

__all__ = ["newaxis", "slice", "strided_slice"]

newaxis = None


def slice(input_: Any, begin: Any, size: Any, name: str | None = None) -> Tensor:
    return slicing.Slice(input_, begin, size, name=name)


def strided_slice(
    input_: Any,
    begin: Any,
    end: Any,
    strides: Any = None,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
    var: Any = None,
    name: str | None = None,
) -> Tensor:
    bounds = begin, end, ones_like(begin) if strides is None else strides
    masks: dict[str, Any] = {
        "begin_mask": begin_mask,
        "end_mask": end_mask,
        "ellipsis_mask": ellipsis_mask,
        "new_axis_mask": new_axis_mask,
        "shrink_axis_mask": shrink_axis_mask,
    }
    result = slicing.StridedSlice(input_, *bounds, name=name, **masks)
    if var is not None:
        result.assign = lambda val, name=None: scatter.StridedSliceAssign(
            var, *bounds, val, name=name, **masks
        )
    return result


def _position(item: Any) -> Any:
    """An index or a bound: an int, or a scalar tensor."""
    if is_integer(item):
        return item.__index__()
    if first_tensor(item) is item:
        tensor = convert_to_tensor(item)
        if tensor.dtype.base_dtype in (dtypes.int32, dtypes.int64) and not tensor.shape.rank:
            return tensor
    raise TypeError(
        "Only integers, slices (`:`), ellipsis (`...`), tf.newaxis (`None`) and scalar "
        f"tf.int32/tf.int64 tensors are valid indices, got {item!r}"
    )


def _bounds(item: Any) -> tuple[list[Any], list[str]]:
    """The begin, end and stride for one item of a subscript, and the masks that it sets."""
    if item is Ellipsis or item is None:
        return [0, 0, 1], ["new_axis_mask" if item is None else "ellipsis_mask"]
    if not isinstance(item, builtins.slice):
        position = _position(item)
        end = position + 1 if isinstance(position, int) else position  # The mask overrides it.
        return [position, end, 1], ["shrink_axis_mask"]
    is_open = item.stop is None or (type(item.stop) is int and item.stop == sys.maxsize)
    begin = 0 if item.start is None else _position(item.start)
    end = 0 if is_open else _position(item.stop)
    step = 1 if item.step is None else _position(item.step)
    return [begin, end, step], ["begin_mask"] * (item.start is None) + ["end_mask"] * is_open


def _is_mask(key: Any) -> bool:
    return isinstance(key, bool) or getattr(key, "dtype", None) in (
        dtypes.bool,
        dtypes.bool._as_ref,
    )


def _getitem(tensor: Any, key: Any) -> Tensor:
    if _is_mask(key):
        return boolean_mask(tensor, key)
    with name_scope(None, "strided_slice", [tensor]) as scope:
        rows = []
        masks: dict[str, Any] = {}
        for at, item in enumerate(key if isinstance(key, tuple | list) else [key]):
            row, flags = _bounds(item)
            rows.append(row)
            masks.update({flag: masks.get(flag, 0) | 1 << at for flag in flags})
        is_wide = any(
            abs(x) >= 2**31 if isinstance(x, int) else x.dtype.size > 4 for row in rows for x in row
        )
        dtype = dtypes.int64 if is_wide else dtypes.int32
        columns = [[row[at] for row in rows] for at in range(3)]
        begin, end, strides = (
            convert_to_tensor(
                [x if isinstance(x, int) else cast(x, dtype) for x in column], dtype, "stack"
            )
            for column in columns
        )
        for bounds in (begin, end, strides):  # An index of unknown rank must be a scalar.
            bounds.set_shape([len(rows)])
        var = None if isinstance(tensor, Tensor) else tensor
        return strided_slice(tensor, begin, end, strides, var=var, name=scope, **masks)


IMPLEMENTATIONS["getitem"] = _getitem
